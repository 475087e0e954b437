"""Failover of two servers whose database URL lists a primary and a streaming standby."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from psycopg.conninfo import make_conninfo

from api.container import open_container
from api.settings import EnvironmentSettings
from domain.model.kinds import Agent
from projections.history.search import ChangeFilter
from tests.support.failover import fail_over, retry_until_available
from tests.support.postgres import (
    build_proxy_url,
    get_socket_directory,
    open_cluster_proxy,
    query_scalar,
    start_unsupervised_cluster,
)
from tests.support.servers import wait_until
from tests.support.store_harness import HOST_ACTOR, StoreHarness, seed_store


@pytest.fixture
def deployment(tmp_path):
    with ExitStack() as stack:
        primary = stack.enter_context(start_unsupervised_cluster(tmp_path / "primary"))
        replication_proxy = stack.enter_context(open_cluster_proxy(primary))
        standby = stack.enter_context(
            start_unsupervised_cluster(tmp_path / "standby", build_proxy_url(replication_proxy))
        )
        url = make_conninfo(
            primary.url, host=f"{get_socket_directory(standby)},{get_socket_directory(primary)}"
        )
        settings = EnvironmentSettings(data=tmp_path / "data", database_url=url)
        east = StoreHarness(stack.enter_context(open_container(settings, initialize=True)))
        seed_store(east.container)
        west = StoreHarness(stack.enter_context(open_container(settings)))
        primary_lsn = query_scalar(primary, "SELECT pg_current_wal_lsn()")
        wait_until(
            lambda: query_scalar(standby, f"SELECT pg_last_wal_replay_lsn() >= '{primary_lsn}'")
        )
        yield SimpleNamespace(
            primary=primary,
            standby=standby,
            replication_proxy=replication_proxy,
            east=east,
            west=west,
        )


def list_history(server):
    changes = retry_until_available(
        lambda: server.container.history.list_changes(HOST_ACTOR, ChangeFilter())
    ).items
    return [(change.number, change.edits[0].name) for change in changes[:-2]]


def test_servers_rebuild_state_when_standby_lost_log_tail(deployment):
    east, west = deployment.east, deployment.west
    deployment.replication_proxy.close()
    east.create_entity(Agent, name="Lost", number="2002")
    east.update_entity(east.gate, name="Lost Gate")
    assert (list_history(west), west.gate.name) == ([(4, "Lost Gate"), (3, "Lost")], "Lost Gate")

    fail_over(deployment)

    assert retry_until_available(lambda: east.head) == 2
    kept_agent = retry_until_available(
        lambda: east.create_entity(Agent, name="Kept", number="2002")
    )
    east.update_entity(east.kim, name="Kim Lee")
    # `west` has read nothing since the failover, and the new head equals its cached head.
    assert retry_until_available(lambda: west.gate.name) == "Gate"
    assert west.configuration == east.configuration
    assert list_history(west) == list_history(east) == [(4, "Kim Lee"), (3, "Kept")]
    password = east.store.secret_store.get_secret(kept_agent.credential)
    assert west.store.secret_store.redact_text(password) == "[secret]"
    assert (
        retry_until_available(lambda: west.update_entity(west.gate, name="East Gate")).number == 5
    )


def test_synchronous_standby_loses_no_acknowledged_change(deployment):
    east, primary = deployment.east, deployment.primary
    query_scalar(primary, "ALTER SYSTEM SET synchronous_standby_names = '*'")
    query_scalar(primary, "SELECT pg_reload_conf()")
    wait_until(
        lambda: query_scalar(primary, "SELECT sync_state FROM pg_stat_replication") == "sync"
    )
    for name in ("One", "Two", "Three"):
        east.update_entity(east.gate, name=name)
    deployment.replication_proxy.close()

    with ThreadPoolExecutor() as pool:
        pending_commit = pool.submit(east.update_entity, east.gate, name="Four")
        waiting_query = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        wait_until(lambda: query_scalar(primary, waiting_query))
        fail_over(deployment)

    expected = [(5, "Three"), (4, "Two"), (3, "One")]
    if pending_commit.exception() is None:  # The commit was retried on the new primary.
        expected.insert(0, (6, "Four"))
    assert list_history(deployment.west) == expected
