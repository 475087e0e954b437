"""Parses dates, times and durations in the formats that PBXs and spreadsheets write."""

from collections.abc import Mapping
from datetime import datetime

import polars as pl

from migrations.cdr.options import DateOrder

DATE_PART_ORDERS: Mapping[DateOrder, str] = {"dmy": "cba", "mdy": "cab", "ymd": "abc"}
"""For each order, the groups of `_TIMESTAMP_PATTERN` that hold the year, month and day."""

DAY_ZERO_PATTERN = r"^(1899-12-3\d|1900-01-00) "
"""The date on which a spreadsheet stores a time of day or a duration."""

_MIN_TIMESTAMP = datetime(1990, 1, 1)
_MAX_TIMESTAMP = datetime(2100, 1, 1)
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIMESTAMP_PATTERN = (
    r"^(?:[a-z]+,? )?(?<a>\d{1,4}|[a-z]{3,9})[-/.년, ]+(?<b>\d{1,2}|[a-z]{3,9})[-/.월, ]+"
    r"(?<c>\d{1,4})[^\d]+(?<hour>\d{1,2})[:시.] ?(?<minute>\d{1,2})(?:[:분.] ?(?<second>\d{1,2}))?"
    r"(?:[.,]\d+)?[분초]? ?(?:[ap]\.?m\.?)? ?(?<zone>z|utc|gmt)?(?<offset>[+-]\d\d(?::?\d\d)?)?$"
)
_COMPACT_TIMESTAMP_PATTERN = r"^(\d{4})(\d\d)(\d\d)[ t]?(\d\d):?(\d\d):?(\d\d)"
_EXCEL_DAY_ZERO = -2_209_161_600


def parse_timestamps(text: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    """Return the columns `clock`, `offset`, `has_seconds` and `needs_order` for `text`.

    `clock` is null if the text is invalid, and `offset` is null unless the text states one.
    `needs_order` is true if the date is ambiguous and `order` is None.
    """
    iso_times = text.str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False, cache=False)
    times = pl.select(
        clock=pl.when(iso_times.is_between(_MIN_TIMESTAMP, _MAX_TIMESTAMP)).then(iso_times),
        offset=pl.lit(None, pl.Int32),
        has_seconds=True,
        needs_order=False,
    )
    non_iso_indexes = (times["clock"].is_null() & text.is_not_null()).arg_true()
    if non_iso_indexes.is_empty():
        return times
    parsed = _parse_non_iso_timestamps(text.gather(non_iso_indexes), order)
    return pl.DataFrame(
        [times[name].scatter(non_iso_indexes, parsed[name]) for name in times.columns]
    )


