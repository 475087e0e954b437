"""Findings, holidays, overrides and calendars through the HTTP API and the CLI."""

import json

import pytest

from domain.model.kinds import Partner, Timetable, Trunk
from tests.support.domain_harness import WEEKNIGHT_HOURS
from tests.support.servers import run_cli


@pytest.fixture
def nights(harness):
    trunk = harness.create_entity(Trunk, name="Main", host="127.0.0.1", caller_id="025550100")
    partner = harness.create_entity(Partner, name="NightWatch", number="0215550100", trunk=trunk.id)
    timetable = harness.create_entity(Timetable, name="Nights", weekly=[WEEKNIGHT_HOURS])
    harness.update_entity(harness.north, partner=partner.id, timetable=timetable.id)
    return timetable


def test_holidays_and_overrides_draft_plans_and_appear_in_calendar(admin, harness, nights):
    timetable_path, group_path = f"/api/timetables/{nights.id}", f"/api/groups/{harness.north.id}"
    assert admin.get(f"{timetable_path}/week").json()["mon"] == ["18:00-24:00"]
    assert admin.post(f"{timetable_path}/holidays", json={"country": "XX"}).status_code == 422

    for plan in (
        admin.post(f"{timetable_path}/holidays").json(),
        admin.post(f"{group_path}/tonight", json={"partner": None}).json(),
    ):
        assert (plan["state"], plan["risk"]) == ("waiting", 2)
        admin.post(f"/api/plans/{plan['id']}/apply").raise_for_status()

    christmas = f"{harness.store.clock().year + 1}-12-25"
    (day,) = admin.get(f"{timetable_path}/calendar?since={christmas}&days=1").json()["items"]
    assert day["names"] == ["Christmas Day [KR]"]
    assert day["spans"] == [{"hours": "00:00-24:00", "partner": None}]
    evening = harness.north.overrides[0].start.date()
    (day,) = admin.get(f"{group_path}/calendar?since={evening}&days=1").json()["items"]
    assert not any(span["hours"].endswith("24:00") for span in day["spans"])


def test_every_interface_requires_subdivision(admin, settings, nights):
    path = f"/timetables/{nights.id}/holidays"

    for url in (f"/api{path}", path):
        response = admin.post(url, json={"country": "GB"})
        assert response.status_code == 422 and "SCT (Scotland)" in response.text
        assert admin.post(url, json={"country": "GB", "subdivision": "SCT"}).is_success
    cli_result = run_cli(settings, "holidays", "nights", "--country", "GB")
    assert cli_result.returncode and "SCT (Scotland)" in cli_result.stderr


def test_cli_drafts_holiday_and_override_plans(settings, harness, nights):
    holidays_result = run_cli(settings, "holidays", "nights", "--apply")
    tonight_result = run_cli(settings, "tonight", "North", "--partner", "NightWatch")

    assert "queue Support → partner NightWatch" in holidays_result.stdout
    assert harness.configuration.objects[nights.id].dated
    assert "Nothing has changed yet" in tonight_result.stdout
    assert harness.north.overrides == ()


def test_check_exit_code_reflects_worst_severity(admin, settings, harness, nights):
    failing_result = run_cli(settings, "check")
    assert (failing_result.returncode, admin.get("/api/check").json()["worst"]) == (2, "error")
    assert failing_result.stdout.startswith("Error: No emergency trunk is set")

    harness.update_entity(
        harness.settings,
        emergency_trunk=harness.configuration.resolve_identifier(["trunk"], "Main").id,
    )
    passing_result = run_cli(settings, "check", "--json")
    assert (passing_result.returncode, json.loads(passing_result.stdout)) == (
        0,
        admin.get("/api/check").json(),
    )
