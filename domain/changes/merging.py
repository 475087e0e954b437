"""Three-way merges of concurrent edits to one list field, such as a queue's members."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from domain.changes.edits import Edit
from domain.model.configuration import KINDS, Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues, get_field_declarations
from domain.model.periods import WEEKDAYS, DatedPeriod, Override, WeeklyPeriod
from domain.validation import InvalidValueError

ListMerger = Callable[[list[Any], list[Any], list[Any]], list[Any]]
"""Maps (base, ours, theirs), as JSON, to a list with the changes of both sides."""


class MergeConflictError(Exception):
    """Both sides changed the same part of a value, in different ways."""


def merge_field_value(model: type[Entity], name: str, base: Any, ours: Any, theirs: Any) -> Any:
    """Return the value of field `name` with the changes from `base` to `ours` and to `theirs`.

    Raises:
        MergeConflictError: the changes overlap, or both sides changed a field that is not merged.
    """
    if merge_lists := _get_list_merger(model, name):
        return _merge_values(base, ours, theirs, merge_lists)
    return _merge_values(base, ours, theirs)


def merge_input_value(
    entity: Entity, name: str, base: Any, value: Any, configuration: Configuration
) -> Any:
    """Merge a user's unvalidated `value`, edited from `base`, with `entity`'s field `name`.

    An invalid list is returned unchanged, for validation to report.

    Raises:
        MergeConflictError: see `merge_field_value`.
    """
    model, stored = type(entity), entity.dump_fields()

    def normalize_value(raw_value: Any) -> Any:
        fields = stored | {name: raw_value, "id": entity.id, "revision": entity.revision}
        return model.model_validate(fields).resolve_time_zones(configuration).dump_fields()[name]

    if base != stored[name] and _get_list_merger(model, name):
        try:
            value = normalize_value(value)
        except (ValidationError, InvalidValueError):
            return value
        try:
            base = normalize_value(base)
        except (ValidationError, InvalidValueError):
            raise MergeConflictError from None
    return merge_field_value(model, name, base, value, stored[name])


def is_mergeable(edit: Edit) -> bool:
    """Return True if `edit` updates a list that can be merged, and no password."""
    return (
        edit.op == "update"
        and "credential" not in edit.after
        and any(_get_list_merger(KINDS[edit.kind], name) for name in edit.after)
    )


def rebase_edit(edit: Edit, entity: Entity) -> Edit | None:
    """Return `edit` as an edit of the later revision `entity`.

    Return None if the changes conflict, or if `entity` already has all of `edit`'s.
    """
    stored = entity.dump_fields()
    try:
        merged = {
            name: merge_field_value(type(entity), name, edit.before[name], value, stored[name])
            for name, value in edit.after.items()
        }
    except MergeConflictError:
        return None
    after = {name: value for name, value in merged.items() if value != stored[name]}
    if not after:
        return None
    updates = {
        "revision": entity.revision + 1,
        "name": after.get("name", str(entity.title)),
        "before": {name: stored[name] for name in after},
        "after": after,
    }
    return edit.model_copy(update=updates)


def _get_list_merger(model: type[Entity], name: str) -> ListMerger | None:
    field = get_field_declarations(model).get(name)
    if not (field and field.is_list):
        return None
    if field.nested_model is WeeklyPeriod:
        return _merge_weekly_periods
    if field.nested_model in (DatedPeriod, Override):
        return _merge_dated_periods
    return _merge_items if field.referenced_kinds else None


def _merge_values(base: Any, ours: Any, theirs: Any, merge_lists: ListMerger | None = None) -> Any:
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    if merge_lists is None:
        raise MergeConflictError
    return merge_lists(base, ours, theirs)


def _subtract_items(items: list[Any], excluded: list[Any]) -> list[Any]:
    return [item for item in items if item not in excluded]


def _merge_items(base: list[Any], ours: list[Any], theirs: list[Any]) -> list[Any]:
    """Apply our removals and insertions to `theirs`. A reordering on our side is a conflict."""
    removed, added = _subtract_items(base, ours), _subtract_items(ours, base)
    if _subtract_items(base, removed) != _subtract_items(ours, added):
        raise MergeConflictError
    merged = _subtract_items(theirs, removed)
    index = len(merged)
    for item in reversed(ours):
        if item in merged:
            index = merged.index(item)
        elif item in added:
            merged.insert(index, item)
    return merged


def _merge_dated_periods(
    base: list[FieldValues], ours: list[FieldValues], theirs: list[FieldValues]
) -> list[FieldValues]:
    """Merge as items, unless both sides replaced one period or added periods that overlap."""
    our_added, their_added = _subtract_items(ours, base), _subtract_items(theirs, base)
    our_own, their_own = (
        _subtract_items(our_added, their_added),
        _subtract_items(their_added, our_added),
    )
    our_removed, their_removed = _subtract_items(base, ours), _subtract_items(base, theirs)
    # An edited period is a removal and an addition. Both sides may also drop an expired one.
    removed_by_both = [period for period in our_removed if period in their_removed]
    if _have_overlap(our_own, their_own) or _have_overlap(removed_by_both, our_own + their_own):
        raise MergeConflictError
    return _merge_items(base, ours, theirs)


def _have_overlap(first: list[FieldValues], second: list[FieldValues]) -> bool:
    first_bounds, second_bounds = (
        [
            (datetime.fromisoformat(item["start"]), datetime.fromisoformat(item["end"]))
            for item in side
        ]
        for side in (first, second)
    )
    return any(
        start < other_end and other_start < end
        for start, end in first_bounds
        for other_start, other_end in second_bounds
    )


def _merge_weekly_periods(
    base: list[FieldValues], ours: list[FieldValues], theirs: list[FieldValues]
) -> list[FieldValues]:
    """Merge each weekday's hours as one value. Days with equal hours then share a period."""
    days_by_hours = defaultdict(list)
    for day in WEEKDAYS:
        base_hours, our_hours, their_hours = (
            {(period["start"], period["end"]) for period in side if day in period["days"]}
            for side in (base, ours, theirs)
        )
        for hours in sorted(_merge_values(base_hours, our_hours, their_hours)):
            days_by_hours[hours].append(day)
    return [
        {"days": days, "start": start, "end": end} for (start, end), days in days_by_hours.items()
    ]
