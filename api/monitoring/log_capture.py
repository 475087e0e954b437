"""Copies this process's log records to the system log."""

import logging
import traceback
from collections import deque
from datetime import UTC, datetime

from store.reader import StoreReader
from store.system_log import LogLevel, LogRecord, LogSource, insert_log_records

MAX_BUFFERED_RECORDS = 1000
_FOLLOWER_LOGGERS = ("projections.asterisk.", "projections.calls.live.")
_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class SystemLogHandler(logging.Handler):
    """Buffers records, so that logging never waits for the database, and an outage is logged.

    A full buffer drops its oldest record.
    """

    def __init__(self, store: StoreReader, node: str, source: LogSource) -> None:
        super().__init__(logging.INFO)
        self._store = store
        self._node = node
        self._source = source
        self._buffer: deque[LogRecord] = deque(maxlen=MAX_BUFFERED_RECORDS)
        self._unsaved_records: list[LogRecord] = []

    @property
    def is_failing(self) -> bool:
        return bool(self._unsaved_records)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._buffer.append(
                # Without validation, which would reject a lone surrogate.
                LogRecord.model_construct(
                    at=datetime.fromtimestamp(record.created, UTC),
                    node=self._node,
                    source="follower"
                    if record.name.startswith(_FOLLOWER_LOGGERS)
                    else self._source,
                    level=_convert_level(record.levelno),
                    logger=record.name,
                    message=_format_message(record),
                )
            )
        except Exception:
            self.handleError(record)

    def save_records(self) -> None:
        """Store the buffered records. After a failure they are kept for the next call."""
        self._unsaved_records += [self._buffer.popleft() for _ in range(len(self._buffer))]
        del self._unsaved_records[:-MAX_BUFFERED_RECORDS]
        if self._unsaved_records:
            secrets = self._store.secret_store.get_search()
            with self._store.database.transaction() as connection:
                insert_log_records(connection, self._unsaved_records, secrets)
            self._unsaved_records = []


def _convert_level(level: int) -> LogLevel:
    if level >= logging.ERROR:
        return "error"
    return "warning" if level >= logging.WARNING else "info"


def _format_message(record: logging.LogRecord) -> str:
    """Return the message, then each `extra` field as `name=value`, then any traceback."""
    fields = (
        f"{name}={value}"
        for name, value in vars(record).items()
        if name not in _STANDARD_ATTRIBUTES
    )
    message = " ".join([record.getMessage(), *fields])
    if record.exc_info and (error := record.exc_info[1]):
        message += "\n" + "".join(traceback.format_exception(error))
    return message.strip()
