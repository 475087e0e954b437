"""Restores a backup file or a generation, into a store or into a throwaway cluster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography.exceptions import InvalidTag

from application.audit.verification import verify_store
from application.backups.recordings import RecordingReport, restore_recordings, verify_recordings
from domain.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from domain.messages import make_message
from projections.calls.recordings.storage import RecordingStorage
from store.backup.archive import Backup, open_backup
from store.backup.objects import ObjectStore
from store.backup.recording_index import INDEX_FILE, iter_index
from store.backup.repository import find_repository
from store.backup.restore import restore_backup
from store.database import Database
from store.embedded_postgres import run_embedded_postgres
from store.hash_chain.verifier import VerificationReport
from store.keys import KEY_FILE, load_keys, read_key_file, write_key_file
from store.secret_store import SecretStore


@dataclass(frozen=True)
class BackupSource:
    """An open backup file. `objects` is set if it is a generation inside its repository."""

    path: Path
    backup: Backup
    objects: ObjectStore | None


@dataclass(frozen=True)
class BackupVerification:
    """The state of a backup's log and, if it has any, of its recordings."""

    log: VerificationReport
    recordings: RecordingReport | None

    @property
    def is_valid(self) -> bool:
        return self.log.is_valid and not (self.recordings and self.recordings.failed_count)


@contextmanager
def open_backup_source(path: Path) -> Iterator[BackupSource]:
    """Open the backup file or generation at `path`, or the latest generation of a directory.

    Raises:
        NotFoundError: there is no backup at `path`.
        InvalidInputError: the file is damaged.
    """
    if not path.exists():
        raise NotFoundError(make_message("There is no backup at {path}.", path=str(path)))
    repository = find_repository(path)
    with repository.acquire_read_lock() if repository else nullcontext():
        if repository and path.is_dir():
            path = repository.get_latest_generation()
        with open_backup(path) as backup:
            has_index = INDEX_FILE in backup.archive.namelist()
            yield BackupSource(
                path, backup, repository.objects if repository and has_index else None
            )


def restore_source_recordings(
    source: BackupSource, database: Database, data_directory: Path, storage: RecordingStorage
) -> RecordingReport:
    """Restore the files of the calls that are in `database`. Purged ones are not revived.

    Raises:
        InvalidInputError: `source` has no recordings.
        ConflictError: `source` is another store's backup.
        UnavailableError: a file cannot be written.
    """
    path = str(source.path)
    if source.objects is None:
        raise InvalidInputError(
            make_message("{path} has no recordings. Name a backup directory.", path=path)
        )
    if load_keys(data_directory, database).public_key.hex() != source.backup.manifest.public_key:
        raise ConflictError(make_message("{path} is a backup of another store.", path=path))
    index = iter_index(source.backup.archive)
    try:
        return restore_recordings(database, index, source.objects, storage)
    except OSError as error:
        raise UnavailableError(
            make_message(
                "Not all recordings were restored: {cause}. Correct that, then continue with "
                "`switchbook restore --recordings-only`.",
                cause=str(error),
            )
        ) from error


def verify_backup(source: BackupSource, data_directory: Path) -> BackupVerification:
    """Restore `source` into a temporary cluster, and check its log, secrets and recordings.

    `data_directory` is only read, for the key of a backup that has none.

    Raises:
        UnavailableError: the key is missing or wrong, or the restore failed.
    """
    backup = source.backup
    public_key = bytes.fromhex(backup.manifest.public_key)
    with TemporaryDirectory(prefix="switchbook-verify-") as name:
        directory = Path(name)
        if backup.key is None:
            read_key_file(data_directory, public_key)
            write_key_file(directory, (data_directory / KEY_FILE).read_bytes())
        with run_embedded_postgres(directory, backup.dump_version) as url:
            restore_backup(backup, url, directory)
            with closing(Database(url)) as database:
                log_report = verify_store(database, public_key)
                _check_secrets(SecretStore(database, load_keys(directory, database)), log_report)
                if source.objects is None:
                    return BackupVerification(log_report, None)
                index = iter_index(backup.archive)
                return BackupVerification(
                    log_report, verify_recordings(database, index, source.objects)
                )


def _check_secrets(secret_store: SecretStore, report: VerificationReport) -> None:
    try:
        secret_store.refresh_cache()
    except InvalidTag:
        report.add_finding(None, make_message("A stored secret cannot be decrypted."))
