"""Opens delimited text, MySQL dumps and workbooks, optionally gzipped, as streams of rows."""

import gzip
import io
import re
import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

import polars as pl

from domain.errors import InvalidInputError, NotFoundError
from domain.messages import make_message, make_plural_message
from migrations.cdr.block_reader import BLOCK_BYTES, BlockReader
from migrations.cdr.column_detection import (
    ColumnLayout,
    detect_columns_by_content,
    detect_columns_by_header,
    get_known_headings,
)
from migrations.cdr.delimited_parser import (
    MAX_CHUNK_LINE_COUNT,
    SAMPLE_ROWS,
    ColumnDetector,
    DelimitedParser,
    count_title_rows,
    map_columns_to_fields,
)
from migrations.cdr.mysql_dump import is_dump, read_dump
from migrations.cdr.options import CdrReadOptions
from migrations.cdr.rows import NULL_VALUES, RowChunk
from migrations.spreadsheets.layout import (
    MAX_HEADER_SEARCH_ROWS,
    SheetRow,
    detect_csv_layout,
    enumerate_rows,
    find_header,
)
from migrations.spreadsheets.limits import MEGABYTE, check_expansion
from migrations.spreadsheets.workbooks import is_workbook, read_worksheets

MAX_WORKBOOK_BYTES = 1024 * MEGABYTE
_PREFIX_BYTES = 64 * 1024
_OPTIONAL_FIELDS = {"userfield", "account", "recording"}
_GZIP_MAGIC = b"\x1f\x8b"
_BLANK_LINES_PATTERN = re.compile(rb"[,;|\s]*\n")


class _BoundedGzipFile(gzip.GzipFile):
    """Raises `LimitExceededError` as soon as the data exceeds the allowed expansion ratio."""

    def __init__(self, compressed: IO[bytes]) -> None:
        super().__init__(fileobj=compressed)
        self._compressed = compressed

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        check_expansion(self.tell(), self._compressed.tell())
        return data


