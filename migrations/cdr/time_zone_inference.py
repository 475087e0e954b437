"""Infers the time zone of a file's local times from its Asterisk unique IDs.

An ID starts with the UTC epoch at which its channel was created, so a row's local start minus that
epoch is its UTC offset. The detector counts rows by local quarter hour and offset, and selects the
zone that contradicts the fewest rows. Quarter hours that still contradict it become per-quarter
overrides, with a warning.

An `observed` frame has the columns `quarter`, `observed_offset` (seconds) and `rows`.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from domain.errors import InvalidInputError
from domain.messages import Message, make_message
from migrations.cdr.time_zones import (
    DST_FOLDS,
    QUARTER_HOUR_SECONDS,
    SourceTimeZone,
    compute_utc_offset,
    format_utc_offset,
)

_MAX_OFFSET_SECONDS = 14 * 3600
_QUARTER_HOURS_PER_DAY = 96
_MIN_STABLE_QUARTER_HOURS = 3
# A row starts when its channel is created, or shortly after. A spreadsheet may round it down.
_EARLY_TOLERANCE_SECONDS = 60
_LATE_TOLERANCE_SECONDS = 120
_MAX_MISMATCH_RATIO = 0.01


class TimeZoneDetector:
    """Counts rows by local quarter hour and observed UTC offset."""

    def __init__(self) -> None:
        self._observed_offsets: list[pl.DataFrame] = []
        self._quarters_without_ids: list[pl.DataFrame] = []
        self._id_row_count = 0
        self.warnings: list[Message] = []

    def observe_legs(self, legs: pl.DataFrame) -> None:
        """Record the offsets of those `legs` whose timestamps state none."""
        local_legs = legs.select("clock", "epoch", "offset").filter(pl.col("offset").is_null())
        if local_legs.is_empty():
            return
        self._id_row_count += local_legs["epoch"].count()
        seconds = pl.col("clock").dt.epoch("s")
        if local_legs["epoch"].has_nulls():
            legs_without_ids = local_legs.filter(pl.col("epoch").is_null())
            self._quarters_without_ids.append(
                legs_without_ids.select(quarter=(seconds // QUARTER_HOUR_SECONDS).unique())
            )
        difference = seconds - pl.col("epoch") + _EARLY_TOLERANCE_SECONDS
        is_plausible_offset = (
            difference % QUARTER_HOUR_SECONDS <= _EARLY_TOLERANCE_SECONDS + _LATE_TOLERANCE_SECONDS
        ) & (difference.abs() <= _MAX_OFFSET_SECONDS + QUARTER_HOUR_SECONDS)
        quarter_offset = pl.struct(
            quarter=seconds // QUARTER_HOUR_SECONDS,
            observed_offset=difference // QUARTER_HOUR_SECONDS * QUARTER_HOUR_SECONDS,
        )
        runs = (
            local_legs.filter(is_plausible_offset)
            .select(run=quarter_offset.rle())
            .unnest("run")
            .unnest("value")
        )
        self._observed_offsets.append(
            runs.group_by("quarter", "observed_offset").agg(rows=pl.col("len").sum())
        )

    def resolve_time_zone(self, requested_zone: str | None, site_zone: str) -> SourceTimeZone:
        """Return `requested_zone` or the inferred zone, preferring `site_zone` on a tie.

        Raises:
            InvalidInputError: the zone is neither requested nor inferable, or the IDs contradict
                `requested_zone`.
        """
        if not self._observed_offsets:
            return SourceTimeZone("UTC")
        observed = (
            pl.concat(self._observed_offsets)
            .group_by("quarter", "observed_offset")
            .sum()
            .sort("quarter", "observed_offset")
        )
        if _count_rows(observed) * 2 <= self._id_row_count:
            if requested_zone:
                return SourceTimeZone(requested_zone)
            raise _build_unknown_zone_error(site_zone)
        name = requested_zone or _select_best_zone(
            _iter_candidate_zones(site_zone, observed), observed
        )
        if not requested_zone and self._quarters_without_ids:
            quarters_without_ids = pl.concat(self._quarters_without_ids).unique()
            if _has_competing_zone(
                name, _iter_candidate_zones(site_zone, observed), observed, quarters_without_ids
            ):
                raise _build_unknown_zone_error(site_zone)
        mismatches = _find_offset_mismatches(name, observed)
        if mismatches.is_empty():
            return SourceTimeZone(name)
        quarter, offset, _ = mismatches.row(0)
        mismatch_values = {
            "time": f"{_convert_quarter_to_datetime(quarter):%Y-%m-%d %H:%M}",
            "offset": format_utc_offset(offset),
        }
        if requested_zone and _count_rows(mismatches) > _count_rows(observed) * _MAX_MISMATCH_RATIO:
            message = make_message(
                "The times are not in {zone}: the ids of the calls at {time} show {offset}. "
                "Leave out --time-zone, or correct it.",
                zone=requested_zone,
                **mismatch_values,
            )
            raise InvalidInputError(message, field="time_zone")
        self.warnings.append(
            make_message(
                "The PBX was not always set to {zone}: at {time} its ids show {offset}. "
                "Such calls were placed by their ids.",
                zone=str(SourceTimeZone(name)),
                **mismatch_values,
            )
        )
        return SourceTimeZone(
            name, dict(mismatches.select("quarter", "observed_offset").iter_rows())
        )


def _build_unknown_zone_error(site_zone: str) -> InvalidInputError:
    message = make_message(
        "The times carry no zone, and the file does not show one. Give the old PBX's "
        "with --time-zone, such as --time-zone {zone}.",
        zone=site_zone,
    )
    return InvalidInputError(message, field="time_zone")


def _has_competing_zone(
    name: str, zones: Iterator[str], observed: pl.DataFrame, other: pl.DataFrame
) -> bool:
    """Return True if a zone fits `observed` as well as `name` but differs in `other` quarters."""
    mismatch_count = _count_rows(observed.filter(~_is_offset_consistent(name)))
    other = other.with_columns(
        observed_offset=compute_utc_offset(name, pl.col("quarter"), "earliest")
    ).drop_nulls()
    return any(
        len(other.filter(~_is_offset_consistent(zone)))
        and _count_rows(observed.filter(~_is_offset_consistent(zone))) <= mismatch_count
        for zone in zones
    )


def _is_offset_consistent(zone: str) -> pl.Expr:
    offsets = (compute_utc_offset(zone, pl.col("quarter"), fold) for fold in DST_FOLDS)
    return pl.any_horizontal(pl.col("observed_offset") == offset for offset in offsets).fill_null(
        False
    )


def _select_best_zone(zones: Iterator[str], observed: pl.DataFrame) -> str:
    """Return the first of `zones` with the fewest mismatching rows.

    Zones that agree on every hour of the file produce the same calls.
    """
    mismatch_counts = {}
    for zone in zones:
        mismatch_counts[zone] = _count_rows(observed.filter(~_is_offset_consistent(zone)))
        if not mismatch_counts[zone]:
            break
    return min(mismatch_counts, key=mismatch_counts.__getitem__)


def _find_offset_mismatches(zone: str, observed: pl.DataFrame) -> pl.DataFrame:
    """Return the quarter hours whose smallest observed offset contradicts `zone`.

    A later leg of a long call shows too large an offset, so short runs of those near consistent
    rows are ignored.
    """
    quarter, offset = pl.col("quarter"), pl.col("observed_offset")
    consistent_quarter = pl.when("agrees").then(quarter)
    nearest_distance = pl.min_horizontal(
        quarter - consistent_quarter.forward_fill(), consistent_quarter.backward_fill() - quarter
    )
    is_later_leg = (
        (offset > compute_utc_offset(zone, quarter, "earliest"))
        & (pl.len().over("run") < _MIN_STABLE_QUARTER_HOURS)
        & (nearest_distance <= _QUARTER_HOURS_PER_DAY)
    )
    return (
        observed.unique("quarter", keep="first", maintain_order=True)
        .with_columns(agrees=_is_offset_consistent(zone), run=offset.rle_id())
        .filter(~pl.col("agrees") & ~is_later_leg.fill_null(False))
        .drop("agrees", "run")
    )


def _iter_candidate_zones(site_zone: str, observed: pl.DataFrame) -> Iterator[str]:
    """Yield `site_zone`, a fixed offset, then each named zone with the most common offset."""
    yield site_zone
    modal_rows = observed.filter(observed_offset=pl.col("observed_offset").mode().min())
    quarter, offset, _ = modal_rows.row(len(modal_rows) // 2)
    if offset % 3600 == 0 and offset >= -12 * 3600:
        yield f"Etc/GMT{-offset // 3600:+}" if offset else "UTC"
    timestamp = datetime.fromtimestamp(quarter * QUARTER_HOUR_SECONDS - offset, UTC)
    for zone in _list_zone_names():
        if timestamp.astimezone(ZoneInfo(zone)).replace(tzinfo=UTC) == _convert_quarter_to_datetime(
            quarter
        ):
            yield zone


@cache
def _list_zone_names() -> list[str]:
    return sorted(zone for zone in available_timezones() if "/" in zone)


def _convert_quarter_to_datetime(quarter: int) -> datetime:
    return datetime.fromtimestamp(quarter * QUARTER_HOUR_SECONDS, UTC)


def _count_rows(observed: pl.DataFrame) -> int:
    return int(observed["rows"].sum())
