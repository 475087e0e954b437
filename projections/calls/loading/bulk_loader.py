"""An import's second phase: merges the staged legs with the stored ones, and writes them."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue

import polars as pl

from migrations.cdr.prefetch import prefetch_items
from projections.calls.loading.batching import (
    MAX_MERGE_ROWS,
    Batch,
    count_batch_rows,
    iter_merge_batches,
)
from projections.calls.loading.call_grouping import MergeResult, merge_legs
from projections.calls.loading.frame_io import (
    LOOKUP_COLUMNS,
    count_nearby_calls,
    read_stored_legs,
)
from projections.calls.loading.live_overlap import exclude_live_legs, read_live_fingerprints
from projections.calls.loading.loader import LoadResult, MonthLoader
from projections.calls.loading.partitions import open_partition_writer
from projections.calls.loading.spool import FrameReader, Spool
from projections.calls.loading.staging import ImportStaging, ProgressCallback
from projections.calls.loading.time_range import TimeRange
from store.database import Connection, Database

WRITER_LOCK = 0xCD5
"""With an import's id, the advisory lock that each of its open transactions shares."""

_MAX_CONCURRENT_MONTHS = 4
_MAX_MONTHS_IN_MEMORY = 2
"""The other months are being indexed, which takes none of this process's memory."""
_MAX_LOOKUP_LEGS = 2 * MAX_MERGE_ROWS
"""Up to this many new legs in a month, only the stored legs related to them are read."""


@dataclass(frozen=True)
class BulkLoader:
    """Loads the staged legs month by month, on several connections at once."""

    database: Database
    staging: ImportStaging
    pbx: str
    totals_zone: str
    first_id: int
    """Stored legs have lower ids. With 0, the files are counted as if the store were empty."""
    import_id: int | None = None
    """None for a dry run."""
    _stop_event: threading.Event = field(default_factory=threading.Event)
    _idle_connections: SimpleQueue[Connection] = field(default_factory=SimpleQueue)
    _memory_semaphore: threading.Semaphore = field(
        default_factory=lambda: threading.Semaphore(_MAX_MONTHS_IN_MEMORY)
    )

    def load_months(self, progress: ProgressCallback) -> LoadResult:
        total = LoadResult()
        months = self.staging.months
        with ExitStack() as stack:
            for _ in months[:_MAX_CONCURRENT_MONTHS]:
                self._idle_connections.put(
                    self._configure_connection(stack.enter_context(self.database.connect()))
                )
            pool = stack.enter_context(ThreadPoolExecutor(_MAX_CONCURRENT_MONTHS))
            stack.callback(self._stop_event.set)
            for month, result in zip(months, pool.map(self._load_month, months), strict=True):
                self.staging.release_month(month)
                total.imported += result.imported
                total.duplicates += result.duplicates
                total.calls += result.calls
                total.monthly_totals += result.monthly_totals
                progress((total.imported + total.duplicates) / self.staging.leg_count)
        return total

    def _configure_connection(self, connection: Connection) -> Connection:
        connection.execute("SELECT pg_advisory_lock_shared(%s, %s)", [WRITER_LOCK, self.import_id])
        connection.execute("SET maintenance_work_mem = '192MB'")
        # Index builds need no parallel workers while other months keep the cores busy.
        if len(self.staging.months) > _MAX_CONCURRENT_MONTHS:
            connection.execute("SET max_parallel_maintenance_workers = 0")
        return connection

    def _load_month(self, month: TimeRange) -> LoadResult:
        result, live_result = LoadResult(), LoadResult()
        connection = self._idle_connections.get()
        loader = MonthLoader(
            connection, self.pbx, self.import_id, self.totals_zone, not self.import_id
        )
        try:
            with (
                open_partition_writer(connection, month, self.pbx, self.import_id) as partitions,
                self._memory_semaphore,
            ):
                loader.load_month(
                    partitions,
                    prefetch_items(self._iter_merges(connection, month, live_result)),
                    result,
                )
        finally:
            self._idle_connections.put(connection)
        result.duplicates += live_result.duplicates
        return result

    def _iter_merges(
        self, connection: Connection, month: TimeRange, live_result: LoadResult
    ) -> Iterator[MergeResult]:
        with closing(Spool()) as spool:
            for batch in iter_merge_batches(
                self._collect_batches(connection, month, live_result, spool)
            ):
                if self._stop_event.is_set():
                    raise InterruptedError
                yield merge_legs(batch, month)

    def _collect_batches(
        self, connection: Connection, month: TimeRange, live_result: LoadResult, spool: Spool
    ) -> list[Batch]:
        """Return the new legs, and the stored legs that are close enough in time to affect them."""
        if not (new_batches := list(self._iter_new_batches(connection, month, live_result))):
            return []
        new_range = TimeRange.from_ranges([batch.time_range for batch in new_batches])
        search_range = new_range.with_margin.intersect(month.with_margin)
        # A lookup is faster only if it leaves most of the stored legs unread.
        use_lookup = count_batch_rows(new_batches) <= min(
            count_nearby_calls(connection, self.pbx, search_range) // 2, _MAX_LOOKUP_LEGS
        )
        lookup_legs = (
            pl.concat(batch.read().select(LOOKUP_COLUMNS) for batch in new_batches)
            if use_lookup
            else None
        )
        stored_legs = read_stored_legs(
            connection, self.pbx, search_range, self.first_id, lookup_legs
        )
        return new_batches + [Batch.write_to_spool(spool, legs) for legs in stored_legs]

    def _iter_new_batches(
        self, connection: Connection, month: TimeRange, live_result: LoadResult
    ) -> Iterator[Batch]:
        """Yield the staged legs that are not live ones. Only `MAX_MERGE_ROWS` stay in memory."""
        live_fingerprints = read_live_fingerprints(connection, month.with_margin)
        remaining_rows = MAX_MERGE_ROWS

        def reread_legs(read_frame: FrameReader) -> pl.DataFrame:
            return exclude_live_legs(read_frame(), live_fingerprints)

        for read_frame in self.staging.iter_leg_readers(month.with_margin, self.first_id):
            staged_legs = read_frame()
            legs = exclude_live_legs(staged_legs, live_fingerprints)
            if len(legs) < len(staged_legs):
                staged_count = len(staged_legs.filter(month.filter_expression))
                live_result.duplicates += staged_count - len(legs.filter(month.filter_expression))
            remaining_rows -= len(legs)
            if len(legs):
                yield Batch.from_timestamps(
                    legs["started_at"],
                    legs.clone if remaining_rows >= 0 else partial(reread_legs, read_frame),
                )
