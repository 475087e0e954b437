"""A backup directory: generations, and the recordings that they share.

repository.json    the ids of this repository and of its store
generations/       one backup file for each run, with an index of its recordings
objects/           each recording once, named by its SHA-256
"""

import errno
import fcntl
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from uuid import UUID, uuid4
from zipfile import ZipFile

from pydantic import ValidationError

from domain.errors import ConflictError, NotFoundError, UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from store.backup.archive import CORRUPTION_ERRORS, verify_member
from store.backup.objects import ObjectStore
from store.backup.recording_index import INDEX_FILE, IndexEntry, iter_index
from store.private_files import write_private_file

_IDENTITY_FILE = "repository.json"
_LOCK_FILE = "repository.lock"
_GENERATIONS_DIRECTORY = "generations"
_OBJECTS_DIRECTORY = "objects"
_GENERATION_PATTERN = re.compile(r"(\d+)-\d{8}T\d{6}Z\.backup")


class RepositoryIdentity(FrozenModel):
    """The contents of `_IDENTITY_FILE`."""

    format: Literal[1] = 1
    id: UUID
    public_key: str


class BackupRepository:
    """Generations are ordered by number, so a wrong clock cannot make the latest one be pruned."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.objects = ObjectStore(directory / _OBJECTS_DIRECTORY)
        self._generations_directory = directory / _GENERATIONS_DIRECTORY

    def read_identity(self) -> RepositoryIdentity | None:
        """Return None if the directory is not a repository."""
        path = self.directory / _IDENTITY_FILE
        try:
            return RepositoryIdentity.model_validate_json(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValidationError:
            raise UnavailableError(
                make_message("{path} is damaged. Back up to a new directory.", path=str(path))
            ) from None

    def initialize(self, public_key: str) -> RepositoryIdentity:
        """Make the directory a repository of the store that has `public_key`.

        Raises:
            ConflictError: it has generations, which may be another store's and must not be pruned.
        """
        if self.list_generations():
            path = str(self.directory / _IDENTITY_FILE)
            raise ConflictError(
                make_message("{path} is damaged. Back up to a new directory.", path=path)
            )
        for name in (_GENERATIONS_DIRECTORY, _OBJECTS_DIRECTORY):
            (self.directory / name).mkdir(mode=0o700, exist_ok=True)
        identity = RepositoryIdentity(id=uuid4(), public_key=public_key)
        with write_private_file(self.directory / _IDENTITY_FILE) as file:
            file.write(identity.model_dump_json(indent=2).encode())
        return identity

    @contextmanager
    def acquire_write_lock(self) -> Iterator[None]:
        """Wait for the other backups, restores and verifications of this repository."""
        with (self.directory / _LOCK_FILE).open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @contextmanager
    def acquire_read_lock(self) -> Iterator[None]:
        """Wait for a running backup, and keep the next one from pruning."""
        path = self.directory / _LOCK_FILE
        if not path.exists():
            yield
            return
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    def list_generations(self) -> list[Path]:
        """Return the generations, oldest first."""
        paths = self._generations_directory.glob("*.backup")
        return sorted(filter(_get_generation_number, paths), key=_get_generation_number)

    def get_latest_generation(self) -> Path:
        if generations := self.list_generations():
            return generations[-1]
        raise NotFoundError(
            make_message(
                "There is no backup in {path}. If it is a mount point, mount it.",
                path=str(self.directory),
            )
        )

    def build_next_generation_path(self, now: datetime) -> Path:
        number = max(map(_get_generation_number, self.list_generations()), default=0) + 1
        name = f"{number:06}-{now.astimezone(UTC):%Y%m%dT%H%M%SZ}.backup"
        return self._generations_directory / name

    def iter_latest_index(self) -> Generator[IndexEntry, None, None]:
        """Yield the entries of the latest generation whose index is intact, if there is one.

        Raises:
            OSError: a generation cannot be read. Skipping an intact one would drop the recordings
                that only it refers to from every later generation.
        """
        for path in reversed(self.list_generations()):
            try:
                with ZipFile(path) as archive:
                    verify_member(archive, INDEX_FILE)
            except CORRUPTION_ERRORS as error:
                # EINVAL is a seek to a damaged offset.
                if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                    raise OSError(error.errno, error.strerror, str(path)) from error
                continue
            with ZipFile(path) as archive:
                yield from iter_index(archive)
            return

    def prune_generations(self, keep_count: int) -> None:
        """Delete all but the latest `keep_count` generations, and the objects only they used.

        Raises:
            UnavailableError: the index of a kept generation is unreadable. Nothing is deleted.
        """
        generations = self.list_generations()
        referenced_checksums: set[str] = set()
        for path in generations[-keep_count:]:
            try:
                with ZipFile(path) as archive:
                    referenced_checksums.update(entry.sha256 for entry in iter_index(archive))
            except CORRUPTION_ERRORS as error:
                raise UnavailableError(
                    make_message(
                        "The backup was written, but nothing was pruned, because {path} is "
                        "damaged. Check the disk, then delete that file.",
                        path=str(path),
                    )
                ) from error
        # Generations go first, so that an interruption leaves none without its objects.
        for path in (*generations[:-keep_count], *self._generations_directory.glob(".*.partial")):
            path.unlink()
        self.objects.delete_unreferenced(referenced_checksums)


def find_repository(path: Path) -> BackupRepository | None:
    """Return the repository that `path` is, or is a generation of. Return None for other files."""
    if path.is_dir():
        return BackupRepository(path)
    parent = path.resolve().parent
    return BackupRepository(parent.parent) if parent.name == _GENERATIONS_DIRECTORY else None


def _get_generation_number(path: Path) -> int:
    """Return 0 if `path` is not named like a generation."""
    match = _GENERATION_PATTERN.fullmatch(path.name)
    return int(match[1]) if match else 0
