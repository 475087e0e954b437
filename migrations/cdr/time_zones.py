"""Converts a file's local times to UTC."""

from dataclasses import dataclass, field

import polars as pl

QUARTER_HOUR_SECONDS = 900
"""UTC offsets and their transitions are multiples of a quarter hour."""
DST_FOLDS = ("earliest", "latest")


@dataclass(frozen=True)
class SourceTimeZone:
    """The time zone of a file's local times."""

    name: str
    offset_overrides: dict[int, int] = field(default_factory=dict)
    """The offset in seconds for each quarter hour in which the PBX used another zone."""

    def __str__(self) -> str:
        """Format a fixed zone as an offset, since the sign of "Etc/GMT-3" (UTC+3) misleads."""
        fixed_offset = self.name.removeprefix("Etc/GMT")
        return (
            format_utc_offset(-int(fixed_offset) * 3600)
            if fixed_offset[1:].isdigit()
            else self.name
        )


def convert_to_utc(legs: pl.DataFrame, zone: SourceTimeZone) -> pl.DataFrame:
    """Replace `clock`, `offset` and `epoch` with `started_at` in UTC.

    For a local time that occurs twice, the epoch of the ID selects the occurrence.
    """
    seconds, quarter = pl.col("clock").dt.epoch("s"), pl.col("quarter")
    override = quarter.replace_strict(zone.offset_overrides, default=None, return_dtype=pl.Int64)
    offsets = legs.select(quarter=(seconds // QUARTER_HOUR_SECONDS).unique()).with_columns(
        pl.coalesce(
            override,
            compute_utc_offset(zone.name, quarter, fold),
            compute_utc_offset(zone.name, quarter + 4, fold),
        ).alias(fold)
        for fold in DST_FOLDS
    )
    earliest_offset, latest_offset = (
        pl.lit(offsets[fold][0], pl.Int64)
        if offsets[fold].n_unique() == 1
        else (seconds // QUARTER_HOUR_SECONDS).replace_strict(offsets["quarter"], offsets[fold])
        for fold in DST_FOLDS
    )
    is_later = (seconds - pl.col("epoch")) * 2 < earliest_offset + latest_offset
    utc = seconds - pl.coalesce(
        "offset", pl.when(is_later).then(latest_offset).otherwise(earliest_offset)
    )
    started_at = (utc * 1_000_000).cast(pl.Datetime("us", "UTC"))
    return legs.with_columns(started_at=started_at).drop("clock", "offset", "epoch")


def is_nonexistent_time(local_times: pl.Series, zone: str) -> pl.Expr:
    """Flag each of `local_times` that a transition in `zone` skipped."""
    quarters = (local_times.dt.epoch("s") // QUARTER_HOUR_SECONDS).alias("quarter")
    unique_quarters = quarters.drop_nulls().unique().to_frame()
    skipped = unique_quarters.filter(
        compute_utc_offset(zone, pl.col("quarter"), "earliest").is_null()
    )["quarter"]
    return pl.lit(quarters.is_in(skipped.implode())) if len(skipped) else pl.lit(False)


def compute_utc_offset(zone: str, quarter: pl.Expr, fold: str) -> pl.Expr:
    """Return the UTC offset in seconds of a local `quarter` hour, or null if it was skipped."""
    local_time = pl.from_epoch(quarter * QUARTER_HOUR_SECONDS)
    zoned = local_time.dt.replace_time_zone(zone, ambiguous=pl.lit(fold), non_existent="null")
    return quarter * QUARTER_HOUR_SECONDS - zoned.dt.epoch("s")


def format_utc_offset(offset: int) -> str:
    return f"UTC{'-' if offset < 0 else '+'}{abs(offset) // 3600:02}:{abs(offset) // 60 % 60:02}"
