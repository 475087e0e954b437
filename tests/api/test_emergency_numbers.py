"""An empty `emergency_numbers` list selects the country's defaults in every interface."""

import pytest

from application.files.service import Upload

EXPECTED_NUMBERS = ("112", "10111", "10177")


@pytest.fixture(autouse=True)
def custom_numbers(harness):
    harness.update_entity(harness.settings, country="ZA", emergency_numbers=["999"])


def test_api_stores_country_defaults(admin, harness):
    response = admin.patch(
        "/api/settings?confirm=true",
        json={"emergency_numbers": []},
        headers={"If-Match": f'"{harness.settings.revision}"'},
    )

    assert tuple(response.json()["emergency_numbers"]) == EXPECTED_NUMBERS
    assert harness.settings.emergency_numbers == EXPECTED_NUMBERS


def test_configuration_file_stores_country_defaults(harness):
    upload = Upload(b"settings: {emergency_numbers: []}")

    harness.apply_plan(harness.container.files.draft_configuration_import(harness.actor, upload))

    assert harness.settings.emergency_numbers == EXPECTED_NUMBERS
    assert harness.container.files.draft_configuration_import(harness.actor, upload).edits == ()
