"""Failed disk writes, caused by a file size limit, which needs no root and fills no disk."""

import os
import resource
import secrets
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from api.container import open_container
from api.settings import EnvironmentSettings
from domain.errors import UnavailableError
from store.embedded_postgres import open_cluster
from tests.support.postgres import query_scalar, read_postmaster_pid, start_unsupervised_cluster
from tests.support.servers import (
    SWITCHBOOK_COMMAND,
    build_environment,
    create_session_client,
    run_cli,
    serve_in_thread,
    wait_until,
)
from tests.support.store_harness import seed_store

DISK_ERROR = "The database's disk is full or cannot be written"
COUNT_EVENTS_SQL = "SELECT count(*) FROM switchbook_events"


@contextmanager
def forbid_backend_writes(cluster):
    """The WAL writer keeps no limit, as PostgreSQL would abort if it could not write the WAL."""
    postmaster_pid = read_postmaster_pid(cluster.directory)
    owner = Path(f"/proc/{postmaster_pid}").stat()
    owner_options = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}

    def set_limit(limit):
        command = ["prlimit", f"--pid={postmaster_pid}", f"--fsize={limit}:"]
        subprocess.run(command, check=True, **owner_options)
        # New backends inherit the postmaster's limit.
        query_scalar(
            cluster,
            """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
               WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()""",
        )

    set_limit(0)
    try:
        yield
    finally:
        set_limit("unlimited")


def test_failed_database_write_is_reported_as_disk_error(tmp_path):
    with start_unsupervised_cluster(tmp_path / "postgres") as cluster:
        query_scalar(cluster, "ALTER SYSTEM SET synchronous_commit = off")
        query_scalar(cluster, "SELECT pg_reload_conf()")
        settings = EnvironmentSettings(data=tmp_path / "data", database_url=cluster.url)
        with open_container(settings, initialize=True) as container:
            seed_store(container)
            with (
                serve_in_thread(container) as address,
                closing(create_session_client(address)) as client,
            ):
                group = client.get("/api/groups").json()["items"][0]
                event_count = query_scalar(cluster, COUNT_EVENTS_SQL)

                def draft_large_plan():
                    """Too large and random to fit into the free space of allocated pages."""
                    commands = [
                        {
                            "op": "update",
                            "kind": "group",
                            "id": group["id"],
                            "fields": {"memo": memo},
                        }
                        for memo in (secrets.token_hex(1000) for _ in range(100))
                    ]
                    return client.post("/api/plans", json={"commands": commands})

                with forbid_backend_writes(cluster):
                    wait_until(lambda: DISK_ERROR in client.get("/healthz").text)
                    health_response, write_response = client.get("/healthz"), draft_large_plan()
                    backup_result = run_cli(settings, "backup", tmp_path / "backup.zip")

                assert (health_response.status_code, write_response.status_code) == (503, 503)
                assert write_response.json()["detail"].startswith(DISK_ERROR)
                assert "outcome" not in write_response.json()
                assert query_scalar(cluster, COUNT_EVENTS_SQL) == event_count
                assert backup_result.returncode == 1
                assert backup_result.stderr.startswith(DISK_ERROR)
                assert list(tmp_path.glob("*backup.zip*")) == []
                wait_until(lambda: client.get("/healthz").status_code == 200)
                # A pool can still hold a terminated connection, which fails one request.
                wait_until(lambda: draft_large_plan().status_code == 201)


def test_failed_backup_keeps_old_file_and_leaves_no_partial_file(settings, tmp_path):
    path = tmp_path / "backup.zip"
    path.write_text("old backup")

    result = subprocess.run(
        [*SWITCHBOOK_COMMAND, "backup", "--overwrite", str(path)],
        env=build_environment(settings) | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
        capture_output=True,
        text=True,
    )

    assert result.returncode == 1
    assert result.stderr == f"The backup {path} was not written: File too large.\n"
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old backup"


def test_failed_cluster_start_reports_full_disk(tmp_path, monkeypatch):
    full_disk = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full_disk)

    with (
        open_cluster(tmp_path / "postgres") as cluster,
        pytest.raises(UnavailableError, match="is full"),
    ):
        cluster.start()
