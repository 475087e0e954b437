"""Drafts reverts and restores. Each is a new change: the log is never rewritten."""

from collections.abc import Collection, Set
from uuid import UUID

from application.authorization import authorize
from application.history.past import AsOf, PastConfigurationQueries
from application.history.queries import HistoryQueries, check_change_exists
from application.plans.service import PlanService
from application.undo.rule_conflicts import check_rule_conflicts
from application.undo.warnings import build_revert_warnings, truncate_warnings
from domain.access.permissions import SYSTEM_ACTOR, Actor, Permission
from domain.changes.change import ChangeSource
from domain.errors import ConflictError, InvalidInputError, LimitExceededError, NotFoundError
from domain.messages import make_message
from domain.model.kinds import PBX_KINDS
from domain.model.markers import Risk
from domain.plans.plan import Plan
from domain.plans.plan_scope import PlanScope, UndoRequest
from domain.plans.proposal import Proposal, describe_restore
from domain.revert.inverse import (
    ConflictingChange,
    EditsByObject,
    RevertBlockedError,
    build_commands,
    invert_changes,
)
from projections.history.changes import (
    filter_revertible_changes,
    list_edit_targets,
    list_revertible_changes,
)
from projections.history.search import ChangeFilter, search_changes
from projections.history.versions import extend_to_trials, load_steps_since
from store.database import Database
from store.state import StoreState

MAX_CHANGES_PER_UNDO = 50_000


