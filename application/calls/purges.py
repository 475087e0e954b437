"""Lists and confirms the purges that are pending an admin's confirmation."""

from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

from application.authorization import authorize
from application.calls.retention_baseline import (
    RetentionBaseline,
    lock_baseline,
    measure_purge_since_baseline,
    save_baseline,
)
from domain.access.permissions import Actor, Permission
from domain.changes.change import Change, ChangeNote, ChangeSource
from domain.errors import ConflictError
from domain.frozen_model import FrozenModel
from domain.messages import Message, gettext_noop, make_message
from store.store import Store

DeferralReason = Literal["first", "shortened", "skipped_days", "backlog"]

_EXPLANATIONS: dict[DeferralReason, str] = {
    "first": gettext_noop("This is the first purge to be confirmed in this store."),
    "shortened": gettext_noop("The retention period is shorter than that of the previous purge."),
    "skipped_days": gettext_noop(
        "The cutoff has advanced further than the server's running time. Check the server's clock."
    ),
    "backlog": gettext_noop(
        "It includes calls or recordings from before the previous purge's cutoff."
    ),
}
# A node that has stopped, or has no retention period any more, does not refresh its row.
_SELECT_PENDING_SQL = """
    SELECT id, node, reason, retention_days, cutoff, call_count, recording_count,
        total_call_count, node_time
    FROM pending_purges WHERE refreshed_at > now() - interval '10 minutes'"""


class PendingPurge(FrozenModel):
    """`total_call_count` includes the calls that stay. `node_time` is the node's wall clock."""

    id: UUID
    node: str
    reason: DeferralReason
    retention_days: int
    cutoff: datetime
    call_count: int
    recording_count: int
    total_call_count: int
    node_time: datetime

    @property
    def summary(self) -> Message:
        return make_message(
            "Purge of everything before {date} UTC (retention in days: {days}). "
            "Calls: {calls} of {total}. Recordings: {recordings}.",
            date=self.cutoff.astimezone(UTC).date().isoformat(),
            days=self.retention_days,
            calls=self.call_count,
            total=self.total_call_count,
            recordings=self.recording_count,
        )

    @property
    def explanation(self) -> Message:
        return make_message(
            "{reason} The clock of {node} reads {time} UTC.",
            reason=make_message(_EXPLANATIONS[self.reason]),
            node=self.node,
            time=f"{self.node_time.astimezone(UTC):%Y-%m-%d %H:%M}",
        )


class PurgeService:
    """Lists and confirms the purges that `PurgeScheduler` has deferred."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list_pending_purges(self, actor: Actor) -> list[PendingPurge]:
        authorize(actor, Permission.ADMINISTER)
        return [
            PendingPurge(**row)
            for row in self._store.database.fetch_all(f"{_SELECT_PENDING_SQL} ORDER BY node")
        ]

    def confirm_purge(self, actor: Actor, source: ChangeSource, purge_id: UUID) -> Change:
        """Log `actor`'s confirmation. Each node whose period and clock agree then purges.

        Raises:
            ConflictError: `purge_id` is not pending, or its counts differ from the current ones.
        """
        authorize(actor, Permission.ADMINISTER)
        outdated_error = ConflictError(
            make_message(
                "This purge is no longer pending, or its counts have changed. "
                "Review the pending purges again in a minute."
            )
        )
        with self._store.database.connect() as connection, connection.transaction():
            baseline = lock_baseline(connection)
            row = connection.execute(f"{_SELECT_PENDING_SQL} AND id = %s", [purge_id]).fetchone()
            if row is None:
                raise outdated_error
            purge = PendingPurge(**row)
            scope = measure_purge_since_baseline(connection, purge.cutoff, baseline)
            if (scope.call_count, scope.recording_count) != (
                purge.call_count,
                purge.recording_count,
            ):
                raise outdated_error
            confirmed_baseline = RetentionBaseline(
                retention_days=purge.retention_days,
                cutoff=purge.cutoff,
                verified_time=purge.node_time,
                confirmed_call_count=scope.call_count,
                max_recording_id=scope.max_recording_id,
            )
            save_baseline(connection, confirmed_baseline)
            connection.execute("DELETE FROM pending_purges")
            details = {
                "before": purge.cutoff.astimezone(UTC).isoformat(),
                "days": purge.retention_days,
                "calls": purge.call_count,
                "recordings": purge.recording_count,
            }
            text = make_message("Confirmed: {purge}", purge=purge.summary)
            # Inside the transaction, so that no confirmation takes effect without a log entry.
            note = ChangeNote(topic="calls.purge_confirmed", text=text, details=details)
            return self._store.committer.commit_note(actor, source, note)
