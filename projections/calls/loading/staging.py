"""An import's first phase: reads and validates every file before anything is stored."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cached_property, partial
from itertools import chain

import polars as pl

from domain.errors import InvalidInputError, SwitchbookError
from domain.messages import Message, format_truncated_list, make_message
from migrations.cdr.column_detection import build_unrecognised_format_error
from migrations.cdr.options import CdrReadOptions
from migrations.cdr.reader import CdrReader
from migrations.cdr.rows import RejectedRows, make_reject_message
from migrations.cdr.sources import CdrSource, concatenate_small_files
from migrations.cdr.time_zones import SourceTimeZone, convert_to_utc
from projections.calls.import_models import CdrFileReport, RejectedRow
from projections.calls.loading.batching import (
    MAX_BATCH_ROWS,
    Batch,
    coalesce_batches,
    count_batch_rows,
    read_batches,
)
from projections.calls.loading.loader import assign_leg_ids
from projections.calls.loading.spool import FrameReader, Spool, copy_frame
from projections.calls.loading.time_range import SEARCH_MARGIN, TimeRange

ProgressCallback = Callable[[float], None]
"""Receives the completed fraction, from 0 to 1."""


class ImportStaging:
    """The spooled legs, rejected rows, file reports and warnings of one import."""

    def __init__(self, spool: Spool, site_zone: str, now: datetime) -> None:
        self._spool = spool
        self._site_zone = site_zone
        self._now = now
        self._batches: dict[int, list[Batch]] = {}
        """By file index. Their ranges are in the file's local time, less than a day from UTC."""
        self._rejects: list[tuple[CdrSource, FrameReader]] = []
        self.files: list[CdrFileReport] = []
        self._zones: list[SourceTimeZone] = []
        self._warnings: dict[str, tuple[Message, list[str]]] = {}
        self.leg_count = 0
        self.rejected_count = 0

    def read_sources(
        self, sources: Sequence[CdrSource], options: CdrReadOptions, progress: ProgressCallback
    ) -> None:
        """Read and spool `sources`. An error's message is prefixed with its file's name."""
        sources = list(concatenate_small_files(sources))
        sizes = [source.size for source in sources]
        completed_bytes = 0
        total_bytes = sum(sizes) or 1
        for source, size in zip(sources, sizes, strict=True):
            try:
                for _ in self._read_source(CdrReader(source, options, self._now)):
                    progress((completed_bytes + source.bytes_read) / total_bytes)
            except SwitchbookError as error:
                field = error.field_errors[0].field if error.field_errors else None
                raise type(error)(
                    _prefix_file_names([source.name], error.message), field=field
                ) from None
            completed_bytes += size
        if not self.files:
            raise InvalidInputError(
                self.warnings[0] if self.warnings else make_message("There is no file to read.")
            )

    def _read_source(self, reader: CdrReader) -> Iterator[None]:
        """Spool one file, yielding after each block so that the caller can report progress."""
        source = reader.source
        rejects = []
        for block in reader:
            if isinstance(block, RejectedRows):
                rejects.append((len(block.frame), self._spool.write_frame(block.frame)))
            else:
                self._spool_legs(block)
            yield
        if reader.format is None:
            if not source.found_in_directory and reader.row_count:
                raise build_unrecognised_format_error()
            self._add_warning(source, make_message("No call records were found."))
            if reader.row_count:
                return
        self.rejected_count += sum(count for count, _ in rejects)
        self._rejects += [(source, read_frame) for _, read_frame in rejects]
        zone = reader.resolve_time_zone(self._site_zone)
        format = reader.format or "empty"
        self._zones.append(zone)
        self.files.append(
            CdrFileReport(
                name=source.name, format=format, time_zone=zone.name, rows=reader.row_count
            )
        )
        for warning in reader.iter_warnings():
            self._add_warning(source, warning)

    def _add_warning(self, source: CdrSource, warning: Message) -> None:
        self._warnings.setdefault(str(warning), (warning, []))[1].append(source.name)

    @property
    def warnings(self) -> list[Message]:
        return [_prefix_file_names(names, warning) for warning, names in self._warnings.values()]

    def _spool_legs(self, legs: pl.DataFrame) -> None:
        legs = legs.drop("line").with_row_index("row", self.leg_count)
        self.leg_count += len(legs)
        months = list(TimeRange.from_timestamps(legs["clock"]).iter_months())
        month = pl.col("clock").dt.truncate("1mo")
        monthly_legs = (
            [legs]
            if len(months) == 1
            else (rows for _, rows in legs.group_by(month, maintain_order=True))
        )
        for rows in monthly_legs:
            self._batches.setdefault(len(self.files), []).extend(
                Batch.from_timestamps(chunk["clock"], self._spool.write_frame(chunk))
                for chunk in rows.iter_slices(MAX_BATCH_ROWS)
            )

    @cached_property
    def months(self) -> list[TimeRange]:
        """Every UTC month in which the legs could change something."""
        return sorted(
            {
                month
                for time_range in self._local_time_ranges
                for month in time_range.with_margin.with_margin.iter_months()
            }
        )

    def iter_leg_readers(self, time_range: TimeRange, first_id: int) -> Iterator[FrameReader]:
        """Yield readers of the legs in `time_range`, in UTC and with ids. Any may be empty."""

        def read_legs(file_index: int, group: list[Batch]) -> pl.DataFrame:
            legs = convert_to_utc(read_batches(group), self._zones[file_index]).filter(
                time_range.filter_expression
            )
            if len(legs) < count_batch_rows(group) // 2:
                legs = copy_frame(legs)
            return assign_leg_ids(legs, first_id, file_index + 1)

        for file_index, batches in self._batches.items():
            for group in coalesce_batches(
                batch for batch in batches if batch.time_range.with_margin.overlaps(time_range)
            ):
                yield partial(read_legs, file_index, group)

    def release_month(self, month: TimeRange) -> None:
        """Drop the batches that only `month` and earlier months needed."""
        needed_since = month.until - SEARCH_MARGIN
        self._batches = {
            file_index: [
                batch for batch in batches if batch.time_range.with_margin.until > needed_since
            ]
            for file_index, batches in self._batches.items()
        }

    @cached_property
    def time_range(self) -> TimeRange | None:
        """From the first leg's start to the last's, or None if there are no legs."""
        if not self.leg_count:
            return None
        boundary_readers = (
            self.iter_leg_readers(TimeRange(boundary, boundary).with_margin, 0)
            for boundary in TimeRange.from_ranges(self._local_time_ranges)
        )
        start_times = (read_frame()["started_at"] for read_frame in chain(*boundary_readers))
        return TimeRange.from_ranges(
            [TimeRange.from_timestamps(timestamps) for timestamps in start_times if len(timestamps)]
        )

    @property
    def _local_time_ranges(self) -> list[TimeRange]:
        return [batch.time_range for batches in self._batches.values() for batch in batches]

    def iter_rejected_rows(self) -> Iterator[RejectedRow]:
        for source, read_frame in self._rejects:
            for position, reason, value in read_frame().iter_rows():
                name, line = source.locate_line(position)
                yield RejectedRow(file=name, line=line, reason=make_reject_message(reason, value))


def _prefix_file_names(file_names: Sequence[str], message: Message) -> Message:
    return make_message(
        "{file}: {message}", file=format_truncated_list(file_names), message=message
    )
