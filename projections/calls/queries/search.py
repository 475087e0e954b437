"""Searches calls, newest first, with keyset pagination."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from psycopg.rows import DictRow

from domain.errors import InvalidInputError, NotFoundError
from domain.messages import make_message
from projections.calls.queries.aggregates import query_aggregates
from projections.calls.queries.filters import ResolvedCallFilter
from projections.calls.queries.models import Call, CallLeg, build_column_list
from projections.calls.queries.time_buckets import TimeBucket
from store.database import Connection

MAX_EXACT_COUNT = 10_000
"""If `call_totals` cannot count the matches, counting stops above this number."""

_BELONGS_TO_CALL_SQL = """(pbx, call_key) = (calls.pbx, calls.call_key)
    AND started_at BETWEEN calls.started_at
        AND calls.started_at + calls.duration * interval '1 second'"""
_CALL_COLUMNS_SQL = f"""{build_column_list(Call, "recordings")},
    (SELECT count(*) FROM recordings WHERE audible AND {_BELONGS_TO_CALL_SQL}) AS recordings"""
_NEWEST_FIRST_SQL = "ORDER BY started_at DESC, id DESC LIMIT %(limit)s"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class CallCursor(NamedTuple):
    """The sort key of the previous page's last call."""

    started_at: datetime
    id: int

    @classmethod
    def from_row(cls, row: DictRow) -> "CallCursor":
        return cls(row["started_at"], row["id"])

    @classmethod
    def from_string(cls, cursor: str) -> "CallCursor":
        try:
            microseconds, id = map(int, cursor.split("."))
            return cls(_EPOCH + microseconds * _MICROSECOND, id)
        except (ValueError, OverflowError):
            raise InvalidInputError(
                make_message("Send the `next` of the page before."), field="after"
            ) from None

    def __str__(self) -> str:
        return f"{(self.started_at - _EPOCH) // _MICROSECOND}.{self.id}"


def find_calls(
    connection: Connection, call_filter: ResolvedCallFilter, after: CallCursor | None, limit: int
) -> list[DictRow]:
    """Return up to `limit` matching rows after the cursor `after`, newest first."""
    parameters = call_filter.parameters | {"limit": limit}
    cursor_condition = ""
    if after:
        # The first comparison lets the planner prune whole partitions.
        cursor_condition = "AND started_at <= %(at)s AND (started_at, id) < (%(at)s, %(id)s)"
        parameters |= {"at": after.started_at, "id": after.id}
    subqueries = (
        f"(SELECT * FROM calls WHERE {condition} {cursor_condition} {_NEWEST_FIRST_SQL})"
        for condition in call_filter.build_indexed_conditions()
    )
    query = f"""SELECT {_CALL_COLUMNS_SQL} FROM (
        SELECT * FROM ({" UNION ".join(subqueries)}) AS matches {_NEWEST_FIRST_SQL}
    ) AS calls {_NEWEST_FIRST_SQL}"""
    return connection.execute(query, parameters, prepare=False).fetchall()


def count_calls(connection: Connection, call_filter: ResolvedCallFilter) -> tuple[int, bool]:
    """Return the number of matching calls, and whether that number is exact."""
    if totals_condition := call_filter.build_totals_condition():
        buckets = [TimeBucket("", call_filter.since, call_filter.until)]
        rows = query_aggregates(connection, call_filter, buckets, totals_condition)
        calls, answered, missed = (
            sum(row[name] for row in rows) for name in ("calls", "answered", "missed")
        )
        by_outcome = {
            "answered": answered,
            "missed": missed,
            "unanswered": calls - answered - missed,
        }
        return by_outcome.get(call_filter.equality_filters.get("outcome", ""), calls), True
    query = f"""SELECT count(*) FROM (
        SELECT FROM calls WHERE {call_filter.condition} LIMIT {MAX_EXACT_COUNT + 1}
    ) AS matches"""
    call_count = connection.execute(query, call_filter.parameters, prepare=False).fetchall()[0][
        "count"
    ]
    return min(call_count, MAX_EXACT_COUNT), call_count <= MAX_EXACT_COUNT


def fetch_call_details(
    connection: Connection, id: int
) -> tuple[DictRow, list[DictRow], list[DictRow]]:
    """Return call `id`, its legs in order, and its audible recordings."""
    query = f"SELECT {_CALL_COLUMNS_SQL}, call_key FROM calls WHERE id = %s"
    call = connection.execute(query, [id], prepare=False).fetchone()
    if call is None:
        raise NotFoundError(make_message("There is no call {id}.", id=id))
    end = call["started_at"] + timedelta(seconds=call["duration"])
    parameters = [call["pbx"], call.pop("call_key"), call["started_at"], end]
    condition = "(pbx, call_key) = (%s, %s) AND started_at BETWEEN %s AND %s"
    legs, recordings = (
        connection.execute(query, parameters, prepare=False).fetchall()
        for query in (
            f"""SELECT {build_column_list(CallLeg, "offset_seconds", "rang")} FROM legs
            WHERE {condition} ORDER BY started_at, sequence, id""",
            f"""SELECT id, name FROM recordings
            WHERE audible AND {condition} ORDER BY started_at, name""",
        )
    )
    return call, legs, recordings
