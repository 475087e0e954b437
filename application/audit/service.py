"""The audit use cases of an open store."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from gettext import NullTranslations
from typing import NamedTuple

from application.audit.export import ExportFormat, stream_history_export
from application.audit.verification import verify_store
from application.authorization import authorize
from application.history.queries import HistoryQueries
from application.plans.service import PlanService
from application.trials.service import TrialService
from domain.access.permissions import Actor, Permission
from domain.errors import ConflictError, NotFoundError
from domain.messages import make_message
from domain.plans.plan import Plan
from projections.asterisk.nodes import NodeRegistry
from projections.history.changes import ListedChange
from projections.history.search import ChangeFilter
from projections.history.trials import Trial
from store.hash_chain.checkpoints import Checkpoint, format_public_key_pem, make_checkpoint
from store.hash_chain.verifier import VerificationReport
from store.store import Store


@dataclass(frozen=True)
class ChangeTrace:
    """A change with its plan, its trial and the time at which it went live.

    `plan` is the card as shown, and its `ending` has the typed confirmation phrase. It is None for
    a change made without a plan, and for a reader who may not read that plan.
    """

    change: ListedChange
    plan: Plan | None
    trial: Trial | None
    live: bool
    live_at: datetime | None


class VerificationRecord(NamedTuple):
    """A verification's report, its completion time and who requested it."""

    report: VerificationReport
    verified_at: datetime
    actor_name: str


class AuditService:
    """Traces changes, exports the history, signs checkpoints and verifies the log."""

    def __init__(
        self,
        store: Store,
        history: HistoryQueries,
        plans: PlanService,
        trials: TrialService,
        nodes: NodeRegistry,
    ) -> None:
        self._store = store
        self._history = history
        self._plans = plans
        self._trials = trials
        self._nodes = nodes
        self._verification_lock = threading.Lock()
        # Held in memory, because a result in the database could be forged along with the log.
        self._last_verification: VerificationRecord | None = None

    def trace_change(self, actor: Actor, number: int, max_edits: int | None = None) -> ChangeTrace:
        """Return the trace of change `number`, with at most `max_edits` of its edits."""
        change = self._history.get_change(actor, number, max_edits)
        plan = None
        if change.source.plan:
            with suppress(NotFoundError):  # Another user's plan, and `actor` may not audit.
                plan = self._plans.get_plan(actor, change.source.plan)
        return ChangeTrace(
            change=change,
            plan=plan,
            trial=self._trials.find_trial(actor, number) if change.trial_until else None,
            live_at=self._nodes.get_live_timestamps([number]).get(number),
            live=number <= self._nodes.get_last_live_change(),
        )

    def export_history(
        self,
        actor: Actor,
        format: ExportFormat,
        change_filter: ChangeFilter,
        translations: NullTranslations,
    ) -> Iterator[bytes]:
        """Return the matching changes as chunks of a file. `jsonl` requires `Permission.AUDIT`."""
        return stream_history_export(
            self._store, self._history, actor, format, change_filter, translations
        )

    def get_public_key_pem(self, actor: Actor) -> str:
        """Return the key that verifies the log's signatures."""
        authorize(actor, Permission.READ_HISTORY)
        return format_public_key_pem(self._store.keys.public_key)

    def sign_checkpoint(self, actor: Actor) -> Checkpoint:
        """Sign the head of the log, so that a later truncation can be detected."""
        authorize(actor, Permission.AUDIT)
        return make_checkpoint(self._store.event_store, self._store.keys, self._store.clock())

    def verify_log(
        self, actor: Actor, checkpoints: Sequence[Checkpoint] = ()
    ) -> VerificationReport:
        """Verify the whole log and the data derived from it, and that it reaches `checkpoints`."""
        authorize(actor, Permission.AUDIT)
        return verify_store(self._store.database, self._store.keys.public_key, checkpoints)

    def record_verification(self, actor: Actor, checkpoints: Sequence[Checkpoint] = ()) -> None:
        """Run `verify_log`, and retain its report for `get_last_verification`.

        Raises:
            ConflictError: another call of this method is in progress.
        """
        authorize(actor, Permission.AUDIT)
        if not self._verification_lock.acquire(blocking=False):
            raise ConflictError(
                make_message("The log is being verified now. The result will appear here.")
            )
        try:
            report = self.verify_log(actor, checkpoints)
            self._last_verification = VerificationRecord(report, self._store.clock(), actor.name)
        finally:
            self._verification_lock.release()

    def get_last_verification(self, actor: Actor) -> VerificationRecord | None:
        """Return the last result of `record_verification` in this process, if any."""
        authorize(actor, Permission.READ_HISTORY)
        return self._last_verification
