"""The text and examples of effect lines."""

import pytest

from domain.model.kinds import (
    Agent,
    Device,
    Group,
    InboundRoute,
    OutboundPrefix,
    OutboundRule,
    Timetable,
)
from domain.numbering import number_maps
from tests.support.domain_harness import (
    WEEKNIGHT_HOURS,
    make_named_create_command,
    parse_local_time,
)

PARTNER_ROUTE_TEXT = "queue Support → partner NightWatch, then queue Support"


def test_partner_assignment_is_one_line_with_example(domain_harness):
    (effect,) = domain_harness.compute_effects(
        domain_harness.make_update_command("North", partner="NightWatch", timetable="Nights")
    )

    assert str(effect.text) == f"North (2 devices), Mon-Fri 18:00-09:00: {PARTNER_ROUTE_TEXT}"
    assert (effect.example.caller, effect.example.at) == (
        "1001",
        parse_local_time("2027-03-03T18:00"),
    )


def test_groups_with_same_change_share_line(domain_harness):
    domain_harness.assign_night_partner()
    domain_harness.create_entity(
        Group, "South", queue="Support", partner="NightWatch", timetable="Nights"
    )
    domain_harness.create_entity(Device, "Door", number="1003", group="South")
    weekend = {"days": ["sat", "sun"], "start": "00:00", "end": "24:00"}

    assert domain_harness.render_effects(
        domain_harness.make_update_command("Nights", weekly=[WEEKNIGHT_HOURS, weekend])
    ) == [f"North, South (3 devices), Sat 09:00 to Sun 24:00: {PARTNER_ROUTE_TEXT}"]


def test_recording_change_has_one_line_per_call_direction(domain_harness):
    domain_harness.assign_night_partner()
    domain_harness.update_entity("North", device_calls=True)

    assert domain_harness.render_effects(
        domain_harness.make_update_command("North", recording=True)
    ) == [
        "North (2 devices): not recorded → recorded",
        "2 agents dialling 1001, 1002: not recorded → recorded",
    ]


def test_holiday_line_shows_only_changed_hours(domain_harness):
    domain_harness.assign_night_partner()

    assert domain_harness.render_effects(
        domain_harness.make_update_command("Nights", dated=[{"start": "2027-05-05"}])
    ) == [f"North (2 devices), 2027-05-05 09:00-18:00: {PARTNER_ROUTE_TEXT}"]


def test_weekly_hours_line_mentions_exceptions(domain_harness):
    dated = [{"start": "2027-05-05", "active": False}, {"start": "2027-05-09"}]
    domain_harness.update_entity("Nights", dated=dated, time_zone="Asia/Tokyo")

    assert domain_harness.render_effects(
        domain_harness.make_update_command("North", partner="NightWatch", timetable="Nights")
    ) == [
        "North (2 devices), Mon-Fri 18:00-09:00 except in 1 dated period, 2027-05-09 "
        f"(Asia/Tokyo time): {PARTNER_ROUTE_TEXT}"
    ]


def test_time_zones_with_equal_offset_differ_after_dst_transition(domain_harness):
    domain_harness.assign_night_partner()
    domain_harness.update_entity("Nights", time_zone="Africa/Abidjan")

    effects = domain_harness.compute_effects(
        domain_harness.make_update_command("Nights", time_zone="Europe/London")
    )

    assert {effect.example.at.date().isoformat() for effect in effects} == {
        "2027-03-29",
        "2027-03-30",
    }


def test_fallback_line_names_preceding_stop(domain_harness):
    domain_harness.assign_night_partner()

    assert domain_harness.render_effects(
        domain_harness.make_update_command("Support", overflow="Lee")
    ) == [
        "North (2 devices), if queue Support does not answer: nowhere else → agent Lee",
        "2 agents dialling 600, if queue Support does not answer: nowhere else → agent Lee",
    ]


def test_thousand_new_devices_produce_two_lines(domain_harness):
    devices = [
        make_named_create_command(Device, f"D{index}", number=str(5000 + index), group="North")
        for index in range(1000)
    ]

    assert domain_harness.render_effects(*devices) == [
        "North (1000 new devices): queue Support",
        "2 agents dialling 5000, 5001, 5002 and 997 more: rejected → the device dialled",
    ]


def test_deleted_device_has_outgoing_and_incoming_lines(domain_harness):
    assert domain_harness.render_effects(domain_harness.make_delete_command("Gate")) == [
        "North (Gate): queue Support → cannot call",
        "2 agents dialling 1001: device Gate → rejected",
    ]


