"""Regroups legs into batches of bounded size that keep each call and its copies together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import polars as pl

from projections.calls.loading.call_grouping import MAX_LEG_GAP
from projections.calls.loading.deduplication import build_fallback_fingerprints
from projections.calls.loading.spool import FrameReader, Spool
from projections.calls.loading.time_range import TimeRange

MAX_BATCH_ROWS = 60_000
MAX_MERGE_ROWS = 200_000
_MAX_HASH_BUCKETS = 32
_MAX_PARTITION_DEPTH = 6


@dataclass(frozen=True)
class Batch:
    """A frame of legs that can be read on demand, with its time range and row count."""

    time_range: TimeRange
    row_count: int
    read: FrameReader

    @classmethod
    def from_timestamps(cls, timestamps: pl.Series, read: FrameReader) -> "Batch":
        return cls(TimeRange.from_timestamps(timestamps), len(timestamps), read)

    @classmethod
    def write_to_spool(cls, spool: Spool, legs: pl.DataFrame) -> "Batch":
        return cls.from_timestamps(legs["started_at"], spool.write_frame(legs))


def count_batch_rows(batches: Iterable[Batch]) -> int:
    return sum(batch.row_count for batch in batches)


def read_batches(batches: Iterable[Batch]) -> pl.DataFrame:
    return pl.concat((batch.read() for batch in batches), how="diagonal")


def coalesce_batches(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    """Group small batches up to `MAX_BATCH_ROWS`, because each step has a fixed cost."""
    group: list[Batch] = []
    row_count = 0
    for batch in batches:
        if group and row_count + batch.row_count > MAX_BATCH_ROWS:
            yield group
            group, row_count = [], 0
        group.append(batch)
        row_count += batch.row_count
    if group:
        yield group


def build_partition_key(readers: Sequence[FrameReader]) -> pl.Expr:
    """Build a hash that is equal for the legs of one call, and for copies of one leg.

    A copy from a file without linkedids is keyed by its uniqueid, so it follows that id's call.
    """
    key, id = pl.col("call_key"), pl.col("uniqueid")
    linked_ids = pl.concat(
        read().select(id, key).filter(id != key).select(id.hash(), key.hash()) for read in readers
    ).unique("uniqueid")
    partition_key = key.hash().replace(*linked_ids) if len(linked_ids) else key.hash()
    partition_key = (
        pl.when(key.str.starts_with("#")).then(pl.col("started_at").hash()).otherwise(partition_key)
    )
    fingerprints = build_fallback_fingerprints(read() for read in readers)
    return (
        _join_by_fingerprints(fingerprints, readers, partition_key)
        if fingerprints
        else partition_key
    )


def _join_by_fingerprints(
    fingerprints: list[pl.Expr], readers: Sequence[FrameReader], partition_key: pl.Expr
) -> pl.Expr:
    """Merge partitions whose legs share a fingerprint: ids cannot find a copy that lost them."""
    component = pl.col("component")
    legs = pl.concat(
        read().select(key=partition_key, fingerprint=fingerprint).drop_nulls()
        for read in readers
        for fingerprint in fingerprints
    )
    legs = legs.filter(pl.col("fingerprint").is_duplicated()).with_columns(component="key")
    while True:
        linked_legs = legs.with_columns(component.min().over("fingerprint"))
        linked_legs = linked_legs.with_columns(component.min().over("key"))
        if linked_legs.equals(legs):
            break
        legs = linked_legs
    remapped_keys = legs.filter(component != pl.col("key")).select("key", component).unique("key")
    return partition_key.replace(*remapped_keys) if len(remapped_keys) else partition_key


def iter_merge_batches(batches: list[Batch]) -> Iterator[pl.DataFrame]:
    """Yield all legs in frames of bounded size that never split a call or a set of copies.

    The sweep is in time order, and carries over the calls that the next batch could extend. It
    empties `batches`.
    """
    batches.sort(key=lambda batch: batch.time_range.since, reverse=True)
    pending: list[Batch] = []
    with closing(Spool()) as spool:
        while batches:
            if pending and count_batch_rows(pending) + batches[-1].row_count > MAX_MERGE_ROWS:
                if len(
                    complete_legs := _take_complete_calls(
                        pending, batches[-1].time_range.since, spool
                    )
                ):
                    yield complete_legs
                if count_batch_rows(pending) > MAX_MERGE_ROWS // 2:
                    break
            pending.append(batches.pop())
        yield from _partition_by_hash([*_drain_batches(pending), *_drain_batches(batches)], depth=0)


def _take_complete_calls(pending: list[Batch], before: datetime, spool: Spool) -> pl.DataFrame:
    """Remove and return the calls in `pending` that no leg from `before` onward can affect."""
    legs = read_batches(_drain_batches(pending))
    partition_keys = legs.select(build_partition_key([legs.clone])).to_series()
    is_open = partition_keys.is_in(
        partition_keys.filter(legs["started_at"] >= before - MAX_LEG_GAP).implode()
    )
    if is_open.any():
        pending.append(Batch.write_to_spool(spool, legs.filter(is_open)))
    return legs.filter(~is_open)


def _partition_by_hash(batches: list[Batch], depth: int) -> Iterator[pl.DataFrame]:
    """Split legs that are out of order, or too many in one day, into hash buckets on disk."""
    # Only one enormous call, which cannot be split, reaches the maximum depth.
    if count_batch_rows(batches) <= MAX_MERGE_ROWS or depth == _MAX_PARTITION_DEPTH:
        if batches:
            yield read_batches(_drain_batches(batches))
        return
    # Batches of about half the limit, because one is merged while another is stored.
    bucket_count = min(2 * count_batch_rows(batches) // MAX_MERGE_ROWS + 1, _MAX_HASH_BUCKETS)
    readers = [partial(read_batches, group) for group in coalesce_batches(_drain_batches(batches))]
    bucket = build_partition_key(readers).hash(depth + 1) % bucket_count
    buckets: dict[object, list[Batch]] = defaultdict(list)
    with closing(Spool()) as spool:
        while readers:
            for bucket_index, legs in readers.pop(0)().group_by(bucket=bucket):
                buckets[bucket_index].append(Batch.write_to_spool(spool, legs))
        for bucket_batches in buckets.values():
            yield from _partition_by_hash(bucket_batches, depth + 1)


def _drain_batches(batches: list[Batch]) -> Iterator[Batch]:
    while batches:
        yield batches.pop(0)
