"""Fallback trunks, disabled trunks and caller IDs in routes, effects and findings."""

import pytest

from domain.findings import check_configuration
from domain.model.kinds import Group
from domain.routing.resolver import explain_route
from tests.support.domain_harness import NOW


def list_findings(domain_harness, *codes):
    return [
        (finding.severity, str(finding.subject.title))
        for finding in check_configuration(domain_harness.configuration, NOW)
        if finding.code in codes
    ]


def test_route_lists_each_enabled_trunk_once(domain_harness):
    domain_harness.update_entity("National", fallback_trunks=["Spare", "Main"])
    domain_harness.update_entity("settings", emergency_fallback_trunks=["Spare"])
    assert domain_harness.get_route_path("Kim", "0222") == ["Main:0222", "Spare:0222"]
    assert domain_harness.get_route_path("Gate", "119") == ["Main:119", "Spare:119", "Support"]

    domain_harness.update_entity("Main", enabled=False)
    assert domain_harness.get_route_path("Kim", "0222") == ["Spare:0222"]

    domain_harness.update_entity("Spare", enabled=False)
    assert domain_harness.get_route_path("Kim", "0222") == []
    assert domain_harness.get_route_path("Gate", "119") == ["Support"]


def test_emergency_route_explains_caller_id_and_fallback(domain_harness):
    domain_harness.update_entity("settings", emergency_fallback_trunks=["Spare"])
    domain_harness.update_entity("North", caller_id="025550101")

    steps = explain_route(domain_harness.configuration, domain_harness.route_call("Gate", "119"))

    assert list(map(str, steps[1:4])) == [
        "Its caller ID is 025550101.",
        "The call goes to 119 by trunk Main.",
        "If that trunk fails, it goes to 119 by trunk Spare.",
    ]


@pytest.mark.parametrize(
    ("name", "field", "expected_risk"),
    [("National", "fallback_trunks", 3), ("NightWatch", "fallback_trunks", 2)],
)
def test_new_fallback_trunk_is_an_effect(domain_harness, name, field, expected_risk):
    domain_harness.assign_night_partner()
    command = domain_harness.make_update_command(name, **{field: ["Spare"]})

    (effect,) = domain_harness.render_effects(command)

    assert "trunk Main does not answer" in effect and "trunk Spare" in effect
    assert domain_harness.compute_risk(command) == expected_risk


def test_losing_emergency_fallback_trunk_is_dangerous(domain_harness):
    domain_harness.update_entity("settings", emergency_fallback_trunks=["Spare"])

    effects = domain_harness.compute_effects(
        domain_harness.make_update_command("Spare", enabled=False)
    )

    assert {str(effect.danger) for effect in effects} == {
        "This takes a path for emergency calls away."
    }


@pytest.mark.parametrize(("new_caller_id", "expected_risk"), [("025550102", 2), ("", 3)])
def test_moving_device_is_dangerous_only_if_it_loses_its_caller_id(
    domain_harness, new_caller_id, expected_risk
):
    domain_harness.update_entity("North", caller_id="025550101")
    domain_harness.create_entity(Group, "South", queue="Support", caller_id=new_caller_id)
    command = domain_harness.make_update_command("Gate", group="South")

    assert domain_harness.render_effects(command)[0].endswith("Caller ID")
    assert domain_harness.compute_risk(command) == expected_risk


def test_missing_emergency_caller_id_is_an_error(domain_harness):
    code = "no_emergency_caller_id"
    assert list_findings(domain_harness, code) == []

    domain_harness.update_entity("settings", emergency_fallback_trunks=["Spare"])
    domain_harness.update_entity("Gate", caller_id="025550101")
    assert list_findings(domain_harness, code) == [("error", "North"), ("error", "Spare")]

    domain_harness.update_entity("Lift", caller_id="025550102")
    assert list_findings(domain_harness, code) == [("error", "Spare")]


def test_calls_without_enabled_trunk_are_findings(domain_harness):
    domain_harness.update_entity("National", fallback_trunks=["Spare"])
    domain_harness.update_entity("Main", enabled=False)

    assert list_findings(domain_harness, "emergency_trunks_disabled", "trunks_disabled") == [
        ("error", "settings"),
        ("warning", "NightWatch"),
    ]


def test_partner_without_enabled_trunk_covers_no_hours(domain_harness):
    always = {"start": "2027-01-01T00:00", "end": "2099-01-01T00:00", "partner": "NightWatch"}
    domain_harness.update_entity("North", overrides=[always])
    domain_harness.update_entity("Support", members=[])

    def describe_unanswered_hours():
        findings = check_configuration(domain_harness.configuration, NOW)
        return [str(finding.text) for finding in findings if finding.code == "unanswered_hours"]

    while_enabled = describe_unanswered_hours()
    domain_harness.update_entity("Main", enabled=False)

    assert describe_unanswered_hours() not in ([], while_enabled)
