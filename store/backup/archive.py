"""The backup format: a ZIP file with a manifest, a `pg_dump` archive and, optionally, the key."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile, ZipFile

from pydantic import TypeAdapter

from domain.errors import InvalidInputError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from migrations.schema import reject_unknown_migrations, verify_checksums
from store.keys import KEY_FILE

MANIFEST_FILE = "manifest.json"
DUMP_FILE = "database.dump"
CHECKSUMS_FILE = "migration-checksums.json"
"""Absent from backups of 0.1.0, which would report an unknown manifest field as damage."""
VERSION_FILE = "pg_dump-version"
"""The major version that wrote `DUMP_FILE`. It is absent from older backups too."""
CORRUPTION_ERRORS = (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error)
"""Which of these `zipfile` raises depends on the byte that is damaged."""


class BackupManifest(FrozenModel):
    """The contents of `MANIFEST_FILE`."""

    format: Literal[1] = 1
    made_at: datetime
    changes: int
    public_key: str
    has_key: bool
    migrations: tuple[str, ...]


@dataclass(frozen=True)
class Backup:
    """An open backup file whose CRCs have been verified."""

    archive: ZipFile
    manifest: BackupManifest
    key: bytes | None
    dump_version: int | None


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    """Yield the backup at `path`, after reading all of it to detect corruption.

    Raises:
        InvalidInputError: the file is corrupt or is not a backup.
    """
    with path.open("rb") as file:
        try:
            backup = _read_verified_backup(ZipFile(file))
            checksums = _read_checksums(backup.archive)
        except CORRUPTION_ERRORS as error:
            raise InvalidInputError(
                make_message(
                    "{path} is damaged, or is not a Switchbook backup. Nothing was restored.",
                    path=str(path),
                )
            ) from error
        reject_unknown_migrations(backup.manifest.migrations)
        verify_checksums(checksums)
        yield backup


def _read_checksums(archive: ZipFile) -> dict[str, str]:
    if CHECKSUMS_FILE not in archive.namelist():
        return {}
    return TypeAdapter(dict[str, str]).validate_json(archive.read(CHECKSUMS_FILE))


def _read_verified_backup(archive: ZipFile) -> Backup:
    manifest = BackupManifest.model_validate_json(archive.read(MANIFEST_FILE))
    names = archive.namelist()
    for name in {DUMP_FILE, *names}:
        verify_member(archive, name)
    return Backup(
        archive,
        manifest,
        archive.read(KEY_FILE) if manifest.has_key else None,
        int(archive.read(VERSION_FILE)) if VERSION_FILE in names else None,
    )


def verify_member(archive: ZipFile, name: str) -> None:
    """Read the member `name` to its end, where `zipfile` checks its CRC."""
    with archive.open(name) as member:
        while member.read(1 << 20):
            pass
