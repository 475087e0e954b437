"""Which outages become alerts, and what the availability report counts."""

from datetime import UTC, datetime

import pytest

from domain.changes.edits import make_create_command
from domain.model.kinds import Device, Group, Partner, Timetable, Trunk
from tests.support.store_harness import HOST_ACTOR


@pytest.fixture
def devices(harness, node):
    """Fifty online devices at North. The fixture's Gate is never installed."""
    harness.commit_commands(
        *(
            make_create_command(Device, name="Lift", number=str(number), group=harness.north.id)
            for number in range(3000, 3050)
        )
    )
    lifts = [device for device in harness.configuration.all(Device) if device.name == "Lift"]
    node.report_phones(lifts, "reachable")
    return sorted(lifts, key=lambda device: device.number)


def test_uninstalled_device_and_short_outage_raise_nothing(harness, node, devices):
    node.report_phones(devices[:1], "unreachable")
    node.advance_clock(30)
    node.report_phones(devices[:1], "reachable")
    node.advance_clock(200)

    get_health = harness.container.availability.get_endpoint_health
    assert node.list_notification_types() == []
    assert get_health(HOST_ACTOR, harness.gate.id).state == "never_seen"
    assert len(get_health(HOST_ACTOR, devices[0].id).outages) == 1


def test_site_outage_is_one_alert_until_last_device_returns(harness, node, devices):
    for batch in (devices[:1], devices[1:20], devices[20:45], devices[45:]):
        node.report_phones(batch, "unreachable")
        node.advance_clock(25)
    (alert,) = node.list_alerts()
    assert (alert.condition.kind, alert.condition.id) == ("group", str(harness.north.id))
    assert str(alert.condition.text).startswith("50 devices at North are offline: Lift (3000),")

    node.report_phones(devices[1:], "reachable")
    node.advance_clock(10)
    assert str(node.list_alerts()[0].condition.text) == "1 device at North is offline: Lift (3000)"
    node.report_phones(devices[:1], "reachable")
    node.advance_clock(10)

    assert node.list_notification_types() == ["raised", "cleared"]


def test_open_site_alert_does_not_hide_later_outages(node, devices):
    node.report_phones(devices[:3], "unreachable")
    node.advance_clock(200)
    node.report_phones(devices[3:4], "unregistered")
    node.advance_clock(200)
    node.report_phones(devices[4:], "unreachable")
    node.advance_clock(100)

    assert [len(alert.condition.details["devices"]) for alert in node.list_alerts()] == [46, 1, 3]


@pytest.mark.parametrize("device_count", [1, 50])
def test_flapping_stops_at_third_alert_and_clears_when_stable(node, devices, device_count):
    for _ in range(6):
        for status in ("unreachable", "reachable"):
            node.report_phones(devices[:device_count], status)
            node.advance_clock(50)
    assert node.list_notification_types() == ["raised", "cleared", "raised", "cleared", "raised"]

    node.container.store.clock.advance(minutes=15)
    node.advance_clock(1)

    assert node.list_alerts() == []


def test_pbx_restart_neither_raises_nor_clears(node, devices):
    node.report_phones(devices[:1], "unreachable")
    node.advance_clock(50)

    node.set_connected(False)
    node.advance_clock(100)
    node.set_connected(True)
    node.report_phones(devices, "pending")
    node.advance_clock(50)
    node.report_phones(devices[1:], "reachable")
    node.report_phones(devices[:1], "unreachable")
    node.advance_clock(50)

    assert node.list_notification_types() == ["raised"]


def test_disabling_device_clears_its_alert(harness, node, devices):
    node.report_phones(devices[:1], "unreachable")
    node.advance_clock(50)

    harness.update_entity(devices[0], enabled=False)
    node.advance_clock(100)

    assert node.list_notification_types() == ["raised", "cleared"]


def test_agent_who_signs_off_is_no_alert_and_partner_covers_queue(harness, node):
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1").id
    partner = harness.create_entity(Partner, name="Night", number="025550199", trunk=trunk).id
    period = {"start": "2000-01-01T00:00", "end": "2099-01-01T00:00", "active": True}
    timetable = harness.create_entity(Timetable, name="Always", dated=[period]).id
    harness.update_entity(harness.north, partner=partner, timetable=timetable)
    node.report_phones([harness.kim], "reachable")
    node.report_phones([harness.kim], "unregistered")
    node.advance_clock(100)
    assert node.list_alerts("agent_unreachable") == node.list_alerts("queue_unstaffed") == []

    harness.create_entity(Group, name="South", queue=harness.support.id)
    node.advance_clock(100)

    assert len(node.list_alerts("queue_unstaffed")) == 1


def test_report_splits_at_local_midnight_and_omits_unmonitored_time(harness, node, clock):
    start = datetime(2040, 1, 31, 14, 55, tzinfo=UTC)  # 23:55 in Seoul.
    clock.offset = start - datetime.now(UTC)
    harness.create_entity(Group, name="=Empty", queue=harness.support.id)
    node.report_phones([harness.gate], "reachable")
    node.advance_clock(200)
    node.report_phones([harness.gate], "unreachable")
    node.advance_clock(200)
    node.set_connected(False)
    clock.advance(hours=1)
    node.set_connected(True)
    node.report_phones([harness.gate], "reachable")
    node.advance_clock(300)

    january, february = (
        harness.container.availability.build_report(HOST_ACTOR, month)
        for month in ("2040-01", "2040-02")
    )

    for report, expected in ((january, (300, 100, 66.7)), (february, (400, 100, 75))):
        north, empty = report.sites
        actual = (north.monitored_seconds, north.downtime_seconds, north.availability_percent)
        assert actual == pytest.approx(expected, abs=15)
        assert (north.device_count, north.outage_count, empty.availability_percent) == (1, 1, None)
    assert '"2040-01","\'=Empty",0' in b"".join(january.write_table("csv")).decode()
