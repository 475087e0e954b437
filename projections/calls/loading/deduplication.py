"""Finds the legs that duplicate others. Stored legs have `file` 0, so they are the originals."""

from collections.abc import Iterable
from functools import reduce

import polars as pl

from migrations.cdr.formats import UNIQUE_ROW_SEQUENCE
from migrations.cdr.spreadsheet_repair import has_truncated_ids

_CONTENT_COLUMNS = (
    "channel",
    "peer_channel",
    "duration",
    "billed_seconds",
    "disposition",
    "application",
)
_ROW_INDEX = pl.int_range(pl.len())
_START_MINUTE = pl.col("started_at").dt.epoch("s") // 60
_LACKS_IDENTIFIERS = pl.col("uniqueid").is_null() & pl.col("channel").is_null()


def build_fallback_fingerprints(frames: Iterable[pl.DataFrame]) -> list[pl.Expr]:
    """Return the fingerprints that match a leg to its copy, if ids in `frames` are unreliable."""
    has_truncation = False
    lacks_id_values: set[bool] = set()
    lacks_identifiers_values: set[bool] = set()
    for legs in frames:
        has_truncation |= has_truncated_ids(legs["uniqueid"])
        lacks_id_values |= {*legs["uniqueid"].is_null().unique()}
        lacks_identifiers_values |= {*legs.select(_LACKS_IDENTIFIERS.unique()).to_series()}
    channel_fingerprint = pl.when(pl.col("channel").is_not_null()).then(build_channel_fingerprint())
    fingerprints: list[pl.Expr] = []
    if has_truncation or len(lacks_id_values) > 1:
        fingerprints.append(channel_fingerprint)
    if len(lacks_identifiers_values) > 1:
        fingerprints.append(_build_summary_fingerprint())
    return fingerprints


def _has_inconsistent_ids(legs: pl.DataFrame) -> bool:
    return 0 < legs["uniqueid"].null_count() < len(legs) or has_truncated_ids(legs["uniqueid"])


def _build_summary_fingerprint() -> pl.Expr:
    """Hash the values of a leg that even a report of a few columns retains."""
    numbers = (pl.col(party).str.strip_chars_start("+0") for party in ("caller", "dialled"))
    return _combine_hashes(_START_MINUTE, *numbers, *map(pl.col, ("duration", "billed_seconds")))


def build_channel_fingerprint() -> pl.Expr:
    """Hash the values that all copies of a leg with a channel share, whatever their ids."""
    return _combine_hashes(_START_MINUTE, *map(pl.col, ("channel", "peer_channel", "duration")))


def mark_duplicates(legs: pl.DataFrame) -> pl.DataFrame:
    """Add the column `original`: the id of the leg that this one duplicates, or null."""
    legs = _mark_matching_duplicates(legs)
    if legs.select(_LACKS_IDENTIFIERS.n_unique()).item() < 2:
        return legs
    # A row with neither id nor channel is paired with one that has: stored first, then new.
    is_new = pl.col("file") > 0
    legs = _pair_unidentified_legs(legs, partition_by=is_new != _LACKS_IDENTIFIERS)
    return _pair_unidentified_legs(legs, partition_by=is_new)


def _pair_unidentified_legs(legs: pl.DataFrame, partition_by: pl.Expr) -> pl.DataFrame:
    id, file, pair_columns = (
        pl.col("id"),
        pl.col("file"),
        ("fingerprint", "partition", "occurrence"),
    )
    copies = (
        legs.filter(pl.col("original").is_null())
        .select(
            id,
            file,
            partition=partition_by,
            lacks_identifiers=_LACKS_IDENTIFIERS,
            fingerprint=_build_summary_fingerprint(),
        )
        .sort(id)
        .with_columns(
            occurrence=id.cum_count().over("fingerprint", "partition", "lacks_identifiers")
        )
        .with_columns(original=id.first().over(pair_columns))
        .filter(file != file.first().over(pair_columns))
        .select(id, "original")
    )
    original_id = id.replace_strict(*copies, default=None, return_dtype=pl.Int64)
    return legs.with_columns(pl.col("original").fill_null(original_id))


