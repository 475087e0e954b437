"""Finds the changes from other sources that a configuration file would overwrite."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID

from domain.changes.change import Change, ConfigFileSource
from domain.changes.edits import Edit
from domain.errors import MAX_FIELD_ERRORS, ConflictError, FieldError
from domain.messages import Message, make_message, make_plural_message
from domain.model.configuration import Configuration
from domain.model.field_declarations import FieldValues
from domain.revert.field_history import LoggedEdit
from domain.revert.inverse import describe_later_edit
from projections.history.changes import load_changes
from projections.history.config_files import load_file_changes
from projections.history.versions import load_steps_since
from store.state import StoreState
from store.store import Store


@dataclass(frozen=True)
class FileConflict:
    """`change` set `field` after the file's baseline. A `field` of None is the whole object."""

    logged_edit: LoggedEdit
    field: str | None
    change: Change

    @property
    def message(self) -> Message:
        return make_message(
            "{conflict} It was made by {actor} ({source}).",
            conflict=describe_later_edit(self.logged_edit, self.field),
            actor=self.change.actor.name,
            source=self.change.source.kind,
        )

    def to_json(self) -> FieldValues:
        edit = self.logged_edit.edit
        return {
            "kind": edit.kind,
            "object": str(edit.id),
            "name": edit.name,
            "field": self.field,
            "change": self.change.number,
            "actor": self.change.actor.name,
            "source": self.change.source.kind,
            "message": str(self.message),
        }


class FileConflictError(ConflictError):
    """A file would overwrite changes from other sources, and the caller did not ask for that."""

    def __init__(self, conflicts: Sequence[FileConflict]) -> None:
        self.conflicts = conflicts[:MAX_FIELD_ERRORS]
        message = make_plural_message(
            "The file would overwrite {count} later edit. {first} "
            "Update the file, or ask to overwrite (--overwrite).",
            "The file would overwrite {count} later edits. {first} "
            "Update the file, or ask to overwrite (--overwrite).",
            len(conflicts),
            first=conflicts[0].message,
        )
        super().__init__(
            message,
            field_errors=[FieldError(message=conflict.message) for conflict in self.conflicts],
            conflicts=[conflict.to_json() for conflict in self.conflicts],
            options=["overwrite"],
        )


class FileConflictFinder:
    """Compares a file's edits with the history since its baseline.

    The baseline of a kind is the last change at which the file was exported, or applied with a
    section for that kind. A file without a known export id may come from any export. Its baseline
    is that of the latest one, and it also conflicts wherever it restores a value that another
    source replaced after the file's last apply.
    """

    def __init__(self, store: Store, state: StoreState, file: ConfigFileSource) -> None:
        self._database = store.database
        self._state = state
        recorded = store.config_baselines.load_baselines(file.export)
        self._own_changes = load_file_changes(store.database, file.export)
        self._baselines = dict(recorded.exported)
        applied = [
            (kind, source.drafted_on)
            for source in self._own_changes.values()
            for kind in source.kinds
        ]
        for kind, number in (*recorded.applied.items(), *applied):
            self._baselines[kind] = max(number, self._baselines.get(kind, 0))
        self._assumed_baseline = 0 if recorded.exported else recorded.latest_export or 0

    def find_conflicts(self, edits: Sequence[Edit]) -> list[FileConflict]:
        """Return the conflicts of `edits`, which the file makes to the finder's state."""
        previous_ids = _match_deleted_objects(edits, self._state.configuration)
        edits_by_id = {
            previous_ids.get(edit.id, edit.id): edit
            for edit in edits
            if edit.revision > 1 or edit.id in previous_ids
        }
        starts = {id: self._baselines.get(edit.kind, 0) + 1 for id, edit in edits_by_id.items()}
        overwritten = [
            pair
            for id, logged_edits in load_steps_since(self._database, self._state, starts).items()
            for pair in self._find_overwritten(edits_by_id[id], logged_edits)
        ]
        numbers = list({logged_edit.change for logged_edit, _ in overwritten})
        changes = dict(zip(numbers, load_changes(self._database, numbers, 0), strict=True))
        return [
            FileConflict(logged_edit, field, changes[logged_edit.change])
            for logged_edit, field in overwritten
        ]

    def _find_overwritten(
        self, edit: Edit, logged_edits: Sequence[LoggedEdit]
    ) -> Iterator[tuple[LoggedEdit, str | None]]:
        """Yield each of `logged_edits` that `edit` overwrites, with the field."""
        # No file holds passwords, so it cannot be out of date about one.
        foreign_edits = [
            logged_edit
            for logged_edit in logged_edits
            if logged_edit.change not in self._own_changes
            and logged_edit.edit.changed_fields != {"credential"}
        ]
        has_baseline = edit.kind in self._baselines or self._assumed_baseline > 0

        def is_unseen(logged_edit: LoggedEdit) -> bool:
            return has_baseline and logged_edit.change > self._assumed_baseline

        if edit.op == "update":
            for field, value in edit.after.items():
                setters = [item for item in foreign_edits if field in item.edit.after]
                is_restored = any(
                    field in item.edit.before and item.edit.before[field] == value
                    for item in setters
                )
                if setters and (is_restored or is_unseen(setters[-1])):
                    yield setters[-1], field
        elif foreign_edits and (edit.op == "delete" or logged_edits[-1] is foreign_edits[-1]):
            latest = foreign_edits[-1]
            is_known_object = edit.op == "create" and edit.id == latest.edit.id
            if is_unseen(latest) or is_known_object or edit.kind in self._baselines:
                yield latest, _get_first_updated_field(latest.edit)


def _get_first_updated_field(edit: Edit) -> str | None:
    return min(edit.changed_fields - {"credential"}) if edit.op == "update" else None


def _match_deleted_objects(edits: Sequence[Edit], configuration: Configuration) -> dict[UUID, UUID]:
    """Map each new object's id to that of a deleted one with its kind, name and number."""
    deleted_ids = {
        (entity.kind, str(entity.title), vars(entity).get("number")): entity.id
        for entity in configuration.deleted.values()
    }
    return {
        edit.id: deleted_ids[key]
        for edit in edits
        if edit.revision == 1
        and (key := (edit.kind, edit.name, edit.after.get("number"))) in deleted_ids
    }
