"""No spelling of a number passes a deny prefix, and normalization lifts no denial."""

import re
from collections import Counter
from random import Random

import pytest

from domain.errors import InvalidInputError
from domain.model.kinds import OutboundPrefix, OutboundRule
from domain.numbering.dialling_plan import get_dialling_plan
from domain.numbering.outbound import get_outbound_table
from domain.numbering.outbound_map import map_outbound_targets
from tests.support import strategies
from tests.support.domain_harness import make_named_create_command


def is_allowed_by_first_release(configuration, dialled):
    """The rule of bf4877f for an agent's outside call, written independently of the domain."""
    prefixes = [
        entry for entry in configuration.all(OutboundPrefix) if dialled.startswith(entry.prefix)
    ]
    longest = max(prefixes, key=lambda entry: len(entry.prefix), default=None)
    wildcards = {"_": "", "X": "[0-9]", "Z": "[1-9]", "N": "[2-9]", ".": ".+", "!": ".*"}
    return bool(
        re.fullmatch("[0-9]{1,32}", dialled)
        and longest
        and longest.action == "allow"
        and any(
            rule.enabled
            and len(dialled) > rule.strip
            and re.fullmatch(rule.pattern.translate(str.maketrans(wildcards)), dialled)
            for rule in configuration.all(OutboundRule)
        )
    )


def test_configuration_allows_no_call_that_first_release_denied():
    """The first release rejected every +, so such a number is judged by its normal form."""
    generator = strategies.ConfigurationGenerator(Random(16))
    coverage = Counter()
    for _ in range(60):
        configuration = generator.generate_configuration()
        table, targets = get_outbound_table(configuration), map_outbound_targets(configuration)
        for dialled in strategies.SPELLED_NUMBERS:
            normal = get_dialling_plan(configuration.settings.country).normalize_number(dialled)
            is_allowed = bool(table.decide_number(dialled).rule)
            was_allowed = is_allowed_by_first_release(configuration, dialled)
            is_normal_allowed = is_allowed_by_first_release(configuration, normal)

            assert not is_allowed or (is_normal_allowed and (was_allowed or "+" in dialled))
            assert is_allowed or not targets[dialled]
            if normal != dialled:
                coverage["+" in dialled, was_allowed, is_normal_allowed] += 1

    assert len(coverage) == 6, "every combination must occur, and a + was never allowed"


def set_prefixes(domain_harness, country, *denied_prefixes):
    domain_harness.commit_commands(
        domain_harness.make_update_command("settings", country=country),
        domain_harness.make_update_command("Domestic", prefix=""),
        domain_harness.make_update_command("National", pattern="_X."),
        *(
            make_named_create_command(OutboundPrefix, digits, prefix=digits)
            for digits in denied_prefixes
        ),
    )


@pytest.mark.parametrize(
    ("country", "prefix", "denied_numbers", "allowed_numbers"),
    [
        (
            "KR",
            "060",
            "+82605550100 +820605550100 0082605550100 00182605550100 0070082605550100 "
            "+8200182605550100",
            "+8225550100 0018225550100 +605550100",
        ),
        ("KR", "1588", "+8215880000 0018215880000", "+821055550100"),
        ("KR", "00", "+12125550100 0018225550100", "+8225550100"),
        ("KR", "0021900", "+19005550100 00119005550100 0070019005550100", "+12125550100"),
        ("KR", "0018260", "0605550100 +82605550100", "025550100"),
        ("KR", "00182", "0018225550100", "025550100 +8225550100"),
        ("US", "1900", "+19005550100 9005550100 01119005550100", "+12125550100"),
        ("US", "900", "+19005550100 19005550100", "2125550100"),
        ("US", "1", "+12125550100", "2125550100"),
        ("GB", "004", "+49305550100", "02079460100 +442079460100"),
    ],
)
def test_deny_prefix_covers_every_spelling(
    domain_harness, country, prefix, denied_numbers, allowed_numbers
):
    set_prefixes(domain_harness, country, prefix)

    numbers = [*denied_numbers.split(), *allowed_numbers.split()]

    assert [
        number for number in numbers if domain_harness.get_route_path("Kim", number)
    ] == allowed_numbers.split()


