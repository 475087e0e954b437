"""Reads a whole table that has a header, from CSV or a workbook."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from domain.errors import InvalidInputError, LimitExceededError
from domain.messages import make_message
from migrations.spreadsheets.encoding import decode_text
from migrations.spreadsheets.formula_escaping import unescape_formula
from migrations.spreadsheets.layout import (
    SheetRow,
    detect_csv_layout,
    enumerate_rows,
    find_header,
    iter_csv_rows,
)
from migrations.spreadsheets.limits import MEGABYTE, check_cell_count
from migrations.spreadsheets.workbooks import is_workbook, read_worksheets

if TYPE_CHECKING:
    from pyarrow import RecordBatch

_BATCH_ROW_COUNT = 4096
MAX_INFLATED_BYTES = 128 * MEGABYTE
MAX_TEXT_BYTES = 16 * MEGABYTE
MAX_CELL_COUNT = 1_500_000


@dataclass(frozen=True)
class SheetTable:
    """A header and its data rows. `sheet` is the worksheet's name, or None for CSV."""

    header: SheetRow
    rows: list[SheetRow]
    """The non-blank rows below the header. Their widths may differ from the header's."""
    sheet: str | None = None


def read_tables(
    data: bytes, known_headings: Container[str], max_rows: int, encoding: str | None = None
) -> list[SheetTable]:
    """Return the table of the file, or of each sheet, that has one of `known_headings`.

    Raises:
        InvalidInputError: `data` cannot be decoded or parsed.
        LimitExceededError: a table has more than `max_rows` rows, or exceeds a size limit.
    """
    if is_workbook(data):
        return list(_read_workbook_tables(data, known_headings, max_rows))
    text = decode_text(data, encoding)
    if "\0" in text:
        message = make_message(
            "The file contains NUL bytes, so it is not a table. Save it as CSV or xlsx, or name "
            "its encoding with --encoding, such as utf-16-le."
        )
        raise InvalidInputError(message, field="encoding")
    layout = detect_csv_layout(text, known_headings)
    if layout.header is None:
        return []
    rows = _collect_data_rows(layout.header, iter_csv_rows(text, layout.separator), max_rows)
    return [
        SheetTable(
            layout.header,
            [SheetRow(number, list(map(unescape_formula, cells))) for number, cells in rows],
        )
    ]


def _read_workbook_tables(
    data: bytes, known_headings: Container[str], max_rows: int
) -> Iterator[SheetTable]:
    for name, cells in read_worksheets(data, MAX_INFLATED_BYTES, MAX_TEXT_BYTES, MAX_CELL_COUNT):
        if header := find_header(_iter_rows(cells), known_headings):
            yield SheetTable(header, _collect_data_rows(header, _iter_rows(cells), max_rows), name)


def _iter_rows(cells: "RecordBatch") -> Iterator[SheetRow]:
    """Yield the rows that are not blank, converting one batch at a time."""
    for offset in range(0, len(cells), _BATCH_ROW_COUNT):
        batch = cells.slice(offset, _BATCH_ROW_COUNT)
        if any(column.null_count < len(batch) for column in batch.columns):
            columns = [column.fill_null("").to_pylist() for column in batch.columns]
            yield from enumerate_rows(map(list, zip(*columns, strict=True)), offset + 1)


def _collect_data_rows(header: SheetRow, rows: Iterator[SheetRow], max_rows: int) -> list[SheetRow]:
    data_rows: list[SheetRow] = []
    cell_count = 0
    for row in rows:
        if row.number > header.number:
            data_rows.append(row)
            cell_count += len(row.cells)
            check_cell_count(cell_count, MAX_CELL_COUNT)
            if len(data_rows) > max_rows:
                raise LimitExceededError(
                    make_message("The file has more than {most} rows. Split it.", most=max_rows)
                )
    return data_rows
