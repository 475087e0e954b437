"""Keeps a slow writer from being starved by the fast writers of other processes.

The lock affects only fairness. The ledger's version orders changes with or without it.
"""

import time
from contextlib import suppress

import psycopg

from domain.errors import UnavailableError
from store.database import Connection, Database
from store.event_store import HEAD_DIGEST_SQL

_ADVISORY_LOCK_ID = 0x5B00E
_POLL_INTERVAL_SECONDS = 0.05
_POLL_SQL = f"""SELECT pg_try_advisory_xact_lock_shared({_ADVISORY_LOCK_ID}) AS is_free,
    {HEAD_DIGEST_SQL}"""


class WriterPriorityLock:
    """One writer's handle on an advisory lock. Waits and holds end after `timeout_seconds`."""

    def __init__(self, database: Database, timeout_seconds: int) -> None:
        self._database = database
        self._timeout_seconds = timeout_seconds
        self._lock_connection: Connection | None = None

    def wait_until_available(self) -> str:
        """Wait until no other writer holds the lock, and return the head's digest.

        It polls, because blocked writers would exhaust the connection pool.
        """
        deadline = time.monotonic() + self._timeout_seconds
        while True:
            (row,) = self._database.fetch_all(_POLL_SQL)
            if row["is_free"] or self._lock_connection or time.monotonic() > deadline:
                return str(row["head"])
            time.sleep(_POLL_INTERVAL_SECONDS)

    def acquire(self) -> None:
        """Try to take the lock until `close`. A failure is ignored."""
        if self._lock_connection:
            return
        with suppress(UnavailableError, psycopg.OperationalError):
            self._lock_connection = self._database.connect()
            self._lock_connection.execute(
                f"""BEGIN;
                    SET LOCAL lock_timeout = '{self._timeout_seconds}s';
                    SET LOCAL idle_in_transaction_session_timeout = '{self._timeout_seconds}s';
                    SELECT pg_advisory_xact_lock({_ADVISORY_LOCK_ID})"""
            )
        time.sleep(_POLL_INTERVAL_SECONDS)  # Lets commits in progress finish.

    def close(self) -> None:
        if self._lock_connection:
            self._lock_connection.close()
