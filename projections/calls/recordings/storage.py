"""Stores recording files, and the links between files and calls."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from domain.errors import ConflictError
from domain.messages import make_message
from store.database import Connection

AUDIO_MEDIA_TYPES = {
    ".wav": "audio/wav",
    ".wav49": "audio/wav",
    ".mp3": "audio/mpeg",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".m4a": "audio/mp4",
    ".flac": "audio/flac",
    ".wma": "audio/x-ms-wma",
    ".gsm": "audio/x-gsm",
    **dict.fromkeys((".ulaw", ".alaw", ".sln", ".g722", ".g729"), "application/octet-stream"),
}


class RecordingLink(NamedTuple):
    """A row of `recordings`."""

    pbx: str
    call_key: str
    started_at: datetime
    name: str
    path: str
    sha256: bytes | None
    node: str
    audible: bool


_UPSERT_LINK_SQL = f"""
    INSERT INTO recordings ({", ".join(RecordingLink._fields)}) VALUES ({", ".join(["%s"] * 8)})
    ON CONFLICT (call_key, pbx, path) DO UPDATE SET audible = true
    WHERE excluded.audible AND NOT recordings.audible"""


def save_recording_links(connection: Connection, links: Sequence[RecordingLink]) -> int:
    """Upsert `links`, and return how many were new or became audible."""
    if not links:
        return 0
    with connection.cursor() as cursor:
        cursor.executemany(_UPSERT_LINK_SQL, links)
        return cursor.rowcount


@dataclass(frozen=True)
class RecordingStorage:
    """This host's two directories: the one that its PBX records into, and that of imports."""

    node: str
    live_directory: Path | None
    import_directory: Path

    @property
    def restored_directory(self) -> Path:
        """Holds restored files of `live_directory`, which belongs to Asterisk."""
        return self.import_directory / "restored"

    def find_file(self, path: str, is_imported: bool) -> Path | None:
        """Return the file to play: the first of `iter_files`."""
        return next(self.iter_files(path, is_imported), None)

    def iter_files(self, path: str, is_imported: bool) -> Iterator[Path]:
        """Resolve the untrusted `path` from a CDR in each directory where it is an audio file."""
        live_directories = [self.restored_directory, self.live_directory]
        for directory in filter(None, [self.import_directory] if is_imported else live_directories):
            try:
                file = (directory / path).resolve(strict=True)
            except (OSError, RuntimeError):
                continue
            is_audio = file.suffix.lower() in AUDIO_MEDIA_TYPES and file.is_file()
            if is_audio and file.is_relative_to(directory.resolve()):
                yield file


def compute_file_checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def copy_recording(source_path: Path, import_directory: Path) -> tuple[str, bytes, int]:
    """Copy `source_path` atomically to a content-addressed path under `import_directory`.

    Return the copy's relative path, its SHA-256 checksum and its size in bytes.

    Raises:
        ConflictError: `source_path` changed during the copy.
    """
    checksum = compute_file_checksum(source_path)
    copy = import_directory / checksum.hex()[:2] / f"{checksum.hex()}{source_path.suffix.lower()}"
    if not (copy.exists() and compute_file_checksum(copy) == checksum):
        import_directory.mkdir(mode=0o700, exist_ok=True)
        copy.parent.mkdir(exist_ok=True)
        temporary_path = copy.with_name(f"{uuid4()}.part")
        try:
            shutil.copyfile(source_path, temporary_path)
            with temporary_path.open("rb") as file:
                os.fsync(file.fileno())
            if compute_file_checksum(temporary_path) != checksum:
                message = make_message(
                    "{path} changed as it was copied. Try again.", path=str(source_path)
                )
                raise ConflictError(message)
            temporary_path.replace(copy)
        finally:
            temporary_path.unlink(missing_ok=True)
    return str(copy.relative_to(import_directory)), checksum, copy.stat().st_size
