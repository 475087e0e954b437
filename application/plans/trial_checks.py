"""Checks that a plan may be applied on trial: its revert must succeed directly after it."""

from application.plans.sanitization import sanitize_proposal
from domain.changes.decision import Decision, decide_commands
from domain.errors import InvalidInputError
from domain.messages import Message, make_message
from domain.model.accounts import ACCESS_KINDS
from domain.plans.proposal import Proposal
from domain.revert.inverse import TargetValues, build_commands
from store.secret_store import SecretStore
from store.state import StoreState

MAX_DRAFT_DRY_RUN_EDITS = 20
"""A revert's dry run costs as much as the draft, so a larger plan gets it only when applied."""


def find_trial_refusal(
    proposal: Proposal,
    decision: Decision,
    state: StoreState,
    secret_store: SecretStore,
    *,
    is_draft: bool = False,
) -> Message | None:
    """Return why `decision`, made from `proposal` on `state`, cannot go on trial, or None.

    With `is_draft`, None is provisional for more than `MAX_DRAFT_DRY_RUN_EDITS` edits.
    """
    if ended_trials := state.open_trials.intersection(proposal.reverts):
        return make_message(
            "This cannot be applied on trial: reverting it would make the trial of change {number} "
            "permanent.",
            number=min(ended_trials),
        )
    for edit in decision.edits:
        if edit.kind in ACCESS_KINDS or "approval_min_risk" in edit.after:
            return make_message(
                "This cannot be applied on trial: accounts, tokens and the approval policy never "
                "change by themselves."
            )
        if edit.op == "update" and "credential" in edit.after:
            return make_message(
                "This cannot be applied on trial: the replaced password of {object} cannot be "
                "restored.",
                object=edit.display_name,
            )
    if is_draft and len(decision.edits) > MAX_DRAFT_DRY_RUN_EDITS:
        return None
    original_state: TargetValues = {}
    for edit in decision.edits:
        entity = decision.before.objects.get(edit.id)
        original_state[edit.id] = entity.dump_fields() if entity else None
    if not any(original_state.values()):
        # The objects that one change created can always be deleted directly after it.
        return None
    commands = build_commands(decision.after, original_state)
    revert = Proposal(commands=commands, source=proposal.source, reverts=(state.number + 1,))
    try:
        sanitized_revert = sanitize_proposal(revert, {}, decision.after, secret_store).proposal
        decide_commands(decision.after, sanitized_revert.commands, sanitized_revert.internal)
    except InvalidInputError as error:
        return make_message(
            "This cannot be applied on trial: its revert would be refused. {why}", why=error.message
        )
    return None
