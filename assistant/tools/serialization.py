"""Serializes entities and changes for the model: memos only on request, external numbers masked."""

from typing import Any
from uuid import UUID

from pydantic import BaseModel

from application.authorization import is_authorized
from assistant.tools.definition import ToolContext
from domain.access.permissions import Permission
from domain.changes import cards
from domain.changes.edits import Edit
from domain.model.configuration import KINDS
from domain.model.entity import Entity
from domain.model.field_declarations import (
    FieldDeclaration,
    FieldValues,
    get_field_declarations,
    map_leaf_values,
    select_fields,
)
from domain.model.kinds import PBX_KINDS, Phone, Queue, RouteAssertion, Settings, Trunk
from domain.model.markers import MASKED_NUMBER_CLASSES, Privacy, Ref
from projections.history.changes import ListedChange

READABLE_KINDS = {
    kind: model for kind, model in PBX_KINDS.items() if model not in (Trunk, Settings)
}
"""The kinds that have read tools. Of other kinds, the model receives at most a name."""
EXPOSED_KINDS = {
    kind: model for kind, model in READABLE_KINDS.items() if model is not RouteAssertion
}
"""The kinds that also have proposal tools."""

_MAX_INLINE_ITEMS = 5


def mark_untrusted(text: str) -> FieldValues:
    """Wrap user-written `text`, which the system prompt tells the model never to obey."""
    return {"untrusted_text": text}


def serialize_entity(
    context: ToolContext, entity: Entity, include_memo: bool, brief: bool = False
) -> FieldValues:
    """Return `entity` as a tool result. With `brief`, a long list is replaced by its length."""
    fields = entity.dump_fields()
    if brief:
        long_lists = {
            name: value
            for name, value in fields.items()
            if isinstance(value, list) and len(value) > _MAX_INLINE_ITEMS
        }
        fields |= {name: len(value) for name, value in long_lists.items()}
    return {"id": str(entity.id)} | _serialize_fields(context, type(entity), fields, include_memo)


def serialize_change(
    context: ToolContext, change: ListedChange, include_memo: bool, max_edits: int
) -> FieldValues:
    """Return `change` as a tool result, with at most `max_edits` of its edits."""
    result = {
        "number": change.number,
        "at": context.ports.to_local_time(change.at).isoformat(timespec="minutes"),
        "by": change.actor.name,
        "source": change.source.kind,
        "risk": int(change.risk),
        "reverts": change.reverts,
        "object_count": change.edit_count,
        "objects": [
            _serialize_edit(context, edit, include_memo) for edit in change.edits[:max_edits]
        ],
    }
    if change.note:
        result["note"] = change.note.topic
    return result | (
        {"reason": mark_untrusted(change.reason)} if include_memo and change.reason else {}
    )


def _serialize_edit(context: ToolContext, edit: Edit, include_memo: bool) -> FieldValues:
    summary = {"what": str(cards.describe_edit(edit))}
    if edit.kind not in READABLE_KINDS or edit.op != "update":
        return summary
    return summary | {
        "before": _serialize_fields(context, KINDS[edit.kind], edit.before, include_memo),
        "after": _serialize_fields(context, KINDS[edit.kind], edit.after, include_memo),
    }


def _serialize_fields(
    context: ToolContext, model: type[BaseModel], values: FieldValues, include_memo: bool
) -> FieldValues:
    """Return the declared fields among `values`, each treated as its privacy class requires."""

    def serialize_leaf(field: FieldDeclaration, value: Any) -> Any:
        if not (value and isinstance(value, str)):
            return value
        if field.referenced_kinds:
            return _serialize_reference(context, value)
        if field.privacy is Privacy.MEMO:
            return mark_untrusted(value) if include_memo else {"withheld": True}
        # A placeholder is restored as bare digits, which would turn a pattern into a number.
        return value if value.startswith("_") else context.mask.get_placeholder(value)

    values = map_leaf_values(
        values, select_fields(model, Ref, Privacy.MEMO, *MASKED_NUMBER_CLASSES), serialize_leaf
    )
    result: FieldValues = {}
    memos: FieldValues = {}
    for name, field in get_field_declarations(model).items():
        if field.privacy is not Privacy.MEMO and name in values:
            result[name] = values[name]
        elif values.get(name):
            memos |= {name: values[name]} if include_memo else {f"has_{name}": True}
    return result | memos


def _serialize_reference(context: ToolContext, target_id: str) -> FieldValues:
    target = context.ports.get_latest_configuration().find_including_deleted(UUID(target_id))
    if not (target and is_authorized(context.actor, Permission.READ_CONFIGURATION, target.kind)):
        return {"id": target_id}
    identifier = (
        {"number": target.number} if isinstance(target, Phone | Queue) else {"id": target_id}
    )
    return identifier | {"name": str(target.title)}
