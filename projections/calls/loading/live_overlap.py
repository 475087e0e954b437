"""Keeps an import from storing the live PBX's calls a second time, under another PBX name."""

import polars as pl

from domain.errors import ConflictError
from domain.messages import make_message
from projections.calls.live_pbx import LIVE_PBX_NAME
from projections.calls.loading.deduplication import build_channel_fingerprint
from projections.calls.loading.frame_io import (
    IN_TIME_RANGE_SQL,
    UTC_TIMESTAMP,
    count_nearby_calls,
    read_frames,
)
from projections.calls.loading.time_range import TimeRange
from store.database import Connection

_ROUTED_CALL_PATTERN = r"(^|;)change=\d{1,18}(;|$)"
_FINGERPRINT_SCHEMA = {
    "started_at": UTC_TIMESTAMP,
    "duration": pl.Int32,
    **dict.fromkeys(("channel", "peer_channel"), pl.String),
}


def read_live_fingerprints(connection: Connection, time_range: TimeRange) -> pl.Series:
    """Return each live leg's channel fingerprint. The totals avoid scanning months with none."""
    fingerprints = [pl.Series(dtype=pl.UInt64)]
    if count_nearby_calls(connection, LIVE_PBX_NAME, time_range):
        from_clause = f"FROM legs WHERE {IN_TIME_RANGE_SQL} AND channel IS NOT NULL"
        frames = read_frames(
            connection,
            from_clause,
            {"pbx": LIVE_PBX_NAME, **time_range._asdict()},
            _FINGERPRINT_SCHEMA,
        )
        fingerprints += [legs.select(build_channel_fingerprint()).to_series() for legs in frames]
    return pl.concat(fingerprints)


def exclude_live_legs(legs: pl.DataFrame, live_fingerprints: pl.Series) -> pl.DataFrame:
    """Return `legs` without those in `live_fingerprints`.

    Raises:
        ConflictError: Switchbook routed a leg that is not loaded yet, so it would count twice.
    """
    if len(live_fingerprints):
        legs = legs.filter(~build_channel_fingerprint().is_in(live_fingerprints.implode()))
    if (is_routed := legs["userfield"].str.contains(_ROUTED_CALL_PATTERN)).any():
        first_time = TimeRange.from_timestamps(legs["started_at"].filter(is_routed)).since
        message = make_message(
            "Switchbook routed the call at {time} UTC, so it is loaded live, not imported. Have "
            "the server follow this file in SWITCHBOOK_CDR_DIR first, or leave such rows out.",
            time=f"{first_time:%Y-%m-%d %H:%M:%S}",
        )
        raise ConflictError(message)
    return legs
