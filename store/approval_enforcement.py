"""Enforces the approval policy on each commit, whichever service built it."""

from collections.abc import Sequence
from datetime import datetime

from domain.access.approval_policy import check_approval_not_required
from domain.access.permissions import Actor
from domain.changes.change import ChangeMetadata
from domain.changes.decision import Decision
from domain.changes.edits import Edit
from domain.errors import ConflictError
from domain.messages import make_message
from domain.plans.request_checks import check_participants, find_timeout
from store.event_store import EventStore
from store.request_repository import RequestStream
from store.state import StoreState
from store.trial_enforcement import (
    check_may_keep_trial,
    check_request_leaves_trials_revertible,
    check_trials_stay_revertible,
)

_PASSWORD_FIELDS = frozenset({"credential", "must_change_password"})


def check_unreviewed_change(
    event_store: EventStore,
    state: StoreState,
    actor: Actor,
    decision: Decision,
    metadata: ChangeMetadata,
) -> None:
    """Raise `ApprovalRequiredError` unless `actor` may commit `decision` without a request.

    A trial's expiry and a change of one's own password never need approval.
    """
    if metadata.ends_trial and actor.via == "system":
        return
    if metadata.ends_trial:
        check_may_keep_trial(event_store, decision.before, actor, metadata.ends_trial)
    if decision.edits and not _is_own_password_change(actor, decision.edits):
        check_approval_not_required(decision.before, metadata.risk)
        check_trials_stay_revertible(event_store, state, actor, decision, metadata.reverts)


def check_reviewed_change(
    event_store: EventStore,
    state: StoreState,
    stream: RequestStream,
    decision: Decision,
    metadata: ChangeMetadata,
    public_key: bytes,
    now: datetime,
) -> None:
    """Raise `ConflictError` unless `stream` is approved, due, and for exactly this change."""
    stream.check_signatures(public_key)
    request = stream.request
    is_due = request.due_at is not None and request.due_at <= now and not find_timeout(request, now)
    expected = request.build_metadata(now)
    is_same_change = (
        decision.edits == request.plan.edits
        and (metadata.source, metadata.risk) == (expected.source, expected.risk)
        and metadata.review == expected.review
        and bool(metadata.trial_until) == bool(expected.trial_until)
    )
    if not (is_due and is_same_change):
        raise ConflictError(make_message("This change is not approved for this time."))
    check_participants(request, decision.before)
    check_request_leaves_trials_revertible(event_store, state, request, decision)


def _is_own_password_change(actor: Actor, edits: Sequence[Edit]) -> bool:
    return actor.via == "session" and all(
        edit.id == actor.id and edit.op == "update" and edit.changed_fields <= _PASSWORD_FIELDS
        for edit in edits
    )
