"""Changes on trial: listing them, keeping one, and reverting those that have expired."""

import logging
from functools import partial

from application.authorization import authorize
from application.history.past import PastConfigurationQueries
from application.history.queries import HistoryQueries
from application.trials.expiry import TrialExpiry, list_due_trials
from application.undo.service import UndoService
from domain.access.permissions import SYSTEM_ACTOR, Actor, Permission
from domain.changes.change import (
    TRIAL_FAILED,
    TRIAL_KEPT,
    Change,
    ChangeMetadata,
    ChangeNote,
    ChangeSource,
    TrialState,
)
from domain.changes.decision import Decision
from domain.errors import ConflictError
from domain.messages import Message, make_message
from domain.model.markers import Risk
from projections.history.trials import Trial, load_trial, search_trials
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from store.committer import CommitRequest
from store.state import StoreState
from store.store import Store

logger = logging.getLogger(__name__)


class TrialService:
    """Lists, keeps and expires trials."""

    def __init__(
        self,
        store: Store,
        history: HistoryQueries,
        past: PastConfigurationQueries,
        undo: UndoService,
    ) -> None:
        self._store = store
        self._history = history
        self._expiry = TrialExpiry(store, history, past, undo)

    def list_trials(
        self,
        actor: Actor,
        state: TrialState | None = None,
        after: int | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> Page[Trial]:
        """Return a page of trials, newest first, optionally only those in `state`."""
        self._history.authorize_and_catch_up(actor)
        return search_trials(self._store.database, state, after, limit)

    def find_trial(self, actor: Actor, number: int) -> Trial | None:
        """Return the trial of change `number`, or None if it was never on trial."""
        self._history.authorize_and_catch_up(actor)
        return load_trial(self._store.database, number)

    def keep_change(self, actor: Actor, source: ChangeSource, number: int) -> Change:
        """End the running or failed trial of change `number`. Return the change that records it.

        Raises:
            ForbiddenError: `actor` may not apply a change of that risk.
            ConflictError: the change is not on trial, or its trial has ended.
        """
        risk = self._history.get_change(actor, number).risk

        def build_commit_request(state: StoreState, actor: Actor) -> CommitRequest:
            authorize(actor, Permission.DRAFT, risk)
            trial = self.find_trial(actor, number)
            if trial is None:
                raise ConflictError(make_message("Change {number} is not on trial.", number=number))
            if trial.state not in ("running", "failed"):
                raise ConflictError(
                    _describe_ended_trial(trial), state=trial.state, change=trial.ended_by
                )
            text = make_message("Keep change {number}", number=number)
            note = ChangeNote(topic=TRIAL_KEPT, text=text, details={"change": number})
            metadata = ChangeMetadata(source=source, risk=Risk.LOW, note=note, ends_trial=number)
            return CommitRequest(Decision.make_noop(state.configuration), metadata)

        change = self._store.committer.commit_change(actor, build_commit_request)
        assert change is not None
        return change

    def revert_due_trials(self) -> None:
        """End every due trial, newest first, so that trials of one field unwind in order."""
        while due_trials := list_due_trials(
            self._store.state_cache.cached_state, self._store.clock()
        ):
            # Catch up before the commit takes the write lock, which blocks other writers.
            self._history.authorize_and_catch_up(SYSTEM_ACTOR)
            number = max(due_trials)
            change = self._store.committer.commit_change(
                SYSTEM_ACTOR, partial(self._expiry.build_expiry_commit, number)
            )
            if change and change.note:
                is_failure = change.note.topic == TRIAL_FAILED
                logger.log(logging.ERROR if is_failure else logging.WARNING, "%s", change.note.text)
            elif change:
                logger.warning(
                    "Change %s was not kept; change %s reverts it.", number, change.number
                )


def _describe_ended_trial(trial: Trial) -> Message:
    number = trial.change
    ended_by = trial.ended_by or 0
    if trial.state == "superseded" and trial.why:
        return trial.why
    if trial.state == "kept":
        return make_message(
            "Change {number} was already kept, by change {by}.", number=number, by=ended_by
        )
    return make_message(
        "Change {number} was already reverted by change {by}.", number=number, by=ended_by
    )
