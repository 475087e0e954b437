"""Limits that bound the time and memory of every file reader by the size of its input."""

from dataclasses import dataclass

from domain.errors import LimitExceededError
from domain.messages import make_message

MEGABYTE = 1024 * 1024

MAX_COLUMN_COUNT = 2**14
"""The width of an Excel sheet."""
MAX_SHEET_COLUMN_COUNT = 1024
"""The limit on the last filled column. The widest known table, CUCM's, has 133."""
MAX_EXPANSION_RATIO = 200
_ALWAYS_ALLOWED_BYTES = 16 * MEGABYTE
_ALWAYS_ALLOWED_CELL_COUNT = 1_500_000
_MAX_CELLS_PER_FILLED_CELL = 10


def check_expansion(expanded_bytes: int, file_bytes: int) -> None:
    """Raise `LimitExceededError` if `expanded_bytes` is out of proportion to `file_bytes`."""
    if expanded_bytes > max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION_RATIO * file_bytes):
        message = make_message(
            "The file expands to more than {ratio} times its size. Remove repeated content, or "
            "save it as uncompressed CSV.",
            ratio=MAX_EXPANSION_RATIO,
        )
        raise LimitExceededError(message)


def check_cell_count(cell_count: int, max_cell_count: int) -> None:
    if cell_count > max_cell_count:
        message = make_message(
            "The file has more than {limit} cells. Remove unused columns, or split it.",
            limit=max_cell_count,
        )
        raise LimitExceededError(message)


@dataclass
class WorkbookBudget:
    """Totals the memory that loading a workbook needs. Methods raise `LimitExceededError`."""

    file_bytes: int
    max_text_bytes: int
    max_cell_count: int
    text_bytes: int = 0
    filled_cell_count: int = 0
    grid_cell_count: int = 0

    def add_text(self, byte_count: int) -> None:
        """Count cell text. The reader copies a shared string into each cell that uses it."""
        self.text_bytes += byte_count
        if self.text_bytes > self.max_text_bytes:
            message = make_message(
                "The workbook's cells contain more than {limit} MB of text. Shorten the text that "
                "many rows repeat, or split the workbook.",
                limit=self.max_text_bytes // MEGABYTE,
            )
            raise LimitExceededError(message)
        check_expansion(self.text_bytes, self.file_bytes)

    def add_filled_cells(self, cell_count: int) -> None:
        self.filled_cell_count += cell_count
        check_cell_count(self.filled_cell_count, self.max_cell_count)

    def add_grid(self, row_count: int, column_count: int) -> None:
        """Count a sheet's full grid, which the reader allocates even if it is sparse."""
        self.grid_cell_count += row_count * column_count
        allowed_cell_count = max(
            _ALWAYS_ALLOWED_CELL_COUNT, _MAX_CELLS_PER_FILLED_CELL * self.filled_cell_count
        )
        is_too_wide = column_count > MAX_SHEET_COLUMN_COUNT
        if is_too_wide or self.grid_cell_count > min(allowed_cell_count, self.max_cell_count):
            message = make_message(
                "A sheet reaches as far as {corner}. Clear the cells outside the table, or save it "
                "as CSV.",
                corner=f"{_format_column(column_count)}{row_count}",
            )
            raise LimitExceededError(message)


def _format_column(number: int) -> str:
    """Return "A" for 1 and "AA" for 27."""
    prefix, index = divmod(number - 1, 26)
    return (_format_column(prefix) if prefix > 0 else "") + chr(ord("A") + index)
