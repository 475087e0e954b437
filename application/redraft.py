"""Redrafts a plan against the current state, without silently overwriting later changes."""

from uuid import UUID

from application.authorization import authorize
from application.history.queries import HistoryQueries
from application.plans.ownership import is_plan_owner
from application.plans.service import PlanService
from application.undo.service import UndoService
from application.undo.warnings import truncate_warnings
from domain.access.permissions import Actor, Permission
from domain.changes.edits import Command, Edit
from domain.errors import ConflictError
from domain.messages import make_message
from domain.model.accounts import ACCESS_KINDS
from domain.plans.change_request import ChangeRequest
from domain.plans.plan import Plan, PlanOutcome, check_plan_open, make_plan_not_found_error
from domain.plans.plan_dependencies import rebase_command
from domain.plans.plan_scope import PlanScope
from domain.plans.proposal import Proposal
from domain.revert.field_history import LoggedEdit
from domain.revert.inverse import (
    ConflictingChange,
    EditsByObject,
    RevertBlockedError,
    invert_changes,
)
from projections.history.search import ChangeFilter
from projections.history.versions import load_steps_since
from store.database import Database
from store.state import StoreState
from store.store import Store

_INVERSE_OPERATIONS = {"create": "delete", "update": "update", "delete": "create"}


class RedraftService:
    """Replaces a stale, expired, refused or dismissed plan, or an ended request, with a new one."""

    def __init__(
        self, store: Store, history: HistoryQueries, undo: UndoService, plans: PlanService
    ) -> None:
        self._store = store
        self._history = history
        self._undo = undo
        self._plans = plans

    def redraft_plan(self, actor: Actor, id: UUID) -> Plan:
        """Draft the plan's edits again with the same source, and dismiss it if it is still open.

        A later edit to one of the same fields blocks a revert, and is a warning on any other plan
        unless the two edits merge.
        A restore, or an undo with a scope, is computed again from what was requested.

        Raises:
            NotFoundError: `actor` does not own the plan.
            ConflictError: the plan was applied, or a later change prevents redrafting it.
        """
        old_plan, _ = self._store.plans.load_plan(id)
        if not is_plan_owner(actor, old_plan):
            raise make_plan_not_found_error()
        authorize(actor, Permission.DRAFT)
        if old_plan.ending and old_plan.ending.state == "applied":
            check_plan_open(old_plan)
        if any(edit.kind in ACCESS_KINDS for edit in old_plan.edits):
            raise ConflictError(
                make_message("Make this change again on the account or token itself.")
            )
        request = self._load_ended_request(old_plan)
        proposal = self._rebuild_proposal(actor, old_plan)
        new_plan = self._plans.draft_plan(actor, proposal, replaces=request)
        if not request and (now := self._store.clock()) < old_plan.expires_at:
            self._store.plans.end_plan(id, PlanOutcome(state="dismissed", at=now, actor=actor))
        return new_plan

    def _load_ended_request(self, plan: Plan) -> ChangeRequest | None:
        """Return the request that `plan` was submitted as, or that it is a redraft of."""
        id = plan.id if plan.ending and plan.ending.state == "submitted" else plan.redraft_of
        request = self._store.requests.load_stream(id).request if id else None
        if request and request.is_open:
            raise ConflictError(make_message("This request is still open. Withdraw it first."))
        return request

    def _rebuild_proposal(self, actor: Actor, plan: Plan) -> Proposal:
        state = self._history.authorize_and_catch_up(actor)
        proposal = plan.proposal
        if (target := proposal.restore_target) is not None:
            return self._undo.propose_restore(actor, proposal.source, target, proposal.reason)
        if plan.is_scope_stale(state.configuration):
            raise ConflictError(
                make_message(
                    "Objects that this plan's file covers have changed since. "
                    "Import the file again."
                )
            )
        later_edits = _load_later_edits(self._store.database, state, plan)
        conflicts = _find_conflicts(state, plan, later_edits)
        if proposal.reverts and conflicts:
            raise RevertBlockedError(conflicts)
        if request := proposal.scope and proposal.scope.undo:
            return self._undo.propose_revert(
                actor,
                proposal.source,
                request.numbers or ChangeFilter.model_validate(request.filter),
                request.skip_conflicts,
                proposal.reason,
                request.with_later,
            )
        if not proposal.reverts:
            _check_passwords_unchanged(plan, later_edits)
        edits = {edit.id: edit for edit in plan.edits}
        merged_edits = plan.get_dependencies().rebase_edits(state.configuration)
        conflict_warnings = truncate_warnings(
            [conflict.message for conflict in conflicts if conflict.object not in merged_edits]
        )
        updates: dict[str, object] = {
            "commands": tuple(
                rebase_command(_refresh_command(command, edits[command.id], state), merged_edits)
                for command in proposal.commands
                if command.id in edits
            ),
            "warnings": (*proposal.warnings, *conflict_warnings),
            # A deleted phone is restored with its last password, which may have changed since.
            "internal": {} if proposal.reverts else proposal.internal,
        }
        if scope := proposal.scope:
            counts = PlanScope.from_kinds(scope.edit_counts, state.configuration).edit_counts
            updates["scope"] = scope.model_copy(update={"edit_counts": counts})
        return proposal.model_copy(update=updates)


def _refresh_command(command: Command, edit: Edit, state: StoreState) -> Command:
    """Replace the values that a form or file repeated unchanged with the current values."""
    fields = command.fields
    entity = state.configuration.objects.get(edit.id)
    if edit.op == "update" and entity:
        unchanged_fields = fields.keys() - edit.after.keys()
        fields = fields | {
            name: value for name, value in entity.dump_fields().items() if name in unchanged_fields
        }
    return command.model_copy(update={"revision": None, "fields": fields})


def _load_later_edits(database: Database, state: StoreState, plan: Plan) -> EditsByObject:
    first_change_by_id = dict.fromkeys(
        (entity.id for entity in plan.list_stale_entities(state.configuration)), 1
    )
    edits_by_object = load_steps_since(database, state, first_change_by_id)
    return {
        edit.id: [
            logged_edit
            for logged_edit in edits_by_object.get(edit.id, ())
            if logged_edit.edit.revision >= edit.revision
        ]
        for edit in plan.edits
    }


def _find_conflicts(
    state: StoreState, plan: Plan, later_edits: EditsByObject
) -> list[ConflictingChange]:
    """Find conflicts by treating `plan` as the revert of a change 0 that has the inverse edits."""
    logged_edits = {}
    for edit in plan.edits:
        if later_edits[edit.id]:
            inverse_fields = {
                "op": _INVERSE_OPERATIONS[edit.op],
                "before": edit.after,
                "after": edit.before,
            }
            logged_edits[edit.id] = [
                LoggedEdit(0, (), edit.model_copy(update=inverse_fields)),
                *later_edits[edit.id],
            ]
    return invert_changes(state.configuration, {0}, logged_edits).conflicts


def _check_passwords_unchanged(plan: Plan, later_edits: EditsByObject) -> None:
    """Raise `ConflictError` if a later change set a password: `plan` may hold the replaced one."""
    for logged_edit in (
        logged_edit for id in plan.proposal.internal for logged_edit in later_edits.get(id, ())
    ):
        if logged_edit.edit.after.get("credential"):
            message = make_message(
                "Change {later} has since set the password of {name}. Make this change afresh.",
                later=logged_edit.change,
                name=logged_edit.edit.name,
            )
            raise ConflictError(message)
