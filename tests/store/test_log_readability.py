"""Every event that the log accepts stays deserializable by any later process."""

import json
from uuid import UUID

import phonenumbers
import pytest

from api.container import open_container
from domain.changes.change import ChangeNote
from domain.changes.edits import make_create_command, make_delete_command
from domain.errors import InvalidInputError
from domain.messages import make_literal_message
from domain.model import values
from domain.model.kinds import Queue, Timetable
from store import committer
from store.events import LEDGER_ID
from store.snapshot import save_snapshot
from tests.support.store_harness import API_SOURCE, HOST_ACTOR


@pytest.mark.parametrize(
    "period",
    [
        {"start": "2027-01-01T00:00Z", "end": "2099-12-31T23:59Z"},
        {"start": "1971-01-01T00:00+14:00", "end": "2027-01-01T00:00Z"},
    ],
)
def test_period_outside_year_range_in_local_zone_is_rejected(harness, period):
    with pytest.raises(InvalidInputError, match="Use a year from"):
        harness.create_entity(Timetable, name="Always", dated=[period])


@pytest.mark.parametrize("use_snapshot", [False, True])
def test_log_loads_after_library_drops_time_zone_or_country(
    harness, settings, monkeypatch, use_snapshot
):
    harness.delete_entity(harness.create_entity(Timetable, name="Old", time_zone="US/Pacific"))
    if use_snapshot:
        save_snapshot(harness.store.event_store, harness.store.state_cache.get_current_state())
    monkeypatch.setattr(values, "get_time_zones", lambda: {"UTC"})
    monkeypatch.setattr(phonenumbers, "SUPPORTED_REGIONS", {"US"})

    with open_container(settings) as upgraded_container:
        assert upgraded_container.state.configuration == harness.configuration
        assert upgraded_container.past.get_configuration(HOST_ACTOR, 3).resolve_identifier(
            ["timetable"], "Old"
        )
    with pytest.raises(InvalidInputError, match="time zone's name"):
        harness.create_entity(Timetable, name="New", time_zone="US/Pacific")


def test_delete_command_with_fields_is_rejected(harness):
    deeply_nested_list = json.loads("[" * 196 + "]" * 196)
    command = make_delete_command(harness.gate).model_copy(
        update={"fields": {"number": deeply_nested_list}}
    )

    with pytest.raises(InvalidInputError, match="fields"):
        harness.draft_plan(command)


def test_create_with_reserved_stream_id_is_rejected(harness, monkeypatch):
    monkeypatch.setattr(committer, "COMMIT_TIMEOUT_SECONDS", 5)

    for id in (harness.draft_plan().id, LEDGER_ID, UUID(int=0)):
        with pytest.raises(InvalidInputError, match="id is taken"):
            harness.commit_commands(make_create_command(Queue, id, name="Night", number="601"))


def test_change_note_round_trips_nul_character(harness):
    note = ChangeNote(topic="test", text=make_literal_message("a\0b"))

    number = harness.store.committer.commit_note(HOST_ACTOR, API_SOURCE, note).number

    assert harness.container.history.get_change(HOST_ACTOR, number).note == note
