"""Restores a backup atomically into an empty database."""

import shutil
from pathlib import Path

from psycopg import sql

from domain.errors import ConflictError
from domain.messages import make_message
from migrations.schema import MIGRATION_LOCK, apply_migrations
from store.backup.archive import DUMP_FILE, Backup
from store.backup.postgres_client import run_postgres_client
from store.database import Connection, open_connection, parse_database_url
from store.keys import KEY_FILE, read_key_file, write_key_file


def restore_backup(backup: Backup, url: str, data_directory: Path) -> None:
    """Restore `backup` into the database at `url`, and its key into `data_directory`.

    Raises:
        ConflictError: the database already has events.
        UnavailableError: the key is missing or belongs to another store, or `pg_restore` failed.
    """
    parameters = parse_database_url(url)
    key_path = data_directory / KEY_FILE
    with open_connection(parameters) as connection:
        # A server that starts meanwhile waits here, instead of creating the schema.
        connection.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        has_schema = _check_no_existing_store(connection)
        new_key = None if key_path.exists() else backup.key
        try:
            if new_key:
                write_key_file(data_directory, new_key)
            read_key_file(data_directory, bytes.fromhex(backup.manifest.public_key))
            if has_schema:
                _drop_schema(connection)
            options = ("--single-transaction", "--no-owner", "--no-comments", "--no-tablespaces")
            with (
                run_postgres_client(
                    "pg_restore", connection, parameters, *options, dump_version=backup.dump_version
                ) as process,
                backup.archive.open(DUMP_FILE) as dump,
            ):
                assert process.stdin
                shutil.copyfileobj(dump, process.stdin)
        except Exception:
            if new_key:
                key_path.unlink(missing_ok=True)
            raise
        apply_migrations(connection)
        connection.execute("ANALYZE")


def _check_no_existing_store(connection: Connection) -> bool:
    """Raise `ConflictError` if there are events; else return whether the schema exists.

    Every command creates the schema, even one that then fails.
    """
    (row,) = connection.execute("SELECT to_regclass('switchbook_events') IS NOT NULL AS has_schema")
    if row["has_schema"] and connection.execute("SELECT FROM switchbook_events LIMIT 1").rowcount:
        raise ConflictError(
            make_message(
                "There is already a store here, and nothing was changed. "
                "Restore into an empty data directory or database."
            )
        )
    return bool(row["has_schema"])


def _drop_schema(connection: Connection) -> None:
    """Drop only the objects that the migrations' transactions created."""
    with connection.transaction():
        schema_objects = connection.execute(
            """SELECT object.type, object.identity
               FROM pg_depend, pg_identify_object(classid, objid, 0) AS object
               WHERE refclassid = 'pg_namespace'::regclass AND object.type <> 'sequence'
                 AND pg_depend.xmin IN (SELECT xmin FROM migrations)"""
        ).fetchall()
        for schema_object in schema_objects:
            object_type = sql.SQL(schema_object["type"])
            name = sql.SQL(schema_object["identity"])
            connection.execute(sql.SQL("DROP {} IF EXISTS {} CASCADE").format(object_type, name))
        # It may have been created by a transaction that applied no migration.
        connection.execute("DROP TABLE IF EXISTS migration_checksums")
