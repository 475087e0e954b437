"""Reads changes and their edits by change number."""

from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from domain.changes.cards import count_operations
from domain.changes.change import Change
from domain.changes.edits import Operation
from projections.history.versions import make_history_mismatch_error
from projections.pagination import Page
from store.database import Database


class ListedChange(Change):
    """A change whose `edits` may be only the first of `edit_count`."""

    edit_count: int
    truncated_counts: dict[Operation, int] | None = None
    """The number of edits of each operation in the whole change, if `edits` may be truncated."""

    @property
    def operation_counts(self) -> dict[Operation, int]:
        return self.truncated_counts or count_operations(self.edits)


def load_changes(
    database: Database, numbers: Sequence[int], max_edits: int | None = None
) -> list[ListedChange]:
    """Return the changes in the order of `numbers`, each with at most `max_edits` edits.

    Raises:
        UnavailableError: the tables lack one of the changes.
    """
    rows = database.fetch_all(
        """SELECT (
               SELECT format(
                   '%%s,"edit_count":%%s,"truncated_counts":%%s,"edits":[%%s]}',
                   left(heading, -1), edit_count,
                   CASE WHEN edit_count > nullif(%s::integer, 0) THEN (
                       -- An edit's JSON starts with {"op":"create", or update or delete.
                       SELECT json_object_agg(op, count) FROM (
                           SELECT substr(edit, 8, 6) AS op, count(*) FROM history_edits
                           WHERE change = number GROUP BY 1
                       ) AS counts
                   ) ELSE 'null' END,
                   array_to_string(ARRAY(
                       SELECT edit FROM history_edits WHERE change = number
                       ORDER BY place LIMIT %s
                   ), ','))
               FROM history_changes WHERE number = requested
           ) AS change FROM unnest(%b::bigint[]) AS requested""",
        [max_edits, max_edits, list(numbers)],
    )
    if not all(row["change"] for row in rows):
        raise make_history_mismatch_error()
    return [ListedChange.model_validate_json(row["change"]) for row in rows]


def load_edited_ids(database: Database, number: int, offset: int, limit: int) -> Page[UUID]:
    """Return a page of the objects that change `number` edited, in the order of its edits."""
    (row,) = database.fetch_all(
        """SELECT edit_count, ARRAY(
               SELECT object FROM history_edits WHERE change = number AND place >= %s
               ORDER BY place LIMIT %s
           ) AS objects FROM history_changes WHERE number = %s""",
        [offset, limit, number],
    )
    next_cursor = str(offset + limit) if offset + limit < row["edit_count"] else None
    return Page(row["objects"], row["edit_count"], next_cursor)


def list_edit_targets(database: Database, numbers: Collection[int]) -> list[tuple[int, UUID]]:
    """Return the change number and object id of every edit of the changes, oldest first."""
    rows = database.fetch_all(
        "SELECT change, object FROM history_edits WHERE change = ANY(%b) ORDER BY change, place",
        [list(numbers)],
    )
    return [(row["change"], row["object"]) for row in rows]


def list_revertible_changes(database: Database, after: int, through: int) -> list[int]:
    """Return the numbers of the revertible changes in (`after`, `through`], ascending."""
    return _select_revertible(database, "number > %s AND number <= %s", after, through)


def filter_revertible_changes(database: Database, numbers: Collection[int]) -> list[int]:
    """Return those of `numbers` whose changes are revertible, ascending."""
    return _select_revertible(database, "number = ANY(%b::bigint[])", list(numbers))


def _select_revertible(database: Database, condition: str, *parameters: Any) -> list[int]:
    (row,) = database.fetch_all(
        f"""SELECT ARRAY(
                SELECT number FROM history_changes WHERE revertible AND {condition} ORDER BY number
            ) AS numbers""",
        parameters,
    )
    return list(row["numbers"])
