"""Mismatched versions of PostgreSQL, and the upgrade of the embedded cluster."""

import shutil
from types import SimpleNamespace

import pytest

from api.container import open_container
from api.settings import EnvironmentSettings
from domain.errors import ConflictError, UnavailableError
from store.backup.postgres_client import run_postgres_client
from store.embedded_postgres import CLUSTER_DIRECTORY, open_cluster, run_embedded_postgres
from store.executables import find_latest_postgres_version, find_postgres_program
from store.postgres_upgrade import upgrade_cluster
from tests.support.call_records import make_live_cdr, store_live_cdrs
from tests.support.servers import run_cli
from tests.support.store_harness import PASSWORD, StoreHarness, seed_store


def test_client_older_than_server_names_package_to_install():
    connection = SimpleNamespace(info=SimpleNamespace(server_version=990_001))
    expected = rf"version {find_postgres_program('pg_dump', 99).version}\. .*postgresql-client-99 "

    with (
        pytest.raises(UnavailableError, match=expected),
        run_postgres_client("pg_dump", connection, {}),
    ):
        pass


def test_nearest_sufficient_version_is_chosen_among_path_directories(tmp_path, monkeypatch):
    for version in (97, 99, 95):
        (path := tmp_path / str(version) / "pg_dump").parent.mkdir()
        path.write_text(f"#!/bin/sh\necho 'pg_dump (PostgreSQL) {version}.1'")
        path.chmod(0o755)
        monkeypatch.setenv("PATH", str(path.parent), prepend=":")

    versions = [find_postgres_program("pg_dump", version).version for version in (96, 99, 100)]

    assert versions == [97, 99, 99]


def test_uninstalled_version_of_embedded_cluster_is_named(tmp_path):
    (tmp_path / "postgres/cluster").mkdir(parents=True)
    (tmp_path / "postgres/cluster/PG_VERSION").write_text("10\n")

    for command in (["check"], ["postgres", "upgrade"]):
        result = run_cli(EnvironmentSettings(data=tmp_path), *command)

        assert result.returncode == 1
        assert "needs PostgreSQL 10, which is not installed" in result.stderr
        assert "postgresql-10 on Debian" in result.stderr


def test_upgrade_keeps_every_table_and_survives_failure_and_crash(tmp_path, monkeypatch):
    """Upgrade from the earliest installed version to the latest, which may be the same one."""
    settings = EnvironmentSettings(data=tmp_path)
    old_version, new_version = (
        find_postgres_program("initdb", 15).version,
        find_latest_postgres_version(),
    )
    with open_cluster(tmp_path / CLUSTER_DIRECTORY) as cluster:
        with (
            run_embedded_postgres(tmp_path, old_version),
            open_container(settings, initialize=True) as container,
        ):
            seed_store(container)
            harness = StoreHarness(container)
            store_live_cdrs(container, make_live_cdr(harness.gate, 1, container.store.clock()))
            cookie = container.store.sessions.create_session("admin", PASSWORD, "")
            digest, gate = container.state.digest, harness.gate
            with pytest.raises(ConflictError, match="in use"):
                upgrade_cluster(cluster, new_version)
        with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="pg_restore"):
            patch.setattr(
                shutil, "copyfileobj", lambda source, target: target.write(source.read()[:99])
            )
            upgrade_cluster(cluster, new_version)
        assert not (cluster.directory / "upgrade").exists()

        old_directory = upgrade_cluster(cluster, new_version)

        assert cluster.read_version() == new_version
        assert (old_directory / "PG_VERSION").read_text() == f"{old_version}\n"
        cluster.pgdata_directory.rename(cluster.upgraded_pgdata_directory)  # As after a crash.
    with open_container(settings) as container:
        assert container.state.digest == digest
        assert container.store.sessions.authenticate_cookie(cookie).actor.name == "admin"
        assert len(container.database.fetch_all("SELECT FROM calls")) == 1
        assert StoreHarness(container).update_entity(gate, name="East Gate").number == 3