@dataclass
class CdrSource:
    """One input file, and the progress of reading it."""

    path: Path
    name: str
    """The name shown in the import report."""
    found_in_directory: bool = False
    bytes_read: int = 0
    block_reader: BlockReader | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return self.path.open("rb")

    def locate_line(self, line: int) -> tuple[str, int]:
        """Return the file name and line number to report for `line` of this source."""
        return self.name, line

    def read_chunks(self, options: CdrReadOptions) -> Iterator[RowChunk]:
        """Detect the file type and yield its rows, updating `bytes_read`."""
        with self.open() as raw_stream:
            is_gzip = raw_stream.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
            raw_stream.seek(0)
            stream = cast(IO[bytes], _BoundedGzipFile(raw_stream)) if is_gzip else raw_stream
            try:
                for chunk in self._read_stream(stream, options):
                    self.bytes_read = raw_stream.tell()
                    yield chunk
            except (EOFError, zlib.error, gzip.BadGzipFile):
                message = make_message("The gzip file is damaged or truncated. Copy it again.")
                raise InvalidInputError(message) from None

    def _read_stream(self, stream: IO[bytes], options: CdrReadOptions) -> Iterator[RowChunk]:
        prefix = stream.read(_PREFIX_BYTES)
        stream.seek(0)
        if is_workbook(prefix):
            chunks = iter(partial(stream.read, MEGABYTE), b"")
            return _read_workbook(b"".join(islice(chunks, MAX_WORKBOOK_BYTES // MEGABYTE)), options)
        self.block_reader = BlockReader(stream, prefix, options.encoding)
        blocks = iter(self.block_reader)
        first_block, first_line = _skip_blank_lines(blocks)
        read_rows = read_dump if is_dump(first_block[:_PREFIX_BYTES]) else read_delimited_text
        return read_rows(chain([first_block], blocks), options, first_line)


def _skip_blank_lines(blocks: Iterator[bytes]) -> tuple[bytes, int]:
    """Return the first block from its first line that is not blank, and that line's number."""
    line = 1
    skipped_bytes = 0
    for block in blocks:
        end = blank.end() if (blank := _BLANK_LINES_PATTERN.match(block)) else 0
        line += block.count(b"\n", 0, end)
        skipped_bytes += len(block)
        if block[end:].lstrip(b",;| \t"):
            return block[end:], line
    if skipped_bytes > _PREFIX_BYTES:
        raise InvalidInputError(
            make_message("The file contains only blank lines. Export the call records again.")
        )
    return b"", line


def find_cdr_sources(paths: Iterable[Path]) -> list[CdrSource]:
    """Return a source for each file in `paths`, and each non-hidden file under a directory.

    Raises:
        NotFoundError: a path is neither a file nor a directory.
    """
    sources = []
    for path in paths:
        if path.is_dir():
            files = (file for file in sorted(path.rglob("[!.]*")) if file.is_file())
            sources += [CdrSource(file, str(file), found_in_directory=True) for file in files]
        elif path.is_file():
            sources.append(CdrSource(path, str(path)))
        else:
            raise NotFoundError(
                make_message("There is no file or directory {path}.", path=str(path))
            )
    return sources


def read_delimited_text(
    blocks: Iterator[bytes], options: CdrReadOptions, first_line: int
) -> Iterator[RowChunk]:
    """Detect the separator and header, then yield the rows, numbered from `first_line`."""
    first_block = next(blocks)
    prefix = first_block[:_PREFIX_BYTES].decode(errors="ignore")
    layout = detect_csv_layout(prefix, get_known_headings(options))
    columns = _detect_header_columns(layout.header, options)
    detect_columns = (
        _build_width_detector(columns)
        if columns
        else partial(detect_columns_by_content, options=options)
    )
    parser = DelimitedParser(detect_columns, layout.separator)
    skipped_line_count = layout.lines_before_data if columns else parser.count_title_lines(prefix)
    line = skipped_line_count + first_line
    for block in chain(first_block.split(b"\n", skipped_line_count)[skipped_line_count:], blocks):
        line = yield from parser.parse_block(block, line)


def _read_workbook(data: bytes, options: CdrReadOptions) -> Iterator[RowChunk]:
    for _, batch in read_worksheets(data, MAX_WORKBOOK_BYTES):
        top_columns = (
            column.fill_null("").to_pylist() for column in batch[:MAX_HEADER_SEARCH_ROWS].columns
        )
        top_rows = list(map(list, zip(*top_columns, strict=True)))
        column_offset = 0
        header = find_header(enumerate_rows(top_rows), get_known_headings(options))
        columns = _detect_header_columns(header, options)
        skipped_row_count = header.number if header and columns else count_title_rows(top_rows)
        sample = [row.cells for row in enumerate_rows(top_rows[skipped_row_count:])][:SAMPLE_ROWS]
        if not columns and sample:
            # A sheet starts at its first used column, and Master.csv's first column is often empty.
            padded_layout = detect_columns_by_content([["", *cells] for cells in sample], options)
            if not (columns := detect_columns_by_content(sample, options)) and (
                columns := padded_layout
            ):
                column_offset = 1
        if columns:
            sheet = pl.DataFrame(
                {
                    f"column_{index}": pl.Series(batch.column(index - column_offset))
                    for index in {0, *columns.field_indexes.values()}
                    if 0 <= index - column_offset < batch.num_columns
                }
            )
            yield from _split_sheet(sheet[skipped_row_count:], columns, skipped_row_count + 1)


def _split_sheet(sheet: pl.DataFrame, columns: ColumnLayout, first_line: int) -> Iterator[RowChunk]:
    """Yield the non-empty rows in chunks of at most `MAX_CHUNK_LINE_COUNT`."""
    is_filled = sheet.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    cells = pl.all().str.replace_all(r"\r\n?|\n", " ").replace(NULL_VALUES, None)
    filled_indexes = is_filled.arg_true().cast(pl.Int64)
    for offset in range(0, len(filled_indexes), MAX_CHUNK_LINE_COUNT):
        indexes = filled_indexes.slice(offset, MAX_CHUNK_LINE_COUNT)
        yield map_columns_to_fields(sheet[indexes].select(cells), columns, indexes + first_line)


def _detect_header_columns(header: SheetRow | None, options: CdrReadOptions) -> ColumnLayout | None:
    """Return the layout of `header`, or None if it is a data row that resembles one."""
    has_named_columns = any(isinstance(column, str) for column in options.mapping.columns.values())
    if header is None or (options.mapping.columns and not has_named_columns):
        return None
    columns = detect_columns_by_header(header.cells, options)
    return columns if columns.has_call_fields else None


def _build_width_detector(columns: ColumnLayout) -> ColumnDetector:
    """Return a detector for `columns` that tolerates added or dropped empty trailing cells."""

    def detect_columns(rows: Sequence[Sequence[str]]) -> ColumnLayout | None:
        is_too_wide = any(cell.strip() for row in rows for cell in row[columns.width :])
        required_indexes = (
            index for name, index in columns.field_indexes.items() if name not in _OPTIONAL_FIELDS
        )
        return None if is_too_wide or len(rows[0]) <= max(required_indexes) else columns

    return detect_columns


_CUCM_HEADER_PREFIX = b"cdrrecordtype,"
_SMALL_FILE_BYTES = BLOCK_BYTES // 32


class ConcatenatedSource(CdrSource):
    """Several files with the same header, read as one.

    Their rows have IDs and UTC times, so no inference depends on the boundaries between files.
    """

    def __init__(self, members: list[CdrSource]) -> None:
        name = make_plural_message(
            "{first} and {count} more",
            "{first} and {count} more",
            len(members) - 1,
            first=members[0].name,
        )
        super().__init__(members[0].path, str(name), found_in_directory=True)
        self._members = members
        self._first_lines = [1]

    @property
    def size(self) -> int:
        return sum(member.size for member in self._members)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        contents = [member.path.read_bytes().rstrip() + b"\n" for member in self._members]
        self._first_lines = [1]
        for content in contents:
            self._first_lines.append(self._first_lines[-1] + content.count(b"\n"))
        return io.BytesIO(b"".join(contents))

    def locate_line(self, line: int) -> tuple[str, int]:
        index = bisect_right(self._first_lines, line) - 1
        return self._members[index].name, line - self._first_lines[index] + 1


def concatenate_small_files(sources: Iterable[CdrSource]) -> Iterator[CdrSource]:
    """Yield `sources`, combining small CUCM files that share a header into larger ones."""
    by_header: dict[bytes, list[CdrSource]] = defaultdict(list)
    for source in sources:
        with source.open() as file:
            header = file.readline(_SMALL_FILE_BYTES)
        if source.size < _SMALL_FILE_BYTES and header.replace(b'"', b"").lower().startswith(
            _CUCM_HEADER_PREFIX
        ):
            by_header[header].append(source)
        else:
            yield source
    for header_sources in by_header.values():
        groups: dict[int, list[CdrSource]] = defaultdict(list)
        size = 0
        for source in header_sources:
            size += source.size
            groups[size // BLOCK_BYTES].append(source)
        yield from (
            ConcatenatedSource(group) if group[1:] else group[0] for group in groups.values()
        )
