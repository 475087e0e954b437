"""Groups legs into calls, and merges new legs with stored ones."""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from projections.calls.loading.deduplication import mark_duplicates
from projections.calls.loading.time_range import SEARCH_MARGIN, TimeRange

MAX_LEG_GAP: timedelta = SEARCH_MARGIN / 2
"""Some PBXs reuse an id after a restart. A leg this long after the last begins a new call."""

_FIRST_LEG_COLUMNS = ("started_at", "call_key", "direction")
_ANY_LEG_COLUMNS = ("caller", "caller_name", "dialled", "device_id", "group_id", "change")
_ANSWERED_LEG_COLUMNS = ("answered_by", "queue_id", "agent_id")


def assign_call_numbers(legs: pl.DataFrame) -> pl.DataFrame:
    """Sort `legs` by time, and add the column `call`, a number that one call's legs share."""
    legs = legs.sort("started_at", "id")
    key, started_at = pl.col("key"), pl.col("started_at")
    starts_call = (key != key.shift()) | (started_at.diff() > MAX_LEG_GAP)
    row_indexes, call_numbers = (
        legs.select(started_at, key=pl.col("call_key").hash())
        .with_row_index("row")
        .sort(key, maintain_order=True)
        .select("row", call=pl.when(starts_call.fill_null(True)).then("row").forward_fill())
    )
    return legs.with_columns(call=call_numbers.clone().scatter(row_indexes, call_numbers))


def aggregate_calls(legs: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of table `calls`, without `pbx`, from `assign_call_numbers`' result.

    Only numbers are aggregated, for speed. For a text column, that is the row index to copy from.
    """
    start, row = pl.col("started_at").dt.epoch("s"), pl.int_range(pl.len(), dtype=pl.UInt32)
    is_answered = pl.lit(
        legs.select(pl.col("answered_by").is_not_null() & ~_is_relay(legs)).to_series()
    )
    copied_columns = [
        name for name in (*_ANY_LEG_COLUMNS, *_ANSWERED_LEG_COLUMNS[1:]) if name in legs
    ]
    sparse_columns = [name for name in copied_columns if 0 < legs[name].count() < len(legs)]
    calls = (
        legs.select(
            *("call", "id", "billed_seconds"),
            *(pl.when(pl.col(name).is_not_null()).then(row).alias(name) for name in sparse_columns),
            first_row=row,
            answered_row=pl.when(is_answered).then(row),
            end=start + pl.col("duration"),
            answered_at=pl.when(is_answered).then(start + pl.col("ring_seconds")),
            talk_seconds=pl.col("billed_seconds") * is_answered,
        )
        .lazy()
        .group_by("call")
        .agg(
            pl.col("id", "first_row", "answered_row", "answered_at", *sparse_columns).min(),
            pl.col("end").max(),
            pl.col("talk_seconds", "billed_seconds").sum().cast(pl.Int32),
            legs=pl.len().cast(pl.Int32),
        )
        .sort("first_row")
        .collect()
    )

    def gather_column(name: str, index_column: str) -> pl.Series:
        return legs[name].gather(calls[index_column])

    columns = {
        name: gather_column(name, name if name in sparse_columns else "first_row")
        for name in copied_columns
    }
    columns |= {name: gather_column(name, "first_row") for name in _FIRST_LEG_COLUMNS}
    for name in (name for name in _ANSWERED_LEG_COLUMNS if name in legs):
        answered_values = gather_column(name, "answered_row")
        columns[name] = (
            answered_values.fill_null(columns[name]) if name in columns else answered_values
        )
    return (
        calls.with_columns(**columns)
        .with_columns(
            duration=(pl.col("end") - start).cast(pl.Int32),
            wait_seconds=(pl.coalesce("answered_at", "end") - start).cast(pl.Int32),
            outcome=pl.when(pl.col("answered_row").is_not_null())
            .then(pl.lit("answered"))
            .when(direction="outbound")
            .then(pl.lit("unanswered"))
            .otherwise(pl.lit("missed")),
        )
        .drop("call", "first_row", "answered_row", "end", "answered_at")
    )


def _is_relay(legs: pl.DataFrame) -> pl.Expr:
    """Match a leg that only links to another leg, which records the real outcome.

    Asterisk logs both halves of a Local channel, and FreeSWITCH can log both ends of a bridge.
    """

    def is_link(channel: pl.Series) -> pl.Series:
        return (channel.str.starts_with("Local/") | (channel == legs["call_key"])).fill_null(False)

    has_linked_peer = is_link(legs["peer_channel"])
    if not has_linked_peer.any():
        return pl.lit(False)
    calls_with_final_leg = legs["call"].filter(is_link(legs["channel"]) & ~has_linked_peer)
    return pl.col("call").is_in(calls_with_final_leg.implode()) & has_linked_peer


@dataclass(frozen=True)
class MergeResult:
    """The new legs and the calls to write for one batch of a month."""

    legs: pl.DataFrame
    calls: pl.DataFrame
    """New calls, and those that have gained a leg."""
    regrouped_leg_ids: pl.Series
    """The ids of the stored legs in those calls. A stored call with such an id is out of date."""
    duplicate_count: int
    shared_leg_ids: pl.Series
    """The ids of the stored legs that the new legs duplicate."""


def merge_legs(legs: pl.DataFrame, month: TimeRange) -> MergeResult:
    """Deduplicate and group new and stored `legs`, and return what starts within `month`.

    `legs` extend a little past both ends of the month. Adjacent months compute the same result for
    that overlap, so months can be loaded in any order or concurrently.
    """
    is_new, is_copy = pl.col("file") > 0, pl.col("original").is_not_null()
    legs = mark_duplicates(assign_call_numbers(legs))
    original_ids = legs.select("original", "started_at").filter(is_copy, month.filter_expression)[
        "original"
    ]
    stored_ids = legs.select("id", "file").filter(~is_new)["id"]
    if legs["original"].count():
        legs = legs.filter(~is_copy)
    if len(stored_ids):
        legs = legs.filter(is_new.any().over("call"))
    return MergeResult(
        legs.filter(is_new, month.filter_expression).drop("file", "call", "original"),
        aggregate_calls(legs).filter(month.filter_expression),
        legs.select("id", "file").filter(~is_new)["id"],
        len(original_ids),
        stored_ids.filter(stored_ids.is_in(original_ids.implode())),
    )
