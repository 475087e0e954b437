"""Every row of the risk table."""

import pytest

from domain.changes.decision import decide_commands
from domain.model.kinds import (
    Agent,
    Device,
    Group,
    InboundRoute,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Queue,
    Timetable,
    Trunk,
)
from domain.plans.risk import build_confirmation_phrase, compute_risk
from tests.support.domain_harness import make_id, make_named_create_command


@pytest.fixture
def domain_harness(domain_harness):
    domain_harness.commit_commands(
        make_named_create_command(Group, "South", queue="Support"),
        make_named_create_command(Queue, "Empty", number="601"),
        make_named_create_command(OutboundPrefix, "Abroad", prefix="00", action="deny"),
        make_named_create_command(
            OutboundRule, "Idle", pattern="_9X.", trunk="Main", enabled=False
        ),
    )
    return domain_harness


@pytest.mark.parametrize(
    ("expected_risk", "name", "fields"),
    [
        (1, "Gate", {"name": "East", "memo": "x", "location": "B2"}),
        (1, "North", {"name": "East"}),
        (1, "National", {"name": "Home", "memo": "x"}),
        (1, "NightWatch", {"memo": "x"}),
        (2, "Nights", {"weekly": []}),
        (2, "North", {"recording": True}),
        (2, "North", {"partner": "NightWatch", "timetable": "Nights"}),
        (2, "North", {"device_calls": True}),
        (2, "Gate", {"group": "South"}),
        (2, "Gate", {"number": "1003"}),
        (2, "Support", {"strategy": "linear"}),
        (2, "Support", {"members": ["Lee"]}),
        (2, "Support", {"overflow": "NightWatch"}),
        (2, "Kim", {"enabled": False}),
        (2, "Kim", {"outbound": False}),
        (2, "National", {"enabled": False}),
        (3, "National", {"pattern": "_02X."}),
        (3, "National", {"trunk": "Spare"}),
        (3, "National", {"priority": 1}),
        (3, "National", {"strip": 1}),
        (3, "National", {"prepend": "9"}),
        (3, "Idle", {"enabled": True}),
        (3, "Abroad", {"action": "allow"}),
        (3, "Abroad", {"prefix": "001"}),
        (3, "NightWatch", {"number": "0315550100"}),
        (3, "Spare", {"max_calls": 5}),
        (3, "settings", {"time_zone": "UTC"}),
        # These fields are risk 2, but their effects are dangerous.
        (3, "Lee", {"outbound": True}),
        (3, "Support", {"members": []}),
        (3, "North", {"queue": "Empty"}),
        (3, "Gate", {"enabled": False}),
    ],
)
def test_update_risk(domain_harness, expected_risk, name, fields):
    assert (
        domain_harness.compute_risk(domain_harness.make_update_command(name, **fields))
        == expected_risk
    )


@pytest.mark.parametrize(
    ("expected_risk", "model", "fields"),
    [
        (2, Device, {"number": "1003", "group": "North"}),
        (2, Group, {"queue": "Empty"}),
        (2, Agent, {"number": "2003"}),
        (2, Queue, {"number": "602"}),
        (2, Timetable, {}),
        (2, InboundRoute, {"trunk": "Main", "number": "55", "destination": "Support"}),
        (2, OutboundPrefix, {"prefix": "060", "action": "deny"}),
        (3, OutboundPrefix, {"prefix": "7", "action": "allow"}),
        (3, OutboundRule, {"pattern": "_7X.", "trunk": "Main", "enabled": False}),
        (3, Partner, {"number": "0315550100", "trunk": "Main"}),
        (3, Trunk, {"host": "127.0.0.1", "port": 5070}),
        (3, Agent, {"number": "2003", "outbound": True}),
    ],
)
def test_create_risk(domain_harness, expected_risk, model, fields):
    assert (
        domain_harness.compute_risk(make_named_create_command(model, "New", **fields))
        == expected_risk
    )


@pytest.mark.parametrize("name", ["Gate", "South", "Nights", "Idle", "Abroad"])
def test_delete_is_high_risk(domain_harness, name):
    assert domain_harness.compute_risk(domain_harness.make_delete_command(name)) == 3


def test_password_change_is_high_risk(domain_harness):
    gate = domain_harness["Gate"]
    internal_fields = {gate.id: {"credential": make_id("password")}}

    assert (
        compute_risk(
            decide_commands(
                domain_harness.configuration,
                [domain_harness.make_update_command("Gate")],
                internal_fields,
            ),
            (),
        )
        == 3
    )


@pytest.mark.parametrize(("entity_count", "expected_risk"), [(1, 1), (2, 2), (5, 2), (6, 3)])
def test_risk_increases_with_entity_count(domain_harness, entity_count, expected_risk):
    names = ["Gate", "Lift", "Kim", "Lee", "North", "South"][:entity_count]

    assert (
        domain_harness.compute_risk(
            *(domain_harness.make_update_command(name, memo="x") for name in names)
        )
        == expected_risk
    )


def test_already_unanswered_device_does_not_raise_risk(domain_harness):
    domain_harness.update_entity("Support", members=[])

    assert (
        domain_harness.compute_risk(
            make_named_create_command(Device, "New", number="1003", group="North")
        )
        == 2
    )
    assert (
        domain_harness.compute_risk(domain_harness.make_update_command("North", queue="Empty")) == 2
    )


def test_removing_hours_covered_only_by_partner_is_high_risk(domain_harness):
    domain_harness.assign_night_partner()
    domain_harness.update_entity("Support", members=[])

    assert (
        domain_harness.compute_risk(
            domain_harness.make_update_command(
                "Nights", dated=[{"start": "2031-05-05", "active": False}]
            )
        )
        == 3
    )
    assert (
        domain_harness.compute_risk(
            domain_harness.make_update_command("Nights", dated=[{"start": "2031-05-05"}])
        )
        == 2
    )


def test_freeing_internal_number_that_then_routes_externally_is_high_risk(domain_harness):
    domain_harness.update_entity("Gate", number="0101")

    assert (
        domain_harness.compute_risk(domain_harness.make_update_command("Gate", number="1001")) == 3
    )


def test_disabling_rule_is_high_risk_if_next_rule_sends_different_number(domain_harness):
    domain_harness.create_entity(
        OutboundRule, "Behind", pattern="_0X.", trunk="Spare", priority=200
    )
    assert (
        domain_harness.compute_risk(domain_harness.make_update_command("National", enabled=False))
        == 2
    )

    domain_harness.update_entity("Behind", prepend="001")
    assert (
        domain_harness.compute_risk(domain_harness.make_update_command("National", enabled=False))
        == 3
    )


def test_confirmation_phrase_describes_change(domain_harness):
    single_edit = domain_harness.decide_commands(domain_harness.make_delete_command("Gate")).edits
    two_edits = domain_harness.decide_commands(
        domain_harness.make_delete_command("Gate"),
        domain_harness.make_update_command("Lift", memo="x"),
    ).edits

    assert str(build_confirmation_phrase(single_edit, ())) == "delete device Gate"
    assert str(build_confirmation_phrase(two_edits, ())) == "change 2 objects, deleting 1"
    assert str(build_confirmation_phrase(two_edits, [7])) == "revert change 7"
