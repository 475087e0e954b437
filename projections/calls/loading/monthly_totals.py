"""The totals by local month that imports save in `cdr_tallies` and reconciliation compares."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from projections.calls.loading.frame_io import IN_TIME_RANGE_SQL
from projections.calls.loading.time_range import SEARCH_MARGIN, TimeRange
from store.database import Connection

MONTHLY_TOTAL_COLUMNS = ("rows", "billed_seconds", "calls", "answered", "missed")
_MONTHLY_TOTALS_SCHEMA = {"month": pl.Date, **dict.fromkeys(MONTHLY_TOTAL_COLUMNS, pl.Int64)}
_MONTH_SQL = "date_trunc('month', started_at AT TIME ZONE %(zone)s)::date AS month"


def sum_legs_by_month(legs: pl.DataFrame, zone: str) -> pl.DataFrame:
    billed_seconds = pl.col("billed_seconds").cast(pl.Int64).sum()
    quarter_totals = legs.group_by(at=pl.col("started_at").dt.truncate("15m")).agg(
        billed_seconds, rows=pl.len()
    )
    return _group_by_month(quarter_totals, zone)


def sum_calls_by_month(quarter_totals: pl.DataFrame, zone: str) -> pl.DataFrame:
    call_counts = quarter_totals.filter(facet="pbx").select("at", "calls", "answered", "missed")
    return _group_by_month(call_counts, zone)


def query_monthly_totals(
    connection: Connection, pbx: str, time_range: TimeRange, zone: str
) -> pl.DataFrame:
    """Count the monthly totals from `legs` and `calls` themselves, not from `call_totals`."""
    queries = (
        f"""SELECT {_MONTH_SQL}, count(*) AS rows, sum(billed_seconds) AS billed_seconds
        FROM legs WHERE {IN_TIME_RANGE_SQL} GROUP BY 1""",
        f"""SELECT {_MONTH_SQL}, count(*) AS calls,
            count(*) FILTER (WHERE outcome = 'answered') AS answered,
            count(*) FILTER (WHERE outcome = 'missed') AS missed
        FROM calls WHERE {IN_TIME_RANGE_SQL} GROUP BY 1""",
    )
    parameters = {"pbx": pbx, "zone": zone, **time_range._asdict()}
    return sum_monthly_totals(
        pl.DataFrame(connection.execute(query, parameters).fetchall()) for query in queries
    )


def sum_monthly_totals(totals: Iterable[pl.DataFrame]) -> pl.DataFrame:
    combined_totals = pl.concat(
        [pl.DataFrame(schema=_MONTHLY_TOTALS_SCHEMA), *totals], how="diagonal_relaxed"
    )
    return combined_totals.group_by("month").sum().sort("month")


def save_monthly_totals(
    connection: Connection, import_id: int, monthly_totals: pl.DataFrame
) -> None:
    connection.execute(
        "INSERT INTO cdr_tallies SELECT * FROM json_populate_recordset(NULL::cdr_tallies, %s)",
        [monthly_totals.with_columns(import_id=import_id).write_json()],
    )


def subtract_monthly_totals(after: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    return sum_monthly_totals([after, before.with_columns(-pl.col(MONTHLY_TOTAL_COLUMNS))])


@contextmanager
def adjust_totals_for_purge(
    connection: Connection, pbx_names: list[str], cutoff: datetime
) -> Iterator[None]:
    """Keep the imports' monthly totals consistent with a purge that the block performs.

    Wholly purged months are deleted. The month of `cutoff` is reduced by the rows that it lost.
    """
    latest_imports_sql = """SELECT pbx, time_zone, max(id) AS id FROM cdr_imports
        WHERE pbx = ANY(%s) GROUP BY 1, 2"""
    delete_earlier_sql = """DELETE FROM cdr_tallies USING cdr_imports
        WHERE id = import_id AND pbx = %s AND month < %s"""
    measurements = []
    for pbx, zone, import_id in (
        row.values() for row in connection.execute(latest_imports_sql, [pbx_names]).fetchall()
    ):
        month = cutoff.astimezone(ZoneInfo(zone)).replace(day=1, hour=0, minute=0)
        connection.execute(delete_earlier_sql, [pbx, month.date()])
        arguments = (connection, pbx, TimeRange(month, cutoff + SEARCH_MARGIN), zone)
        measurements.append((import_id, arguments, query_monthly_totals(*arguments)))
    yield
    for import_id, arguments, totals_before in measurements:
        save_monthly_totals(
            connection,
            import_id,
            subtract_monthly_totals(query_monthly_totals(*arguments), totals_before),
        )


def _group_by_month(quarter_totals: pl.DataFrame, zone: str) -> pl.DataFrame:
    month = pl.col("at").dt.convert_time_zone(zone).dt.date().dt.month_start()
    return quarter_totals.group_by(month=month).agg(pl.exclude("at").sum())