def _parse_non_iso_timestamps(text: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    cell = pl.col("cell")
    first_part, second_part = pl.col("a"), pl.col("b")
    number = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    epoch = (
        pl.when(number.is_between(1e8, 5e9))
        .then(number.floor())
        .when(number.is_between(1e11, 5e12))
        .then(number // 1000)
    )
    serial = pl.when(number.is_between(3e4, 8e4)).then(_convert_serial_to_epoch(number))
    evident_order = (
        pl.when(first_part.str.len_bytes() == 4, ~first_part.str.contains("[a-z]"))
        .then(pl.lit("ymd"))
        .when(first_part.str.contains("[a-z]"))
        .then(pl.lit("mdy"))
        .when(second_part.str.contains("[a-z]"))
        .then(pl.lit("dmy"))
    )
    offset = pl.col("offset").str.replace(":", "", literal=True).str.pad_end(5, "0").cast(pl.Int32)
    stated_offset = offset.sign() * (offset.abs() // 100 * 3600 + offset.abs() % 100 * 60)
    numeric_time = (pl.coalesce(epoch, serial).cast(pl.Int64) * 1_000_000).cast(pl.Datetime("us"))
    clock = pl.coalesce(
        numeric_time, _build_local_time(pl.col("order").fill_null(pl.lit(order, pl.String)))
    )
    return (
        pl.LazyFrame({"cell": text.str.strip_chars().str.to_lowercase()})
        .with_columns(cell.str.replace(_COMPACT_TIMESTAMP_PATTERN, "$1-$2-$3 $4:$5:$6"))
        .with_columns(parts=cell.str.extract_groups(_TIMESTAMP_PATTERN))
        .unnest("parts")
        .with_columns(order=evident_order, *(_parse_date_part(part) for part in "abc"))  # noqa: B026
        .select(
            clock=clock,
            offset=pl.coalesce(
                stated_offset, pl.when(epoch.is_not_null() | pl.col("zone").is_not_null()).then(0)
            ).cast(pl.Int32),
            has_seconds=pl.col("second").is_not_null() | numeric_time.is_not_null(),
            needs_order=pl.col("order").is_null()
            & (first_part + second_part > 0).fill_null(False)
            & (order is None),
        )
        .with_columns(
            pl.when(pl.col("clock").is_between(_MIN_TIMESTAMP, _MAX_TIMESTAMP)).then("clock")
        )
        .collect()
    )


def _parse_date_part(part: str) -> pl.Expr:
    months = {name: number for number, name in enumerate(_MONTH_NAMES, 1)}
    month_number = (
        pl.col(part).str.head(3).replace_strict(months, default=None, return_dtype=pl.Int32)
    )
    return pl.coalesce(pl.col(part).cast(pl.Int32, strict=False), month_number)


def _build_local_time(order: pl.Expr) -> pl.Expr:
    year, month, day = (
        pl.coalesce(
            pl.when(order == name).then(pl.col(parts[index]))
            for name, parts in DATE_PART_ORDERS.items()
        )
        for index in range(3)
    )
    year = pl.when(year < 90).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    hour = pl.col("hour").cast(pl.Int32, strict=False)
    cell = pl.col("cell")
    hour = (
        pl.when(cell.str.contains(r"오후|[\d ]p\.?m"))
        .then(hour % 12 + 12)
        .when(cell.str.contains(r"오전|[\d ]a\.?m"))
        .then(hour % 12)
        .otherwise(hour)
    )
    second = pl.col("second").fill_null("0")
    # Format and parse, because only parsing returns null for a nonexistent date.
    formatted = pl.format("{}-{}-{} {}:{}:{}", year, month, day, hour, "minute", second)
    return formatted.str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)


def format_serial_date(cell: pl.Expr, pattern: str) -> pl.Expr:
    """Format a spreadsheet's serial date or time with `pattern`. Other cells are unchanged."""
    days = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    formatted = pl.from_epoch(
        _convert_serial_to_epoch(
            pl.when(days.is_between(0, 1, "left") | days.is_between(3e4, 8e4)).then(days)
        )
    ).dt.to_string(pattern)
    return pl.coalesce(formatted, cell)


def _convert_serial_to_epoch(days: pl.Expr) -> pl.Expr:
    return (days * 86400).round().cast(pl.Int64, strict=False) + _EXCEL_DAY_ZERO


def parse_durations(text: pl.Series) -> pl.Series:
    """Return the seconds in 90, 1:30, 00:01:30, 1m 30s or 1분 30초.

    An empty cell becomes null, and an invalid one -1.
    """
    integers = text.cast(pl.Int64, strict=False)
    if integers.null_count() == text.null_count():
        return integers
    cell = pl.col("cell").str.strip_chars().str.replace(DAY_ZERO_PATTERN, "")
    colon_pattern = r"^(?:(?:(?<h>\d+):)?(?<m>\d+):)?(?<s>\d+)(?:[.,]\d{1,2}|\.\d{4,})?$"
    unit_pattern = (
        r"(?i)^(?:(?<h>\d+) ?(?:h[a-z]*|시간) ?)?(?:(?<m>\d+) ?(?:m[a-z]*|분) ?)?"
        r"(?:(?<s>\d+) ?(?:s[a-z]*|초))?$"
    )
    cell = cell.str.replace(r"^(\d{1,3})[,.' \u00a0\u202f](\d{3})$", "$1$2")
    cell = cell.str.replace(r"^(\d+:\d\d:\d\d)\.\d+$", "$1")

    def compute_seconds(pattern: str) -> pl.Expr:
        parts = pl.col("cell").str.extract_groups(pattern).struct
        hours, minutes, second_count = (
            parts[unit].cast(pl.Int64, strict=False).fill_null(0) for unit in "hms"
        )
        return pl.when(pl.col("cell").str.contains(pattern)).then(
            hours * 3600 + minutes * 60 + second_count
        )

    unique_values = text.drop_nulls().unique()
    if unique_values.str.contains(r"^\s*\d+:\d\d\s*$").any():
        # In a column of minutes and seconds, Excel reads 25:30 as hours and saves 25:30:00.
        cell = cell.str.replace(r"^((?:2[4-9]|[3-9]\d|\d{3,}):\d\d):00$", "$1")
    seconds = pl.DataFrame({"cell": unique_values}).select(cell)
    seconds = seconds.select(
        pl.coalesce(compute_seconds(colon_pattern), compute_seconds(unit_pattern), -1)
    )
    return text.replace_strict(unique_values, seconds.to_series(), default=None)
