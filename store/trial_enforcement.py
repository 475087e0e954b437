"""Applies the approval policy to trials: one that was approved as temporary stays temporary."""

from collections.abc import Collection

from domain.access.approval_policy import (
    ApprovalRequiredError,
    get_approval_min_risk,
    is_approval_required,
    is_second_person,
)
from domain.access.permissions import Actor
from domain.changes.decision import Decision
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.plans.change_request import ChangeRequest
from domain.revert.trial_interference import prevents_trial_revert
from store.event_store import EventStore
from store.principals import list_linked_accounts
from store.state import StoreState


def check_may_keep_trial(
    event_store: EventStore, configuration: Configuration, actor: Actor, number: int
) -> None:
    """Raise `ApprovalRequiredError` unless `actor` alone may keep trial `number`."""
    if not _may_keep_trial(event_store, configuration, actor, number):
        raise ApprovalRequiredError(
            make_message(
                "Change {number} can only be kept by a signed-in person other than its author.",
                number=number,
            ),
            approval_required=True,
        )


def check_trials_stay_revertible(
    event_store: EventStore,
    state: StoreState,
    actor: Actor,
    decision: Decision,
    reverts: Collection[int],
) -> None:
    """Raise `ApprovalRequiredError` if `decision` keeps part of a trial that `actor` may not keep.

    Its risk is irrelevant: even editing the memo of an object that a trial created blocks a revert.
    """
    if get_approval_min_risk(state.configuration) is None:
        return
    for number in sorted(state.open_trials):
        if _may_keep_trial(event_store, state.configuration, actor, number):
            continue
        trial_edits = event_store.read_edits(number)
        if prevents_trial_revert(decision, trial_edits, ends_trial=number in reverts):
            raise ApprovalRequiredError(
                make_message(
                    "Change {number} was approved as temporary, and this would stop a part of it "
                    "from reverting. Submit it for a second person's review.",
                    number=number,
                ),
                approval_required=True,
            )


def check_request_leaves_trials_revertible(
    event_store: EventStore, state: StoreState, request: ChangeRequest, decision: Decision
) -> None:
    """Check a request that is to commit without a second person as a change by its author."""
    if request.consents and not request.satisfies_policy:
        reverts = request.plan.proposal.reverts
        check_trials_stay_revertible(event_store, state, request.author, decision, reverts)


def _may_keep_trial(
    event_store: EventStore, configuration: Configuration, actor: Actor, number: int
) -> bool:
    trial = event_store.read_header(number)
    return not is_approval_required(configuration, trial.risk) or is_second_person(
        actor, trial.actor, list_linked_accounts(event_store, configuration, trial.actor)
    )
