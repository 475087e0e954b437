"""Converts the text cells of any format into validated call legs and rejected rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from migrations.cdr.options import CdrReadOptions
from migrations.cdr.parties import add_party_columns
from migrations.cdr.rows import (
    MAX_QUOTED_VALUE_LENGTH,
    ParsedRows,
    RejectedRows,
    make_column_getter,
)
from migrations.cdr.spreadsheet_repair import IDENTIFYING_FIELDS, repair_cells
from migrations.cdr.time_zones import is_nonexistent_time
from migrations.cdr.timing_columns import add_timing_columns, build_start_text
from migrations.cdr.vocabulary import DIRECTION_SYNONYMS, DISPOSITION_SYNONYMS, TOTALS_ROW_PATTERN
from migrations.spreadsheets.layout import normalize_heading

MAX_DURATION_SECONDS = 30 * 86_400
_MAX_KEY_BYTES = 255
_PASSTHROUGH_FIELDS = ("context", "channel", "application", "account", "userfield")


@dataclass(frozen=True)
class ValidatedRows:
    """The result of validating one chunk of `ParsedRows`."""

    format: str
    legs: pl.LazyFrame
    """Times are still local: `clock`, plus the stated `offset` and the ID's `epoch`."""
    rejects: RejectedRows
    rounded_number_lines: pl.Series
    """The lines on which a spreadsheet rounded a number, as in 1.01E+09."""


def validate_rows(rows: ParsedRows, options: CdrReadOptions) -> ValidatedRows:
    """Return the legs of `rows`, and reject each invalid row for the first check that it fails.

    Raises:
        AmbiguousDateOrderError: a date is ambiguous and `options.date_order` is None.
    """
    cells = repair_cells(rows.cells)
    cells = cells.with_columns(**rows.format.derive_fields(make_column_getter(cells)))
    if rows.format.is_account_secret:
        cells = cells.drop("account", strict=False)
    cells = _normalize_enum_columns(add_timing_columns(cells, options.date_order), options)
    needs_direction = "outside_number" in cells and not {"caller", "dialled"} <= {*cells.columns}
    get_column = make_column_getter(cells)
    cells = cells.with_columns(
        skipped=is_nonexistent_time(cells["clock"], options.time_zone or "UTC")
    )
    checks = {
        "start": (pl.col("clock").is_null(), get_column("start")),
        "skipped_hour": (pl.col("skipped") & pl.col("offset").is_null(), get_column("start")),
        "duration": (
            ~pl.all_horizontal(
                pl.col("duration", "billed_seconds").is_between(0, MAX_DURATION_SECONDS)
            ),
            pl.concat_str("duration_text", "billed_text", separator=", ", ignore_nulls=True),
        ),
        "disposition": (pl.col("disposition").is_null(), get_column("disposition_text")),
        "direction": (
            pl.col("direction").is_null() & needs_direction,
            get_column("direction_text"),
        ),
        "long": (
            pl.any_horizontal(
                get_column(key).str.len_bytes() > _MAX_KEY_BYTES for key in IDENTIFYING_FIELDS
            ),
            pl.concat_str(map(get_column, IDENTIFYING_FIELDS), separator=" ", ignore_nulls=True),
        ),
    }
    failure_frame = cells.select(
        pl.any_horizontal(is_invalid for is_invalid, _ in checks.values()).fill_null(False)
    )
    failed = failure_frame.to_series()
    rejects = RejectedRows.from_lines("start", [])
    if failed.any():
        rejects = RejectedRows(
            cells.filter(failed & ~_is_non_data_row(rows)).select(
                "line",
                reason=pl.coalesce(
                    pl.when(is_invalid).then(pl.lit(reason))
                    for reason, (is_invalid, _) in checks.items()
                ),
                value=pl.coalesce(
                    pl.when(is_invalid).then(value.fill_null("").str.head(MAX_QUOTED_VALUE_LENGTH))
                    for is_invalid, value in checks.values()
                ),
            )
        )
        cells = cells.filter(~failed)
    return ValidatedRows(
        rows.format.name,
        _build_legs(cells, "billed_seconds" in rows.cells),
        rejects,
        cells["line"].filter(cells["rounded"]),
    )


