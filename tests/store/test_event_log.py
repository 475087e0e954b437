import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from api.container import open_container
from api.settings import EnvironmentSettings
from domain.changes.change import ChangeMetadata
from domain.changes.decision import decide_commands
from domain.changes.edits import make_update_command
from domain.errors import InvalidInputError, UnavailableError
from domain.messages import make_message
from domain.model.kinds import Agent
from domain.model.markers import Risk
from store import snapshot
from store.committer import CommitRequest
from store.events import LEDGER_ID, deserialize_event
from store.state import StoreState
from store.writer_priority_lock import WriterPriorityLock
from tests.operations.soak.faults import COMMIT_MARKER
from tests.support.servers import create_session_client, serve_in_subprocess, wait_until
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, StoreHarness
from tests.support.tcp_proxy import TcpProxy


def test_concurrent_applies_on_two_servers_commit_one_change(settings, harness):
    with ExitStack() as stack:
        addresses = [stack.enter_context(serve_in_subprocess(settings))[1] for _ in range(2)]
        client, head = create_session_client(addresses[0]), harness.head
        command = {"op": "create", "kind": "agent", "fields": {"name": "Lee", "number": "2002"}}
        plan = client.post("/api/plans", json={"commands": [command]}).json()

        def post_apply(attempt):
            return client.post(f"{addresses[attempt % 2]}/api/plans/{plan['id']}/apply").status_code

        with ThreadPoolExecutor(20) as pool:
            statuses = sorted(pool.map(post_apply, range(20)))

    assert statuses == [200] + [409] * 19
    assert harness.head == head + 1


def test_concurrent_writers_cannot_allocate_same_number(settings, harness):
    def claim_numbers(name):
        with open_container(settings) as other_container:
            created_count = 0
            for number in range(3000, 3030):
                try:
                    created_count += bool(
                        StoreHarness(other_container).create_entity(
                            Agent, name=name, number=str(number)
                        )
                    )
                except InvalidInputError:
                    continue
            return created_count

    head = harness.head
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(claim_numbers, "ABC")) == 30

    assert [entry.change.number for entry in harness.store.event_store.iter_entries()] == [
        *range(1, head + 31)
    ]


def test_priority_lock_is_skipped_when_connection_fails(container, monkeypatch):
    monkeypatch.setattr(container.database, "parameters", {"host": "/nowhere"})

    with closing(WriterPriorityLock(container.database, 1)) as priority_lock:
        priority_lock.acquire()

        assert priority_lock.wait_until_available() == container.state.digest


def test_slow_commit_is_not_starved_by_other_process(settings, harness):
    stop_event = threading.Event()

    def edit_until_stopped():
        with open_container(settings) as other_container:
            while not stop_event.is_set():
                StoreHarness(other_container).update_entity(
                    harness.kim, memo=str(other_container.state.number)
                )

    def decide_slowly(state, actor):
        time.sleep(0.25)
        decision = decide_commands(
            state.configuration, [make_update_command(harness.gate, name="Slow")]
        )
        return CommitRequest(decision, ChangeMetadata(source=API_SOURCE, risk=Risk.LOW))

    head = harness.head
    with ThreadPoolExecutor(1) as pool:
        edit_future = pool.submit(edit_until_stopped)
        try:
            wait_until(lambda: harness.head > head)
            slow_change = harness.store.committer.commit_change(HOST_ACTOR, decide_slowly)
            wait_until(lambda: harness.head > slow_change.number)
        finally:
            stop_event.set()

    edit_future.result()
    assert harness.gate.name == "Slow"


@pytest.fixture
def database_proxy(settings):
    host = conninfo_to_dict(settings.database_url.get_secret_value())["host"]
    with closing(TcpProxy(f"{host}/.s.PGSQL.5432")) as proxy:
        yield proxy


@pytest.fixture
def proxied_harness(settings, database_proxy):
    """A harness for the same store that connects through `database_proxy`."""
    url = make_conninfo(
        settings.database_url.get_secret_value(), host="127.0.0.1", port=database_proxy.port
    )
    with open_container(
        EnvironmentSettings(data=settings.data, database_url=url)
    ) as other_container:
        yield StoreHarness(other_container)


