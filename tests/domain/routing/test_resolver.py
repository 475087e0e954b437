"""The seven routing rules."""

import pytest

from domain.errors import InvalidInputError
from domain.model.kinds import (
    Agent,
    Device,
    Group,
    InboundRoute,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Queue,
)
from domain.routing.resolver import explain_route
from tests.support.domain_harness import parse_local_time

NIGHT = parse_local_time("2027-03-03T23:00")


def list_answerer_names(domain_harness, *call):
    return [
        stop.name
        for stop in domain_harness.route_call(*call).list_answering_stops(
            domain_harness.configuration
        )
    ]


@pytest.mark.parametrize("caller", ["Gate", "Kim", "Lee"])
def test_emergency_number_bypasses_outbound_rules(domain_harness, caller):
    domain_harness.create_entity(OutboundPrefix, "Nothing", prefix="", action="deny")
    domain_harness.create_entity(
        OutboundRule, "Strip", pattern="_1X.", trunk="Spare", strip=1, priority=1
    )
    domain_harness.update_entity(caller, enabled=False)

    assert domain_harness.get_route_path(caller, "119") == ["Main:119", "Support"]


def test_emergency_call_without_trunk_routes_to_answering_stop(domain_harness):
    domain_harness.update_entity("settings", emergency_trunk=None)
    domain_harness.create_entity(Queue, "Empty", number="500")
    domain_harness.update_entity("North", queue="Empty")
    assert (
        domain_harness.get_route_path("Gate", "119")
        == domain_harness.get_route_path("Kim", "119")
        == ["Support"]
    )

    domain_harness.update_entity("settings", last_resort="NightWatch")
    assert (
        list_answerer_names(domain_harness, "Gate", "119")
        == domain_harness.get_route_path("Kim", "119")
        == ["NightWatch"]
    )


@pytest.mark.parametrize("caller", ["Gate", "Kim"])
@pytest.mark.parametrize("dialled", ["600", "1002", "0215550000"])
def test_disabled_caller_is_rejected(domain_harness, caller, dialled):
    domain_harness.update_entity(caller, enabled=False)

    assert domain_harness.get_route_path(caller, dialled) == []


@pytest.mark.parametrize("dialled", ["", "0", "2001", "1002", "0215550000", "*1"])
def test_any_number_dialled_by_device_routes_to_queue(domain_harness, dialled):
    assert domain_harness.get_route_path("Gate", dialled) == ["Support"]


def test_device_calls_reach_only_other_enabled_devices_in_group(domain_harness):
    domain_harness.update_entity("North", device_calls=True)
    domain_harness.create_entity(Group, "South", queue="Support", device_calls=True)
    domain_harness.create_entity(Device, "Door", number="1003", group="South")
    domain_harness.create_entity(Device, "Broken", number="1004", group="North", enabled=False)

    assert domain_harness.get_route_path("Gate", "1002") == ["Lift"]
    for number in ("1001", "1003", "1004", "2001"):
        assert domain_harness.get_route_path("Gate", number) == ["Support"]


def test_active_timetable_routes_to_partner_then_queue(domain_harness):
    domain_harness.assign_night_partner()

    assert domain_harness.get_route_path("Gate") == ["Support"]
    assert domain_harness.get_route_path("Gate", "0", NIGHT) == ["NightWatch", "Support"]


@pytest.mark.parametrize("fields", [{"partner": "NightWatch"}, {"timetable": "Nights"}])
def test_partner_routing_requires_partner_and_timetable(domain_harness, fields):
    domain_harness.update_entity("North", **fields)

    assert domain_harness.get_route_path("Gate", "0", NIGHT) == ["Support"]


def test_internal_numbers_precede_outbound_rules(domain_harness):
    domain_harness.create_entity(OutboundPrefix, "Everything", prefix="", action="allow")
    domain_harness.create_entity(OutboundRule, "Any", pattern="_X.", trunk="Spare", priority=0)

    paths = [
        domain_harness.get_route_path("Kim", number) for number in ("2002", "1001", "600", "2003")
    ]

    assert paths == [["Lee"], ["Gate"], ["Support"], ["Spare:2003"]]


def test_external_call_requires_outbound_permission(domain_harness):
    assert domain_harness.get_route_path("Kim", "0215550000") == ["Main:0215550000"]
    assert domain_harness.get_route_path("Lee", "0215550000") == []


@pytest.mark.parametrize(
    "dialled", ["021&PJSIP/x", "021@host", "82+21", "02 1", "02\u0661", "0" * 33]
)
def test_external_number_must_contain_only_digits(domain_harness, dialled):
    assert domain_harness.get_route_path("Kim", dialled) == []


