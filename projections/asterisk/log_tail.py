"""Copies the warnings and errors in Asterisk's log file to the system log, once each."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import IO

from domain.errors import UnavailableError
from domain.messages import make_message
from store.reader import StoreReader
from store.system_log import LogRecord, insert_log_records

MAX_READ_BYTES = 1 << 20
"""If more than this is unread, as during a flood, the older part is skipped."""
_DEFAULT_FILE_NAMES = ("messages.log", "messages", "full.log", "full")
_MAX_FINGERPRINT_BYTES = 1000
_LINE_PATTERN = re.compile(
    r"\[(?P<time>[^\]]{1,64})\] (?P<level>WARNING|ERROR)\[\d+\](?P<call>\[C-\w+\])? "
    r"(?P<file>\S+): (?P<message>.*)"
)
_PICKUP_WARNING_PATTERN = re.compile(
    r"app_stack\.c: (?:\S+ Abnormal 'Gosub\(switchbook-pickup-|No Gosub stack allocated)"
)
"""Every answered queue call logs these, as `dialplan/phones.conf` explains."""


def find_asterisk_log(cdr_directory: Path) -> Path | None:
    """Return the usual log file in Asterisk's log directory, the parent of `cdr_directory`."""
    paths = (cdr_directory.parent / name for name in _DEFAULT_FILE_NAMES)
    return next(filter(os.path.isfile, paths), None)


class AsteriskLogTailer:
    """Any number may run on a host, as the position is stored with the records."""

    def __init__(self, store: StoreReader, node: str, path: Path) -> None:
        self._store = store
        self._node = node
        self._path = path
        self._last_file_state: tuple[int, int, int] | None = None

    def copy_new_lines(self) -> None:
        """Raise `UnavailableError` if the file cannot be read."""
        try:
            with self._path.open("rb") as file:
                status = os.fstat(file.fileno())
                file_state = (status.st_ino, status.st_size, status.st_mtime_ns)
                if file_state != self._last_file_state:
                    self._copy_lines(file, status.st_size)
                    self._last_file_state = file_state
        except OSError as error:
            raise UnavailableError(
                make_message(
                    "{path} cannot be read: {cause}. Check SWITCHBOOK_ASTERISK_LOG.",
                    path=str(self._path),
                    cause=error.strerror or "",
                )
            ) from error

    def _copy_lines(self, file: IO[bytes], size: int) -> None:
        fingerprint = sha256(file.readline(_MAX_FINGERPRINT_BYTES)).digest()
        secrets = self._store.secret_store.get_search()
        with self._store.database.transaction() as connection:
            (row,) = connection.execute(
                """INSERT INTO asterisk_log_positions (node) VALUES (%s)
                   ON CONFLICT (node) DO UPDATE SET node = excluded.node RETURNING *""",
                [self._node],
            )
            size = max(size, file.seek(0, os.SEEK_END))  # It may have grown during the lock wait.
            is_same_file = row["fingerprint"] == fingerprint and row["position"] <= size
            start = max(row["position"] if is_same_file else 0, size - MAX_READ_BYTES)
            file.seek(start)
            content = file.read(size - start)
            content = content[: content.rfind(b"\n") + 1]
            insert_log_records(connection, self._parse_lines(content), secrets)
            connection.execute(
                "UPDATE asterisk_log_positions SET fingerprint = %s, position = %s WHERE node = %s",
                [fingerprint, start + len(content), self._node],
            )

    def _parse_lines(self, content: bytes) -> Iterator[LogRecord]:
        now = self._store.clock()
        for line in content.decode(errors="replace").split("\n"):
            if (match := _LINE_PATTERN.match(line)) and not _PICKUP_WARNING_PATTERN.search(line):
                yield LogRecord(
                    at=_parse_time(match["time"], now),
                    node=self._node,
                    source="asterisk",
                    level="error" if match["level"] == "ERROR" else "warning",
                    logger=match["file"],
                    message=f"{match['call'] or ''} {match['message']}".strip(),
                )


def _parse_time(text: str, now: datetime) -> datetime:
    """Parse this host's local time in ISO form or Asterisk's default form. Else return `now`."""
    with suppress(ValueError):
        return datetime.fromisoformat(text).astimezone()
    local_now = now.astimezone()
    for year in (local_now.year, local_now.year - 1):  # The default form has no year.
        with suppress(ValueError):
            time = datetime.strptime(f"{year} {text}", "%Y %b %d %H:%M:%S").astimezone()
            if time.date() <= local_now.date():
                return time
    return now
