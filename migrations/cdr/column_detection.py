"""Maps columns to CDR fields, from the header if there is one, else from the cell contents."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress, count
from statistics import median_low

from domain.errors import InvalidInputError
from domain.messages import format_truncated_list, make_message
from migrations.cdr.formats import FORMATS, GENERIC, CdrFormat
from migrations.cdr.options import CdrReadOptions, ColumnReference
from migrations.spreadsheets.layout import normalize_heading

_TIME_PATTERN = r"(?=.{10}).*\d[:시] ?\d.*|\d{5}[.,]\d+|\d{10,14}"
_SECONDS_PATTERN = r"|[\d:.,\s]{1,12}"
_ASTERISK_ID_PATTERN = r"(.+-)?\d(\W?\d{3}){3}([.,]\d+)?|\d[.,]\d+[Ee]\+09"
_MAX_ORDER_WIDTH = max(len(order.split()) for format in FORMATS for order in format.column_orders)
_MIN_USED_COLUMN_COUNT = 3
_FIELD_PATTERNS = {
    "start": _TIME_PATTERN,
    "answer": f"|0|{_TIME_PATTERN}",
    "end": _TIME_PATTERN,
    "duration": _SECONDS_PATTERN,
    "billed_seconds": _SECONDS_PATTERN,
    "disposition": r"(?i)answered|no answer|busy|failed|congestion|cancel|unknown",
    "channel": r"|\w+/.*",
    "uniqueid": _ASTERISK_ID_PATTERN,
    "call_key": _ASTERISK_ID_PATTERN,
    "sequence": r"\d+",
    "recording": r"|.*\.\w+",
}


@dataclass(frozen=True)
class ColumnLayout:
    """A format and the positions of its fields in rows of `width` columns."""

    format: CdrFormat
    field_indexes: Mapping[str, int]
    """The zero-based column index of each field."""
    width: int

    @property
    def has_call_fields(self) -> bool:
        """Whether the layout has both a time and a number, the minimum for a call."""
        time_fields = {"start", "date", "time"} & self.field_indexes.keys()
        return bool(
            time_fields and {"caller", "dialled", "outside_number"} & self.field_indexes.keys()
        )


def get_known_headings(options: CdrReadOptions) -> set[str]:
    """Return the normalized headings of all formats and of the mapping in `options`."""
    mapped_headings = {
        normalize_heading(column)
        for column in options.mapping.columns.values()
        if isinstance(column, str)
    }
    return mapped_headings.union(
        *(_normalize_headings(" ".join(format.headings.values())) for format in FORMATS)
    )


def detect_columns_by_header(headings: Sequence[str], options: CdrReadOptions) -> ColumnLayout:
    """Return the layout for `headings`. The mapping in `options` overrides the format's own.

    Raises:
        InvalidInputError: the mapping names a column that `headings` lacks.
    """
    keys = tuple(map(normalize_heading, headings))
    matching_formats = (
        candidate
        for candidate in FORMATS
        if set(_normalize_headings(candidate.signature)) <= set(keys)
    )
    format = _get_requested_format(options) or next(matching_formats)
    mapped_indexes = _resolve_mapping(options, headings)
    format_indexes = {
        field: index
        for field, index in _find_field_indexes(format, keys).items()
        if index not in mapped_indexes.values()
    }
    return ColumnLayout(format, format_indexes | mapped_indexes, len(keys))


def detect_columns_by_content(
    rows: Sequence[Sequence[str]], options: CdrReadOptions
) -> ColumnLayout | None:
    """Return the layout that best fits `rows`, which must have equal widths, or None."""
    width = len(rows[0])
    if positions := [
        column for column in options.mapping.columns.values() if isinstance(column, int)
    ]:
        is_mapping_usable = max(positions) <= width and len(positions) == len(
            options.mapping.columns
        )
        format = _get_requested_format(options) or GENERIC
        return (
            ColumnLayout(format, _resolve_mapping(options, [""] * width), width)
            if is_mapping_usable
            else None
        )
    # A spreadsheet may have added columns that most rows leave empty, or dropped the last.
    used_column_count = median_low(map(_count_used_columns, rows))
    if not _MIN_USED_COLUMN_COUNT <= used_column_count <= _MAX_ORDER_WIDTH + 1:
        return None
    layouts = [
        layout
        for column_count in range(min(width, _MAX_ORDER_WIDTH), used_column_count - 1, -1)
        for layout in _list_layouts(column_count)
    ]
    layouts += [
        layout
        for layout in _list_layouts(width + 1)
        if layout.field_indexes.get("userfield") == width
    ]
    candidates = [
        layout
        for layout in layouts
        if options.format in (None, layout.format.name) and not _has_shifted_columns(layout, rows)
    ]
    best_layout = max(candidates, key=lambda layout: sum(_score_layout(layout, rows)), default=None)
    return best_layout if best_layout and _score_layout(best_layout, rows)[1] > -2 else None


def _count_used_columns(row: Sequence[str]) -> int:
    """Return the one-based position of the last non-blank cell, or 0."""
    return max(compress(count(1), map(str.strip, row)), default=0)


def _get_requested_format(options: CdrReadOptions) -> CdrFormat | None:
    return next((format for format in FORMATS if format.name == options.format), None)


def _has_shifted_columns(columns: ColumnLayout, rows: Sequence[Sequence[str]]) -> bool:
    """Return True if the caller IDs are in the `caller` column instead of `clid`.

    With one extra leading column, cdr-custom differs from cdr-csv only in these columns.
    """
    if "clid" not in columns.field_indexes:
        return False
    caller_count, clid_count = (
        sum("<" in row[columns.field_indexes[field]] for row in rows)
        for field in ("caller", "clid")
    )
    return caller_count > clid_count == 0


def _score_layout(columns: ColumnLayout, rows: Sequence[Sequence[str]]) -> tuple[float, float]:
    """Return the mean count per row of matching cells, and the negated count of mismatches."""
    patterns = {**_FIELD_PATTERNS, **columns.format.field_patterns}
    match_count = mismatch_count = 0
    for field in patterns.keys() & columns.field_indexes.keys():
        for row in rows:
            cell = row[columns.field_indexes[field]].strip()
            if re.fullmatch(patterns[field], "" if cell == "NULL" else cell):
                match_count += bool(cell)
            else:
                mismatch_count += 1
    return match_count / len(rows), -mismatch_count / len(rows)


@cache
def _list_layouts(width: int) -> list[ColumnLayout]:
    orders = (
        (format, _normalize_headings(order)) for format in FORMATS for order in format.column_orders
    )
    return [
        ColumnLayout(format, _find_field_indexes(format, keys), width)
        for format, keys in orders
        if len(keys) == width
    ]


@cache
def _normalize_headings(headings: str) -> tuple[str, ...]:
    return tuple(map(normalize_heading, headings.split()))


def _find_field_indexes(format: CdrFormat, keys: Sequence[str]) -> dict[str, int]:
    return {
        field: keys.index(key)
        for field, headings in format.headings.items()
        for key in reversed(_normalize_headings(headings))
        if key in keys
    }


def _resolve_mapping(options: CdrReadOptions, headings: Sequence[str]) -> dict[str, int]:
    keys = [normalize_heading(heading) for heading in headings]

    def resolve_index(column: ColumnReference) -> int:
        if isinstance(column, int) and 1 <= column <= len(keys):
            return column - 1
        if isinstance(column, str) and normalize_heading(column) in keys:
            return keys.index(normalize_heading(column))
        message = make_message(
            "The mapping names the column {column}, but the file has only: {headings}.",
            column=column,
            headings=format_truncated_list(headings, 30),
        )
        raise InvalidInputError(message, field="mapping")

    return {field: resolve_index(column) for field, column in options.mapping.columns.items()}


def build_unrecognised_format_error() -> InvalidInputError:
    return InvalidInputError(
        make_message(
            "No call records were recognised. Specify which columns hold the start, the caller and "
            "the number dialled with --mapping FILE, or name the layout with --format."
        ),
        field="mapping",
    )
