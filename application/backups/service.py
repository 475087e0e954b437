"""Backs up to a file or a directory, and records each outcome for the alert `backup_stale`.

It takes a database, not a store, because a store with a damaged log must still be backed up.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from application.backups.recordings import RecordingCopier, RecordingReport
from domain.errors import ConflictError, NotFoundError, SwitchbookError, UnavailableError
from domain.messages import make_literal_message, make_message, make_plural_message
from projections.calls.recordings.storage import RecordingStorage
from store.backup.archive import BackupManifest
from store.backup.mounts import find_inactive_mount_point
from store.backup.recording_index import write_index
from store.backup.repository import BackupRepository
from store.backup.save import save_backup, translate_write_errors
from store.backup.status import BackupForm, BackupStatusRepository
from store.clock import Clock
from store.database import Database, translate_database_error
from store.keys import load_keys


@dataclass(frozen=True)
class GenerationResult:
    """A generation that was written and verified, and how many the directory now has."""

    path: Path
    manifest: BackupManifest
    recordings: RecordingReport
    generation_count: int


class BackupService:
    """Writes the backups of one host."""

    def __init__(
        self, database: Database, data_directory: Path, storage: RecordingStorage, clock: Clock
    ) -> None:
        self._database = database
        self._data_directory = data_directory
        self._storage = storage
        self._clock = clock
        self._status = BackupStatusRepository(database, storage.node)

    def is_backup_directory(self, path: Path) -> bool:
        """Return True if `path` is a directory, or was one that is missing now."""
        return path.is_dir() or (not path.exists() and bool(self._status.find_repository_id(path)))

    def back_up_to_file(self, path: Path, *, with_key: bool, overwrite: bool) -> BackupManifest:
        """Write everything but the recordings to `path`. See `save_backup`."""
        with self._record_outcome("file"):
            load_keys(self._data_directory, self._database)
            _check_mount_point(path)
            return save_backup(
                self._database,
                self._data_directory,
                path,
                self._clock(),
                with_key=with_key,
                overwrite=overwrite,
            )

    def back_up_to_directory(
        self, directory: Path, keep_count: int, *, with_key: bool = True, initialize: bool = False
    ) -> GenerationResult:
        """Add a generation to `directory` and, only if it is complete, prune to `keep_count`.

        Args:
            initialize: accept `directory` although it lacks the repository that it last had.

        Raises:
            NotFoundError: `directory` does not exist.
            ConflictError: it has another store's backups.
            UnavailableError: it seems unmounted, a write failed, or a recording is unreadable.
        """
        repository = BackupRepository(directory)
        with self._record_outcome("directory"), translate_write_errors(directory):
            public_key = load_keys(self._data_directory, self._database).public_key.hex()
            self._check_mounted(repository, initialize)
            with repository.acquire_write_lock():
                identity = repository.read_identity() or repository.initialize(public_key)
                if identity.public_key != public_key:
                    raise ConflictError(
                        make_message(
                            "{path} holds the backups of another store. Use another directory.",
                            path=str(directory),
                        )
                    )
                self._status.save_repository_id(directory, identity.id)
                path, manifest, report = self._write_generation(repository, with_key)
                _check_recordings_complete(path, report)
                repository.prune_generations(keep_count)
                return GenerationResult(path, manifest, report, len(repository.list_generations()))

    def _check_mounted(self, repository: BackupRepository, initialize: bool) -> None:
        path = str(repository.directory)
        if not repository.directory.is_dir():
            raise NotFoundError(
                make_message("The directory {path} does not exist. Mount or create it.", path=path)
            )
        _check_mount_point(repository.directory)
        expected_id = None if initialize else self._status.find_repository_id(repository.directory)
        identity = repository.read_identity()
        if expected_id and expected_id != (identity and identity.id):
            raise UnavailableError(
                make_message(
                    "{path} does not have the backups that were written to it, so it is probably "
                    "not mounted. Mount it, or add --init if it is a new disk.",
                    path=path,
                )
            )

    def _write_generation(
        self, repository: BackupRepository, with_key: bool
    ) -> tuple[Path, BackupManifest, RecordingReport]:
        now = self._clock()
        path = repository.build_next_generation_path(now)
        copier = RecordingCopier(self._storage, repository.objects, now)

        def add_recordings(archive: ZipFile) -> None:
            with closing(repository.iter_latest_index()) as previous_index:
                write_index(archive, copier.copy_recordings(self._database, previous_index))

        manifest = save_backup(
            self._database,
            self._data_directory,
            path,
            now,
            with_key=with_key,
            overwrite=False,
            add_members=add_recordings,
        )
        return path, manifest, copier.report

    @contextmanager
    def _record_outcome(self, form: BackupForm) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = translate_database_error(error) or error
            message = (
                cause.message
                if isinstance(cause, SwitchbookError)
                else make_literal_message(type(cause).__name__)
            )
            # Declining to replace a file is a usage error, not a failed backup.
            if not (form == "file" and isinstance(error, ConflictError)):
                with suppress(UnavailableError):
                    self._status.record_failure(form, self._clock(), message)
            raise
        self._status.record_success(form, self._clock())


def _check_mount_point(path: Path) -> None:
    if mount_point := find_inactive_mount_point(path):
        raise UnavailableError(
            make_message(
                "{path} is in /etc/fstab, but is not mounted. Mount it.", path=str(mount_point)
            )
        )


def _check_recordings_complete(generation_path: Path, report: RecordingReport) -> None:
    if report.failed_count:
        raise UnavailableError(
            make_plural_message(
                "{path} was written, but {count} recording cannot be read, so nothing was pruned: "
                "{first}. Check SWITCHBOOK_RECORDINGS_DIR and its permissions.",
                "{path} was written, but {count} recordings cannot be read, so nothing was pruned. "
                "The first is {first}. Check SWITCHBOOK_RECORDINGS_DIR and its permissions.",
                report.failed_count,
                path=str(generation_path),
                first=report.first_failed_path,
            )
        )
