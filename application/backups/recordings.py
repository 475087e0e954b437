"""Copies the recordings that calls refer to into a backup repository, and back."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from projections.calls.recordings.storage import RecordingStorage, compute_file_checksum
from store.backup.objects import DamagedObjectError, ObjectStore, compute_checksum
from store.backup.recording_index import IndexCursor, IndexEntry, RecordingKey
from store.database import Database
from store.private_files import write_private_file

RECENT_RECORDING_AGE = timedelta(hours=26)
"""An older file may have been deleted on purpose. A newer one that is missing fails the backup."""
_LINKED_FILES_SQL = """
    SELECT sha256 IS NOT NULL AS is_imported, path, max(node) AS node, max(started_at) AS started_at
    FROM recordings WHERE audible GROUP BY 1, 2 ORDER BY 1, 2"""
"""The collation of `path` is "C", which sorts as Python does."""


class LinkedFile(NamedTuple):
    """A file that one or more rows of `recordings` name."""

    is_imported: bool
    path: str
    node: str
    started_at: datetime

    @property
    def key(self) -> RecordingKey:
        return self.is_imported, self.path


@dataclass
class RecordingReport:
    """What a backup, restore or verification did with the recordings."""

    intact_count: int = 0
    copied_count: int = 0
    absent_counts: Counter[str] = field(default_factory=Counter)
    """The files that are not in the backup, by the host that stored them."""
    failed_count: int = 0
    first_failed_path: str = ""

    def add_failure(self, path: str) -> None:
        self.failed_count += 1
        self.first_failed_path = self.first_failed_path or path


class RecordingCopier:
    """Copies this host's new and changed files for one generation."""

    def __init__(self, storage: RecordingStorage, objects: ObjectStore, now: datetime) -> None:
        self._storage = storage
        self._objects = objects
        self._now = now
        self.report = RecordingReport()

    def copy_recordings(
        self, database: Database, previous_index: Iterable[IndexEntry]
    ) -> Iterator[IndexEntry]:
        """Yield the new index, each entry once its object is stored.

        A file that is lost, or is on another host, keeps its previous entry while its call exists.
        """
        for linked_file, previous in _join_index(database, previous_index):
            is_stored = previous and self._objects.has_object(previous.sha256, previous.size)
            if entry := self._copy_file(linked_file, previous if is_stored else None):
                self.report.intact_count += 1
                yield entry
            else:
                self.report.absent_counts[linked_file.node] += 1

    def _copy_file(self, linked_file: LinkedFile, previous: IndexEntry | None) -> IndexEntry | None:
        if previous and linked_file.is_imported:
            return previous  # An imported file is immutable, so any change to it is damage.
        path = self._storage.find_file(linked_file.path, linked_file.is_imported)
        if path is None:
            is_recent = self._now - linked_file.started_at < RECENT_RECORDING_AGE
            if not previous and is_recent and linked_file.node == self._storage.node:
                self.report.add_failure(linked_file.path)
            return previous
        try:
            entry = _read_index_entry(linked_file, path, previous)
        except FileNotFoundError:  # A purge has just deleted it.
            return previous
        except OSError:
            self.report.add_failure(str(path))
            return previous
        if entry is not previous and not self._objects.has_object(entry.sha256, entry.size):
            with path.open("rb") as file:
                self._objects.add_object(file, entry.sha256)
            self.report.copied_count += 1
        return entry


def _read_index_entry(
    linked_file: LinkedFile, path: Path, previous: IndexEntry | None
) -> IndexEntry:
    status = path.stat()
    if previous and (previous.size, previous.modified_ns) == (status.st_size, status.st_mtime_ns):
        return previous
    with path.open("rb") as file:
        return IndexEntry(
            is_imported=linked_file.is_imported,
            path=linked_file.path,
            sha256=compute_checksum(file),
            size=status.st_size,
            modified_ns=status.st_mtime_ns,
        )


def verify_recordings(
    database: Database, index: Iterable[IndexEntry], objects: ObjectStore
) -> RecordingReport:
    """Read the object of each recording in `database`, and compare its checksum."""
    report = RecordingReport()
    for entry in _iter_linked_entries(database, index, report):
        try:
            objects.verify_object(entry.sha256)
            report.intact_count += 1
        except DamagedObjectError:
            report.add_failure(entry.path)
    return report


def restore_recordings(
    database: Database, index: Iterable[IndexEntry], objects: ObjectStore, storage: RecordingStorage
) -> RecordingReport:
    """Copy each recording of `database` that this host lacks into the data directory.

    It can be repeated, and it continues past a damaged object.
    """
    report = RecordingReport()
    for entry in _iter_linked_entries(database, index, report):
        file = storage.find_file(entry.path, entry.is_imported)
        try:
            if not (file and compute_file_checksum(file).hex() == entry.sha256):
                _restore_file(objects.verify_object(entry.sha256), entry, storage)
                report.copied_count += 1
            report.intact_count += 1
        except (DamagedObjectError, ValueError):
            report.add_failure(entry.path)
    return report


def _restore_file(source_path: Path, entry: IndexEntry, storage: RecordingStorage) -> None:
    """Raise `ValueError` if the path of `entry` leads out of its directory."""
    directory = storage.import_directory if entry.is_imported else storage.restored_directory
    path = (directory / entry.path).resolve()
    path.relative_to(directory.resolve())
    storage.import_directory.mkdir(mode=0o700, exist_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with source_path.open("rb") as source, write_private_file(path) as file:
        shutil.copyfileobj(source, file)
    # With its original time, the next backup does not read the file again.
    os.utime(path, ns=(entry.modified_ns, entry.modified_ns))


def _iter_linked_entries(
    database: Database, index: Iterable[IndexEntry], report: RecordingReport
) -> Iterator[IndexEntry]:
    for linked_file, entry in _join_index(database, index):
        if entry:
            yield entry
        else:
            report.absent_counts[linked_file.node] += 1


def _join_index(
    database: Database, index: Iterable[IndexEntry]
) -> Iterator[tuple[LinkedFile, IndexEntry | None]]:
    """Yield each linked file with its entry. A held cursor keeps no snapshot open meanwhile."""
    index_cursor = IndexCursor(index)
    with database.connect() as connection, connection.cursor("files", withhold=True) as cursor:
        for row in cursor.execute(_LINKED_FILES_SQL):
            linked_file = LinkedFile(**row)
            yield linked_file, index_cursor.find_entry(linked_file.key)
