"""A configuration file must state that an inbound route rejects calls or matches every number."""

import pytest

from application.files.service import Upload
from domain.errors import InvalidInputError
from domain.model.kinds import InboundRoute


def draft_routes(harness, fields_text):
    upload = Upload(f"inbound_routes: [{{name: Line, {fields_text}}}]".encode())
    return harness.container.files.draft_configuration_import(harness.actor, upload)


@pytest.mark.parametrize(
    ("fields_text", "missing_field"),
    [("number: 55", "destination"), ("destination: Kim", "number")],
)
def test_omitted_field_is_required(read_only_harness, fields_text, missing_field):
    with pytest.raises(InvalidInputError) as error:
        draft_routes(read_only_harness, fields_text)

    assert [field_error.field for field_error in error.value.field_errors] == [missing_field]


def test_explicit_null_and_empty_number_are_imported_and_exported(harness):
    fields_text = 'number: "", destination: null'
    (creation,) = draft_routes(harness, fields_text).edits
    assert (creation.after["number"], creation.after["destination"]) == ("", None)

    route = harness.create_entity(InboundRoute, name="Line", number="", destination=harness.kim.id)
    (update,) = draft_routes(harness, fields_text).edits
    assert update.after == {"destination": None}

    harness.update_entity(route, destination=None)
    exported = harness.container.files.export_configuration(harness.actor).decode()
    assert "  number: ''\n  destination: null\n" in exported
