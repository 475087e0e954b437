"""Lifecycle and crash recovery of the embedded PostgreSQL cluster."""

import os
import stat

import psycopg
import pytest

from api.container import open_container
from api.settings import EnvironmentSettings
from domain.errors import UnavailableError
from store.embedded_postgres import run_embedded_postgres
from tests.support.postgres import kill_postgres, read_postmaster_pid
from tests.support.servers import create_session_client, serve_in_subprocess, wait_until
from tests.support.store_harness import StoreHarness, seed_store


@pytest.fixture(scope="module")
def embedded_settings(tmp_path_factory):
    """A store whose path exceeds the Unix socket path limit and needs shell quoting."""
    settings = EnvironmentSettings(
        data=tmp_path_factory.mktemp("private") / ("it's a long, long name" * 5)
    )
    with open_container(settings, initialize=True) as container:
        seed_store(container)
    return settings


@pytest.fixture
def cluster_directory(embedded_settings):
    return embedded_settings.data / "postgres"


def test_cluster_is_private_and_stops_with_last_user(embedded_settings, cluster_directory):
    with run_embedded_postgres(embedded_settings.data) as url:
        with run_embedded_postgres(embedded_settings.data):
            pass
        with psycopg.connect(url) as connection:
            assert connection.execute("SHOW listen_addresses").fetchone() == ("",)
        assert stat.S_IMODE(cluster_directory.stat().st_mode) == 0o700

    assert not read_postmaster_pid(cluster_directory)


def test_server_restarts_killed_cluster_without_data_loss(embedded_settings, cluster_directory):
    with serve_in_subprocess(embedded_settings) as (_, address):
        admin = create_session_client(address)
        agent = admin.post("/api/agents", json={"name": "Lee", "number": "2002"}).json()

        killed_pid = kill_postgres(cluster_directory)

        wait_until(lambda: read_postmaster_pid(cluster_directory) not in (None, killed_pid), 60)
        assert wait_until(lambda: admin.get(f"/api/agents/{agent['id']}").is_success, 60)
    assert not read_postmaster_pid(cluster_directory)


def test_next_command_adopts_cluster_of_killed_server(embedded_settings, cluster_directory):
    with serve_in_subprocess(embedded_settings) as (process, _):
        process.kill()
    orphan_pid = read_postmaster_pid(cluster_directory)

    with open_container(embedded_settings) as container:
        assert (StoreHarness(container).gate.name, read_postmaster_pid(cluster_directory)) == (
            "Gate",
            orphan_pid,
        )

    assert not read_postmaster_pid(cluster_directory)


def test_cluster_starts_after_power_failure_with_reused_pid(embedded_settings, cluster_directory):
    with serve_in_subprocess(embedded_settings) as (process, _):
        process.kill()
    killed_pid = kill_postgres(cluster_directory, with_children=True)
    pid_file = cluster_directory / "cluster/postmaster.pid"
    pid_file.write_text(pid_file.read_text().replace(str(killed_pid), str(os.getpid()), 1))

    with open_container(embedded_settings) as container:
        assert StoreHarness(container).gate.name == "Gate"


def test_start_failure_names_log_file(embedded_settings, cluster_directory):
    settings_file = cluster_directory / "cluster/postgresql.auto.conf"
    settings_file.write_text("no_such_setting = 1\n")
    try:
        with (
            pytest.raises(UnavailableError, match=r"postgres\.log"),
            open_container(embedded_settings),
        ):
            pass
    finally:
        settings_file.write_text("")
