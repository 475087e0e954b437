"""The country's emergency numbers, in new settings and in those of the first release."""

import pytest
from phonenumbers import SUPPORTED_REGIONS, PhoneMetadata, is_emergency_number

from domain.changes.edits import Edit, apply_edits
from domain.errors import InvalidInputError
from domain.findings import check_configuration
from domain.model.kinds import SETTINGS_ID, Agent, Settings
from projections.asterisk.dialplan_logic import get_context_name
from projections.asterisk.dialplan_renderer import render_dialplan
from tests.support.domain_harness import NOW


def replay_settings(domain_harness, **fields):
    """Apply a stored edit, bypassing `decide_commands`."""
    edit = Edit(
        op="update", kind="settings", id=SETTINGS_ID, revision=2, name="", before={}, after=fields
    )
    domain_harness.configuration = apply_edits(domain_harness.configuration, [edit])


def get_finding_codes(domain_harness):
    return {finding.code for finding in check_configuration(domain_harness.configuration, NOW)}


def test_every_country_has_numbers_of_every_length():
    for country in SUPPORTED_REGIONS:
        numbers = Settings(id=SETTINGS_ID, revision=1, country=country).emergency_numbers
        metadata = PhoneMetadata.short_metadata_for_region(country)
        lengths = metadata.emergency.possible_length if metadata and metadata.emergency else ()
        truncated = [number for number in numbers if len(number) <= 4]
        fields = {"country": country, "emergency_numbers": truncated}

        assert {len(number) for number in numbers} == set(lengths), country
        assert all(is_emergency_number(number, country) for number in numbers)
        assert Settings.from_stored(fields, id=SETTINGS_ID, revision=1).emergency_numbers == numbers


@pytest.mark.parametrize(
    ("country", "stored", "number"),
    [("ZA", ["112"], "10111"), ("NA", [], "10111"), ("KR", [], "119")],
)
def test_truncated_or_empty_stored_list_uses_country_numbers(
    domain_harness, country, stored, number
):
    replay_settings(domain_harness, country=country, emergency_numbers=stored)

    assert (
        domain_harness.get_route_path("Lee", number)[0]
        == domain_harness.get_route_path("Gate", number)[0]
        == f"Main:{number}"
    )
    assert (
        f"exten => {number},1,Return(emergency/"
        in render_dialplan(domain_harness.configuration)[get_context_name("emergency")]
    )
    with pytest.raises(InvalidInputError, match="is an emergency number"):
        domain_harness.create_entity(Agent, "Park", number=number)


def test_emptying_list_stores_country_numbers(domain_harness):
    domain_harness.update_entity("settings", country="ZA", emergency_numbers=["999"])
    assert domain_harness["settings"].emergency_numbers == ("999",)
    assert "omitted_emergency_numbers" in get_finding_codes(domain_harness)

    (edit,) = domain_harness.decide_commands(
        domain_harness.make_update_command("settings", emergency_numbers=[])
    ).edits

    assert edit.after == {"emergency_numbers": ["112", "10111", "10177"]}


def test_stored_colliding_internal_number_is_finding_and_blocks_no_edit(domain_harness):
    domain_harness.update_entity("Lift", number="10111")
    replay_settings(domain_harness, country="ZA", emergency_numbers=["112"])

    domain_harness.update_entity("Lift", location="B2")
    domain_harness.update_entity(
        "settings", emergency_numbers=[*domain_harness["settings"].emergency_numbers, "999"]
    )

    assert domain_harness.get_route_path("Lee", "10111")[0] == "Main:10111"
    assert (
        domain_harness.configuration.resolve_identifier(["device"], "10111")
        == domain_harness["Lift"]
    )
    assert "emergency_number_in_use" in get_finding_codes(domain_harness)
    renumber_command = domain_harness.make_update_command("Lift", number="1002")
    assert domain_harness.compute_risk(renumber_command) == 2
    domain_harness.commit_commands(renumber_command)
    assert "emergency_number_in_use" not in get_finding_codes(domain_harness)
