"""Maintains `call_totals` incrementally, as calls are added and removed."""

from collections.abc import Iterable

import polars as pl

from projections.calls.loading.frame_io import copy_frame_to_table
from projections.calls.queries.aggregates import GRANULARITY_MINUTES, SERVICE_LEVEL_SECONDS
from projections.calls.queries.filters import FACET_COLUMNS
from store.database import Connection

_KEY_COLUMNS = ("facet", "minutes", "at", "member")


def _build_measures() -> dict[str, pl.Expr]:
    answered = pl.col("outcome") == "answered"
    offered = pl.col("direction") != "outbound"
    return {
        "calls": pl.lit(1),
        "answered": answered,
        "missed": pl.col("outcome") == "missed",
        "offered": offered,
        "answered_promptly": answered & offered & (pl.col("wait_seconds") <= SERVICE_LEVEL_SECONDS),
        "wait_seconds": pl.col("wait_seconds"),
        "talk_seconds": pl.col("talk_seconds"),
        "billed_seconds": pl.col("billed_seconds"),
    }


_UPSERT_TOTALS_SQL = f"""
    INSERT INTO call_totals AS total SELECT * FROM json_populate_recordset(NULL::call_totals, %s)
    ON CONFLICT ({", ".join(_KEY_COLUMNS)}) DO UPDATE
    SET {", ".join(f"{name} = total.{name} + excluded.{name}" for name in _build_measures())}
"""


def compute_quarter_hour_totals(calls: pl.DataFrame, pbx: str, sign: int) -> pl.DataFrame:
    """Return what `calls` add to each quarter hour, or subtract from it if `sign` is -1."""
    measures = calls.lazy().with_columns(
        pbx=pl.lit(pbx),
        at=pl.col("started_at").dt.truncate("15m"),
        **{name: measure.cast(pl.Int64) * sign for name, measure in _build_measures().items()},
    )
    return pl.concat(
        measures.drop_nulls(column)
        .group_by("at", member=column)
        .agg(pl.col(*_build_measures()).sum())
        .with_columns(facet=pl.lit(facet))
        for facet, column in FACET_COLUMNS.items()
        if column == "pbx" or column in calls
    ).collect()


def add_to_totals(
    connection: Connection, changes: Iterable[pl.DataFrame], new_month: bool = False
) -> None:
    """Roll `changes` up to each granularity and add them. A `new_month` has no rows to update."""
    quarter_totals = pl.concat(changes)
    rollups = (
        quarter_totals.with_columns(pl.col("at").dt.truncate(f"{minutes}m"), minutes=minutes)
        for minutes in GRANULARITY_MINUTES
    )
    # Sorted, so that two writers cannot deadlock.
    rows = pl.concat(rollups).group_by(_KEY_COLUMNS).sum().sort(_KEY_COLUMNS)
    if new_month:
        rows = rows.cast({"minutes": pl.Int16, **dict.fromkeys(_build_measures(), pl.Int32)})
        copy_frame_to_table(connection, "call_totals", rows)
    else:
        connection.execute(_UPSERT_TOTALS_SQL, [rows.write_json()])
