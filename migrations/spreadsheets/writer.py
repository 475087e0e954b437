"""Writes CSV and xlsx tables whose text cells a spreadsheet does not evaluate."""

import codecs
import csv
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import chain, islice
from typing import Literal

from domain.errors import LimitExceededError
from domain.messages import make_message
from migrations.spreadsheets.formula_escaping import escape_formula

TableFormat = Literal["csv", "xlsx"]
CellValue = str | int | float | bool | date | None
"""A datetime is written as its wall-clock time, without a time zone."""

MEDIA_TYPES: dict[TableFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
MAX_XLSX_ROWS = 1_048_575
_CSV_BATCH_ROWS = 2000
_CHUNK_BYTES = 256 * 1024


def write_table(
    format: TableFormat, header: Sequence[str], rows: Iterable[Sequence[CellValue]]
) -> Iterator[bytes]:
    """Yield the file in chunks, using memory that is independent of the row count.

    Raises:
        LimitExceededError: `format` is "xlsx" and there are more than `MAX_XLSX_ROWS` rows.
    """
    return _write_csv(header, rows) if format == "csv" else _write_xlsx(header, rows)


def _write_csv(header: Sequence[str], rows: Iterable[Sequence[CellValue]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # Without it, Excel reads the file in the machine's own code page.
    remaining = chain([header], rows)
    while batch := list(islice(remaining, _CSV_BATCH_ROWS)):
        buffer = io.StringIO()
        # In locales where Excel splits at semicolons, unquoted text could contain a formula.
        csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(
            [
                escape_formula(cell) if isinstance(cell, str) else _serialize_cell(cell)
                for cell in row
            ]
            for row in batch
        )
        yield buffer.getvalue().encode()


def _serialize_cell(cell: CellValue) -> str | float | None:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, datetime):
        return f"{cell:%Y-%m-%d %H:%M:%S}"
    return cell.isoformat() if isinstance(cell, date) else cell


def _write_xlsx(header: Sequence[str], rows: Iterable[Sequence[CellValue]]) -> Iterator[bytes]:
    from xlsxwriter import Workbook

    with tempfile.TemporaryFile() as file:
        with Workbook(file, {"constant_memory": True, "remove_timezone": True}) as workbook:
            sheet = workbook.add_worksheet()
            date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
            datetime_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
            number_format = workbook.add_format()
            header_format = workbook.add_format({"bold": True})
            # Columns are formatted as text, so that a 0101 typed in later keeps its zero too.
            sheet.set_column(0, len(header) - 1, 20, workbook.add_format({"num_format": "@"}))
            sheet.freeze_panes(1, 0)
            for column, heading in enumerate(header):
                sheet.write_string(0, column, heading, header_format)
            for number, row in enumerate(rows, 1):
                if number > MAX_XLSX_ROWS:
                    message = make_message(
                        "A sheet holds {most} rows. Export CSV.", most=MAX_XLSX_ROWS
                    )
                    raise LimitExceededError(message)
                for column, cell in enumerate(row):
                    if isinstance(cell, date):
                        cell_format = datetime_format if isinstance(cell, datetime) else date_format
                        sheet.write_datetime(number, column, cell, cell_format)
                    elif isinstance(value := _serialize_cell(cell), int | float):
                        sheet.write_number(number, column, value, number_format)
                    elif value:
                        sheet.write_string(number, column, value)
        file.seek(0)
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