def _normalize_enum_columns(cells: pl.DataFrame, options: CdrReadOptions) -> pl.DataFrame:
    get_column = make_column_getter(cells)
    mapping = options.mapping
    is_answered = pl.col("billed_seconds") > 0
    if "answer" in cells:
        is_answered = pl.col("rang").is_not_null() | (
            is_answered & get_column("answer").is_not_null()
        )
    disposition = (
        pl.when(is_answered)
        .then(pl.lit("answered"))
        .when(get_column("cause") == "USER_BUSY")
        .then(pl.lit("busy"))
        .otherwise(pl.lit("no_answer"))
    )
    if "disposition" in cells:
        stated_disposition = _map_synonyms(
            cells["disposition"], DISPOSITION_SYNONYMS, mapping.dispositions
        )
        disposition = (
            pl.when(get_column("disposition").is_null())
            .then(disposition)
            .otherwise(stated_disposition)
        )
    direction = pl.lit(None, pl.String)
    if "direction" in cells:
        direction = _map_synonyms(cells["direction"], DIRECTION_SYNONYMS, mapping.directions)
    return cells.with_columns(
        disposition=disposition,
        direction=direction,
        disposition_text=get_column("disposition"),
        direction_text=get_column("direction"),
    )


def _map_synonyms(
    values: pl.Series, synonyms: Mapping[str, str], overrides: Mapping[str, str]
) -> pl.Expr:
    """Map `values` to their canonical form, or null. `overrides` take precedence."""
    canonical_values = {
        normalize_heading(value): canonical
        for canonical in synonyms
        for value in synonyms[canonical].split()
    }
    canonical_values |= {
        normalize_heading(value): canonical for value, canonical in overrides.items()
    }
    replacements = {
        value: canonical_values.get(normalize_heading(value))
        for value in values.drop_nulls().unique()
    }
    return pl.lit(values.replace_strict(replacements, default=None, return_dtype=pl.String))


def _is_non_data_row(rows: ParsedRows) -> pl.Series:
    """Flag blank rows, totals, CUCM's row of SQL types, and repeated headers."""
    text = pl.concat_str(pl.exclude("line"), separator=" ", ignore_nulls=True).str.strip_chars()
    start = build_start_text(rows.cells)
    label = pl.col("date") if "date" in rows.cells and "start" not in rows.cells else start
    headings = [rows.format.headings.get(field, "") for field in ("start", "date", "time")]
    labels = [normalize_heading(heading) for heading in " ".join([*headings, "INTEGER"]).split()]
    is_label = label.str.to_lowercase().str.replace_all(r"[\W_]", "").is_in(labels)
    is_total = text.str.contains(TOTALS_ROW_PATTERN) & ~start.str.contains(r"\d:\d").fill_null(
        False
    )
    return rows.cells.select(((text == "") | is_label | is_total).fill_null(False)).to_series()


def _build_legs(cells: pl.DataFrame, has_billed_seconds: bool) -> pl.LazyFrame:
    get_column = make_column_getter(cells)
    duration = pl.col("duration")
    is_answered = pl.col("disposition") == "answered"
    billed = pl.when(is_answered | has_billed_seconds).then("billed_seconds").otherwise(0)
    ring_seconds = pl.when(pl.col("has_seconds") & pl.col("rang").is_between(0, duration)).then(
        "rang"
    )
    sequence = get_column("sequence").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
    # When a table gains the linkedid and sequence columns, its old rows get "" and 0.
    is_default = (sequence == 0) & get_column("call_key").is_null()
    cells = cells.with_columns(sequence=pl.when(~is_default).then(sequence))
    return add_party_columns(cells).select(
        *("line", "clock", "offset", "epoch", "disposition", "direction"),
        *("caller_name", "call_key", "peer_channel", "sequence"),
        # Repair can leave a number empty, which is stored as NULL.
        pl.when(pl.col("caller", "dialled") != "").then(pl.col("caller", "dialled")),
        pl.when(answered_by="").then(pl.lit("?")).otherwise("answered_by").alias("answered_by"),
        *(get_column(field).alias(field) for field in ("uniqueid", *_PASSTHROUGH_FIELDS)),
        duration.cast(pl.Int32),
        billed_seconds=billed.cast(pl.Int32),
        ring_seconds=pl.when(is_answered)
        .then(pl.coalesce(ring_seconds, (duration - billed).clip(0)))
        .otherwise(duration)
        .cast(pl.Int32),
        recording=pl.coalesce(
            get_column("recording"),
            pl.when(get_column("userfield").str.starts_with("audio:")).then(
                get_column("userfield").str.strip_prefix("audio:")
            ),
        ),
    )
