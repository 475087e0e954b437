"""Delivers each complete line of Master.csv and its rotated copies, at least once.

A file's position advances in the transaction that stores its lines, and the loader drops
duplicates. So whenever a position is in doubt, reading again is safe.
"""

import gzip
import logging
import os
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from io import BufferedIOBase
from pathlib import Path
from stat import S_ISREG

from domain.errors import UnavailableError
from domain.messages import make_message
from store.database import Connection, Database

logger = logging.getLogger(__name__)

BATCH_BYTES = 1024 * 1024
_MAX_LINE_BYTES = 16 * 1024
_CHECKSUM_WINDOW_BYTES = 256
_UNSUPPORTED_SUFFIXES = (".bz2", ".xz", ".zst", ".zip")
_LOCK_POSITION_SQL = """
    INSERT INTO cdr_positions (fingerprint) VALUES (%s)
    ON CONFLICT (fingerprint) DO UPDATE SET position = cdr_positions.position
    RETURNING position, landmark"""

FileSignature = tuple[int, int, int]
"""A file's ctime in nanoseconds, inode and size."""


class CdrTailer:
    """Passes the new lines of `directory`'s CDR files to `load`, within a transaction."""

    def __init__(
        self, database: Database, directory: Path, load: Callable[[Connection, bytes], None]
    ) -> None:
        self._database = database
        self._directory = directory
        self._load = load
        self._processed_files: dict[Path, FileSignature] = {}
        self.stop_event = threading.Event()

    def catch_up(self) -> None:
        """Load new lines, oldest file first. If no file has changed, only list the directory."""
        signatures = self._scan_directory()
        self._processed_files = {
            path: signature
            for path, signature in self._processed_files.items()
            if path in signatures
        }
        for path, signature in sorted(signatures.items(), key=lambda item: item[1]):
            if self._processed_files.get(path) != signature:
                try:
                    self._follow_file(path)
                except FileNotFoundError:
                    continue
                except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                    logger.warning("%s is damaged, or still being compressed: %s", path, error)
                except PermissionError:
                    logger.error("Calls are not being loaded: %s may not be read.", path)
                self._processed_files[path] = signature

    def _scan_directory(self) -> dict[Path, FileSignature]:
        if not os.access(self._directory, os.R_OK):
            message = make_message(
                "{path} cannot be read. See SWITCHBOOK_CDR_DIR.", path=str(self._directory)
            )
            raise UnavailableError(message)
        signatures = {}
        for path in self._directory.glob("Master.csv*"):
            with suppress(FileNotFoundError):
                if S_ISREG((status := path.stat()).st_mode):
                    signatures[path] = status.st_ctime_ns, status.st_ino, status.st_size
        return signatures

    def _follow_file(self, path: Path) -> None:
        if path.suffix in _UNSUPPORTED_SUFFIXES:
            logger.warning("%s is not followed. Have the log rotated with gzip.", path)
            return
        with path.open("rb") as raw_file:
            head = os.pread(raw_file.fileno(), _CHECKSUM_WINDOW_BYTES, 0)
            file = gzip.GzipFile(fileobj=raw_file) if path.suffix == ".gz" else raw_file
            if not (first_line := _trim_partial_line(file.readline(_MAX_LINE_BYTES))):
                return
            reader = _CheckpointedReader(file, sha256(first_line).digest())
            while not self.stop_event.is_set():
                with self._database.transaction() as connection:
                    lines = reader.read_next_lines(connection)
                    # A changed head means the file was truncated and rewritten meanwhile.
                    if not lines or os.pread(raw_file.fileno(), len(head), 0) != head:
                        return
                    self._load(connection, lines)
                    reader.save_position(connection, lines)


class _CheckpointedReader:
    """Reads from the stored position. It seeks only when it must, which is slow in gzip."""

    def __init__(self, file: BufferedIOBase, fingerprint: bytes) -> None:
        self._file = file
        self._fingerprint = fingerprint
        self._position = -1
        self._preceding_bytes = b""

    def read_next_lines(self, connection: Connection) -> bytes:
        """Lock the file's checkpoint, and return the next batch of complete lines after it."""
        checkpoint = connection.execute(_LOCK_POSITION_SQL, [self._fingerprint]).fetchall()[0]
        if not checkpoint["position"] == self._position == self._file.tell():
            self._seek_to(checkpoint["position"])
            if _compute_checksum(self._preceding_bytes) != checkpoint["landmark"]:
                self._seek_to(0)
        return _trim_partial_line(
            self._file.read(BATCH_BYTES) + self._file.readline(_MAX_LINE_BYTES)
        )

    def save_position(self, connection: Connection, lines: bytes) -> None:
        self._position += len(lines)
        self._preceding_bytes = (self._preceding_bytes + lines)[-_CHECKSUM_WINDOW_BYTES:]
        connection.execute(
            "UPDATE cdr_positions SET position = %s, landmark = %s WHERE fingerprint = %s",
            [self._position, _compute_checksum(self._preceding_bytes), self._fingerprint],
        )

    def _seek_to(self, position: int) -> None:
        length = min(position, _CHECKSUM_WINDOW_BYTES)
        self._file.seek(position - length)
        self._position = position
        self._preceding_bytes = self._file.read(length)


def _trim_partial_line(data: bytes) -> bytes:
    """Drop an unterminated last line, unless it is overlong: then the parser must reject it."""
    end = data.rfind(b"\n") + 1
    return data if len(data) - end >= _MAX_LINE_BYTES else data[:end]


def _compute_checksum(data: bytes) -> bytes:
    return sha256(data).digest()
