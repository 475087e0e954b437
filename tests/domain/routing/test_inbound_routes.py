"""Inbound routes: precedence, callers' numbers, effects and findings."""

import pytest

from domain.errors import InvalidInputError
from domain.findings import check_configuration
from domain.model.kinds import InboundRoute, Trunk
from domain.routing.resolver import route
from tests.support.domain_harness import NOW, make_named_create_command

DESK_NUMBER, NUISANCE_NUMBER = "025550100", "01055550199"


def get_last_reason(domain_harness, dialled, caller_number="", trunk="Main"):
    trunk = domain_harness[trunk]
    return str(route(domain_harness.configuration, trunk, dialled, NOW, caller_number).reasons[-1])


def list_finding_subjects(domain_harness, code):
    findings = check_configuration(domain_harness.configuration, NOW)
    return [finding.subject.name for finding in findings if finding.code == code]


def test_precedence_is_caller_then_number_then_trunk(domain_harness):
    routes = [
        {"caller": NUISANCE_NUMBER, "number": DESK_NUMBER},
        {"caller": NUISANCE_NUMBER},
        {"caller": "_0105X.", "number": "_0X."},
        {"caller": "_010X.", "number": DESK_NUMBER, "trunk": "Main"},
        {"number": DESK_NUMBER, "trunk": "Main"},
        {"number": DESK_NUMBER},
        {"number": "_0255501XX"},
        {"number": "_02X.", "trunk": "Main"},
        {"number": "", "trunk": "Main"},
        {"number": ""},
    ]
    for index, fields in enumerate(routes):
        domain_harness.create_entity(InboundRoute, f"R{index}", destination="Support", **fields)

    for index in range(len(routes)):
        reason = get_last_reason(domain_harness, DESK_NUMBER, NUISANCE_NUMBER)
        assert reason == f"The inbound route R{index} takes it."
        domain_harness.commit_commands(domain_harness.make_delete_command(f"R{index}"))


@pytest.mark.parametrize("caller", [NUISANCE_NUMBER, "+821055550199", "_010555501XX", "_+8210X."])
def test_caller_is_rejected_in_every_spelling(domain_harness, caller):
    domain_harness.create_entity(InboundRoute, "Desk", number=DESK_NUMBER, destination="Support")
    domain_harness.create_entity(InboundRoute, "Nuisance", caller=caller, destination=None)

    for spelling in (NUISANCE_NUMBER, "+821055550199", "00821055550199", "001821055550199"):
        assert "Nuisance rejects" in get_last_reason(domain_harness, DESK_NUMBER, spelling, "Spare")
    for other in ("", "0315550100", "+11055550199"):
        assert "Desk takes" in get_last_reason(domain_harness, DESK_NUMBER, other)


def test_dialled_number_is_matched_as_received(domain_harness):
    """A stored configuration may have a route for each spelling, or for only one."""
    for name, number in (("National", DESK_NUMBER), ("E164", "+8225550100")):
        domain_harness.create_entity(
            InboundRoute, f"In {name}", trunk="Main", number=number, destination="Support"
        )

    assert "National takes" in get_last_reason(domain_harness, DESK_NUMBER)
    assert "E164 takes" in get_last_reason(domain_harness, "+8225550100")
    assert "No inbound route" in get_last_reason(domain_harness, "008225550100")


@pytest.mark.parametrize("text", ["02-555", "_", "+", "_+", "_0+X", "++1", "_++1", "X.", "_0;1"])
def test_invalid_condition_is_refused(domain_harness, text):
    with pytest.raises(InvalidInputError) as error:
        domain_harness.create_entity(InboundRoute, "In", number=text, caller=text, destination=None)

    assert [field_error.field for field_error in error.value.field_errors] == ["number", "caller"]


