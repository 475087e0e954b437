"""Derives each leg's start, ring time and durations from the columns that its source has."""

import polars as pl

from migrations.cdr.options import DateOrder
from migrations.cdr.rows import make_column_getter
from migrations.cdr.timestamps import (
    DAY_ZERO_PATTERN,
    format_serial_date,
    parse_durations,
    parse_timestamps,
)


class AmbiguousDateOrderError(Exception):
    """The rows cannot be parsed until the order of day, month and year is known."""


def build_start_text(cells: pl.DataFrame) -> pl.Expr:
    """Return the start as text, joining `date` and `time` if the source separates them."""
    if "start" in cells:
        return pl.col("start")
    if "date" not in cells or "time" not in cells:
        return pl.col("date" if "date" in cells else "time")
    return _combine_date_and_time(pl.col("time"))


def extract_id_epoch(cells: pl.DataFrame) -> pl.Expr:
    """Return the channel's creation time from an Asterisk ID, `[system-]epoch.counter`."""
    if "uniqueid" not in cells:
        return pl.lit(None, pl.Int64)
    head = pl.col("uniqueid").str.split_exact(".", 0).struct[0].str.tail(11)
    epoch = head.str.strip_prefix("-").cast(pl.Int64, strict=False)
    return pl.when(epoch.is_between(10**9, 4 * 10**9)).then(epoch)


def add_timing_columns(cells: pl.DataFrame, order: DateOrder | None) -> pl.DataFrame:
    """Add the columns of `parse_timestamps`, `epoch`, `rang`, `duration` and `billed_seconds`.

    `rang` is the number of seconds from the start to the answer.

    Raises:
        AmbiguousDateOrderError: a start date is ambiguous and `order` is None.
    """
    cells = cells.with_columns(start=build_start_text(cells), epoch=extract_id_epoch(cells))
    start = parse_timestamps(cells["start"], order)
    if start["needs_order"].any():
        raise AmbiguousDateOrderError
    null_seconds = pl.lit(None, pl.Int64)
    get_column = make_column_getter(cells)

    def parse_duration_field(field: str) -> pl.Expr:
        return pl.lit(parse_durations(cells[field])) if field in cells else null_seconds

    def compute_seconds_after_start(field: str) -> pl.Expr:
        if field not in cells:
            return null_seconds
        text = cells.select(
            _combine_date_and_time(pl.col(field)) if "date" in cells else field
        ).to_series()
        elapsed = pl.lit(
            (parse_timestamps(text, order)["clock"] - start["clock"]).dt.total_seconds()
        )
        # A time without a date may be past midnight.
        return elapsed % 86_400 if "date" in cells else elapsed

    seconds_to_end = null_seconds if "duration" in cells else compute_seconds_after_start("end")
    talk_seconds = pl.col("duration") - pl.col("rang").fill_null(0).clip(0)
    return (
        cells.with_columns(
            *start,
            duration_text=get_column("duration"),
            billed_text=get_column("billed_seconds"),
            rang=compute_seconds_after_start("answer"),
            duration=parse_duration_field("duration"),
            billed_seconds=parse_duration_field("billed_seconds"),
        )
        .with_columns(
            clock=_restore_seconds(),
            duration=pl.coalesce(
                "duration", pl.when(seconds_to_end >= 0).then(seconds_to_end), "billed_seconds", 0
            ),
        )
        .with_columns(
            billed_seconds=pl.col("billed_seconds").fill_null(0)
            if "billed_seconds" in cells
            else talk_seconds.clip(0)
        )
    )


def _combine_date_and_time(time: pl.Expr) -> pl.Expr:
    date = format_serial_date(pl.col("date"), "%F").str.replace(r"[ T]0?0:00(:00)?$", "")
    time = format_serial_date(time, "%T").str.strip_chars().str.replace(DAY_ZERO_PATTERN, "")
    return pl.when(time.str.contains(r"\d[-/]\d|\d{4}\.")).then(time).otherwise(date + " " + time)


def _restore_seconds() -> pl.Expr:
    """Return `clock` with the seconds that a spreadsheet dropped restored from the ID."""
    clock, epoch = pl.col("clock"), pl.col("epoch")
    is_same_minute = (clock.dt.epoch("s") // 60 - epoch // 60) % 15 == 0
    lost_seconds = pl.when(~pl.col("has_seconds") & is_same_minute).then(epoch % 60).otherwise(0)
    return clock + pl.duration(seconds=lost_seconds)