@pytest.mark.parametrize("drop_all_responses", [False, True])
def test_lost_commit_acknowledgement_succeeds_exactly_once(
    harness, proxied_harness, database_proxy, drop_all_responses
):
    head, plan = (
        harness.head,
        proxied_harness.draft_plan(make_update_command(harness.gate, name="East Gate")),
    )

    with ThreadPoolExecutor(1) as pool, database_proxy.drop_responses_to(COMMIT_MARKER):
        apply_future = pool.submit(proxied_harness.apply_plan, plan)
        wait_until(apply_future.done if drop_all_responses else lambda: harness.head > head)

    assert (apply_future.result().number, harness.head, harness.gate.revision) == (
        head + 1,
        head + 1,
        2,
    )


def test_unverifiable_commit_reports_unknown_outcome(proxied_harness, database_proxy, monkeypatch):
    def raise_unavailable(*_):
        raise UnavailableError(make_message("The database cannot be reached."))

    monkeypatch.setattr(proxied_harness.store.event_store, "read_stream", raise_unavailable)

    with (
        database_proxy.drop_responses_to(COMMIT_MARKER),
        pytest.raises(UnavailableError) as exc_info,
    ):
        proxied_harness.update_entity(proxied_harness.gate, name="East Gate")
    assert exc_info.value.details == {"outcome": "unknown"}


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM switchbook_events",
        "UPDATE switchbook_events SET topic = ''",
        "TRUNCATE secrets",
    ],
)
def test_database_rejects_log_modification(container, statement):
    with pytest.raises(psycopg.errors.RaiseException, match="append-only"):
        container.database.fetch_all(statement)


def truncate_log(container, position):
    with container.database.transaction() as connection:
        connection.execute("SET LOCAL session_replication_role = replica")
        connection.execute("DELETE FROM switchbook_events WHERE notification_id > %s", [position])


@pytest.mark.parametrize("later_change_count", [0, 1, 2])
def test_state_cache_detects_truncated_log(settings, harness, later_change_count):
    kim, position = harness.kim, harness.container.state.position
    harness.update_entity(harness.gate, name="Lost")
    snapshot.save_snapshot(harness.store.event_store, harness.container.state)

    truncate_log(harness.container, position)
    with open_container(settings) as other_container:
        for _ in range(later_change_count):
            StoreHarness(other_container).update_entity(
                kim, name=f"Kim {other_container.state.number}"
            )
        expected = other_container.state

    assert harness.gate.name == "Gate"
    assert harness.store.state_cache.get_current_state() == expected


def test_append_rejects_change_with_wrong_predecessor(harness):
    position = harness.container.state.position
    harness.update_entity(harness.gate, name="One")
    harness.update_entity(harness.gate, name="Two")
    last_event = harness.store.event_store.read_stream(LEDGER_ID)[-1]

    truncate_log(harness.container, position)

    assert harness.store.event_store.append_events(deserialize_event(last_event)) is None


def test_snapshot_equals_replayed_state(harness):
    harness.delete_entity(harness.gate)

    snapshot.save_snapshot(harness.store.event_store, harness.container.state)

    assert snapshot.load_snapshot(harness.store.event_store) == StoreState().replay_entries(
        harness.store.event_store.iter_entries()
    )


def test_corrupt_snapshot_is_ignored(settings, harness):
    snapshot.save_snapshot(harness.store.event_store, harness.container.state)
    harness.container.database.fetch_all("UPDATE snapshot SET state = substring(state FOR 100)")

    with open_container(settings) as restarted_container:
        assert restarted_container.state == harness.container.state


def test_environment_cannot_override_persistence_module(settings, harness, monkeypatch):
    monkeypatch.setenv("PERSISTENCE_MODULE", "eventsourcing.popo")

    with open_container(settings) as other_container:
        StoreHarness(other_container).update_entity(harness.gate, name="East Gate")

    assert harness.gate.name == "East Gate"