class UndoService:
    """Builds the proposals and plans that undo changes. It cannot commit them."""

    def __init__(
        self,
        database: Database,
        history: HistoryQueries,
        past: PastConfigurationQueries,
        plans: PlanService,
    ) -> None:
        self._database = database
        self._history = history
        self._past = past
        self._plans = plans

    def draft_revert(
        self,
        actor: Actor,
        source: ChangeSource,
        numbers: Collection[int] | ChangeFilter,
        *,
        skip_conflicts: bool = False,
        with_later: bool = False,
        reason: str = "",
    ) -> Plan:
        """Store the result of `propose_revert` as a plan."""
        proposal = self.propose_revert(actor, source, numbers, skip_conflicts, reason, with_later)
        return self._plans.draft_plan(actor, proposal)

    def draft_restore(
        self, actor: Actor, source: ChangeSource, as_of: AsOf, reason: str = ""
    ) -> Plan:
        """Store the result of `propose_restore` as a plan."""
        return self._plans.draft_plan(actor, self.propose_restore(actor, source, as_of, reason))

    def propose_revert(
        self,
        actor: Actor,
        source: ChangeSource,
        numbers: Collection[int] | ChangeFilter,
        skip_conflicts: bool = False,
        reason: str = "",
        with_later: bool = False,
    ) -> Proposal:
        """Return a proposal that reverts the changes in `numbers`, or those that a filter matches.

        A filter ignores changes that cannot be reverted, such as those of accounts.
        `skip_conflicts` keeps what later changes have set; `with_later` reverts those changes too.

        Raises:
            RevertBlockedError: a later change conflicts, and neither option is set.
            ConflictError: there is nothing to revert, or the revert would violate a rule.
            LimitExceededError: more than `MAX_CHANGES_PER_UNDO` changes are selected.
        """
        authorize(actor, Permission.DRAFT)
        if skip_conflicts and with_later:
            message = make_message(
                "Either revert the later changes too, or skip the conflicts; not both."
            )
            raise InvalidInputError(message, field="with_later")
        state = self._history.authorize_and_catch_up(actor)
        requested_numbers = (
            self._select_changes(state, numbers)
            if isinstance(numbers, ChangeFilter)
            else {*numbers}
        )
        _check_change_count(len(requested_numbers))
        change_numbers = set(requested_numbers)
        while True:
            logged_edits = self.load_logged_edits(state, change_numbers)
            inverse = invert_changes(state.configuration, change_numbers, logged_edits)
            if skip_conflicts or not inverse.conflicts:
                check_rule_conflicts(self._database, state, change_numbers, inverse, skip_conflicts)
            if skip_conflicts or not inverse.conflicts:
                break
            if not with_later:
                raise RevertBlockedError(inverse.conflicts)
            change_numbers = self._include_later_changes(state, change_numbers, inverse.conflicts)

        commands = build_commands(state.configuration, inverse.desired)
        warnings = build_revert_warnings(
            inverse, change_numbers, change_numbers - requested_numbers, logged_edits
        )
        if not commands:
            cause = (
                warnings[0] if warnings else make_message("These changes cancel each other out.")
            )
            raise ConflictError(make_message("There is nothing to revert. {why}", why=cause))
        reverts = sorted(set().union(*inverse.undone.values()))
        is_own_undo = not source.is_ai and all(
            change.actor.is_same_user(actor)
            for change in self._history.load_changes(
                [number for number in reverts if number in change_numbers], max_edits=0
            )
        )
        change_filter = numbers if isinstance(numbers, ChangeFilter) else None
        request = UndoRequest(
            numbers=() if change_filter else tuple(sorted(requested_numbers)),
            filter=change_filter.model_dump(mode="json", exclude_none=True)
            if change_filter
            else None,
            skip_conflicts=skip_conflicts,
            with_later=with_later,
            drafted_on=state.number,
            pending_trials=tuple(sorted(inverse.pending_trials)),
        )
        return Proposal(
            commands=commands,
            source=source,
            reason=reason,
            reverts=tuple(reverts),
            least_risk=Risk.LOW if is_own_undo else Risk.HIGH,
            warnings=truncate_warnings(warnings),
            scope=PlanScope(undo=request) if change_filter or request.pending_trials else None,
        )

    def propose_restore(
        self, actor: Actor, source: ChangeSource, as_of: AsOf, reason: str = ""
    ) -> Proposal:
        """Return a proposal that restores the configuration, except accounts and passwords.

        Raises:
            ConflictError: the configuration is already as it was at `as_of`.
        """
        authorize(actor, Permission.DRAFT)
        number = self._past.resolve_change_number(actor, as_of)
        state = self._history.authorize_and_catch_up(actor)
        current_configuration = state.configuration
        past = self._past.rewind_configuration(state, number)
        desired_state = {
            id: entity.dump_fields() if (entity := past.objects.get(id)) else None
            for kind in PBX_KINDS
            for id in sorted({*current_configuration.tables[kind], *past.tables[kind]})
            if current_configuration.objects.get(id) is not past.objects.get(id)
        }
        if not (commands := build_commands(current_configuration, desired_state)):
            raise ConflictError(
                make_message(
                    "The configuration is already as it was at change {number}.", number=number
                )
            )
        return Proposal(
            commands=commands,
            source=source,
            reason=reason,
            reverts=tuple(list_revertible_changes(self._database, number, state.number)),
            least_risk=Risk.HIGH,
            warnings=(describe_restore(number),),
            scope=PlanScope.from_kinds(PBX_KINDS, current_configuration),
        )

    def check_scope(self, plan: Plan, state: StoreState) -> None:
        """Raise `ConflictError` if `plan` is an undo whose request differs in effect on `state`."""
        if not (request := plan.proposal.scope and plan.proposal.scope.undo):
            return
        if ended_trials := set(request.pending_trials) - state.open_trials:
            message = make_message(
                "This plan restores a value of change {number}, whose trial has since ended. "
                "Draft it again.",
                number=min(ended_trials),
            )
            raise ConflictError(message)
        if request.filter is None or request.drafted_on == state.number:
            return
        self._history.authorize_and_catch_up(SYSTEM_ACTOR)
        change_filter = ChangeFilter.model_validate(request.filter)
        later_count = state.number - request.drafted_on
        numbers, _ = search_changes(
            self._database, state, change_filter, state.number + 1, later_count
        )
        later_numbers = [number for number in numbers if number > request.drafted_on]
        if matches := filter_revertible_changes(self._database, later_numbers):
            message = make_message(
                "Change {number} also matches this plan's filter. Draft it again.",
                number=matches[0],
            )
            raise ConflictError(message)

    def _include_later_changes(
        self, state: StoreState, change_numbers: Set[int], conflicts: list[ConflictingChange]
    ) -> set[int]:
        """Return `change_numbers` and, transitively, the later changes that conflict with them.

        Each iteration loads only the changes that it adds, so a long chain takes linear time.
        """
        all_numbers = set(change_numbers)
        while added_numbers := {conflict.later for conflict in conflicts}:
            all_numbers |= added_numbers
            _check_change_count(len(all_numbers))
            conflicts = invert_changes(
                state.configuration, all_numbers, self.load_logged_edits(state, added_numbers)
            ).conflicts
        return all_numbers

    def _select_changes(self, state: StoreState, change_filter: ChangeFilter) -> set[int]:
        if change_filter.is_empty:
            raise _make_empty_selection_error()
        numbers, total = search_changes(
            self._database, state, change_filter, state.number + 1, MAX_CHANGES_PER_UNDO
        )
        _check_change_count(total)
        if revertible := filter_revertible_changes(self._database, numbers):
            return set(revertible)
        raise NotFoundError(make_message("No change to the configuration matches this filter."))

    def load_logged_edits(self, state: StoreState, change_numbers: Set[int]) -> EditsByObject:
        """Return the logged edits that `invert_changes` needs to revert `change_numbers`."""
        if not change_numbers:
            raise _make_empty_selection_error()
        check_change_exists(state, min(change_numbers))
        check_change_exists(state, max(change_numbers))
        first_change_by_id: dict[UUID, int] = {}
        is_revertible_by_number: dict[int, bool] = {}
        for number, id in list_edit_targets(self._database, change_numbers):
            first_change_by_id.setdefault(id, number)
            entity = state.configuration.find_including_deleted(id)
            is_pbx_entity = entity is not None and entity.kind in PBX_KINDS
            is_revertible_by_number[number] = is_pbx_entity and is_revertible_by_number.get(
                number, True
            )
        if irreversible_numbers := [
            number for number in change_numbers if not is_revertible_by_number.get(number)
        ]:
            raise InvalidInputError(
                make_message(
                    "Change {number} cannot be reverted: only the PBX's configuration can be.",
                    number=min(irreversible_numbers),
                )
            )
        return load_steps_since(
            self._database, state, extend_to_trials(self._database, first_change_by_id)
        )


def _check_change_count(change_count: int) -> None:
    if change_count > MAX_CHANGES_PER_UNDO:
        raise LimitExceededError(
            make_message(
                "Revert at most {maximum} changes at once, got {count}. "
                "Select fewer, or restore the configuration as of a change.",
                maximum=MAX_CHANGES_PER_UNDO,
                count=change_count,
            )
        )


def _make_empty_selection_error() -> InvalidInputError:
    return InvalidInputError(
        make_message("Specify the changes to revert by their numbers or by a filter.")
    )
