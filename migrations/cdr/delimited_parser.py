"""Splits delimited text into cells, with Arrow where it is regular and `csv` where it is not.

A block that Arrow cannot parse is bisected until it is small enough to parse line by line, so a
malformed row slows only the rows near it. Every row keeps its source line number.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl
import pyarrow
import pyarrow.csv

from migrations.cdr.column_detection import ColumnLayout
from migrations.cdr.rows import NULL_VALUES, ParsedRows, RejectedRows, RowChunk, renumber_lines
from migrations.cdr.vocabulary import TOTALS_ROW_PATTERN
from migrations.spreadsheets.limits import MAX_COLUMN_COUNT

ColumnDetector = Callable[[Sequence[Sequence[str]]], ColumnLayout | None]
"""Returns the layout for sample rows of equal width, or None if they match none."""

SAMPLE_ROWS = 20
MAX_PYTHON_BLOCK_BYTES = 512 * 1024
"""Up to this size, parsing a block in Python is faster than bisecting it again."""
_ARROW_CHUNK_BYTES = 2048 * 1024
"""Arrow scans a chunk once for each column, so it should fit the CPU cache."""
_SAMPLE_BYTES = 32 * 1024
_MAX_LINES_PER_ROW = 10
MAX_CHUNK_LINE_COUNT = 2**16
"""Bounds memory, which grows with the line count. A typical block has about this many lines."""
_MAX_PYTHON_LINE_COUNT = 4096
_SHORT_LINE_BYTES = 64
"""A block with a longer mean line has too few blank lines to justify searching for them."""
_VERY_SHORT_LINE_BYTES = 32


@dataclass(frozen=True)
class DelimitedParser:
    """Parses blocks of one CSV dialect into `RowChunk` values."""

    detect_columns: ColumnDetector
    separator: str = ","
    quote: str = '"'
    escape: str | None = None

    def parse_block(self, block: bytes, first_line: int) -> Generator[RowChunk, None, int]:
        """Yield the rows of `block`, and return the first line number of the next block."""
        newline_count = count_bytes(block, b"\n")
        if self._is_regular_block(block, newline_count):
            yield from self._parse_rows(block, first_line, newline_count)
        elif not block.lstrip(f"{self.separator} \t\n".encode()):
            pass
        elif newline_count > MAX_CHUNK_LINE_COUNT and (midpoint := self._find_split_offset(block)):
            middle_line = yield from self.parse_block(block[:midpoint], first_line)
            yield from self.parse_block(block[midpoint:], middle_line)
        else:
            yield from self._parse_non_blank_lines(block, first_line, newline_count)
        return first_line + newline_count

    @property
    def _blank_line_pattern(self) -> str:
        return rf"(?:[\s\x{{{ord(self.separator):x}}}]|{self.quote * 2})*"

    def _is_regular_block(self, block: bytes, newline_count: int) -> bool:
        """Return whether `block` has neither very short lines nor many blank ones."""
        if len(block) >= newline_count * _SHORT_LINE_BYTES:
            return True
        if len(block) < newline_count * _VERY_SHORT_LINE_BYTES:
            return False
        text = pl.Series([block]).cast(pl.String)
        return not text.str.contains(rf"\n{self._blank_line_pattern}\n").item()

    def _parse_non_blank_lines(
        self, block: bytes, first_line: int, newline_count: int
    ) -> Iterator[RowChunk]:
        lines = pl.Series([block]).cast(pl.String).str.split("\n").explode()
        indexes = (lines != "").arg_true()
        indexes = indexes.filter(
            ~lines.gather(indexes).str.contains(f"^{self._blank_line_pattern}$")
        )
        if len(indexes) >= newline_count:
            yield from self._parse_rows(block, first_line, newline_count)
        elif len(indexes):
            compacted = lines.gather(indexes).str.join("\n").item().encode() + b"\n"
            line_numbers = indexes.cast(pl.Int64) + first_line
            for chunk in self._parse_rows(compacted, 0, len(indexes)):
                yield renumber_lines(chunk, line_numbers)

    def _parse_rows(self, block: bytes, first_line: int, newline_count: int) -> Iterator[RowChunk]:
        """Parse `block` with Arrow, or else by bisection, or else line by line."""
        is_large = len(block) > MAX_PYTHON_BLOCK_BYTES or newline_count > _MAX_PYTHON_LINE_COUNT
        if rows := self._parse_with_arrow(
            block, first_line, newline_count + (not block.endswith(b"\n"))
        ):
            yield rows
        elif is_large and (midpoint := self._find_split_offset(block)):
            middle_line = yield from self.parse_block(block[:midpoint], first_line)
            yield from self.parse_block(block[midpoint:], middle_line)
        else:
            yield from self._parse_line_by_line(block.decode().split("\n"), first_line)

    def count_title_lines(self, prefix: str) -> int:
        """Return the count of lines before the first data row of a headerless file's `prefix`."""
        return count_title_rows(self._parse_line(line) for line in prefix.split("\n"))

    def _parse_with_arrow(
        self, block: bytes, first_line: int, line_count: int
    ) -> ParsedRows | None:
        """Return the rows of `block`, or None unless each line is one row of a known layout."""
        lines = block[:_SAMPLE_BYTES].decode(errors="ignore").split("\n")[:-1][:SAMPLE_ROWS]
        sample = [cells for line in lines if (cells := self._parse_line(line))]
        if len({len(cells) for cells in sample}) != 1 or not (
            columns := self.detect_columns(sample)
        ):
            return None
        last_line = block[block.rfind(b"\n", 0, -1) + 1 :].decode()
        has_space_before_quote = any(f"{self.separator} {self.quote}" in line for line in lines)
        if self._parse_line(last_line.rstrip("\n")) is None:
            return None
        if has_space_before_quote:
            quote = self.separator + self.quote
            block = block.replace(f"{self.separator} {self.quote}".encode(), quote.encode())
        names = [f"column_{index}" for index in range(len(sample[0]))]
        selected_names = [
            names[index] for index in {0, *columns.field_indexes.values()} if index < len(names)
        ]
        try:
            table = pyarrow.csv.read_csv(
                pyarrow.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=_choose_chunk_size(block), column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char=self.quote,
                    escape_char=self.escape or False,
                    ignore_empty_lines=False,
                    newlines_in_values=True,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(selected_names, pyarrow.large_string()),
                    include_columns=selected_names,
                    null_values=NULL_VALUES,
                    strings_can_be_null=True,
                ),
            )
        except pyarrow.ArrowInvalid:
            return None
        # With fewer rows than lines, a quote is unclosed or a cell contains a line break.
        if table.num_rows != line_count:
            return None
        line_numbers = pl.int_range(first_line, first_line + table.num_rows, eager=True)
        return map_columns_to_fields(pl.DataFrame(table.combine_chunks()), columns, line_numbers)

    def _parse_line_by_line(self, lines: list[str], first_line: int) -> Iterator[RowChunk]:
        by_width: dict[int, list[tuple[int, list[str]]]] = defaultdict(list)
        unclosed_lines = []
        index = 0
        while index < len(lines):
            cells, line_count = self._parse_record(lines, index)
            if cells is None:
                unclosed_lines.append(first_line + index)
            elif any(map(str.strip, cells)):
                by_width[len(cells)].append((first_line + index, cells))
            index += line_count
        if unclosed_lines:
            yield RejectedRows.from_lines("quote", unclosed_lines)
        unrecognised_lines: list[int] = []
        for numbered_rows in by_width.values():
            rows = [cells for _, cells in numbered_rows]
            if columns := self.detect_columns(rows[:SAMPLE_ROWS]):
                used_indexes = (
                    column_index
                    for column_index in {0, *columns.field_indexes.values()}
                    if column_index < len(rows[0])
                )
                frame = pl.DataFrame(
                    {
                        f"column_{column_index}": [row[column_index] for row in rows]
                        for column_index in used_indexes
                    }
                ).select(pl.all().replace(NULL_VALUES, None))
                yield map_columns_to_fields(
                    frame, columns, pl.Series([line for line, _ in numbered_rows])
                )
            else:
                unrecognised_lines += (
                    line_number
                    for line_number, _ in numbered_rows
                    if not re.match(TOTALS_ROW_PATTERN, lines[line_number - first_line])
                )
        if unrecognised_lines:
            yield RejectedRows.from_lines("columns", sorted(unrecognised_lines))

    def _parse_record(self, lines: list[str], index: int) -> tuple[list[str] | None, int]:
        """Return the cells of the row that starts at `lines[index]`, and its line count."""
        cells = self._parse_line(lines[index])
        # FreeSWITCH quotes every cell, and escapes no quote inside one.
        raw_cells = lines[index][1:-1].split(
            self.quote + self.separator + self.quote, MAX_COLUMN_COUNT
        )
        if (
            len(raw_cells) > len(cells or ())
            and lines[index].endswith(self.quote)
            and self.detect_columns([raw_cells])
        ):
            return raw_cells, 1
        if cells is not None:
            return cells, 1
        for count in range(2, _MAX_LINES_PER_ROW + 1):
            joined_cells = self._parse_line(" ".join(lines[index : index + count]), strict=True)
            if joined_cells and self.detect_columns([joined_cells]):
                return joined_cells, count
        return None, 1

    def _parse_line(self, line: str, strict: bool = False) -> list[str] | None:
        """Return the cells, or None for an unclosed quote. An overly wide line is one cell."""
        if len(line) >= MAX_COLUMN_COUNT and line.count(self.separator) >= MAX_COLUMN_COUNT:
            return [line.strip(self.separator)]
        reader = csv.reader(
            [line, ""],
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )
        try:
            cells = next(reader)
        except csv.Error:
            return None
        return cells if reader.line_num == 1 else None

    def _find_split_offset(self, block: bytes) -> int:
        """Return the offset of a line near the middle, outside a quoted cell if detectable."""
        midpoint = start = block.find(b"\n", len(block) // 2, -1) + 1
        for _ in range(_MAX_LINES_PER_ROW):
            end = block.find(b"\n", start, -1) + 1
            cells = self._parse_line(block[start : end - 1].decode()) if end else None
            if cells and self.detect_columns([cells]):
                return start
            start = end or start
        return midpoint


def _choose_chunk_size(block: bytes) -> int:
    """Return a chunk size at which every chunk contains a line ending, as Arrow requires."""
    starts = range(0, len(block), _ARROW_CHUNK_BYTES)
    ends = (block.find(b"\n", start, start + _ARROW_CHUNK_BYTES) for start in starts)
    return len(block) + 1 if -1 in ends else _ARROW_CHUNK_BYTES


def count_bytes(block: bytes, byte: bytes) -> int:
    """Count `byte` in `block`, much faster than `bytes.count`, which also holds the GIL."""
    data = pyarrow.Array.from_buffers(pyarrow.uint8(), len(block), [None, pyarrow.py_buffer(block)])
    return int((pl.Series(data) == ord(byte)).sum())


def count_title_rows(rows: Iterable[Sequence[str] | None]) -> int:
    """Return the index of the first row that is unparsable or has three filled cells, or 0."""
    data_row_indexes = (
        index for index, cells in enumerate(rows) if cells is None or sum(map(bool, cells)) > 2
    )
    return next(data_row_indexes, 0)


def map_columns_to_fields(
    cells: pl.DataFrame, columns: ColumnLayout, lines: pl.Series
) -> ParsedRows:
    """Return `cells` with `column_0`, `column_1`, … renamed to the fields of `columns`."""
    fields = {
        field: pl.col(name) if (name := f"column_{index}") in cells else pl.lit(None, pl.String)
        for field, index in {"first_cell": 0, **columns.field_indexes}.items()
    }
    return ParsedRows(columns.format, cells.select(**fields, line=lines))
