"""Formats rows of text as aligned columns."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from domain.messages import Message, make_literal_message


def format_table(rows: Iterable[Sequence[object]]) -> list[Message]:
    """Return one line per row, padded by display width so that Korean text aligns."""
    cells = [["" if cell is None else " ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        make_literal_message("  ".join(map(set_cell_size, row, widths)).rstrip()) for row in cells
    ]