def test_disabling_rule_reports_calls_moved_to_shadowed_rule(domain_harness):
    domain_harness.create_entity(OutboundRule, "Seoul", pattern="_02X.", trunk="Spare", priority=1)

    assert domain_harness.render_effects(
        domain_harness.make_update_command("Seoul", enabled=False)
    ) == ["Agent Kim dialling outside numbers _02X.: trunk Spare → trunk Main"]


def test_external_example_is_never_internal_number(domain_harness):
    domain_harness.create_entity(OutboundPrefix, "Twos", prefix="2", action="allow")
    domain_harness.create_entity(Agent, "Park", number="2003")

    assert (
        domain_harness.render_effects(
            make_named_create_command(OutboundRule, "Own", pattern="_200[1-3]", trunk="Main")
        )
        == []
    )
    (effect,) = domain_harness.compute_effects(
        make_named_create_command(OutboundRule, "Own", pattern="_200[0-3]", trunk="Main")
    )
    assert effect.example.dialled == "2000"


def test_emergency_trunk_removal_is_reported_first_for_all_callers(domain_harness):
    effects = domain_harness.compute_effects(
        domain_harness.make_update_command("settings", emergency_trunk=None)
    )

    assert [str(effect.text).split(" dialling")[0] for effect in effects] == [
        "North (2 devices)",
        "2 agents",
    ]
    assert all("emergency" in str(effect.danger) for effect in effects)


def test_inbound_calls_are_reported(domain_harness):
    command = make_named_create_command(
        InboundRoute, "Desk", trunk="Main", number="55", destination="Lee", recording=True
    )

    assert domain_harness.render_effects(command) == [
        "Callers on trunk Main dialling 55: rejected → agent Lee; recorded"
    ]


def test_handling_changes_are_reported(domain_harness):
    assert domain_harness.render_effects(
        domain_harness.make_update_command("Support", members=["Lee"], max_wait_seconds=30)
    ) == [
        "Queue Support no longer rings Kim",
        "Calls that involve queue Support are handled differently: Longest wait (s)",
    ]
    assert domain_harness.render_effects(
        domain_harness.make_update_command("Main", host="localhost")
    ) == ["Calls that involve trunk Main are handled differently: Host"]


def test_moved_device_reports_media_settings_of_new_group(domain_harness):
    domain_harness.create_entity(Group, "South", queue="Support", dtmf_mode="info")

    assert domain_harness.render_effects(
        domain_harness.make_update_command("Gate", group="South")
    ) == ["Calls that involve device Gate are handled differently: DTMF mode"]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("Gate", {"name": "East", "location": "B2"}),
        ("Support", {"name": "Help", "memo": "x"}),
        ("North", {"partner": None, "timetable": None, "overrides": []}),
        ("Spare", {"port": 5070}),
        ("National", {"strip": 1, "prepend": "0"}),
        ("National", {"pattern": "_0XX!"}),
        ("National", {"priority": 5}),
    ],
)
def test_neutral_edit_has_no_effects(domain_harness, name, fields):
    expired_override = {
        "start": "2027-03-01T00:00",
        "end": "2027-03-02T00:00",
        "partner": "NightWatch",
    }
    domain_harness.create_entity(Timetable, "Never")
    domain_harness.update_entity(
        "North", partner="NightWatch", timetable="Never", overrides=[expired_override]
    )

    assert domain_harness.render_effects(domain_harness.make_update_command(name, **fields)) == []


def test_equivalent_weekly_hours_have_no_effects(domain_harness):
    domain_harness.assign_night_partner()
    evenings = WEEKNIGHT_HOURS | {"end": "24:00"}
    mornings = {"days": ["tue", "wed", "thu", "fri", "sat"], "start": "00:00", "end": "09:00"}

    assert (
        domain_harness.render_effects(
            domain_harness.make_update_command(
                "Nights", weekly=[evenings, mornings], time_zone="Japan"
            )
        )
        == []
    )


def test_patterns_over_partition_limit_are_high_risk(domain_harness, monkeypatch):
    monkeypatch.setattr(number_maps, "MAX_PARTITION_STEPS", 2000)
    for index in range(1, 20):
        pattern = f"_0{'X' * index}5{'X' * (20 - index)}"
        domain_harness.create_entity(
            OutboundRule, pattern, pattern=pattern, trunk="Spare", priority=index
        )
    command = domain_harness.make_update_command("National", enabled=False)

    (effect,) = domain_harness.compute_effects(command)

    assert "could not decide" in str(effect.danger)
    assert (effect.example, domain_harness.compute_risk(command)) == (None, 3)
