"""Commands (requested operations) and edits (recorded events), generic over all kinds."""

from collections.abc import Iterable
from typing import Literal
from uuid import UUID

from pydantic import Field

from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message
from domain.model.configuration import KINDS, Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues

Operation = Literal["create", "update", "delete"]


class Command(FrozenModel):
    """A requested operation. A `create` may supply its id. A `revision` must match the object's."""

    op: Operation
    kind: str
    id: UUID | None = None
    revision: int | None = None
    fields: FieldValues = Field(default_factory=dict)


def make_create_command(
    model: type[Entity], /, id: UUID | None = None, **fields: object
) -> Command:
    return Command(op="create", kind=model.kind, id=id, fields=fields)


def make_update_command(entity: Entity, /, **fields: object) -> Command:
    return Command(
        op="update", kind=entity.kind, id=entity.id, revision=entity.revision, fields=fields
    )


def make_delete_command(entity: Entity) -> Command:
    return Command(op="delete", kind=entity.kind, id=entity.id, revision=entity.revision)


class Edit(FrozenModel):
    """One aggregate's event. An update holds only the fields that differ; the others hold all."""

    op: Operation
    kind: str
    id: UUID
    revision: int
    name: str
    before: FieldValues
    after: FieldValues

    @property
    def display_name(self) -> Message:
        """The object's name in a sentence, such as "queue Support"."""
        noun = make_message(KINDS[self.kind].noun)
        return (
            noun
            if self.kind == "settings"
            else make_message("{noun} {name}", noun=noun, name=self.name)
        )

    @property
    def changed_fields(self) -> frozenset[str]:
        return frozenset(self.before | self.after)


def compute_edit(old: Entity | None, new: Entity | None) -> Edit | None:
    """Return the edit that turns `old` into `new`, or None if their fields are equal."""
    subject = new or old
    if subject is None:
        return None
    before = old.dump_fields() if old else {}
    after = new.dump_fields() if new else {}
    if old and new:
        after = {name: value for name, value in after.items() if value != before[name]}
        before = {name: before[name] for name in after}
        if not after:
            return None
    return Edit(
        op="update" if old and new else "create" if new else "delete",
        kind=subject.kind,
        id=subject.id,
        revision=new.revision if new else subject.revision + 1,
        name=str(subject.title),
        before=before,
        after=after,
    )


def apply_edits(configuration: Configuration, edits: Iterable[Edit]) -> Configuration:
    """Fold any consecutive `edits` into `configuration`, building each object only once."""
    latest: dict[UUID, tuple[Edit, FieldValues]] = {}
    for edit in edits:
        if edit.op != "update":
            fields = edit.after or edit.before
        elif edit.id in latest:
            fields = latest[edit.id][1] | edit.after
        else:
            fields = configuration.objects[edit.id].dump_fields() | edit.after
        latest[edit.id] = edit, fields
    stored: list[Entity] = []
    deleted: list[Entity] = []
    for edit, fields in latest.values():
        entity = KINDS[edit.kind].from_stored(fields, id=edit.id, revision=edit.revision)
        (deleted if edit.op == "delete" else stored).append(entity)
    return configuration.with_entities(stored, deleted)
