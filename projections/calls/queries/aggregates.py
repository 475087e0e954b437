"""Sums calls over time ranges, from the coarsest rows that give the exact result."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from psycopg.rows import DictRow

from projections.calls.queries.filters import (
    FACET_COLUMNS,
    ResolvedCallFilter,
    align_range_inward,
)
from projections.calls.queries.time_buckets import (
    TimeBucket,
)
from store.database import Connection

SERVICE_LEVEL_SECONDS = 20

GRANULARITY_MINUTES = (1440, 60, 15)
"""The minutes that a row of `call_totals` can span, longest first."""

_QUARTER_HOUR_MINUTES = 15
_RAW_GRANULARITY = 0
_MEASURE_SQL = {
    "calls": "count(*)",
    "answered": "count(*) FILTER (WHERE outcome = 'answered')",
    "missed": "count(*) FILTER (WHERE outcome = 'missed')",
    "offered": "count(*) FILTER (WHERE direction <> 'outbound')",
    "answered_promptly": f"""count(*) FILTER (
        WHERE outcome = 'answered' AND direction <> 'outbound'
            AND wait_seconds <= {SERVICE_LEVEL_SECONDS}
    )""",
    "wait_seconds": "sum(wait_seconds)",
    "talk_seconds": "sum(talk_seconds)",
    "billed_seconds": "sum(billed_seconds)",
}
MEASURE_NAMES = tuple(_MEASURE_SQL)
_OUTCOME_COUNT_SQL = {
    None: "calls",
    "answered": "answered",
    "missed": "missed",
    "unanswered": "calls - answered - missed",
}

RangeSegment = tuple[int, float, float]
"""A granularity in minutes, and the start and end of the range to read at it."""


def query_aggregates(
    connection: Connection,
    resolved_filter: ResolvedCallFilter,
    buckets: Sequence[TimeBucket],
    totals_condition: str | None,
    facet: str | None = None,
) -> list[DictRow]:
    """Return the `MEASURE_NAMES` of each bucket key that has calls, or of each member of `facet`.

    With `totals_condition`, whole quarter hours are read from `call_totals` instead of `calls`.
    """
    granularities = GRANULARITY_MINUTES if totals_condition else ()
    segments_by_granularity: dict[int, list[tuple[str, float, float]]] = defaultdict(list)
    for key, since, until in buckets:
        for minutes, start, end in _split_by_granularity(since, until, granularities):
            segments_by_granularity[minutes].append((key, start, end))
    if not segments_by_granularity:
        return []
    parameters = resolved_filter.parameters
    queries = []
    for minutes, segments in segments_by_granularity.items():
        keys, starts, ends = zip(*segments, strict=True)
        parameters[f"keys{minutes}"] = list(keys)
        parameters[f"starts{minutes}"] = list(map(float, starts))
        parameters[f"ends{minutes}"] = list(map(float, ends))
        subquery = (
            _build_totals_query(f"{totals_condition} AND minutes = {minutes}", facet)
            if minutes
            else _build_calls_query(resolved_filter.condition, facet)
        )
        queries.append(
            f"""SELECT {"member" if facet else "key"} AS key, {", ".join(MEASURE_NAMES)}
            FROM unnest(%(keys{minutes})b::text[], %(starts{minutes})b::float8[],
                %(ends{minutes})b::float8[]) AS segment (key, since, until),
            LATERAL ({subquery}) AS sums"""
        )
    query = f"""
        SELECT key, {", ".join(f"sum({name})::bigint AS {name}" for name in MEASURE_NAMES)}
        FROM ({" UNION ALL ".join(queries)}) AS parts
        WHERE key IS NOT NULL GROUP BY key HAVING sum(calls) > 0"""
    return connection.execute(query, parameters, prepare=False).fetchall()


def narrow_time_range(
    connection: Connection, resolved_filter: ResolvedCallFilter
) -> ResolvedCallFilter:
    """Trim both ends of the filter's range to where `call_totals` shows matching calls."""
    call_count = _OUTCOME_COUNT_SQL[resolved_filter.equality_filters.get("outcome")]
    where_sql = f"""{resolved_filter.build_totals_condition() or "facet = 'pbx'"}
        AND {call_count} > 0 AND at < to_timestamp(%(until)s)
        AND minutes = {_QUARTER_HOUR_MINUTES} AND at > to_timestamp(%(since)s - 900)"""
    bounds = connection.execute(
        f"""SELECT extract(epoch FROM min(at))::float8 AS first,
            extract(epoch FROM max(at))::float8 + 900 AS last FROM call_totals WHERE {where_sql}""",
        resolved_filter.parameters,
        prepare=False,
    ).fetchall()[0]
    if bounds["first"] is None:
        return replace(resolved_filter, until=resolved_filter.since)
    since, until = (
        max(resolved_filter.since, bounds["first"]),
        min(resolved_filter.until, bounds["last"]),
    )
    return replace(resolved_filter, since=since, until=until)


def _split_by_granularity(
    since: float, until: float, granularities: Sequence[int]
) -> Iterator[RangeSegment]:
    if since >= until:
        return
    if not granularities:
        yield _RAW_GRANULARITY, since, until
        return
    start, end = align_range_inward(since, until, granularities[0] * 60)
    if start >= end:
        yield from _split_by_granularity(since, until, granularities[1:])
        return
    yield from _split_by_granularity(since, start, granularities[1:])
    yield granularities[0], start, end
    yield from _split_by_granularity(end, until, granularities[1:])


def _build_totals_query(condition: str, facet: str | None) -> str:
    sums = ", ".join(f"sum({name}) AS {name}" for name in MEASURE_NAMES)
    return f"""
        SELECT {"member," if facet else ""} {sums}
        FROM call_totals WHERE {condition}
            AND at >= to_timestamp(segment.since) AND at < to_timestamp(segment.until)
        {"GROUP BY member" if facet else ""}"""


def _build_calls_query(condition: str, facet: str | None) -> str:
    member = f'{FACET_COLUMNS[facet]}::text COLLATE "C" AS member,' if facet else ""
    measures = ", ".join(f"{sql} AS {name}" for name, sql in _MEASURE_SQL.items())
    return f"""
        SELECT {member} {measures}
        FROM calls WHERE {condition}
            AND started_at >= to_timestamp(segment.since)
            AND started_at < to_timestamp(segment.until)
        {f"GROUP BY {FACET_COLUMNS[facet]}" if facet else ""}"""
