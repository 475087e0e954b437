"""Checks an undo against the rules between objects, and finds the change behind a violation."""

from collections.abc import Set

from domain.changes.decision import decide_commands
from domain.errors import ConflictError, InvalidInputError
from domain.messages import make_message
from domain.revert.conflicts import find_revert_conflicts
from domain.revert.inverse import ConflictingChange, Inverse, build_commands
from projections.history.versions import load_steps_since
from store.database import Database
from store.state import StoreState


def check_rule_conflicts(
    database: Database,
    state: StoreState,
    change_numbers: Set[int],
    inverse: Inverse,
    skip_conflicts: bool,
) -> None:
    """Append to `inverse.conflicts` the later changes that make `inverse` violate a rule.

    With `skip_conflicts`, also remove the affected fields and objects from `inverse`.

    Raises:
        ConflictError: a rule is violated, and no exclusion resolves it.
    """
    configuration = state.configuration
    first_number = min({*change_numbers}.union(*inverse.undone.values()))
    while True:
        try:
            decide_commands(configuration, build_commands(configuration, inverse.desired))
            return
        except InvalidInputError as error:
            revert_conflicts = list(find_revert_conflicts(configuration, inverse.desired))
            logged_edits = load_steps_since(
                database,
                state,
                {revert_conflict.other: first_number for revert_conflict in revert_conflicts},
            )
            conflicts = [
                conflict
                for revert_conflict in revert_conflicts
                if (
                    conflict := revert_conflict.find_conflicting_change(
                        change_numbers, logged_edits
                    )
                )
            ]
            inverse.conflicts += conflicts
            if conflicts and not skip_conflicts:
                return
            if not sum(_exclude_conflict(state, inverse, conflict) for conflict in conflicts):
                message = make_message("Reverting would break a rule. {why}", why=error.message)
                raise ConflictError(message, field_errors=error.field_errors) from error


def _exclude_conflict(state: StoreState, inverse: Inverse, conflict: ConflictingChange) -> bool:
    """Remove the conflict's field or object from `inverse`. Return True if `inverse` changed."""
    if conflict.object not in inverse.desired:
        return False
    fields = inverse.desired[conflict.object]
    if fields is None or conflict.field is None:
        del inverse.desired[conflict.object], inverse.undone[conflict.object]
        return True
    current_value = state.configuration.objects[conflict.object].dump_fields()[conflict.field]
    has_differed = fields[conflict.field] != current_value
    fields[conflict.field] = current_value
    return bool(has_differed)
