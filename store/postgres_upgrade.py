"""Moves the embedded cluster to another major version of PostgreSQL, by dump and restore."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from psycopg import sql

from domain.errors import ConflictError, UnavailableError
from domain.messages import make_message
from store.backup.postgres_client import run_postgres_client
from store.database import Connection, open_connection, parse_database_url
from store.embedded_postgres import PostgresCluster, open_cluster

_TABLES_SQL = "SELECT schemaname, relname FROM pg_stat_user_tables"


def upgrade_cluster(cluster: PostgresCluster, version: int) -> Path:
    """Replace `cluster` with a copy of major `version`, and return where the old files are kept.

    Unlike a backup, the copy has every table. After a failure the old cluster is still in use.

    Raises:
        ConflictError: a process is using the cluster, or the old files' new name is taken.
        UnavailableError: the old version is not installed, or the copy failed.
    """
    work_directory = cluster.directory / "upgrade"
    with _acquire_exclusive_use(cluster):
        old_directory = cluster.directory / f"cluster-{cluster.read_version()}"
        if old_directory.exists():
            raise ConflictError(
                make_message("{path} already exists. Move it away first.", path=str(old_directory))
            )
        with open_cluster(work_directory) as new_cluster:
            new_cluster.stop()  # An upgrade that was killed leaves its server running.
            for path in (new_cluster.pgdata_directory, cluster.upgraded_pgdata_directory):
                shutil.rmtree(path, ignore_errors=True)
            try:
                with _connect_to_cluster(cluster) as source:
                    new_cluster.create_if_missing(version)
                    with _connect_to_cluster(new_cluster) as target:
                        _copy_database(cluster, source, new_cluster, target)
                new_cluster.pgdata_directory.rename(cluster.upgraded_pgdata_directory)
            finally:
                shutil.rmtree(work_directory)
        cluster.pgdata_directory.rename(old_directory)
        cluster.create_if_missing()  # After a crash here, the next process does this rename.
    return old_directory


@contextmanager
def _acquire_exclusive_use(cluster: PostgresCluster) -> Iterator[None]:
    with cluster.acquire_control_lock(), (cluster.directory / "users.lock").open() as users_lock:
        try:
            fcntl.flock(users_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConflictError(
                make_message("The database is in use. Stop every Switchbook process first.")
            ) from None
        yield


@contextmanager
def _connect_to_cluster(cluster: PostgresCluster) -> Iterator[Connection]:
    try:
        cluster.start()
        with open_connection(parse_database_url(cluster.url)) as connection:
            yield connection
    finally:
        cluster.stop()


def _copy_database(
    old_cluster: PostgresCluster,
    source: Connection,
    new_cluster: PostgresCluster,
    target: Connection,
) -> None:
    source_parameters = parse_database_url(old_cluster.url)
    target_parameters = parse_database_url(new_cluster.url)
    with TemporaryFile(dir=new_cluster.directory) as dump:
        # `target` selects the client: PostgreSQL recommends the later version's pg_dump.
        options = ("--format=custom", "--compress=1")
        with run_postgres_client("pg_dump", target, source_parameters, *options) as process:
            assert process.stdout
            shutil.copyfileobj(process.stdout, dump)
        dump.seek(0)
        options = ("--single-transaction", "--no-owner")
        with run_postgres_client("pg_restore", target, target_parameters, *options) as process:
            assert process.stdin
            shutil.copyfileobj(dump, process.stdin)
    if _count_table_rows(source) != _count_table_rows(target):
        raise UnavailableError(
            make_message("The copy's row counts differ from the original's. Nothing was changed.")
        )
    target.execute("ANALYZE")


def _count_table_rows(connection: Connection) -> dict[tuple[str, str], int]:
    row_counts = {}
    for table in connection.execute(_TABLES_SQL).fetchall():
        name = table["schemaname"], table["relname"]
        query = sql.SQL("SELECT count(*) FROM ONLY {}").format(sql.Identifier(*name))
        (row,) = connection.execute(query)
        row_counts[name] = row["count"]
    return row_counts
