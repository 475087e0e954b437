"""Per-object history: an object's version after any change, and its edits since."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from domain.changes.change import Change
from domain.changes.edits import Edit
from domain.errors import UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.configuration import KINDS
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues
from domain.revert.field_history import LoggedEdit
from domain.revert.inverse import EditsByObject
from projections.base import copy_rows
from store.database import Connection, Database
from store.state import StoreState


class EntityVersion(FrozenModel):
    """An object after one change. A deleted object keeps its last fields.

    `set_by` maps each field to the number of the change that set it.
    """

    kind: str
    revision: int
    deleted: bool
    fields: FieldValues
    set_by: dict[str, int]

    def to_entity(self, id: UUID) -> Entity:
        return KINDS[self.kind].from_stored(self.fields, id=id, revision=self.revision)


def make_history_mismatch_error() -> UnavailableError:
    return UnavailableError(
        make_message(
            "The history does not match the log. "
            "Run `switchbook audit verify`, then `switchbook audit rebuild`."
        )
    )


def load_versions_at(
    connection: Connection, ids: Collection[UUID], number: int
) -> dict[UUID, EntityVersion]:
    """Return the version after change `number` of each of `ids` that had been created by then."""
    rows = connection.execute(
        """SELECT id, version FROM unnest(%b::uuid[]) AS id, LATERAL (
               SELECT version FROM history_versions WHERE object = id AND change <= %s
               ORDER BY change DESC LIMIT 1
           ) AS latest""",
        [list(ids), number],
    )
    return {row["id"]: EntityVersion.model_validate_json(row["version"]) for row in rows}


def add_versions(connection: Connection, changes: Sequence[Change]) -> None:
    """Insert a version for every edit of `changes`."""
    updated_ids = {edit.id for change in changes for edit in change.edits if edit.op == "update"}
    latest_versions = load_versions_at(connection, updated_ids, changes[0].number)
    rows = []
    for change in changes:
        for edit_index, edit in enumerate(change.edits):
            fields = edit.after or edit.before
            set_by = dict.fromkeys(fields, change.number)
            if edit.op == "update":
                if (previous := latest_versions.get(edit.id)) is None:
                    raise make_history_mismatch_error()
                fields = previous.fields | fields
                set_by = previous.set_by | set_by
            latest_versions[edit.id] = version = EntityVersion(
                kind=edit.kind,
                revision=edit.revision,
                deleted=edit.op == "delete",
                fields=fields,
                set_by=set_by,
            )
            rows.append((edit.id, change.number, edit_index, version.model_dump_json()))
    copy_rows(connection, "history_versions", rows)


def extend_to_trials(database: Database, starts: Mapping[UUID, int]) -> dict[UUID, int]:
    """Move each of `starts` back to the object's first unkept trial that an edit overlapped.

    The value of such a trial may still be hidden under a later edit.
    """
    rows = database.fetch_all(
        """SELECT id, min(t.change) AS start
           FROM unnest(%b::uuid[], %b::bigint[]) AS requested (id, start)
           JOIN history_versions v ON v.object = id AND v.change < start
           JOIN history_trials t ON t.change = v.change AND t.state <> 'kept'
           WHERE t.state IN ('running', 'failed') OR EXISTS (
               SELECT FROM history_versions later
               WHERE later.object = id AND later.change > t.change AND later.change < t.ended_by
           ) GROUP BY id""",
        [list(starts), list(starts.values())],
    )
    return {**starts, **{row["id"]: row["start"] for row in rows}}


def load_steps_since(
    database: Database, state: StoreState, starts: Mapping[UUID, int]
) -> EditsByObject:
    """Return each object's edits, from its change number in `starts` through `state`.

    Raises:
        UnavailableError: the tables lack an edit that `state` includes.
    """
    rows = database.fetch_all(
        """SELECT change, (
               SELECT edit FROM history_edits e WHERE (e.change, e.place) = (v.change, v.place)
           ) FROM unnest(%b::uuid[], %b::bigint[])
               WITH ORDINALITY AS requested (id, start, ordinal),
           LATERAL (
               SELECT change, place FROM history_versions
               WHERE object = id AND change BETWEEN start AND %s ORDER BY change
           ) AS v ORDER BY ordinal, change""",
        [list(starts), list(starts.values()), state.number],
    )
    numbers = list({row["change"] for row in rows})
    reverts = {
        row["number"]: tuple(row["reverts"])
        for row in database.fetch_all(
            """SELECT number, reverts FROM history_changes
               WHERE number = ANY(%b) AND reverts <> '{}'""",
            [numbers],
        )
    }
    trials = {
        row["change"]: (row["state"], row["ended_by"])
        for row in database.fetch_all(
            "SELECT change, state, ended_by FROM history_trials WHERE change = ANY(%b)", [numbers]
        )
    }
    steps = defaultdict(list)
    for row in rows:
        edit = Edit.model_validate_json(row["edit"])
        number = row["change"]
        steps[edit.id].append(
            LoggedEdit(number, reverts.get(number, ()), edit, *trials.get(number, ()))
        )
    for id, object_steps in steps.items():
        # An undo that missed an edit would overwrite it.
        entity = state.configuration.find_including_deleted(id)
        if not entity or object_steps[0].edit.revision + len(object_steps) - 1 != entity.revision:
            raise make_history_mismatch_error()
    return steps


def list_changed_ids(database: Database, state: StoreState, after: int, through: int) -> list[UUID]:
    """Return the objects edited by changes in (`after`, `through`], or all if that is faster."""
    configuration = state.configuration
    max_edits = 4 * (len(configuration.objects) + len(configuration.deleted))
    (row,) = database.fetch_all(
        """SELECT count(*), array_agg(DISTINCT object) AS ids FROM (
               SELECT object FROM history_edits WHERE change > %s AND change <= %s
               ORDER BY change, place LIMIT %s
           ) AS recent""",
        [after, through, max_edits],
    )
    if row["count"] == max_edits:
        return [*configuration.objects, *configuration.deleted]
    return row["ids"] or []
