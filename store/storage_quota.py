"""Limits what one account or token can store in a day, since the log can never be trimmed."""

import threading
from datetime import UTC, date, datetime
from uuid import UUID

from domain.errors import RateLimitError
from domain.messages import make_message
from store.database import Database

DAILY_QUOTA_BYTES = 256 * 1024 * 1024
RESERVATION_BYTES = 128 * 1024
"""A process reserves at least this much at once, so most small writes need no extra query."""

_RESERVE_SQL = """
    INSERT INTO storage_usage AS usage
    SELECT %(principal)s, %(day)s, %(bytes)s WHERE %(bytes)s <= %(quota)s
    ON CONFLICT (principal) DO UPDATE
    SET day = excluded.day,
        byte_count = excluded.byte_count
            + CASE WHEN usage.day = excluded.day THEN usage.byte_count ELSE 0 END
    WHERE usage.day <> excluded.day OR usage.byte_count + excluded.byte_count <= %(quota)s
    RETURNING byte_count"""


class StorageQuota:
    """Counts bytes per principal and UTC day, across all processes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._unused_bytes: dict[tuple[UUID, date], int] = {}

    def charge_bytes(self, principal: UUID | None, byte_count: int, now: datetime) -> None:
        """Count `byte_count` against `principal`, before the bytes are stored.

        `principal` is None for the command line and for background work, which have no quota.

        Raises:
            RateLimitError: `byte_count` exceeds the day's remaining quota. Nothing is counted.
        """
        if principal is None:
            return
        day = now.astimezone(UTC).date()
        with self._lock:
            if self._unused_bytes.get((principal, day), 0) >= byte_count:
                self._unused_bytes[principal, day] -= byte_count
                return
        reserved_bytes = max(byte_count, RESERVATION_BYTES)
        values = {"principal": principal, "day": day, "bytes": reserved_bytes}
        if not self._database.fetch_one(_RESERVE_SQL, values | {"quota": DAILY_QUOTA_BYTES}):
            raise RateLimitError(
                make_message(
                    "Your account has reached its limit of {limit} MB of drafts, changes and "
                    "conversations for today. Nothing was saved. Try again after 00:00 UTC, "
                    "or use another account or the command line.",
                    limit=DAILY_QUOTA_BYTES // (1024 * 1024),
                )
            )
        with self._lock:
            unused = {key: count for key, count in self._unused_bytes.items() if key[1] == day}
            unused[principal, day] = unused.get((principal, day), 0) + reserved_bytes - byte_count
            self._unused_bytes = unused
