"""Formats edits for plan and change cards: titles, summaries and a row for each field."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from domain.changes.edits import Edit, Operation
from domain.changes.field_formatting import EMPTY_VALUES, NameResolver, format_field_value
from domain.messages import Message, make_message, make_plural_message
from domain.model.configuration import KINDS, Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import FieldDeclaration, FieldValues, get_field_declarations
from domain.model.kinds import Device, Phone

_MAX_UNABRIDGED_ITEMS = 8
_DESTRUCTIVE_FIRST: tuple[Operation, ...] = ("delete", "update", "create")


@dataclass(frozen=True)
class CardRow:
    """One field, before → after. A side on which the object does not exist is None."""

    field: str
    label: Message
    before: Message | None
    after: Message | None


def qualify_name(entity: Entity, configuration: Configuration) -> str:
    """Return `entity`'s name, with a phone's number and group, since phones often share a name."""
    if isinstance(entity, Device) and (group := configuration.find_including_deleted(entity.group)):
        return f"{entity.name} ({entity.number}, {group.title})"
    return f"{entity.name} ({entity.number})" if isinstance(entity, Phone) else str(entity.title)


def sort_destructive_first(edits: Iterable[Edit]) -> list[Edit]:
    """Return deletions, updates, then creations, so that truncation drops creations first."""
    return sorted(edits, key=lambda edit: _DESTRUCTIVE_FIRST.index(edit.op))


def count_operations(edits: Iterable[Edit]) -> dict[Operation, int]:
    counts = Counter(edit.op for edit in edits)
    return {op: counts[op] for op in _DESTRUCTIVE_FIRST}


def describe_counts(counts: Mapping[Operation, int]) -> Message:
    """Format `counts` as in "1 change, 12 creations", omitting zeros."""
    phrases = {
        "delete": make_plural_message(
            "{count} deletion", "{count} deletions", counts.get("delete", 0)
        ),
        "update": make_plural_message("{count} change", "{count} changes", counts.get("update", 0)),
        "create": make_plural_message(
            "{count} creation", "{count} creations", counts.get("create", 0)
        ),
    }
    return make_message(
        "{words}", words=tuple(phrases[op] for op in _DESTRUCTIVE_FIRST if counts.get(op))
    )


def describe_edit(edit: Edit, names: Mapping[UUID, str] | None = None) -> Message:
    """Return `edit`'s title. An entry in `names` (`Plan.names`) replaces `edit.name`."""
    if names and edit.id in names:
        edit = edit.model_copy(update={"name": names[edit.id]})
    display_name = edit.display_name
    if edit.op == "create":
        if edit.revision > 1:
            return make_message("Restore {object}", object=display_name)
        return make_message("Create {object}", object=display_name)
    if edit.op == "delete":
        return make_message("Delete {object}", object=display_name)
    return make_message("Change {object}", object=display_name)


def summarize_change(first: Edit, counts: Mapping[Operation, int]) -> Message:
    """Return a change's one-line summary. It names `first` only if all edits share its `op`."""
    count = sum(counts.values())
    if count != counts[first.op]:
        return describe_counts(counts)
    if count == 1:
        return describe_edit(first)
    return make_plural_message(
        "{first}, and {count} more",
        "{first}, and {count} more",
        count - 1,
        first=describe_edit(first),
    )


def build_card_rows(edit: Edit, resolve_name: NameResolver) -> list[CardRow]:
    """Return a row for each field of `edit` that has a value before or after."""

    def format_side(
        field: FieldDeclaration, values: FieldValues, other_side: FieldValues
    ) -> Message | None:
        if field.name not in values:
            return None
        value = values[field.name]
        other_value = other_side.get(field.name)
        if (
            isinstance(value, list)
            and other_value
            and len(max(value, other_value, key=len)) > _MAX_UNABRIDGED_ITEMS
        ):
            return _format_list_difference(field, value, other_value, resolve_name)
        return format_field_value(field, value, resolve_name)

    rows = [
        CardRow(
            field.name,
            field.label,
            format_side(field, edit.before, edit.after),
            format_side(field, edit.after, edit.before),
        )
        for field in get_field_declarations(KINDS[edit.kind]).values()
        if edit.before.get(field.name) not in EMPTY_VALUES
        or edit.after.get(field.name) not in EMPTY_VALUES
    ]
    if edit.op == "update" and "credential" in edit.after:
        rows.append(
            CardRow(
                "password",
                make_message("Password"),
                make_message("(hidden)"),
                make_message("(replaced)"),
            )
        )
    return rows


def _format_list_difference(
    field: FieldDeclaration, items: list[Any], other_side: list[Any], resolve_name: NameResolver
) -> Message:
    """Format `items`, only counting those shared with the other side unless their order changed."""
    common_items = [item for item in items if item in other_side]
    if not common_items or common_items != [item for item in other_side if item in items]:
        return format_field_value(field, items, resolve_name)
    shared_summary = make_plural_message(
        "{count} unchanged", "{count} unchanged", len(common_items)
    )
    formatted_items = (
        format_field_value(field, item, resolve_name) for item in items if item not in common_items
    )
    return make_message("{words}", words=(*formatted_items, shared_summary))