def test_rule_applies_to_normal_form_and_format_to_its_result(domain_harness):
    domain_harness.create_entity(
        OutboundRule, "Seoul", pattern="_02X.", trunk="Spare", priority=1, strip=2, prepend="031"
    )
    domain_harness.update_entity("Spare", number_format="e164")

    for number in ("025550100", "+8225550100", "0018225550100"):
        assert domain_harness.get_route_path("Kim", number) == ["Spare:+82315550100"]
    assert domain_harness.get_route_path("Kim", "+821055550100") == ["Main:01055550100"]


@pytest.mark.parametrize(
    ("country", "prefix", "denied_number"),
    [("KR", "1588", "+8215880000"), ("AU", "190", "+611900123456")],
)
def test_e164_format_does_not_restore_denied_number(domain_harness, country, prefix, denied_number):
    set_prefixes(domain_harness, country, prefix)
    domain_harness.update_entity("Main", number_format="e164")
    padded_number = f"0{denied_number[3:]}"

    assert domain_harness.get_route_path("Kim", denied_number) == []
    assert domain_harness.get_route_path("Kim", padded_number) == [f"Main:{padded_number}"]


@pytest.mark.parametrize(
    ("country", "number"), [("DE", "0491123456"), ("IT", "0392345678"), ("KR", "0282123456")]
)
def test_access_code_and_area_code_are_not_read_as_own_calling_code(
    domain_harness, country, number
):
    """With 0 for an outside line, 0 0491 123456 in DE must not be sent as 1123456."""
    set_prefixes(domain_harness, country)
    domain_harness.update_entity("National", strip=1)

    assert domain_harness.get_route_path("Kim", f"0{number}") == [f"Main:{number}"]


def test_emergency_number_is_never_formatted(domain_harness):
    domain_harness.update_entity("Main", number_format="e164")
    domain_harness.update_entity("settings", emergency_numbers=["025550119"])

    assert domain_harness.get_route_path("Kim", "025550119")[0] == "Main:025550119"


def test_partner_number_may_have_plus_but_no_denied_spelling(domain_harness):
    domain_harness.create_entity(OutboundPrefix, "Premium", prefix="060")
    domain_harness.update_entity("NightWatch", number="+82215550100")

    for number in ("+82605550100", "+8200182605550100", "00820082605550100"):
        with pytest.raises(InvalidInputError, match="deny prefix Premium"):
            domain_harness.update_entity("NightWatch", number=number)
    with pytest.raises(InvalidInputError, match="deny prefix Premium"):
        domain_harness.update_entity("Premium", prefix="02")


def test_stored_partner_with_denied_spelling_can_be_edited(domain_harness):
    domain_harness.create_entity(OutboundPrefix, "Premium", prefix="060")
    stored = domain_harness["NightWatch"].model_copy(update={"number": "00182605550100"})
    domain_harness.configuration = domain_harness.configuration.with_entities([stored])

    domain_harness.update_entity("NightWatch", ring_seconds=30)
    domain_harness.update_entity("Premium", name="Paid")
    domain_harness.create_entity(OutboundPrefix, "Abroad", prefix="001", action="allow")

    assert domain_harness["NightWatch"].ring_seconds == 30


def test_exception_that_partner_needs_cannot_be_removed(domain_harness):
    domain_harness.create_entity(OutboundPrefix, "Exception", prefix="0021212", action="allow")
    domain_harness.create_entity(OutboundPrefix, "America", prefix="0021")
    domain_harness.update_entity("NightWatch", number="+12125550100")

    for command in (
        domain_harness.make_delete_command("Exception"),
        domain_harness.make_update_command("Exception", prefix="0021213"),
        domain_harness.make_update_command("Exception", action="deny"),
    ):
        with pytest.raises(InvalidInputError, match="NightWatch matches the deny prefix"):
            domain_harness.decide_commands(command)


def test_format_change_has_effect_on_agents_and_partners(domain_harness):
    domain_harness.update_entity("National", pattern="_02XXXXXXX")
    domain_harness.update_entity("Support", overflow="NightWatch")

    effects = domain_harness.render_effects(
        domain_harness.make_update_command("Main", number_format="e164")
    )

    assert effects[0] == (
        "Agent Kim dialling outside numbers _02XXXXXXX: trunk Main → trunk Main (e164 format)"
    )
    assert "0215550100 by trunk Main → partner NightWatch at +82215550100" in effects[1]
