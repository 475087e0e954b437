"""Copies a legacy PBX's recordings and links them to its calls. The originals are only read."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from application.authorization import authorize
from domain.access.permissions import Actor, Permission
from domain.changes.change import ChangeNote, ChangeSource
from domain.errors import InvalidInputError, NotFoundError
from domain.frozen_model import FrozenModel
from domain.messages import make_message, make_plural_message
from projections.calls.recordings.matching import (
    RecordingMatcher,
    split_path,
    strip_audio_extension,
)
from projections.calls.recordings.storage import (
    AUDIO_MEDIA_TYPES,
    RecordingLink,
    RecordingStorage,
    compute_file_checksum,
    copy_recording,
    save_recording_links,
)
from store.database import Connection
from store.store import Store

_WAV_HEADER_BYTES = 44
_FILE_BATCH_SIZE = 500
_COPY_THREAD_COUNT = 4


class RecordingImportReport(FrozenModel):
    """Each file is matched, orphaned, ambiguous, unreadable or skipped."""

    matched: int
    new: int
    """Links between a file and a call that this run created."""
    missing: list[str]
    """A call record names it, and no file has been imported for it."""
    orphaned: list[str]
    ambiguous: list[str]
    unreadable: list[str]
    skipped: list[str]
    """Not an audio file, or a symbolic link."""


class RecordingImportService:
    """Imports recordings into this host's `RecordingStorage`."""

    def __init__(self, store: Store, storage: RecordingStorage) -> None:
        self._store = store
        self._storage = storage

    def import_recordings(
        self,
        actor: Actor,
        directory: Path,
        pbx: str | None = None,
        time_zone: str | None = None,
        dry_run: bool = False,
    ) -> RecordingImportReport:
        """Match the audio files under `directory` to imported calls, then copy and link them.

        `pbx` restricts the calls to one PBX. `time_zone` is that of the times in file names, and
        defaults to the zones of the imported CDRs. Repeating an import adds nothing.

        Raises:
            NotFoundError: `directory` is not a directory, or no CDRs were imported from `pbx`.
            InvalidInputError: `directory` overlaps the directory of the copies.
        """
        authorize(actor, Permission.ADMINISTER)
        self._validate_import(directory, pbx)
        files, skipped, unreadable = _scan_directory(directory)

        def format_path(path: Path) -> str:
            return os.fsencode(path.relative_to(directory)).decode(errors="replace")

        relative_paths = list(map(format_path, files))
        with self._store.database.connect() as connection:
            with connection.transaction():
                matcher = RecordingMatcher(connection, relative_paths, pbx, time_zone)
            orphaned = [relative_paths[index] for index, _ in matcher.iter_unmatched_files()]
            for index in list(_find_conflicting_files(files, matcher)):
                del matcher.calls_by_file[index]
                matcher.ambiguous.add(index)
            link_count = (
                0 if dry_run else self._copy_and_link(connection, files, relative_paths, matcher)
            )
            rows = connection.cursor().stream(
                "SELECT name FROM recordings WHERE sha256 IS NOT NULL"
            )
            imported_stems = {strip_audio_extension(row["name"]) for row in rows}
        if link_count:
            self._log_import(actor, link_count)
        return RecordingImportReport(
            matched=len(matcher.calls_by_file),
            new=link_count,
            missing=sorted(
                name
                for name in matcher.missing_names
                if strip_audio_extension(name) not in imported_stems
            ),
            orphaned=sorted(orphaned),
            ambiguous=sorted(relative_paths[index] for index in matcher.ambiguous),
            unreadable=sorted(map(format_path, unreadable)),
            skipped=sorted(map(format_path, skipped)),
        )

    def _validate_import(self, directory: Path, pbx: str | None) -> None:
        if not directory.is_dir():
            raise NotFoundError(make_message("{path} is not a directory.", path=str(directory)))
        source, target = directory.resolve(), self._storage.import_directory.resolve()
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise InvalidInputError(
                make_message(
                    "{directory} overlaps {path}, where the copies are stored. "
                    "Choose another directory.",
                    directory=str(directory),
                    path=str(target),
                )
            )
        rows = self._store.database.fetch_all(
            "SELECT DISTINCT pbx FROM cdr_imports WHERE state = 'done'"
        )
        if not any(pbx in (None, row["pbx"]) for row in rows):
            raise NotFoundError(
                make_message("Import that PBX's call records first, with `switchbook cdr import`.")
            )

    def _copy_and_link(
        self,
        connection: Connection,
        files: list[Path],
        relative_paths: list[str],
        matcher: RecordingMatcher,
    ) -> int:
        """Copy the matched files, link each to its calls, and return the number of new links."""
        storage = self._storage

        def copy_file(index: int) -> list[RecordingLink]:
            path, checksum, size = copy_recording(files[index], storage.import_directory)
            name = split_path(relative_paths[index])[-1]
            is_audible = size > _WAV_HEADER_BYTES
            return [
                RecordingLink(*call[:3], name, path, checksum, storage.node, is_audible)
                for call in matcher.calls_by_file[index]
            ]

        indexes = list(matcher.calls_by_file)
        link_count = 0
        with ThreadPoolExecutor(_COPY_THREAD_COUNT) as pool:
            for start in range(0, len(indexes), _FILE_BATCH_SIZE):
                links = pool.map(copy_file, indexes[start : start + _FILE_BATCH_SIZE])
                link_count += save_recording_links(connection, list(chain.from_iterable(links)))
        return link_count

    def _log_import(self, actor: Actor, link_count: int) -> None:
        text = make_plural_message(
            "Imported {count} recording.", "Imported {count} recordings.", link_count
        )
        note = ChangeNote(topic="recording.import", text=text, details={"recordings": link_count})
        self._store.committer.commit_note(actor, ChangeSource(kind="import"), note)


def _scan_directory(directory: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """Return the audio files, the skipped paths and the unreadable paths under `directory`."""
    audio_files: list[Path] = []
    skipped: list[Path] = []
    unreadable: list[Path] = []
    walk = os.walk(directory, onerror=lambda error: unreadable.append(Path(error.filename)))
    for parent, subdirectories, names in walk:
        subdirectories.sort()
        skipped += [path for name in subdirectories if (path := Path(parent, name)).is_symlink()]
        for path in (Path(parent, name) for name in sorted(names)):
            if (
                path.suffix.lower() not in AUDIO_MEDIA_TYPES
                or path.is_symlink()
                or not path.is_file()
            ):
                skipped.append(path)
            else:
                (audio_files if os.access(path, os.R_OK) else unreadable).append(path)
    return audio_files, skipped, unreadable


def _find_conflicting_files(files: list[Path], matcher: RecordingMatcher) -> Iterator[int]:
    """Yield the indexes of files that share a name and a call, but differ in content."""
    indexes_by_name_and_call = defaultdict(list)
    for index, calls in matcher.calls_by_file.items():
        indexes_by_name_and_call[files[index].name, calls[0]].append(index)
    for indexes in indexes_by_name_and_call.values():
        if len(indexes) > 1 and len({compute_file_checksum(files[index]) for index in indexes}) > 1:
            yield from indexes
