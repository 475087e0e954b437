"""The output of every parser: rows of text cells, and rejected rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import polars as pl

from domain.messages import Message, gettext_noop, make_message
from migrations.cdr.formats import CdrFormat

REJECT_MESSAGES = {
    "columns": gettext_noop("The row has the wrong number of columns."),
    "quote": gettext_noop("The row is truncated or has a quote that is not closed."),
    "start": gettext_noop("The start is not a date and time: {value}"),
    "skipped_hour": gettext_noop(
        "The start does not exist in the given time zone (DST gap): {value}"
    ),
    "duration": gettext_noop("The duration is not between 0 seconds and 30 days: {value}"),
    "disposition": gettext_noop("The disposition is unknown; add it to the mapping: {value}"),
    "direction": gettext_noop("The direction is unknown; add it to the mapping: {value}"),
    "long": gettext_noop("A number or id is longer than 255 bytes: {value}"),
}
NULL_VALUES = ["", "NULL", "\\N"]
MAX_QUOTED_VALUE_LENGTH = 200


@dataclass(frozen=True)
class ParsedRows:
    """Rows of one format, split into cells but not yet validated."""

    format: CdrFormat
    cells: pl.DataFrame
    """`line`, `first_cell`, and a text column for each field that the source has.

    Empty cells are null, and line breaks within a cell are replaced with spaces.
    """


@dataclass(frozen=True)
class RejectedRows:
    """Rows that cannot be imported. Each `reason` is a key of `REJECT_MESSAGES`."""

    frame: pl.DataFrame
    """`line`, `reason` and the offending `value`, which is empty if the row could not be split."""

    @classmethod
    def from_lines(cls, reason: str, lines: Iterable[int]) -> "RejectedRows":
        """Reject whole lines. Their text is not kept, because any part may be a password."""
        rows = [(line, reason, "") for line in lines]
        schema = {"line": pl.Int64, "reason": pl.String, "value": pl.String}
        return cls(pl.DataFrame(rows, schema, orient="row"))


RowChunk = ParsedRows | RejectedRows


def renumber_lines(chunk: RowChunk, line_numbers: pl.Series) -> RowChunk:
    """Replace each `line` of `chunk`, a zero-based index, with that item of `line_numbers`."""
    line = pl.lit(line_numbers).gather(pl.col("line"))
    if isinstance(chunk, ParsedRows):
        return replace(chunk, cells=chunk.cells.with_columns(line=line))
    return RejectedRows(chunk.frame.with_columns(line=line))


def make_column_getter(cells: pl.DataFrame) -> Callable[[str], pl.Expr]:
    """Return a function from a field to its column, or to null if `cells` lacks the field."""
    return lambda field: pl.col(field) if field in cells else pl.lit(None, pl.String)


def make_reject_message(reason: str, value: str) -> Message:
    return make_message(REJECT_MESSAGES[reason], value=value)
