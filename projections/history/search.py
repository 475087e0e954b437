"""Searches and counts the changes that match a filter."""

from datetime import datetime
from typing import Any
from uuid import UUID

from domain.changes.change import SourceKind
from domain.frozen_model import FrozenModel
from domain.model.markers import Risk
from domain.model.periods import DatetimeBound, localize_datetime
from domain.model.values import SingleLineText
from projections.history.run_index import ANY_OBJECT
from projections.pagination import MAX_CURSOR
from store.database import Database
from store.state import StoreState


class ChangeFilter(FrozenModel):
    """Times without an offset are in the site's zone. `until` is not included."""

    source: SourceKind | None = None
    model: SingleLineText | None = None
    conversation: UUID | None = None
    actor: SingleLineText | None = None
    object: UUID | None = None
    risk: Risk | None = None
    since: DatetimeBound | None = None
    until: DatetimeBound | None = None

    @property
    def is_empty(self) -> bool:
        """True if every change matches."""
        return all(getattr(self, name) is None for name in ChangeFilter.model_fields)

    def to_query_parameters(self, state: StoreState) -> dict[str, Any]:
        """Return the fields that are set, normalized as the tables store them."""
        time_zone = state.configuration.settings.time_zone
        values = {
            name: localize_datetime(value, time_zone) if isinstance(value, datetime) else value
            for name in ChangeFilter.model_fields
            if (value := getattr(self, name)) is not None
        }
        return values | ({"actor": self.actor.casefold()} if self.actor else {})


def build_equality_conditions(values: dict[str, Any], *names: str) -> str:
    """Return SQL that compares each column in `names` with its parameter, if `values` has it."""
    return " AND ".join(["true", *(f"{name} = %({name})s" for name in names if name in values)])


_SEARCH_RUNS_SQL = """
    WITH ranges AS (
        SELECT run, first.number AS first, last.number AS last, last.rank - first.rank + 1 AS size
        FROM history_runs r, LATERAL (
            SELECT number, rank FROM history_ranks
            WHERE object = %(object)s AND run = r.run AND at >= %(since)s
            ORDER BY at, number LIMIT 1
        ) AS first, LATERAL (
            SELECT number, rank FROM history_ranks
            WHERE object = %(object)s AND run = r.run AND at < %(until)s
            ORDER BY at DESC, number DESC LIMIT 1
        ) AS last WHERE {where} AND first.rank <= last.rank
    )
    SELECT (SELECT sum(size) FROM ranges) AS total, ARRAY(
        SELECT number FROM ranges s, LATERAL (
            SELECT number FROM history_ranks WHERE object = %(object)s AND run = s.run
                AND number BETWEEN first AND least(last, %(after)s - 1)
            ORDER BY number DESC LIMIT %(limit)s
        ) AS matches ORDER BY number DESC LIMIT %(limit)s
    ) AS numbers"""

_SEARCH_CONVERSATION_SQL = """
    WITH matches AS (
        SELECT number FROM history_changes c JOIN history_runs USING (run), LATERAL (
            SELECT FROM history_ranks
            WHERE object = %(object)s AND run = c.run AND number = c.number LIMIT 1
        ) AS of_object
        WHERE conversation = %(conversation)s AND {where} AND at >= %(since)s AND at < %(until)s
    )
    SELECT (SELECT count(*) FROM matches) AS total, ARRAY(
        SELECT number FROM matches WHERE number < %(after)s ORDER BY number DESC LIMIT %(limit)s
    ) AS numbers"""
"""A conversation has few changes, so they are counted without the ranks."""

_DEFAULT_PARAMETERS = {"object": ANY_OBJECT, "since": "-infinity", "until": "infinity"}


def search_changes(
    database: Database,
    state: StoreState,
    change_filter: ChangeFilter,
    after: int | None,
    limit: int,
) -> tuple[list[int], int]:
    """Return the newest `limit` matching change numbers below `after`, and the total count."""
    values = change_filter.to_query_parameters(state)
    after = after or MAX_CURSOR
    if not values:
        return list(range(min(state.number, after - 1), 0, -1)[:limit]), state.number
    query = _SEARCH_CONVERSATION_SQL if change_filter.conversation else _SEARCH_RUNS_SQL
    (row,) = database.fetch_all(
        query.format(where=build_equality_conditions(values, "source", "model", "actor", "risk")),
        _DEFAULT_PARAMETERS | values | {"after": after, "limit": limit},
    )
    return row["numbers"], int(row["total"] or 0)


def find_last_change_at(database: Database, timestamp: datetime) -> int:
    """Return the number of the last change at or before `timestamp`, or 0."""
    (row,) = database.fetch_all(
        """SELECT coalesce(max(number), 0) AS number FROM history_runs r, LATERAL (
               SELECT number FROM history_ranks WHERE object = %s AND run = r.run AND at <= %s
               ORDER BY at DESC, number DESC LIMIT 1
           ) AS matches""",
        [ANY_OBJECT, timestamp],
    )
    return int(row["number"])
