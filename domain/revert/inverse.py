"""Computes the state that reverting a set of changes produces, field by field.

For each entity, the reverted edits are visited newest first and each field takes its `before`
value. A field that a later change, outside the set, has overwritten keeps its value and is reported
as a conflict. A create or delete is reverted entirely or not at all. Constraints between entities
are checked separately, in `conflicts`.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from uuid import UUID

from domain.changes.edits import Command
from domain.errors import ConflictError
from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message, make_plural_message
from domain.model.configuration import KINDS, Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues, get_field_declarations
from domain.revert.field_history import LoggedEdit, build_field_histories

TargetValues = dict[UUID, FieldValues | None]
"""The target field values by entity ID. None means that the entity is deleted."""

EditsByObject = Mapping[UUID, Sequence[LoggedEdit]]
"""The edits of each entity, oldest first, up to the latest change."""

MAX_LISTED_CONFLICTS = 100


class ConflictingChange(FrozenModel):
    """A later change that a revert would overwrite or break. `field` is None for the entity."""

    later: int
    object: UUID
    field: str | None
    message: Message


class RevertBlockedError(ConflictError):
    """A revert has conflicts: the caller must choose `with_later` or `skip_conflicts`."""

    def __init__(self, conflicts: Sequence[ConflictingChange]) -> None:
        self.conflicts = tuple(conflicts[:MAX_LISTED_CONFLICTS])
        message = make_message(
            "{conflict} Revert that too, or skip this part.", conflict=self.conflicts[0].message
        )
        if remaining_count := len(conflicts) - 1:
            message = make_plural_message(
                "{message} There is {count} more conflict.",
                "{message} There are {count} more conflicts.",
                remaining_count,
                message=message,
            )
        super().__init__(
            message,
            conflicts=[
                conflict.model_dump(mode="json") | {"message": str(conflict.message)}
                for conflict in self.conflicts
            ],
            options=["with_later", "skip_conflicts"],
        )


@dataclass
class Inverse:
    """The result of inverting changes. `desired` excludes the conflicting fields."""

    desired: TargetValues = field(default_factory=dict)
    undone: dict[UUID, set[int]] = field(default_factory=dict)
    """The changes that are at least partly reverted, by entity ID."""
    conflicts: list[ConflictingChange] = field(default_factory=list)
    already_reverted: dict[int, int] = field(default_factory=dict)
    """Maps a change that was at least partly reverted earlier to the change that did so."""
    pending_trials: set[int] = field(default_factory=set)
    """The open trials whose values `desired` restores. It is valid only while they are open."""


def invert_changes(
    configuration: Configuration, reverted_changes: Set[int], edits_by_object: EditsByObject
) -> Inverse:
    """Return the inverse of `reverted_changes`.

    `edits_by_object` must hold their edits and every later edit of the same entities.
    """
    inverse = Inverse()
    for id, logged_edits in edits_by_object.items():
        _invert_object(configuration, id, reverted_changes, logged_edits, inverse)
    return inverse


def _invert_object(
    configuration: Configuration,
    id: UUID,
    reverted_changes: Set[int],
    logged_edits: Sequence[LoggedEdit],
    inverse: Inverse,
) -> None:
    """Add the desired state and the conflicts of the entity `id` to `inverse`."""
    current = configuration.objects.get(id)
    histories = build_field_histories(logged_edits)
    desired_fields = current.dump_fields() if current else None
    blocked_fields: set[str] = set()
    blocking_edits: dict[tuple[int, str | None], LoggedEdit] = {}
    undone = set()
    restored_fields: set[str] = set()
    for logged_edit in reversed(logged_edits):
        if logged_edit.change not in reverted_changes:
            continue
        edit = logged_edit.edit
        names = list(filter_settable_fields(edit.kind, edit.after or edit.before))
        reverters = {name: histories[name].reverted_by.get(logged_edit.change) for name in names}
        if reverted_fields := {
            name: reverter
            for name, reverter in reverters.items()
            if reverter and reverter not in reverted_changes
        }:
            inverse.already_reverted[logged_edit.change] = max(reverted_fields.values())
            # An object is created or deleted whole, so it is undone whole or not at all.
            names = [name for name in names if name not in reverted_fields and edit.op == "update"]
        for name in names:
            for later in histories[name].rewind_to_change(logged_edit.change):
                if later.change not in reverted_changes:
                    blocked_fields.add(name)
                    conflict_field = name if later.edit.op == "update" else None
                    blocking_edits[later.change, conflict_field] = later
        if edit.op != "update" and blocked_fields.intersection(names):
            blocked_fields.update(names)
        if revertible_fields := [name for name in names if name not in blocked_fields]:
            undone.add(logged_edit.change)
            restored_fields.update(revertible_fields)
            previous_values = {
                name: edit.before[name] for name in revertible_fields if name in edit.before
            }
            desired_fields = (
                None if edit.op == "create" else (desired_fields or {}) | previous_values
            )
    for name in restored_fields:
        if desired_fields is not None and name not in blocked_fields:
            expired, origin = histories[name].rewind_expired_trials()
            if expired:
                desired_fields[name] = expired.edit.before[name]
            if origin and origin.is_on_trial:
                inverse.pending_trials.add(origin.change)
        undone.update(logged_edit.change for logged_edit in histories[name].expired_edits)
    conflicts = (
        _make_conflicting_change(later, conflict_field)
        for (_, conflict_field), later in blocking_edits.items()
    )
    inverse.conflicts += sorted(conflicts, key=lambda conflict: -conflict.later)
    if undone:
        inverse.desired[id] = desired_fields
        inverse.undone[id] = undone


def build_commands(configuration: Configuration, desired: TargetValues) -> tuple[Command, ...]:
    """Return the commands that produce `desired`, omitting entities that already match it.

    Every ID in `desired` must be a current or deleted entity of `configuration`.
    """
    commands = []
    for id, fields in desired.items():
        entity = configuration.find_including_deleted(id)
        current = configuration.objects.get(id)
        assert entity is not None
        if (
            (current is None)
            if fields is None
            else (current and _has_field_values(current, fields))
        ):
            continue
        commands.append(
            Command(
                op="delete" if fields is None else "update" if current else "create",
                kind=entity.kind,
                id=id,
                revision=entity.revision,
                fields=filter_settable_fields(entity.kind, fields or {}),
            )
        )
    return tuple(commands)


def filter_settable_fields(kind: str, fields: FieldValues) -> FieldValues:
    """Return the declared `fields` only, so that a replaced password is never restored."""
    names = get_field_declarations(KINDS[kind])
    return {name: value for name, value in fields.items() if name in names}


def _has_field_values(entity: Entity, fields: FieldValues) -> bool:
    return filter_settable_fields(entity.kind, fields).items() <= entity.dump_fields().items()


def describe_later_edit(later: LoggedEdit, field: str | None) -> Message:
    edit = later.edit
    display_name = edit.display_name
    if edit.op == "delete":
        return make_message(
            "Change {later} has since deleted {object}.", later=later.change, object=display_name
        )
    if edit.op == "create" or field is None:
        return make_message(
            "Change {later} has since created {object}.", later=later.change, object=display_name
        )
    return make_message(
        "Change {later} has since set {field} of {object}.",
        later=later.change,
        field=get_field_declarations(KINDS[edit.kind])[field].label,
        object=display_name,
    )


def _make_conflicting_change(later: LoggedEdit, field: str | None) -> ConflictingChange:
    message = describe_later_edit(later, field)
    return ConflictingChange(later=later.change, object=later.edit.id, field=field, message=message)