def test_longest_prefix_applies_and_default_is_deny(domain_harness):
    domain_harness.update_entity("National", pattern="_X.")
    domain_harness.create_entity(OutboundPrefix, "Abroad", prefix="00", action="deny")
    domain_harness.create_entity(OutboundPrefix, "Japan", prefix="00181", action="allow")

    allowed = {
        number: bool(domain_harness.get_route_path("Kim", number))
        for number in ("0311", "001441", "001813", "7777")
    }

    assert allowed == {"0311": True, "001441": False, "001813": True, "7777": False}


def test_first_enabled_rule_by_priority_applies(domain_harness):
    domain_harness.update_entity("National", priority=1)
    domain_harness.create_entity(OutboundRule, "Seoul", pattern="_02X.", trunk="Spare", priority=2)
    assert domain_harness.get_route_path("Kim", "0255") == ["Main:0255"]

    domain_harness.update_entity("National", enabled=False)
    assert (
        domain_harness.get_route_path("Kim", "0255"),
        domain_harness.get_route_path("Kim", "0355"),
    ) == (
        ["Spare:0255"],
        [],
    )


def test_narrower_pattern_wins_at_equal_priority(domain_harness):
    domain_harness.create_entity(OutboundRule, "Seoul", pattern="_02X.", trunk="Spare")

    assert domain_harness.get_route_path("Kim", "0255") == ["Spare:0255"]


def test_rule_strips_then_prepends_and_never_strips_all_digits(domain_harness):
    domain_harness.update_entity("National", strip=3, prepend="+82")

    assert (
        domain_harness.get_route_path("Kim", "0255"),
        domain_harness.get_route_path("Kim", "025"),
    ) == (
        ["Main:+825"],
        [],
    )


def test_trunk_reaches_only_its_inbound_routes(domain_harness):
    domain_harness.create_entity(
        InboundRoute, "Desk", trunk="Main", number="025550000", destination="Support"
    )

    assert domain_harness.get_route_path("Main", "025550000") == ["Support"]
    assert domain_harness.get_route_path("Spare", "025550000") == []
    for number in ("600", "2001", "119", "0215550100"):
        assert domain_harness.get_route_path("Main", number) == []


def test_queue_falls_back_to_overflow_then_last_resort(domain_harness):
    domain_harness.create_entity(Queue, "Second", number="601")
    domain_harness.update_entity("Support", overflow="Second")
    domain_harness.update_entity("settings", last_resort="NightWatch")

    assert domain_harness.get_route_path("Gate") == ["Support", "Second", "NightWatch"]
    assert list_answerer_names(domain_harness, "Gate") == ["Support", "NightWatch"]


def test_path_has_no_duplicate_stops(domain_harness):
    domain_harness.update_entity("settings", last_resort="Support")

    assert domain_harness.get_route_path("Gate") == ["Support"]


def test_queue_of_disabled_agents_is_not_target(domain_harness):
    domain_harness.create_entity(Agent, "Away", number="2003", enabled=False)
    domain_harness.update_entity("Support", members=["Away"], overflow="Lee")

    assert domain_harness.route_call("Gate").find_target(domain_harness.configuration).name == "Lee"


def test_partner_number_cannot_match_deny_prefix(domain_harness):
    with pytest.raises(InvalidInputError, match="NightWatch matches the deny prefix Seoul"):
        domain_harness.create_entity(OutboundPrefix, "Seoul", prefix="02", action="deny")

    domain_harness.create_entity(OutboundPrefix, "Premium", prefix="060", action="deny")
    with pytest.raises(InvalidInputError, match="Dear matches the deny prefix Premium"):
        domain_harness.create_entity(Partner, "Dear", number="0601234", trunk="Main")


@pytest.mark.parametrize("recording", [True, False])
def test_calls_to_and_from_device_use_group_recording(domain_harness, recording):
    domain_harness.assign_night_partner()
    domain_harness.update_entity("North", recording=recording, device_calls=True)
    domain_harness.update_entity("Support", overflow="Lee")
    domain_harness.create_entity(
        InboundRoute, "In", trunk="Main", number="55", destination="Gate", recording=not recording
    )
    calls = [("Gate",), ("Gate", "0", NIGHT), ("Gate", "1002"), ("Gate", "119")]
    calls += [("Kim", "1001"), ("Main", "55")]

    assert {domain_harness.route_call(*call).recorded for call in calls} == {recording}


def test_route_explanation_lists_each_step(domain_harness):
    domain_harness.assign_night_partner()

    steps = explain_route(
        domain_harness.configuration, domain_harness.route_call("Gate", "0", NIGHT)
    )

    assert [str(step) for step in steps] == [
        "The device Gate belongs to group North.",
        "The timetable Nights is active.",
        "The call goes to partner NightWatch.",
        "If nobody answers, it goes to queue Support.",
        "It is not recorded.",
    ]
