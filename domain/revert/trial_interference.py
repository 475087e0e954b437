"""Finds what a change does to an open trial: the fields it overrides and the reverts it blocks."""

from collections.abc import Iterator, Sequence

from domain.changes.decision import Decision
from domain.changes.edits import Edit
from domain.messages import Message, make_message
from domain.model.configuration import KINDS
from domain.model.entity import Entity
from domain.model.field_declarations import get_field_declarations
from domain.revert.conflicts import find_revert_conflicts
from domain.revert.inverse import TargetValues


def prevents_trial_revert(
    decision: Decision, trial_edits: Sequence[Edit], *, ends_trial: bool
) -> bool:
    """Return True if `decision` stops a part of a trial from reverting by itself.

    `ends_trial` is True for an undo of the trial, which cancels its expiry even if it skips a part.
    Setting a field to its value before the trial prevents nothing.
    """
    if ends_trial:
        return any(_is_in_effect(edit, decision) for edit in trial_edits)
    unrestored_edits = [_exclude_restored_fields(edit, decision) for edit in trial_edits]
    return any(iter_overridden_fields(decision, unrestored_edits)) or any(
        iter_blocked_objects(decision, trial_edits)
    )


def iter_overridden_fields(decision: Decision, trial_edits: Sequence[Edit]) -> Iterator[Message]:
    """Yield each field, or whole object, in which `decision` replaces what the trial set."""
    edits = {edit.id: edit for edit in decision.edits}
    for trial_edit in trial_edits:
        if (edit := edits.get(trial_edit.id)) is None or trial_edit.op == "create":
            continue
        if edit.op != "update":
            yield edit.display_name
            continue
        for name, field in get_field_declarations(KINDS[edit.kind]).items():
            if name in edit.before and (name, edit.before[name]) in trial_edit.after.items():
                yield make_message(
                    "{field} of {object}", field=field.label, object=edit.display_name
                )


def iter_blocked_objects(decision: Decision, trial_edits: Sequence[Edit]) -> Iterator[Message]:
    """Yield each object of the trial that cannot be reverted because of `decision`."""
    before, after = decision.before.objects, decision.after.objects
    updated_ids = {
        edit.id
        for edit in decision.edits
        if edit.op == "update" and edit.changed_fields != {"credential"}
    }
    blocked = {edit.id for edit in trial_edits if edit.op == "create" and edit.id in updated_ids}
    relinked_ids = {
        edit.id
        for edit in decision.edits
        if _list_links(before.get(edit.id)) != _list_links(after.get(edit.id))
    }
    if relinked_ids:
        conflicts = find_revert_conflicts(decision.after, _invert_edits(decision, trial_edits))
        blocked |= {conflict.object for conflict in conflicts if conflict.other in relinked_ids}
    return (edit.display_name for edit in trial_edits if edit.id in blocked)


def _is_in_effect(trial_edit: Edit, decision: Decision) -> bool:
    """Return True if any part of `trial_edit` still holds after `decision`."""
    entity = decision.after.objects.get(trial_edit.id)
    if entity is None:
        return trial_edit.op == "delete"
    if trial_edit.op != "update":
        return trial_edit.op == "create"
    fields = entity.dump_fields()
    return any(fields[name] == value for name, value in trial_edit.after.items())


def _exclude_restored_fields(trial_edit: Edit, decision: Decision) -> Edit:
    """Return `trial_edit` without the fields that have their earlier value after `decision`."""
    entity = decision.after.objects.get(trial_edit.id)
    if entity is None or trial_edit.op != "update":
        return trial_edit
    fields = entity.dump_fields()
    unrestored = {
        name: value
        for name, value in trial_edit.after.items()
        if fields[name] != trial_edit.before[name]
    }
    return trial_edit.model_copy(update={"after": unrestored})


def _list_links(entity: Entity | None) -> list[object] | None:
    """Return what other objects' rules depend on: existence, references and unique values."""
    return [*entity.iter_references(), *entity.iter_unique_keys()] if entity else None


def _invert_edits(decision: Decision, trial_edits: Sequence[Edit]) -> TargetValues:
    """Return the trial's revert after `decision`, without the fields that differ from the trial."""
    desired: TargetValues = {}
    for edit in trial_edits:
        entity = decision.after.objects.get(edit.id)
        if entity and edit.op == "update":
            fields = entity.dump_fields()
            restored = {
                name: value
                for name, value in edit.before.items()
                if fields[name] == edit.after[name]
            }
            desired[edit.id] = fields | restored
        elif entity and edit.op == "create":
            desired[edit.id] = None
        elif not entity and edit.op == "delete":
            desired[edit.id] = edit.before
    return desired
