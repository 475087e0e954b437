"""The system log: recent records of every server, follower and Asterisk, without secrets."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal, get_args

from pydantic import Field

from domain.frozen_model import FrozenModel
from store.database import Connection, Database
from store.secret_search import REDACTED, SecretSearch

MAX_RECORDS_PER_SOURCE = 10_000
"""Each source has its own limit, so that a flood from one does not evict the others."""
MAX_MESSAGE_LENGTH = 4000
MAX_RECORD_AGE = timedelta(days=30)

LogSource = Literal["server", "follower", "asterisk"]
LogLevel = Literal["info", "warning", "error"]
LOG_SOURCES: tuple[LogSource, ...] = get_args(LogSource)
LOG_LEVELS: tuple[LogLevel, ...] = get_args(LogLevel)

# These match secrets that the store does not know, such as those in Asterisk's other files.
_URL_PASSWORD_PATTERN = re.compile(r"(://[^\s:/@]*:)[^\s/]+(?=@)")
_ASSIGNED_SECRET_PATTERN = re.compile(
    r"""(?i)((?:password|passwd|secret|md5_cred|response|api_key)["']?\s?=>?\s?)"""
    r"""(?:"[^"]*"|'[^']*'|\S+)"""
)
_UNSTORABLE_PATTERN = re.compile(r"[\x00\ud800-\udfff]")
_FILTER_SQL = """
    source = coalesce(%(source)s, source) AND node = coalesce(%(node)s, node)
    AND level = ANY(%(levels)s)
    AND NOT EXISTS (SELECT FROM unnest(%(words)s::text[]) AS word
                    WHERE strpos(lower(logger || ' ' || message), lower(word)) = 0)"""


class LogRecord(FrozenModel):
    """One message. `logger` is the Python logger or Asterisk's source file."""

    at: datetime
    node: str
    source: LogSource
    level: LogLevel
    logger: str
    message: str


class StoredLogRecord(LogRecord):
    """A record with its position in the system log."""

    id: int


class LogFilter(FrozenModel):
    """Selects the records that match every field."""

    q: str = Field("", max_length=200, description="Words that must all occur, in any case.")
    source: LogSource | None = None
    level: LogLevel = Field("info", description="The lowest level.")
    node: str | None = Field(None, max_length=255)


def redact_log_text(text: str, secrets: SecretSearch) -> str:
    """Return `text` without known `secrets`, passwords in URLs, or values such as `secret=`."""
    text = _URL_PASSWORD_PATTERN.sub(rf"\1{REDACTED}", secrets.redact_text(text))
    return _ASSIGNED_SECRET_PATTERN.sub(rf"\1{REDACTED}", text)


def insert_log_records(
    connection: Connection, records: Iterable[LogRecord], secrets: SecretSearch
) -> None:
    """Redact and store `records`, and delete the oldest beyond `MAX_RECORDS_PER_SOURCE`."""
    sources = set()
    statement = "COPY system_log (at, node, source, level, logger, message) FROM STDIN"
    with connection.cursor() as cursor, cursor.copy(statement) as copy:
        for record in records:
            sources.add(record.source)
            texts = (_prepare_text(text, secrets) for text in (record.logger, record.message))
            copy.write_row((record.at, record.node, record.source, record.level, *texts))
    for source in sorted(sources):
        connection.execute(
            """DELETE FROM system_log WHERE source = %(source)s AND id <= (
                   SELECT id FROM system_log WHERE source = %(source)s
                   ORDER BY id DESC OFFSET %(limit)s LIMIT 1)""",
            {"source": source, "limit": MAX_RECORDS_PER_SOURCE},
        )


def delete_expired_log_records(database: Database, now: datetime) -> None:
    database.fetch_all("DELETE FROM system_log WHERE at < %s", [now - MAX_RECORD_AGE])


def search_log_records(
    database: Database, log_filter: LogFilter, before_id: int, limit: int
) -> tuple[list[StoredLogRecord], int]:
    """Return the last `limit` matches below `before_id`, newest first, and the count of all."""
    parameters = {
        "source": log_filter.source,
        "node": log_filter.node and _replace_unstorable(log_filter.node),
        "levels": list(LOG_LEVELS[LOG_LEVELS.index(log_filter.level) :]),
        "words": _replace_unstorable(log_filter.q).split(),
        "before_id": before_id,
        "limit": limit,
    }
    rows = database.fetch_all(
        f"""SELECT * FROM system_log WHERE {_FILTER_SQL} AND id < %(before_id)s
            ORDER BY id DESC LIMIT %(limit)s""",
        parameters,
    )
    (total,) = database.fetch_all(
        f"SELECT count(*) FROM system_log WHERE {_FILTER_SQL}", parameters
    )
    return [StoredLogRecord(**row) for row in rows], total["count"]


def _prepare_text(text: str, secrets: SecretSearch) -> str:
    """Truncate after redacting, which needs whole secrets. A traceback's cause is at its end."""
    text = _replace_unstorable(redact_log_text(text, secrets))
    if len(text) <= MAX_MESSAGE_LENGTH:
        return text
    half_length = MAX_MESSAGE_LENGTH // 2
    return f"{text[: half_length - 1]}…{text[-half_length:]}"


def _replace_unstorable(text: str) -> str:
    return _UNSTORABLE_PATTERN.sub("\ufffd", text)
