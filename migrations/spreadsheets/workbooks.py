"""Reads the worksheets of xlsx and xls files. The libraries are slow to import, so load lazily."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from domain.errors import InvalidInputError, LimitExceededError
from domain.messages import make_message
from migrations.spreadsheets.limits import WorkbookBudget
from migrations.spreadsheets.xlsx_archive import preprocess_xlsx

if TYPE_CHECKING:
    from fastexcel import CellErrors
    from pyarrow import RecordBatch

CELL_ERROR = "#VALUE!"
"""The value of a cell whose formula failed, which must not be mistaken for an empty cell."""

_ZIP_MAGIC = b"PK\x03\x04"
_OLE_MAGIC = b"\xd0\xcf\x11\xe0"
# zipfile has no single error for corruption. RuntimeError covers encryption and unknown compression
# methods.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    ParseError,
    ExpatError,
)
_BYTES_PER_CELL = 16


def is_workbook(prefix: bytes) -> bool:
    return prefix.startswith((_ZIP_MAGIC, _OLE_MAGIC))


def read_worksheets(
    data: bytes,
    max_inflated_bytes: int,
    max_text_bytes: int | None = None,
    max_cell_count: int | None = None,
) -> Iterator[tuple[str, "RecordBatch"]]:
    """Yield the name and cells of each visible sheet. Cells are text or null; index 0 is row 1.

    `max_text_bytes` and `max_cell_count` default to what fits in `max_inflated_bytes`.

    Raises:
        InvalidInputError: the workbook is corrupt or encrypted.
        LimitExceededError: loading the workbook would exceed a limit.
    """
    import fastexcel

    budget = WorkbookBudget(
        file_bytes=len(data),
        max_text_bytes=max_text_bytes or max_inflated_bytes,
        max_cell_count=max_cell_count or max_inflated_bytes // _BYTES_PER_CELL,
    )
    try:
        if data.startswith(_ZIP_MAGIC):
            data = preprocess_xlsx(data, max_inflated_bytes, budget)
        else:
            _measure_xls(data, budget)
        workbook = fastexcel.read_excel(data)
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                yield name, _mark_error_cells(*sheet.to_arrow_with_errors())
    except BaseException as error:
        # A truncated xls causes a Rust panic, whose exception class cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if not (is_panic or isinstance(error, (fastexcel.FastExcelError, *_CORRUPTION_ERRORS))):
            raise
        message = make_message(
            "The workbook is damaged or has a password. Save it again, as xlsx or CSV."
        )
        raise InvalidInputError(message) from None


def _measure_xls(data: bytes, budget: WorkbookBudget) -> None:
    """Add every sheet to `budget`. Unlike fastexcel, xlrd keeps strings shared and rows sparse."""
    import xlrd

    try:
        with xlrd.open_workbook(
            file_contents=data,
            logfile=io.StringIO(),
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        ) as workbook:
            for index, sheet in enumerate(workbook):
                for row in map(sheet.row_values, range(sheet.nrows)):
                    budget.add_filled_cells(len(row) - row.count(""))
                    budget.add_text(sum(len(cell) for cell in row if isinstance(cell, str)))
                budget.add_grid(sheet.nrows, sheet.ncols)
                workbook.unload_sheet(index)
    except LimitExceededError:
        raise
    except Exception as error:  # xlrd raises many built-in exception types for a damaged file.
        raise ValueError("xlrd cannot parse the workbook") from error


def _mark_error_cells(cells: "RecordBatch", errors: "CellErrors | None") -> "RecordBatch":
    import pyarrow

    error_rows_by_column: dict[int, list[int]] = {}
    for error in errors.errors if errors else ():
        row, column = error.offset_position
        error_rows_by_column.setdefault(column, []).append(row)
    for column, rows in error_rows_by_column.items():
        values = cells.column(column).to_pylist()
        for row in rows:
            values[row] = CELL_ERROR
        cells = cells.set_column(column, cells.schema.names[column], pyarrow.array(values))
    return cells
