"""A configuration file does not silently undo later changes, and a truncated export is rejected."""

import pytest
import yaml

from application.files.config_conflicts import FileConflictError
from domain.errors import InvalidInputError
from domain.model.kinds import Agent
from tests.application.files.test_config_file import draft_import, export_yaml, summarize_edits

KIM_YAML = "agents:\n- {name: Kim, number: 2001}\n"
NORTH_OVERRIDE = {"start": "2098-03-01T18:00", "end": "2098-03-02T09:00"}


def list_conflicts(harness, text):
    with pytest.raises(FileConflictError) as exc_info:
        draft_import(harness, text)
    return sorted(
        (conflict["change"], conflict["name"], conflict["field"])
        for conflict in exc_info.value.details["conflicts"]
    )


def strip_comments(text):
    return yaml.safe_dump(yaml.safe_load(text))


@pytest.mark.parametrize("transform", [str, strip_comments])
def test_later_edits_conflict_even_after_another_export(harness, transform):
    text = transform(export_yaml(harness).replace("name: Gate", "name: Door"))
    handover = harness.update_entity(harness.north, overrides=[NORTH_OVERRIDE])
    disabling = harness.update_entity(harness.kim, enabled=False)
    export_yaml(harness)

    assert list_conflicts(harness, text) == [
        (handover.number, "North", "overrides"),
        (disabling.number, "Kim", "enabled"),
    ]


def test_api_names_the_conflict_and_overwrites_on_request(admin, harness):
    text = admin.get("/api/config").text
    change = harness.sign_in(harness.create_account("operator")).update_entity(
        harness.gate, location="B2"
    )
    message = (
        f"Change {change.number} has since set Location of device Gate. "
        "It was made by operator (api)."
    )

    response = admin.post("/api/config/plan", content=text)
    plan = admin.post("/api/config/plan?overwrite=true", content=text).json()
    admin.post(f"/api/plans/{plan['id']}/apply").raise_for_status()

    assert response.status_code == 409
    assert response.json()["conflicts"] == [
        {"kind": "device", "object": str(harness.gate.id), "name": "Gate", "field": "location"}
        | {"change": change.number, "actor": "operator", "source": "api", "message": message}
    ]
    assert (plan["warnings"], harness.gate.location) == ([f"Overwritten: {message}"], "B1")
    assert admin.get("/api/config").text == text


def test_later_creation_and_deletion_conflict(harness):
    text = export_yaml(harness)
    deletion = harness.delete_entity(harness.gate)
    harness.create_entity(Agent, name="Lee", number="2002")

    assert list_conflicts(harness, text) == [
        (deletion.number, "Gate", None),
        (harness.head, "Lee", None),
    ]


def test_file_is_applied_repeatedly_and_adopts_a_later_edit(harness):
    text = export_yaml(harness)
    harness.import_passwords({harness.gate.id: "installed-password"})
    for location in ("B2", "B1", "B3"):
        harness.apply_plan(draft_import(harness, text.replace("B1\n", f"{location}\n")))
    harness.update_entity(harness.gate, location="B4")

    assert harness.apply_plan(draft_import(harness, text.replace("B1\n", "B4\n"))) is None
    assert summarize_edits(draft_import(harness, text)) == [("update", "Gate", {"location": "B1"})]


def test_drafting_or_applying_other_sections_does_not_advance_the_baseline(harness):
    harness.apply_plan(draft_import(harness, KIM_YAML))
    change = harness.update_entity(harness.kim, memo="On leave")
    draft_import(harness, KIM_YAML.replace("}", ", memo: On leave}"))
    harness.apply_plan(draft_import(harness, "devices: [{name: Gate, number: 1001, group: North}]"))

    assert list_conflicts(harness, KIM_YAML) == [(change.number, "Kim", "memo")]


def test_handwritten_entry_does_not_recreate_a_deleted_object(harness):
    text = KIM_YAML + "- {name: Lee, number: 2002}\n"
    harness.apply_plan(draft_import(harness, text))
    change = harness.delete_entity(harness.configuration.find_by_unique_key("number", "2002"))

    assert list_conflicts(harness, text) == [(change.number, "Lee", None)]


def test_export_is_rejected_wherever_it_is_cut(read_only_harness):
    text = export_yaml(read_only_harness).rstrip("\n")
    lines = text.splitlines(keepends=True)
    prefixes = (text[:length] for length in range(len(text)))
    suffixes = ("".join(lines[index:]) for index in range(1, len(lines)))

    for truncated_text in (*prefixes, *suffixes):
        with pytest.raises(InvalidInputError, match=r"truncated|these sections"):
            draft_import(read_only_harness, truncated_text)


def test_export_is_accepted_with_crlf_appended_entries_or_no_markers(read_only_harness):
    text = export_yaml(read_only_harness)
    released_format = "".join(text.splitlines(keepends=True)[1:-2])
    windows_format, cr_format = "\ufeff" + text.replace("\n", "\r\n"), text.replace("\n", "\r")

    for variant in (windows_format, cr_format, text.rstrip(), released_format):
        assert draft_import(read_only_harness, variant).edits == ()
    plan = draft_import(read_only_harness, text + "- {name: Door, number: 1002, group: North}\n")
    assert summarize_edits(plan) == [("create", "Door", None)]
