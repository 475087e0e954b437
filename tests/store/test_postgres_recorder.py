"""Contract tests for the behaviour of `eventsourcing` that store/postgres_recorder.py relies on."""

from contextlib import closing
from uuid import uuid4

import pytest
from eventsourcing.persistence import IntegrityError, StoredEvent

from store.postgres_recorder import BinaryRecorder, RecorderFactory


@pytest.fixture
def factory(container):
    parameters = container.store.database.parameters | {"application_name": "contract"}
    with closing(RecorderFactory(parameters)) as factory:
        yield factory


def test_library_pool_has_overridden_attributes_and_opens_lazily(factory):
    pool = factory.datastore.pool
    unmodified_pool = type(pool)(open=False)

    assert pool.closed
    assert {"kwargs", "reconnect_timeout"} <= vars(unmodified_pool).keys()


def test_connections_use_parameters_that_library_has_no_setting_for(factory):
    with factory.datastore.get_connection() as connection:
        parameters = connection.info.get_parameters()

        assert connection.autocommit
        assert parameters["application_name"] == "contract"
        assert parameters["target_session_attrs"] == "read-write"


def test_library_reads_back_inserted_events_with_same_ids_and_bytes(factory):
    recorder = factory.application_recorder()
    events = [StoredEvent(uuid4(), 1, "test", bytes(range(256))) for _ in range(2)]

    ids = recorder.insert_events(events)

    notifications = recorder.select_notifications(ids[0], limit=10)
    assert [(item.id, item.originator_id, item.state) for item in notifications] == [
        (id, event.originator_id, event.state) for id, event in zip(ids, events, strict=True)
    ]


def test_version_conflict_raises_integrity_error_and_inserts_nothing(factory):
    recorder = factory.application_recorder()
    existing_event, new_event = (StoredEvent(uuid4(), 1, "test", b"{}") for _ in range(2))
    recorder.insert_events([existing_event])

    with pytest.raises(IntegrityError):
        recorder.insert_events([new_event, existing_event])

    assert not recorder.select_events(new_event.originator_id)


def test_library_builds_recorder_from_overridden_factory(container):
    assert isinstance(container.store.event_store.recorder, BinaryRecorder)
