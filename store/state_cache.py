"""The per-process cache of the state, and the worker that follows other processes' commits."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

import psycopg

from domain.model.configuration import Configuration
from store.background import run_periodically
from store.database import Connection, Database, make_unreachable_error
from store.event_store import NOTIFY_CHANNEL, EventStore, LogEntry
from store.snapshot import load_snapshot, save_snapshot
from store.state import LogDivergedError, StoreState, make_corrupt_log_error

SNAPSHOT_INTERVAL_EVENTS = 2000
"""Replaying this many events is a small fraction of startup time."""
_SNAPSHOT_INTERVAL_SECONDS = 30
"""A snapshot copies every object, so a series of large changes should not write one each."""


class StateCache:
    """Holds the latest known state, and replays the log when the head has moved."""

    def __init__(self, event_store: EventStore) -> None:
        self._event_store = event_store
        self._update_lock = threading.Lock()
        self._state_changed = threading.Condition()
        self._recent_changes: deque[tuple[str, str, tuple[UUID, ...]]] = deque(maxlen=1000)
        self.cached_state = load_snapshot(event_store)
        """The latest known state. Reading it runs no query, so it may be stale."""
        self._snapshot_position = self.cached_state.position

    def get_current_state(self) -> StoreState:
        """Return the state at the log's head. Comparing digests also detects a truncated log."""
        return self.get_state_at_head(self._event_store.get_head()[1])

    def get_state_at_head(self, head_digest: str) -> StoreState:
        """Return the current state, given a `head_digest` that the caller has just read."""
        if head_digest != self.cached_state.digest:
            with self._update_lock:
                self._publish_state(self._replay_to_head())
        return self.cached_state

    def apply_local_commit(
        self, append_entry: Callable[[], LogEntry | None], configuration: Configuration
    ) -> LogEntry | None:
        """Call `append_entry` and, if it succeeds, publish `configuration` as the new state.

        The lock makes a thread that sees the new head wait, instead of reading the change back.
        """
        with self._update_lock:
            entry = append_entry()
            if entry and entry.previous_digest == self.cached_state.digest:
                self._record_edited_ids(entry)
                self._publish_state(self.cached_state.apply_entry(entry, configuration))
            return entry

    def wait_for_change(self, state: StoreState, timeout_seconds: float) -> StoreState:
        """Return the cached state once it differs from `state`, or after `timeout_seconds`."""
        with self._state_changed:
            self._state_changed.wait_for(
                lambda: self.cached_state.digest != state.digest, timeout_seconds
            )
            return self.cached_state

    def get_edited_ids(self, since: StoreState, until: StoreState) -> set[UUID] | None:
        """Return the ids edited between `since` and `until`, or None if they are not cached."""
        ids: set[UUID] = set()
        expected_digest = until.digest
        for previous_digest, digest, edited_ids in reversed(self._recent_changes.copy()):
            if expected_digest == since.digest:
                break
            if digest == expected_digest:
                ids.update(edited_ids)
                expected_digest = previous_digest
        return ids if expected_digest == since.digest else None

    def save_snapshot_if_due(self) -> None:
        state = self.cached_state
        if abs(state.position - self._snapshot_position) >= SNAPSHOT_INTERVAL_EVENTS:
            save_snapshot(self._event_store, state)
            self._snapshot_position = state.position

    def _replay_to_head(self) -> StoreState:
        number, digest = self._event_store.get_head()
        try:
            state = self.cached_state.replay_entries(self._iter_entries(self.cached_state.position))
            if state.digest == digest or state.number > max(number, self.cached_state.number):
                return state
        except (LogDivergedError, KeyError):
            pass
        snapshot_state = load_snapshot(self._event_store)
        try:
            return snapshot_state.replay_entries(
                self._event_store.iter_entries(snapshot_state.position)
            )
        except (LogDivergedError, KeyError) as error:
            raise make_corrupt_log_error() from error

    def _iter_entries(self, after: int) -> Iterator[LogEntry]:
        for entry in self._event_store.iter_entries(after):
            self._record_edited_ids(entry)
            yield entry

    def _record_edited_ids(self, entry: LogEntry) -> None:
        ids = tuple(edit.id for edit in entry.change.edits)
        self._recent_changes.append((entry.previous_digest, entry.digest, ids))

    def _publish_state(self, state: StoreState) -> None:
        with self._state_changed:
            self.cached_state = state
            self._state_changed.notify_all()


@contextmanager
def watch_event_store(database: Database, state_cache: StateCache) -> Iterator[None]:
    """Keep `state_cache` current and save snapshots, for the duration of the block.

    NOTIFY only shortens the wait. Notifications are lost on a disconnect, so it also polls.
    """
    listener: Connection | None = None

    def refresh_and_wait() -> None:
        nonlocal listener
        try:
            if listener is None or listener.closed:
                listener = database.connect()
                listener.execute(f"LISTEN {NOTIFY_CHANNEL}")
            state_cache.get_current_state()
            list(listener.notifies(timeout=0.2, stop_after=1))
        except psycopg.OperationalError as error:
            raise make_unreachable_error() from error

    try:
        with (
            run_periodically("watcher", refresh_and_wait, 0.005),
            run_periodically(
                "snapshot", state_cache.save_snapshot_if_due, _SNAPSHOT_INTERVAL_SECONDS
            ),
        ):
            yield
    finally:
        if listener:
            listener.close()