def _mark_matching_duplicates(legs: pl.DataFrame) -> pl.DataFrame:
    """Mark duplicates by exact identity or by content.

    A leg with a sequence is identified by that and its ids. One without is identified by its
    content, and by how often that content has already occurred in its own file.
    """
    has_id, started_at = pl.col("uniqueid").is_not_null(), pl.col("started_at")
    # If any ids were truncated or lost, the channel replaces the id.
    use_channel = pl.col("channel").is_not_null() & _has_inconsistent_ids(legs)
    is_identified = has_id | use_channel
    # With either, allow for a spreadsheet that dropped the seconds or a number's leading zero.
    start_key = started_at.dt.epoch("s") // pl.when(is_identified).then(60).otherwise(1)
    content = _combine_hashes(
        *map(pl.col, _CONTENT_COLUMNS),
        pl.when(~use_channel).then("uniqueid"),
        pl.col("dialled").str.strip_chars_start("+0"),
        pl.when(~is_identified).then(pl.col("caller").str.strip_chars_start("+0")),
    )
    value_hash = pl.when(sequence=UNIQUE_ROW_SEQUENCE).then("value_hash")
    exact_hash = _combine_hashes(*map(pl.col, ("call", "uniqueid", "sequence")), value_hash)
    fingerprints = legs.with_columns(value_hash=content).select(
        *("id", "file", "sequence"),
        content=_combine_hashes(pl.col("value_hash"), start_key),
        exact=pl.when(has_id & pl.col("sequence").is_not_null()).then(exact_hash),
    )
    repeated_columns = [
        name for name in ("content", "exact") if _has_duplicates(fingerprints[name].drop_nulls())
    ]
    if not repeated_columns:
        return legs.with_columns(original=pl.lit(None, pl.Int64))
    is_candidate = (
        pl.col(name).is_duplicated() & pl.col(name).is_not_null() for name in repeated_columns
    )
    copies = _find_duplicates(fingerprints.filter(pl.any_horizontal(is_candidate)).sort("id"))
    return legs.with_columns(
        original=pl.col("id").replace_strict(*copies, default=None, return_dtype=pl.Int64)
    )


def _combine_hashes(*values: pl.Expr) -> pl.Expr:
    """The result is never stored, so it need not be stable across versions of Polars."""
    return reduce(lambda combined_hash, value: combined_hash.hash(1) ^ value.hash(), values)


def _has_duplicates(values: pl.Series) -> bool:
    return values.n_unique() < len(values)


def _find_run_start(*columns: str) -> pl.Expr:
    """Index the first row of each run of equal `columns`. Many times faster than `over`."""
    starts_run = pl.any_horizontal(
        pl.col(name).ne_missing(pl.col(name).shift()) for name in columns
    )
    return pl.when(starts_run).then(_ROW_INDEX).forward_fill()


def _find_duplicates(legs: pl.DataFrame) -> pl.DataFrame:
    id, sequence, is_new = pl.col("id"), pl.col("sequence"), pl.col("file") > 0
    original = pl.col("original")
    legs = legs.with_columns(
        original=pl.when(pl.col("exact").is_not_null()).then(id.min().over("exact"))
    )
    is_exact_copy = (is_new & (original < id)).fill_null(False)
    remaining_legs = legs.filter(~is_exact_copy).sort("content", "file", "id")
    first_index = _find_run_start("content", "occurrence")
    has_other_sequence = (sequence != sequence.gather(first_index)).fill_null(False)
    content_copies = (
        remaining_legs.with_columns(occurrence=_ROW_INDEX - _find_run_start("content", "file"))
        .sort("content", "occurrence", "id")
        .with_columns(original=pl.when(~has_other_sequence).then(id.gather(first_index)))
        .filter(is_new & (original < id))
    )
    return pl.concat(
        copies.select(id, original) for copies in (legs.filter(is_exact_copy), content_copies)
    )
