"""Finds the references and unique keys that a revert would violate, and their causes."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from uuid import UUID

from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.revert.inverse import (
    ConflictingChange,
    EditsByObject,
    TargetValues,
    describe_later_edit,
)


@dataclass(frozen=True)
class RevertConflict:
    """`field` of `object` cannot be reverted because of `other_field` of `other`.

    A field of None stands for the whole entity.
    """

    object: UUID
    field: str | None
    other: UUID
    other_field: str | None
    reason: Message

    def find_conflicting_change(
        self, reverted_changes: Set[int], edits_by_object: EditsByObject
    ) -> ConflictingChange | None:
        """Return the latest change outside `reverted_changes` that caused this, or None."""
        for logged_edit in reversed(edits_by_object.get(self.other, ())):
            is_cause = logged_edit.edit.op != "update" or self.other_field in logged_edit.edit.after
            if is_cause and logged_edit.change not in reverted_changes:
                cause = describe_later_edit(logged_edit, self.other_field)
                message = make_message("{cause} {why}", cause=cause, why=self.reason)
                return ConflictingChange(
                    later=logged_edit.change, object=self.object, field=self.field, message=message
                )
        return None


def find_revert_conflicts(
    configuration: Configuration, desired: TargetValues
) -> Iterator[RevertConflict]:
    """Yield each dangling reference and duplicate key that applying `desired` would cause."""
    entities = [entity for id in desired if (entity := configuration.find_including_deleted(id))]
    stored = [
        entity.from_stored(fields, id=entity.id, revision=entity.revision)
        for entity in entities
        if (fields := desired[entity.id]) is not None
    ]
    deleted = [entity for entity in entities if desired[entity.id] is None]
    after = configuration.with_entities(stored, deleted)
    for entity in deleted:
        yield from _find_referrer_conflicts(after, entity)
    for entity in stored:
        yield from _find_dependency_conflicts(
            after, entity, is_restored=entity.id not in configuration.objects
        )


def _find_referrer_conflicts(after: Configuration, deleted: Entity) -> Iterator[RevertConflict]:
    reason = make_message("It uses {object}, which this would delete.", object=deleted.display_name)
    for referrer in after.iter_referrers(deleted.id, Entity):
        for field in {field for field, id, _ in referrer.iter_references() if id == deleted.id}:
            yield RevertConflict(deleted.id, None, referrer.id, field, reason)


def _find_dependency_conflicts(
    after: Configuration, entity: Entity, is_restored: bool
) -> Iterator[RevertConflict]:
    """Yield the missing references and duplicate keys of `entity` in `after`.

    If `is_restored`, each conflict covers the whole entity, which cannot be partly restored.
    """
    for field, id, _ in entity.iter_references():
        if id not in after.objects:
            reason = make_message("The {object} would need it.", object=entity.display_name)
            yield RevertConflict(entity.id, None if is_restored else field, id, None, reason)
    for field, unique_key in entity.iter_unique_keys():
        if owner := after.find_other_owner(unique_key, entity.id):
            reason = make_message(
                "The {object} would need {value} back.",
                object=entity.display_name,
                value=unique_key[1],
            )
            owner_field = next(name for name, key in owner.iter_unique_keys() if key == unique_key)
            yield RevertConflict(
                entity.id, None if is_restored else field, owner.id, owner_field, reason
            )
