"""Every recorded store must open, verify and replay in every later version."""

import json
import lzma
from pathlib import Path

import psycopg
import pytest
from psycopg.types.json import Jsonb

from api.container import open_container
from api.settings import EnvironmentSettings
from application.audit.verification import verify_store
from domain.model.configuration import KINDS
from projections.history.search import ChangeFilter
from projections.plans.search import PlanFilter
from store.events import EVENT_TYPES_BY_TOPIC, ChangeCommitted, serialize_event
from store.keys import KEY_FILE
from tests.stored.record import RECORDED_TABLES, dump_objects
from tests.support.store_harness import HOST_ACTOR, StoreHarness

RECORDED_LOG_PATHS = sorted(Path(__file__).parent.glob("*.json.xz"))


def read_recorded_log(path):
    return json.loads(lzma.decompress(path.read_bytes()))


def load_recorded_log(recorded_log, database_url):
    recorded_log["switchbook_events"].sort(key=lambda event: event["notification_id"])
    with psycopg.connect(database_url) as connection:
        for table in RECORDED_TABLES:
            columns = ", ".join(recorded_log[table][0])
            connection.execute(
                f"""INSERT INTO {table} ({columns})
                    SELECT {columns} FROM jsonb_populate_recordset(NULL::{table}, %s)""",
                [Jsonb(recorded_log[table])],
            )
        for table, column in (("secrets", "serial"), ("switchbook_events", "notification_id")):
            connection.execute(f"SELECT setval('{table}_{column}_seq', max({column})) FROM {table}")


@pytest.mark.parametrize("path", RECORDED_LOG_PATHS, ids=lambda path: path.name)
def test_recorded_store_opens_verifies_and_accepts_writes(path, databases, tmp_path):
    recorded_log, database_url = read_recorded_log(path), databases.create()
    load_recorded_log(recorded_log, database_url)
    (tmp_path / KEY_FILE).write_text(recorded_log["key"])

    with open_container(EnvironmentSettings(data=tmp_path, database_url=database_url)) as container:
        harness, replayed_objects = StoreHarness(container), dump_objects(container)
        assert replayed_objects.keys() == recorded_log["objects"].keys()
        assert all(
            fields.items() <= replayed_objects[id].items()
            for id, fields in recorded_log["objects"].items()
        )
        assert (
            container.store.secret_store.get_secret(harness.gate.credential) == "installed;password"
        )
        assert len(container.state.trials) == 1

        (assistant_change,) = container.history.list_changes(
            HOST_ACTOR, ChangeFilter(source="assistant")
        ).items
        stored_plan = container.plans.get_plan(HOST_ACTOR, assistant_change.source.plan)
        assert "recorded → not recorded" in stored_plan.effects[0].text.render()
        states = {
            plan.state for plan in container.plan_queries.list_plans(HOST_ACTOR, PlanFilter()).items
        }
        assert states >= {"applied", "dismissed", "refused"}

        harness.revert_changes(harness.update_entity(harness.gate, name="Still writable"))
        assert verify_store(container.database, container.store.keys.public_key).is_valid


def test_recorded_logs_cover_every_topic_and_kind():
    events = [
        event
        for path in RECORDED_LOG_PATHS
        for event in read_recorded_log(path)["switchbook_events"]
    ]
    states = [json.loads(bytes.fromhex(event["state"][2:])) for event in events]

    assert {event["topic"] for event in events} >= EVENT_TYPES_BY_TOPIC.keys()
    assert {state["edit"]["kind"] for state in states if "edit" in state} >= KINDS.keys()


@pytest.mark.parametrize("path", RECORDED_LOG_PATHS, ids=lambda path: path.name)
def test_change_headers_serialize_to_recorded_bytes(path):
    """`audit verify` compares stored change headers with reserialized ones, byte for byte."""
    events = read_recorded_log(path)["switchbook_events"]
    states = [
        bytes.fromhex(event["state"][2:])
        for event in events
        if event["topic"] == ChangeCommitted.TOPIC
    ]

    assert len(states) > 10
    for state in states:
        assert serialize_event(ChangeCommitted.model_validate_json(state)).state == state
