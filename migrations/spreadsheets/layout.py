"""Detects the separator and header of a table, and iterates over its rows."""

import csv
import io
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from domain.errors import InvalidInputError, LimitExceededError
from domain.messages import make_message
from domain.model.values import normalize_text
from migrations.spreadsheets.limits import MAX_COLUMN_COUNT

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
MAX_HEADER_SEARCH_ROWS = 50
"""The number of non-blank rows that are searched for the header."""

_SEPARATOR_DIRECTIVE_PATTERN = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_SAMPLE_CHARACTERS = 64 * 1024
_MAX_ROW_COUNT = 2**20
_MAX_ROW_CHARACTERS = 2**20
_LINE_PATTERN = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")


class SheetRow(NamedTuple):
    """The cells of one row, with its row number."""

    number: int
    """One-based, counting title and blank rows, as a spreadsheet displays it."""
    cells: list[str]


@dataclass(frozen=True)
class CsvLayout:
    """The detected separator and header of a CSV file."""

    separator: str
    header: SheetRow | None
    """None if no row has a known heading."""
    lines_before_data: int
    """Lines of text up to and including the header, for a reader that streams the rest."""


def normalize_heading(heading: str) -> str:
    """Return a key under which "SIP username", "sip_username" and "Sip-Username *" are equal."""
    return "".join(filter(str.isalnum, normalize_text(heading)))


def find_header(rows: Iterable[SheetRow], known_headings: Container[str]) -> SheetRow | None:
    """Return the first row with the most normalized headings in `known_headings`, or None."""
    best_separator = max(
        islice(rows, MAX_HEADER_SEARCH_ROWS),
        key=lambda row: _count_known_headings(row, known_headings),
        default=None,
    )
    return best_separator if _count_known_headings(best_separator, known_headings) else None


def detect_csv_layout(text: str, known_headings: Container[str] = ()) -> CsvLayout:
    """Return the layout with the most known headings, then the greatest median width.

    `text` may be only a prefix of the file. A leading `sep=` directive fixes the separator.
    """
    directive = _SEPARATOR_DIRECTIVE_PATTERN.match(text)
    sample = text[directive.end() if directive else 0 :][:_SAMPLE_CHARACTERS]

    def score_separator(separator: str) -> tuple[tuple[int, int], CsvLayout]:
        reader = _create_csv_reader(io.StringIO(sample, newline=""), separator, strict=False)
        end_lines = {}
        rows = []
        for row in islice(enumerate_rows(reader, 2 if directive else 1), MAX_HEADER_SEARCH_ROWS):
            rows.append(row)
            end_lines[row.number] = reader.line_num
        header = find_header(rows, known_headings)
        widths = sorted(len(row.cells) for row in rows) or [0]
        lines_before_data = bool(directive) + (end_lines[header.number] if header else 0)
        score = _count_known_headings(header, known_headings), widths[len(widths) // 2]
        return score, CsvLayout(separator, header, lines_before_data)

    candidates = map(score_separator, directive[1] if directive else SEPARATORS)
    return max(candidates, key=lambda candidate: candidate[0])[1]


def iter_csv_rows(text: str, separator: str) -> Iterator[SheetRow]:
    """Yield the non-blank rows of `text`.

    Raises:
        InvalidInputError: the CSV is malformed, such as by an unclosed quote.
        LimitExceededError: the table has more rows or columns than a spreadsheet allows.
    """
    size_error = LimitExceededError(make_message("The table is larger than a spreadsheet can be."))
    if max(text.count("\n"), text.count("\r")) > _MAX_ROW_COUNT:
        raise size_error
    last_complete_line = row_characters = 0

    def read_lines() -> Iterator[str]:
        """Stop before `csv` builds a list of millions of cells. StringIO would copy `text`."""
        nonlocal row_characters
        for match in _LINE_PATTERN.finditer(text):
            row_characters += match.end() - match.start()
            if row_characters > _MAX_ROW_CHARACTERS:
                raise size_error
            yield match[0]

    reader = _create_csv_reader(read_lines(), separator, strict=True)
    try:
        for number, cells in enumerate(reader, 1):
            last_complete_line, row_characters = reader.line_num, 0
            if len(cells) > MAX_COLUMN_COUNT or number > _MAX_ROW_COUNT:
                raise size_error
            if not _is_blank(cells):
                yield SheetRow(number, cells)
    except csv.Error:
        message = make_message(
            "Line {line} has a quote that is not closed, text after one, or a very long cell. "
            'Inside quotes, write " as "".',
            line=last_complete_line + 1,
        )
        raise InvalidInputError(message) from None


def enumerate_rows(rows: Iterable[list[str]], first_number: int = 1) -> Iterator[SheetRow]:
    """Yield the non-blank `rows`, numbered from `first_number` with blank rows counted."""
    return (
        SheetRow(number, cells)
        for number, cells in enumerate(rows, first_number)
        if not _is_blank(cells)
    )


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _create_csv_reader(lines: Iterable[str], separator: str, strict: bool) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _count_known_headings(row: SheetRow | None, known_headings: Container[str]) -> int:
    return (
        sum(key in known_headings for key in set(map(normalize_heading, set(row.cells))))
        if row
        else 0
    )