@pytest.mark.parametrize(
    ("fields", "missing_field"),
    [
        ({"trunk": "Main", "number": DESK_NUMBER}, "destination"),
        ({"caller": NUISANCE_NUMBER}, "destination"),
        ({"trunk": "Main", "destination": "Support"}, "number"),
        ({"caller": "", "destination": None}, "number"),
    ],
)
def test_omitted_field_neither_rejects_nor_matches_all(domain_harness, fields, missing_field):
    with pytest.raises(InvalidInputError, match=f"{missing_field}: This is required"):
        domain_harness.create_entity(InboundRoute, "In", **fields)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"destination": None}, 3),
        ({"destination": None, "caller": "_X."}, 3),
        ({"destination": None, "caller": NUISANCE_NUMBER}, 2),
        ({"destination": "Lee"}, 2),
    ],
)
def test_rejecting_more_than_one_caller_is_high_risk(domain_harness, fields, expected):
    domain_harness.create_entity(InboundRoute, "Desk", number="_0X.", destination="Support")

    for command in (
        domain_harness.make_update_command("Desk", **fields),
        make_named_create_command(InboundRoute, "New", number=DESK_NUMBER, **fields),
    ):
        assert domain_harness.compute_risk(command) == expected
    domain_harness.update_entity("Desk", **fields)
    assert domain_harness.compute_risk(domain_harness.make_update_command("Desk", memo="A")) == 1


def test_duplicate_conditions_are_refused(domain_harness):
    domain_harness.create_entity(InboundRoute, "First", caller=NUISANCE_NUMBER, destination=None)

    with pytest.raises(InvalidInputError, match="already belongs to inbound route First"):
        domain_harness.create_entity(
            InboundRoute, "Second", caller=NUISANCE_NUMBER, destination=None
        )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {"caller": NUISANCE_NUMBER},
            "Callers 01055550199 on trunk Main dialling 025550100: queue Support → rejected",
        ),
        (
            {"caller": "_+1X."},
            "Callers _+1X. on trunk Main dialling 025550100: queue Support → rejected",
        ),
        (
            {"number": "_0255501XX", "destination": "Lee"},
            "Callers on trunk Main dialling unlisted numbers _0255501XX: rejected → agent Lee",
        ),
        (
            {"trunk": "Main", "number": "", "destination": "Lee"},
            "Callers on trunk Main dialling any number without a route of its own: "
            "rejected → agent Lee",
        ),
    ],
)
def test_effect_names_callers_and_numbers(domain_harness, fields, expected):
    domain_harness.create_entity(
        InboundRoute, "Desk", trunk="Main", number=DESK_NUMBER, destination="Support"
    )

    command = make_named_create_command(InboundRoute, "New", **{"destination": None} | fields)

    assert expected in domain_harness.render_effects(command)


def test_new_trunk_has_effect_through_route_for_any_trunk(domain_harness):
    domain_harness.create_entity(InboundRoute, "Desk", number=DESK_NUMBER, destination="Support")

    assert domain_harness.render_effects(
        make_named_create_command(Trunk, "Third", host="127.0.0.1", port=5064)
    ) == ["Callers on trunk Third dialling 025550100: queue Support"]


def test_blocklist_is_one_effect(domain_harness):
    domain_harness.create_entity(
        InboundRoute, "All", trunk="Main", number="", destination="Support"
    )
    commands = [
        make_named_create_command(
            InboundRoute, f"B{index}", caller=f"010{index * 7919:08}", destination=None
        )
        for index in range(300)
    ]

    (effect,) = domain_harness.compute_effects(*commands)

    assert effect.example.caller_number in {command.fields["caller"] for command in commands}


@pytest.mark.parametrize(
    ("shadowing_routes", "fields"),
    [
        ([{"number": "55", "trunk": "Main"}, {"number": "55", "trunk": "Spare"}], {"number": "55"}),
        ([{"number": "50"}, {"number": "51"}], {"number": "_5[01]"}),
        ([{"caller": "_010[0-4]X."}, {"caller": "_010[5-9]X."}], {"caller": "_010XX."}),
        ([{"caller": NUISANCE_NUMBER, "number": "_5X"}], None),
        ([], {"number": "_" + "X" * 33}),
    ],
)
def test_route_that_never_matches_is_a_finding(domain_harness, shadowing_routes, fields):
    for index, route_fields in enumerate(shadowing_routes):
        domain_harness.create_entity(InboundRoute, f"R{index}", destination=None, **route_fields)
    domain_harness.create_entity(
        InboundRoute, "Last", destination=None, **fields or {"caller": NUISANCE_NUMBER}
    )

    subjects = list_finding_subjects(domain_harness, "unreachable_inbound_route")

    assert subjects == (["Last"] if fields else [])
    assert list_finding_subjects(domain_harness, "unanswered_inbound") == []
