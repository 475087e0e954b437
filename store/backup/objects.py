"""Files stored under their SHA-256 checksum, which the generations of a repository share."""

import hashlib
import re
import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import IO

from store.backup.readback import make_readback_error, reopen_from_disk
from store.private_files import write_private_file

_FILE_NAME_PATTERN = re.compile(r"\.?([0-9a-f]{64})(\.damaged|\..+\.partial)?")


class DamagedObjectError(Exception):
    """An object is missing, or does not have its checksum."""


def compute_checksum(file: IO[bytes]) -> str:
    """Return the hexadecimal SHA-256 of all of `file`."""
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()


class ObjectStore:
    """The objects in `directory`. Writers must hold the repository's exclusive lock."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def has_object(self, checksum: str, size: int) -> bool:
        try:
            return self._get_path(checksum).stat().st_size == size
        except FileNotFoundError:
            return False

    def add_object(self, source: IO[bytes], checksum: str) -> None:
        """Copy `source`, and publish the copy only if it reads back with `checksum`."""
        path = self._get_path(checksum)
        # Without `parents`, so that nothing is written below a mount point that was unmounted.
        path.parent.mkdir(mode=0o700, exist_ok=True)
        source.seek(0)
        with write_private_file(path) as file:
            shutil.copyfileobj(source, file)
            with reopen_from_disk(file) as written_file:
                if compute_checksum(written_file) != checksum:
                    raise make_readback_error()

    def verify_object(self, checksum: str) -> Path:
        """Read the object, and return its path.

        Raises:
            DamagedObjectError: it is missing or damaged. A damaged object is renamed, so that the
                next backup copies its source again.
        """
        path = self._get_path(checksum)
        try:
            with path.open("rb") as file:
                if compute_checksum(file) == checksum:
                    return path
        except OSError as error:
            raise DamagedObjectError(checksum) from error
        with suppress(OSError):  # The repository may be mounted read-only.
            path.rename(path.with_suffix(".damaged"))
        raise DamagedObjectError(checksum)

    def delete_unreferenced(self, referenced_checksums: Container[str]) -> None:
        """Delete the other objects and every partial copy. Files of other names are left."""
        for path in self._directory.glob("??/*"):
            match = _FILE_NAME_PATTERN.fullmatch(path.name)
            if match and (match[1] not in referenced_checksums or path.suffix == ".partial"):
                path.unlink()

    def _get_path(self, checksum: str) -> Path:
        return self._directory / checksum[:2] / checksum
