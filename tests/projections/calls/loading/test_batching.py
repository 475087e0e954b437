"""Merging a month in batches yields the same calls as merging it in one pass."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from unittest.mock import patch

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from migrations.cdr.reader import parse_master_csv
from projections.calls.loading import batching
from projections.calls.loading.batching import Batch
from projections.calls.loading.call_grouping import MAX_LEG_GAP, merge_legs
from projections.calls.loading.loader import assign_leg_ids
from projections.calls.loading.spool import Spool
from projections.calls.loading.time_range import TimeRange
from tests.support.call_records import ALL_COLUMNS, CLASSIC_COLUMNS, format_master_csv, make_cdr

MARCH = TimeRange(datetime(2025, 3, 1, tzinfo=UTC), datetime(2025, 4, 1, tzinfo=UTC))
LEG_GAPS = (timedelta(minutes=1), MAX_LEG_GAP, MAX_LEG_GAP + timedelta(seconds=1))
MAX_BATCH_ROWS = 24


def make_call_records(gaps_per_call):
    """Build one call every five hours, with an additional leg after each of its gaps."""
    records = []
    for call_index, gaps in enumerate(gaps_per_call):
        started_at, link_fields = datetime(2025, 3, 2) + timedelta(hours=5 * call_index), {}
        for gap in (timedelta(), *gaps):
            started_at += gap
            records.append(make_cdr(len(records) + 1, str(started_at), "UTC", **link_fields))
            link_fields = {"linkedid": records[-1]["linkedid"]}
    return sorted(records, key=lambda leg: leg["start"])


def parse_legs(records, file_id=1, columns=ALL_COLUMNS):
    legs, _ = parse_master_csv(format_master_csv(*records, columns=columns).encode(), "UTC")
    return assign_leg_ids(legs.drop("line").with_row_index("row"), 1000 * file_id, file_id)


def split_into_batches(*file_frames):
    with closing(Spool()) as spool, patch.object(batching, "MAX_MERGE_ROWS", MAX_BATCH_ROWS):
        spooled_batches = [
            Batch.write_to_spool(spool, chunk)
            for legs in file_frames
            for chunk in legs.iter_slices(4)
        ]
        return list(batching.iter_merge_batches(spooled_batches))


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.sampled_from(LEG_GAPS), max_size=2), min_size=25, max_size=30),
    st.sampled_from([ALL_COLUMNS, f"{CLASSIC_COLUMNS} uniqueid", CLASSIC_COLUMNS]),
    st.booleans(),
)
def test_batches_keep_call_legs_and_duplicates_together(gaps_per_call, columns, shuffled):
    records = make_call_records(gaps_per_call)
    originals, copies = parse_legs(records), parse_legs(records[::3], file_id=2, columns=columns)
    if shuffled:
        originals = originals.sample(fraction=1, shuffle=True, seed=1)
    expected = merge_legs(pl.concat([originals, copies]), MARCH)

    merges = [merge_legs(batch, MARCH) for batch in split_into_batches(originals, copies)]

    assert sum(part.duplicate_count for part in merges) == expected.duplicate_count == len(copies)
    assert_frame_equal(
        pl.concat(part.calls for part in merges).sort("id"), expected.calls.sort("id")
    )


def test_sorted_month_yields_ordered_bounded_batches():
    batches = split_into_batches(parse_legs(make_call_records([[]] * 100)))

    time_ranges = [TimeRange.from_timestamps(batch["started_at"]) for batch in batches]
    assert all(earlier.until <= later.since for earlier, later in pairwise(time_ranges))
    assert sum(map(len, batches)) == 100
    assert max(map(len, batches)) <= MAX_BATCH_ROWS


def test_shuffled_month_yields_bounded_batches():
    batches = split_into_batches(
        parse_legs(make_call_records([[]] * 100)).sample(fraction=1, shuffle=True, seed=1)
    )

    assert sum(map(len, batches)) == 100
    assert max(map(len, batches)) <= MAX_BATCH_ROWS
