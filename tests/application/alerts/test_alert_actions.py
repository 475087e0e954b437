"""Listing, acknowledging and silencing alerts, through the API and the command line."""

import json
from datetime import timedelta

import pytest

from application.alerts.service import SilenceRequest
from domain.alerts.alert import AlertCondition
from domain.errors import ForbiddenError, NotFoundError
from domain.messages import make_literal_message
from domain.model.kinds import Trunk
from tests.support.servers import run_cli
from tests.support.store_harness import HOST_ACTOR, PASSWORD


def make_condition(code, key="1"):
    return AlertCondition(code=code, key=key, kind="node", id=key, text=make_literal_message(code))


@pytest.mark.parametrize(("is_repaired", "expected"), [(True, []), (False, ["raised"])])
def test_silenced_site_is_sent_only_if_still_down_afterwards(harness, node, is_repaired, expected):
    alerts = harness.container.alerts
    alerts.create_silence(HOST_ACTOR, SilenceRequest(minutes=3, subject="North"))
    node.report_phones([harness.gate], "reachable")
    node.report_phones([harness.gate], "unreachable")
    node.advance_clock(40)
    assert alerts.list_alerts(HOST_ACTOR).items[0].silenced_until
    assert node.list_notification_types() == []

    node.report_phones([harness.gate], "reachable" if is_repaired else "unreachable")
    node.advance_clock(150)

    assert node.list_notification_types() == expected


def test_event_is_raised_once_ignores_silence_and_expires(container, node):
    container.alerts.create_silence(HOST_ACTOR, SilenceRequest(minutes=600))
    for _ in range(2):
        event = make_condition("emergency_call")
        container.alert_repository.raise_event(event, timedelta(seconds=30))
        node.advance_clock(30)

    assert node.list_notification_types("emergency_call") == ["raised", "cleared"]


def test_role_acts_only_on_alerts_that_it_may_read(harness):
    alerts, repository = harness.container.alerts, harness.container.alert_repository
    repository.raise_condition(make_condition("disk_low"))
    repository.raise_event(make_condition("emergency_call"))
    supervisor, auditor = (
        harness.sign_in(harness.create_account(role)).actor for role in ("supervisor", "auditor")
    )

    (call,), (disk,) = (alerts.list_alerts(actor).items for actor in (supervisor, auditor))

    assert (call.alert.condition.code, disk.alert.condition.code) == ("emergency_call", "disk_low")
    with pytest.raises(NotFoundError):
        alerts.acknowledge_alert(supervisor, disk.alert.number)
    with pytest.raises(ForbiddenError):
        alerts.create_silence(supervisor, SilenceRequest(minutes=5))
    assert alerts.acknowledge_alert(supervisor, call.alert.number).alert.cleared_at
    alerts.acknowledge_alert(HOST_ACTOR, disk.alert.number)
    acknowledged = alerts.acknowledge_alert(harness.sign_in("admin").actor, disk.alert.number).alert
    assert (acknowledged.acknowledged_by, acknowledged.cleared_at) == ("tester", None)


def test_supervisor_neither_sees_trunk_silence_nor_ends_silence_of_every_code(harness):
    alerts = harness.container.alerts
    supervisor = harness.sign_in(harness.create_account("supervisor")).actor
    trunk = harness.create_entity(Trunk, name="Reserve", host="127.0.0.1")
    _, site_silence = (
        alerts.create_silence(HOST_ACTOR, SilenceRequest(minutes=5, subject=subject))
        for subject in (trunk.name, "North")
    )

    assert alerts.list_silences(supervisor) == [site_silence]
    with pytest.raises(ForbiddenError):
        alerts.end_silence(supervisor, site_silence.number)


def test_session_password_is_redacted_in_silence_reason(admin):
    admin.post("/api/alerts/silences", json={"minutes": 5, "reason": f"Rewiring {PASSWORD}"})

    page = admin.get("/alerts").text

    assert "Rewiring [secret]" in page and "End now" in page


def test_api_command_and_metrics_agree(container, settings, admin):
    for key in "123":
        container.alert_repository.raise_condition(make_condition("disk_low", key))

    first_page = admin.get("/api/alerts?limit=2").json()
    last_page = admin.get(f"/api/alerts?after={first_page['next']}").json()
    listed = json.loads(run_cli(settings, "alerts", "list", "--json").stdout)

    assert first_page["items"] + last_page["items"] == listed["items"]
    assert [item["id"] for item in listed["items"]] == ["3", "2", "1"]
    assert 'switchbook_alerts_open{code="disk_low"} 3.0' in admin.get("/metrics").text
    assert admin.post("/api/alerts/test").status_code == 409
    assert admin.get("/api/availability?month=2027-13").status_code == 422
    assert admin.get("/api/availability/export?format=xlsx").content.startswith(b"PK")
    assert [
        admin.post("/api/alerts/silences", json={"minutes": 5} | fields).status_code
        for fields in ({"minutes": 0}, {"code": "emergency_call"}, {"subject": "Sooth"}, {})
    ] == [422, 422, 404, 201]
    assert [admin.delete("/api/alerts/silences/1").status_code for _ in range(2)] == [204, 404]
    options = ("--minutes", 5, "--code", "device_offline", "--subject", "North")
    assert "device_offline, North" in run_cli(settings, "alerts", "silence", *options).stdout
