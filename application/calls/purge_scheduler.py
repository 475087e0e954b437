"""Runs a node's daily purge, or defers one that needs an admin's confirmation."""

import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from application.calls.purges import DeferralReason
from application.calls.retention import PurgeScope, compute_cutoff, execute_purge
from application.calls.retention_baseline import (
    RetentionBaseline,
    lock_baseline,
    measure_purge_since_baseline,
    save_baseline,
)
from projections.calls.recordings.storage import RecordingStorage
from store.database import Connection
from store.store import Store

logger = logging.getLogger(__name__)

MAX_TOLERANCE_DAYS = 3
CATCH_UP_RATE = 1.1
"""Verified time runs this much faster than the monotonic clock, or downtime would accumulate."""

_SAVE_PENDING_SQL = """
    INSERT INTO pending_purges AS old VALUES (
        %(node)s, gen_random_uuid(), %(reason)s, %(retention_days)s, %(cutoff)s,
        %(call_count)s, %(recording_count)s, %(total_call_count)s, %(node_time)s
    ) ON CONFLICT (node) DO UPDATE SET
        id = CASE WHEN (old.retention_days, old.cutoff, old.call_count, old.recording_count)
            = (%(retention_days)s, %(cutoff)s, %(call_count)s, %(recording_count)s)
            THEN old.id ELSE excluded.id END,
        reason = excluded.reason, retention_days = excluded.retention_days,
        cutoff = excluded.cutoff, call_count = excluded.call_count,
        recording_count = excluded.recording_count, total_call_count = excluded.total_call_count,
        node_time = excluded.node_time, refreshed_at = now()
    RETURNING id"""


class PurgeScheduler:
    """One node's retention worker.

    The wall clock is compared with a verified time that only the monotonic clock advances, so
    many small steps of the wall clock count as one large step, across restarts too.
    """

    def __init__(
        self,
        store: Store,
        storage: RecordingStorage,
        retention_days: int,
        monotonic_clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._store = store
        self._storage = storage
        self._retention_days = retention_days
        self._monotonic_clock = monotonic_clock
        self._tolerance = timedelta(days=min(max(retention_days // 10, 1), MAX_TOLERANCE_DAYS))
        self._last_verified: tuple[datetime, float] | None = None
        self._warned_purge_id: object = None

    def purge_or_defer(self) -> None:
        """Purge the expired calls and recordings, or save the purge as pending confirmation."""
        with self._store.database.connect() as connection, connection.transaction():
            baseline = lock_baseline(connection)
            now, monotonic_time = self._store.clock(), self._monotonic_clock()
            cutoff = compute_cutoff(now, self._retention_days)
            scope = measure_purge_since_baseline(connection, cutoff, baseline)
            if baseline is None:
                self._defer_purge(connection, scope, "first", now)
                return
            verified_time = min(self._advance_verified_time(baseline, monotonic_time), now)
            if reason := self._find_deferral_reason(scope, baseline, verified_time):
                self._defer_purge(connection, scope, reason, now)
                return
            self._delete_pending_purge(connection)
            if execute_purge(self._store, connection, self._storage, scope, self._retention_days):
                next_baseline = RetentionBaseline(
                    retention_days=self._retention_days,
                    cutoff=cutoff,
                    verified_time=verified_time,
                    confirmed_call_count=0,
                    max_recording_id=scope.max_recording_id,
                )
                save_baseline(connection, next_baseline)
                self._last_verified = verified_time, monotonic_time

    def _advance_verified_time(
        self, baseline: RetentionBaseline, monotonic_time: float
    ) -> datetime:
        """Return the maximum over nodes, not the sum, so that more nodes do not speed it up."""
        if self._last_verified is None:
            return baseline.verified_time
        last_time, last_monotonic_time = self._last_verified
        elapsed = timedelta(seconds=monotonic_time - last_monotonic_time)
        return max(baseline.verified_time, last_time + elapsed * CATCH_UP_RATE)

    def _find_deferral_reason(
        self, scope: PurgeScope, baseline: RetentionBaseline, verified_time: datetime
    ) -> DeferralReason | None:
        if self._retention_days < baseline.retention_days:
            return "shortened"
        verified_cutoff = compute_cutoff(verified_time, self._retention_days)
        if scope.cutoff - min(baseline.cutoff, verified_cutoff) > self._tolerance:
            return "skipped_days"
        is_confirmed = scope.backlog_call_count in (0, baseline.confirmed_call_count)
        return "backlog" if scope.backlog_recording_count or not is_confirmed else None

    def _defer_purge(
        self, connection: Connection, scope: PurgeScope, reason: DeferralReason, now: datetime
    ) -> None:
        if not (scope.call_count or scope.recording_count):
            self._delete_pending_purge(connection)
            return
        parameters = vars(scope) | {
            "node": self._storage.node,
            "reason": reason,
            "retention_days": self._retention_days,
            "node_time": now,
        }
        (pending,) = connection.execute(_SAVE_PENDING_SQL, parameters)
        if pending["id"] != self._warned_purge_id:
            self._warned_purge_id = pending["id"]
            logger.warning(
                "A purge of %d calls and %d recordings needs confirmation (reason: %s). "
                "Run: switchbook calls purge",
                scope.call_count,
                scope.recording_count,
                reason,
            )

    def _delete_pending_purge(self, connection: Connection) -> None:
        connection.execute("DELETE FROM pending_purges WHERE node = %s", [self._storage.node])
