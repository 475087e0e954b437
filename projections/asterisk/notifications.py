"""Waits for a follower in any process to report progress, using LISTEN and NOTIFY."""

import threading
import time
from collections.abc import Callable

from store.database import Database

PBX_CHANNEL = "switchbook_pbx"
_MAX_WAIT_SECONDS = 1.0


class NotificationListener:
    """Shares one LISTEN connection: one waiting thread listens, and wakes the others."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._condition = threading.Condition()
        self._notification_count = 0
        self._listener_lock = threading.Lock()

    def wait_until(self, predicate: Callable[[], bool], timeout: float) -> None:
        """Block until `predicate` returns True, or for `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            count = self._notification_count
            if self._listener_lock.acquire(blocking=False):
                try:
                    return self._listen_until(predicate, deadline)
                finally:
                    self._listener_lock.release()
                    self._wake_waiters()
            if predicate():
                return None
            with self._condition:
                if count == self._notification_count:
                    self._condition.wait(_compute_wait_seconds(deadline))
        return None

    def _listen_until(self, predicate: Callable[[], bool], deadline: float) -> None:
        with self._database.connection() as connection:
            connection.execute(f"LISTEN {PBX_CHANNEL}")
            try:
                while not predicate() and time.monotonic() < deadline:
                    list(connection.notifies(timeout=_compute_wait_seconds(deadline), stop_after=1))
                    self._wake_waiters()
            finally:
                connection.execute(f"UNLISTEN {PBX_CHANNEL}")

    def _wake_waiters(self) -> None:
        with self._condition:
            self._notification_count += 1
            self._condition.notify_all()


def _compute_wait_seconds(deadline: float) -> float:
    return max(0, min(deadline - time.monotonic(), _MAX_WAIT_SECONDS))
