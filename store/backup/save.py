"""Writes a backup from one consistent database snapshot, without blocking writers."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from domain.errors import ConflictError, NotFoundError, UnavailableError
from domain.messages import make_message
from migrations.schema import read_recorded_checksums
from store.backup.archive import (
    CHECKSUMS_FILE,
    CORRUPTION_ERRORS,
    DUMP_FILE,
    MANIFEST_FILE,
    VERSION_FILE,
    BackupManifest,
    verify_member,
)
from store.backup.postgres_client import get_server_version, run_postgres_client
from store.backup.readback import make_readback_error, reopen_from_disk
from store.database import Database
from store.events import LEDGER_ID
from store.executables import find_postgres_program
from store.keys import KEY_FILE, make_uninitialized_error
from store.private_files import write_private_file

_EXCLUDED_TABLES_SQL = """
    SELECT unnest('{sign_ins,sign_in_attempts,conversation_work,pbx_nodes,
                   system_log,asterisk_log_positions,
                   notification_destinations,notification_deliveries}'::text[]) AS name
    UNION SELECT conrelid::regclass::text FROM pg_constraint
    WHERE confrelid = 'pbx_nodes'::regclass"""
"""A restore must not revive ended sessions, report any change as live, or resend an old backlog.

The system log describes the hosts, not the store.
"""


def save_backup(
    database: Database,
    data_directory: Path,
    path: Path,
    now: datetime,
    *,
    with_key: bool,
    overwrite: bool,
    add_members: Callable[[ZipFile], None] | None = None,
) -> BackupManifest:
    """Write a backup, read it back, and only then rename it to `path`. Return its manifest.

    `add_members` is called after the dump, when its snapshot has been released.

    Raises:
        NotFoundError: the parent directory of `path` does not exist.
        ConflictError: `path` is the key, is not a regular file, or has content and `overwrite` is
            False.
        UnavailableError: the store is uninitialized, or the file cannot be written.
    """
    _check_output_path(path, data_directory / KEY_FILE, overwrite)
    with translate_write_errors(path), write_private_file(path) as file:
        with ZipFile(file, "w") as archive:
            manifest = _write_snapshot(database, archive, now, with_key)
            if with_key:
                archive.writestr(KEY_FILE, (data_directory / KEY_FILE).read_bytes())
            if add_members:
                add_members(archive)
        _verify_written_archive(file)
    return manifest


def _write_snapshot(
    database: Database, archive: ZipFile, now: datetime, has_key: bool
) -> BackupManifest:
    with database.connect() as connection, connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        (summary,) = connection.execute(
            """SELECT pg_export_snapshot() AS snapshot, encode(public_key, 'hex') AS public_key,
                      ARRAY(SELECT name FROM migrations ORDER BY name) AS migrations,
                      (SELECT max(originator_version) FROM switchbook_events
                       WHERE originator_id = %s) AS changes
               FROM identity""",
            [LEDGER_ID],
        )
        if summary["changes"] is None:
            raise make_uninitialized_error()
        options = [f"--snapshot={summary.pop('snapshot')}", "--format=custom", "--compress=1"]
        options += [
            f"--exclude-table-data={row['name']}"
            for row in connection.execute(_EXCLUDED_TABLES_SQL)
        ]
        manifest = BackupManifest(made_at=now, has_key=has_key, **summary)
        archive.writestr(MANIFEST_FILE, manifest.model_dump_json(indent=2))
        archive.writestr(CHECKSUMS_FILE, json.dumps(read_recorded_checksums(connection), indent=2))
        client = find_postgres_program("pg_dump", get_server_version(connection))
        archive.writestr(VERSION_FILE, str(client.version))
        with (
            archive.open(DUMP_FILE, "w", force_zip64=True) as dump,
            run_postgres_client("pg_dump", connection, database.parameters, *options) as process,
        ):
            assert process.stdout
            shutil.copyfileobj(process.stdout, dump)
    return manifest


def _verify_written_archive(file: IO[bytes]) -> None:
    with reopen_from_disk(file) as written_file:
        try:
            archive = ZipFile(written_file)
            for name in archive.namelist():
                verify_member(archive, name)
        except CORRUPTION_ERRORS as error:
            raise make_readback_error() from error


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` to an `UnavailableError` that names the backup `path`."""
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            make_message(
                "The backup {path} was not written: {cause}.",
                path=str(path),
                cause=str(error) if error.filename else error.strerror or str(error),
            )
        ) from error


def _check_output_path(path: Path, key_path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise NotFoundError(
            make_message(
                "The directory {path} does not exist. Create it first.", path=str(path.parent)
            )
        )
    if path.exists() and (not path.is_file() or path.samefile(key_path)):
        raise ConflictError(
            make_message("{path} cannot be replaced. Name a new file.", path=str(path))
        )
    if path.exists() and path.stat().st_size and not overwrite:
        raise ConflictError(
            make_message(
                "{path} already exists. Choose another name, or add --overwrite.", path=str(path)
            )
        )
