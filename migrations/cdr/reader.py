"""Runs the CDR pipeline over one source, and collects warnings about its data quality."""

from collections.abc import Iterator
from copy import copy
from datetime import datetime
from functools import partial

import polars as pl

from domain.errors import InvalidInputError
from domain.messages import Message, make_message, make_plural_message
from migrations.cdr.column_detection import detect_columns_by_content
from migrations.cdr.date_order_inference import infer_date_order
from migrations.cdr.delimited_parser import DelimitedParser
from migrations.cdr.options import CdrReadOptions
from migrations.cdr.prefetch import prefetch_items
from migrations.cdr.row_validation import ValidatedRows, validate_rows
from migrations.cdr.rows import ParsedRows, RejectedRows
from migrations.cdr.sources import CdrSource
from migrations.cdr.time_zone_inference import TimeZoneDetector
from migrations.cdr.time_zones import SourceTimeZone, convert_to_utc
from migrations.cdr.timing_columns import AmbiguousDateOrderError

_FREEPBX_EXPORT_LIMIT = 100
_MAX_UNRECOGNISED_ROWS = 2000
"""A file that starts with this many unrecognised rows is not a CDR file."""
MAX_MALFORMED_ROW_COUNT = 10_000
"""A file may exceed this only while most of its rows can be split into columns."""


class CdrReader:
    """Reads one source. Iterate fully before calling `resolve_time_zone` or `iter_warnings`."""

    def __init__(self, source: CdrSource, options: CdrReadOptions, now: datetime) -> None:
        self.source = source
        self._options = options
        self._now = now
        self.format: str | None = None
        self.row_count = self._malformed_row_count = 0
        self._zone_detector = TimeZoneDetector()
        self._rounded_number_lines: list[int] = []
        self._lacks_linkedid = False

    def __iter__(self) -> Iterator[pl.DataFrame | RejectedRows]:
        """Yield frames of legs and rejected rows. Times are local: see `resolve_time_zone`.

        Three threads share the work evenly: one parses, one validates, and the caller's builds the
        legs.
        """
        chunks = prefetch_items(self.source.read_chunks(self._options))
        for chunk in prefetch_items(
            rows if isinstance(rows, RejectedRows) else self._validate_rows(rows) for rows in chunks
        ):
            results = [chunk] if isinstance(chunk, RejectedRows) else self._collect_results(chunk)
            for result in results:
                if height := (result.frame if isinstance(result, RejectedRows) else result).height:
                    self.row_count += height
                    yield result
            if self.format is None and self.row_count > _MAX_UNRECOGNISED_ROWS:
                return
            if isinstance(chunk, RejectedRows):
                self._count_malformed_rows(chunk)

    def _count_malformed_rows(self, rejects: RejectedRows) -> None:
        self._malformed_row_count += len(rejects.frame)
        if self._malformed_row_count > max(MAX_MALFORMED_ROW_COUNT, self.row_count // 2):
            message = make_message(
                "More than {limit} rows, up to line {line}, cannot be split into the file's "
                "columns. Remove them, or import them as a separate file.",
                limit=MAX_MALFORMED_ROW_COUNT,
                line=rejects.frame.select(pl.max("line")).item(),
            )
            raise InvalidInputError(message)

    def _validate_rows(self, rows: ParsedRows) -> ValidatedRows:
        try:
            validated = validate_rows(rows, self._options)
        except AmbiguousDateOrderError:
            chunks = copy(self.source).read_chunks(self._options)
            order = infer_date_order(chunks, self._now)
            self._options = self._options.model_copy(update={"date_order": order})
            validated = validate_rows(rows, self._options)
        self._lacks_linkedid |= "peer_channel" in rows.cells and "call_key" not in rows.cells
        self._rounded_number_lines += validated.rounded_number_lines.to_list()
        return validated

    def _collect_results(self, validated: ValidatedRows) -> list[pl.DataFrame | RejectedRows]:
        legs = validated.legs.collect()
        self.format = self.format or validated.format
        self._zone_detector.observe_legs(legs)
        return [legs, validated.rejects]

    def resolve_time_zone(self, site_zone: str) -> SourceTimeZone:
        return self._zone_detector.resolve_time_zone(self._options.time_zone, site_zone)

    def iter_warnings(self) -> Iterator[Message]:
        yield from self._zone_detector.warnings
        block_reader = self.source.block_reader
        if block_reader and block_reader.invalid_byte_count:
            warning = make_plural_message(
                "{count} stray byte is not text, and was stored as \ufffd.",
                "{count} stray bytes are not text, and were stored as \ufffd.",
                block_reader.invalid_byte_count,
            )
            yield make_message("{message} If names are misread, use --encoding.", message=warning)
        elif block_reader and block_reader.encoding == "cp1252" and not self._options.encoding:
            yield make_message("Some bytes are not UTF-8, and were read as cp1252. See --encoding.")
        if self._rounded_number_lines:
            yield make_plural_message(
                "{count} row has a number that a spreadsheet rounded, such as 1.01E+09 "
                "(line {line}). The number was left empty; import the original file if you can.",
                "{count} rows have a number that a spreadsheet rounded, such as 1.01E+09 "
                "(first on line {line}). The numbers were left empty; import the original file "
                "if you can.",
                len(self._rounded_number_lines),
                line=min(self._rounded_number_lines),
            )
        if self._lacks_linkedid:
            yield make_message(
                "There is no linkedid, so a transferred or queued call may count as several: "
                "expect 5 to 25% too many calls. Rows and billed seconds are exact."
            )
        if self.format == "freepbx" and self.row_count == _FREEPBX_EXPORT_LIMIT:
            yield make_message(
                "There are exactly 100 rows, where FreePBX's export stops by default. "
                "Raise its result limit and export again."
            )


def parse_master_csv(lines: bytes, zone: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the legs (in UTC) and rejects of complete `lines` of Asterisk's Master.csv."""
    options = CdrReadOptions(format="asterisk", date_order="ymd")
    text = lines.replace(b"\0", b"").replace(b"\r", b"").decode(errors="replace").encode()
    legs = []
    rejects = [RejectedRows.from_lines("columns", []).frame]
    for chunk in DelimitedParser(partial(detect_columns_by_content, options=options)).parse_block(
        text, 1
    ):
        if isinstance(chunk, ParsedRows):
            validated = validate_rows(chunk, options)
            legs.append(convert_to_utc(validated.legs.collect(), SourceTimeZone(zone)))
            chunk = validated.rejects
        rejects.append(chunk.frame)
    return pl.concat(legs).sort("line") if legs else pl.DataFrame(), pl.concat(rejects)
