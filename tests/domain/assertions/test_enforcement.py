"""What each expectation means, and which changes it refuses."""

from datetime import timedelta

import pytest

from domain.assertions.enforcement import AssertionViolationError, check_route_assertions
from domain.assertions.presets import AssertionPreset, build_preset_commands
from domain.errors import InvalidInputError
from domain.findings import check_configuration
from domain.messages import ENGLISH_TRANSLATIONS
from domain.model.kinds import (
    Agent,
    Device,
    Group,
    InboundRoute,
    OutboundPrefix,
    RouteAssertion,
    Timetable,
)
from domain.model.markers import Risk
from domain.numbering import number_maps
from tests.support.domain_harness import NOW, DomainHarness, make_named_create_command


class AssertionHarness(DomainHarness):
    def commit_commands(self, *commands):
        decision = self.decide_commands(*commands)
        check_route_assertions(decision, NOW)
        self.configuration = decision.after

    def add_assertion(self, **fields):
        self.create_entity(RouteAssertion, "Guard", **fields)


@pytest.fixture
def harness():
    return AssertionHarness()


def test_refusal_gives_counterexample_and_its_route(harness):
    harness.assign_night_partner()
    harness.add_assertion(subject="North", dialled="0")

    with pytest.raises(AssertionViolationError) as raised:
        check_route_assertions(
            harness.decide_commands(harness.make_update_command("Support", members=[])),
            NOW + timedelta(hours=8),
        )

    assert str(raised.value) == (
        "This would break route assertion Guard. Counterexample: a call from device Gate to 0 at "
        "2027-03-04 09:00. The device Gate belongs to group North. The timetable Nights is not "
        "active. Nobody can answer at queue Support. It is not recorded."
    )
    assert raised.value.details["counterexample"] == {
        "caller": "1001",
        "dialled": "0",
        "at": "2027-03-04T09:00:00+09:00",
        "caller_number": "",
    }


def test_override_in_distant_future_breaks_assertion_only_within_timetable(harness):
    harness.assign_night_partner()
    harness.add_assertion(
        subject="North", timetable="Nights", expect="reaches", target="NightWatch"
    )
    daytime = {"start": "2090-03-01T10:00", "end": "2090-03-01T18:00", "partner": None}

    harness.update_entity("North", overrides=[daytime])
    with pytest.raises(AssertionViolationError, match="at 2090-03-01 18:00"):
        harness.update_entity("North", overrides=[daytime | {"end": "2090-03-01T18:01"}])


def test_widening_timetable_breaks_assertion_and_narrowing_is_high_risk(harness):
    harness.create_entity(Timetable, "Promised")
    harness.add_assertion(subject="Kim", timetable="Promised", expect="rejected")
    period = {"start": "2027-04-01T09:00", "end": "2027-04-01T10:00"}

    with pytest.raises(AssertionViolationError, match="at 2027-04-01 09:00"):
        harness.update_entity("Promised", dated=[period | {"active": True}])
    narrowing = harness.make_update_command("Promised", dated=[period | {"active": False}])
    assert harness.compute_risk(narrowing) is Risk.HIGH
    assert harness.compute_risk(harness.make_update_command("Promised", memo="Hours")) is Risk.LOW


def test_rejected_for_every_phone_covers_agents_added_later(harness):
    harness.update_entity("Kim", outbound=False)
    harness.add_assertion(dialled="_060.", expect="rejected")
    caller = make_named_create_command(Agent, "Park", number="2003", outbound=True)

    with pytest.raises(AssertionViolationError, match=r"from agent Park to 060\d+ .* trunk Main"):
        harness.commit_commands(caller)
    harness.commit_commands(caller, make_named_create_command(OutboundPrefix, "060", prefix="060"))
    with pytest.raises(AssertionViolationError, match="to 06012"):
        harness.create_entity(OutboundPrefix, "Exception", prefix="06012", action="allow")
    with pytest.raises(AssertionViolationError, match="0601 is an inside number"):
        harness.update_entity("Lift", number="0601")


def test_pattern_skips_emergency_number_but_exact_number_does_not(harness):
    harness.add_assertion(dialled="_11X", expect="rejected")

    with pytest.raises(AssertionViolationError, match=r"does not hold.*119 is an emergency number"):
        harness.update_entity("Guard", dialled="119")
    harness.update_entity("Guard", dialled="119", expect="reaches", target="Main")
    with pytest.raises(AssertionViolationError, match="Every emergency trunk is disabled"):
        harness.update_entity("Main", enabled=False)


def test_disabled_phone_counts_only_if_subject_includes_it(harness):
    harness.add_assertion(subject="North", dialled="600")

    with pytest.raises(AssertionViolationError, match="The device Lift is disabled"):
        harness.update_entity("Lift", enabled=False)
    harness.update_entity("Guard", subject=None)
    harness.update_entity("Lift", enabled=False)


def test_device_moved_into_empty_group_is_covered(harness):
    harness.create_entity(Group, "South", queue="Support", recording=True)
    harness.update_entity("North", recording=True)
    harness.add_assertion(subject="South", expect="not_recorded")

    with pytest.raises(AssertionViolationError, match="from device Gate"):
        harness.update_entity("Gate", group="South")
    with pytest.raises(AssertionViolationError, match="from device Door"):
        harness.create_entity(Device, "Door", number="1003", group="South")


def test_device_is_not_person(harness):
    harness.add_assertion(subject="Gate")

    with pytest.raises(AssertionViolationError, match=r"to 1002 .* goes to device Lift"):
        harness.update_entity("North", device_calls=True)


def test_trunk_assertion_covers_every_outside_caller(harness):
    harness.create_entity(InboundRoute, "Office", number="_02555X.", destination="Support")
    harness.add_assertion(subject="Main", dialled="025550100")

    with pytest.raises(AssertionViolationError, match=r"from 010\d+ by trunk Main to 025550100"):
        harness.create_entity(InboundRoute, "Blocked", caller="_010X.", destination=None)


def test_undecidable_change_is_refused(harness, monkeypatch):
    harness.add_assertion(dialled="_9X.", expect="rejected")
    decision = harness.decide_commands(harness.make_update_command("National", pattern="_0XX."))
    monkeypatch.setattr(number_maps, "MAX_PARTITION_STEPS", 1)

    with pytest.raises(AssertionViolationError, match="overlap in too many ways"):
        check_route_assertions(decision, NOW)


def test_stored_false_assertion_is_finding_and_blocks_no_edit(harness):
    command = make_named_create_command(RouteAssertion, "Guard", subject="North", expect="recorded")
    harness.configuration = harness.decide_commands(command).after

    harness.assign_night_partner()

    findings = check_configuration(harness.configuration, NOW)
    assert [f.subject.name for f in findings if f.code == "false_route_assertion"] == ["Guard"]


@pytest.mark.parametrize("fields", [{"expect": "reaches"}, {"target": "Support"}])
def test_target_is_given_exactly_for_reaches(harness, fields):
    with pytest.raises(InvalidInputError, match=r"^target: "):
        harness.add_assertion(subject="North", **fields)


@pytest.mark.parametrize(
    ("preset", "expected_name"),
    [
        (AssertionPreset.ANSWERED, "North reaches a person"),
        (AssertionPreset.EMERGENCY, "119 reaches the emergency trunk"),
        (AssertionPreset.DENIED, "Nobody can dial 060…"),
        (AssertionPreset.UNRECORDED, "North is never recorded"),
    ],
)
def test_preset_builds_assertions_that_hold(harness, preset, expected_name):
    harness.create_entity(OutboundPrefix, "Premium", prefix="060")

    commands, warnings = build_preset_commands(
        harness.configuration, preset, NOW, ENGLISH_TRANSLATIONS
    )

    assert expected_name in [command.fields["name"] for command in commands]
    assert not warnings
