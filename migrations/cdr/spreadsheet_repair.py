"""Reverses a spreadsheet's reformatting of numbers and IDs, where the original is certain."""

import polars as pl

from migrations.cdr.rows import NULL_VALUES, make_column_getter
from migrations.spreadsheets.formula_escaping import unescape_formula

IDENTIFYING_FIELDS = ("caller", "dialled", "answered_by", "uniqueid", "call_key")
TRUNCATED_ID_PATTERN = r"^\d{10}$"
"""An ID such as 1740960000.228 after a spreadsheet displayed and saved it as an integer."""

_NUMBER_FIELDS = (*IDENTIFYING_FIELDS, "inside_number", "outside_number")
_ROUNDED_NUMBER_PATTERN = r"^\d([.,]\d+)?[Ee]\+\d+$"
_GROUPED_ID_PATTERN = r"^(\d)\W(\d{3})\W(\d{3})\W(\d{3})\b"
_MALFORMED_NUMBER_PATTERN = r"^[\s'=]|\s$|,|^\d[.\sEe]|^(\d{1,9}|[^1]\d+)\.0$"
_SAMPLE_ROW_COUNT = 50


def has_truncated_ids(ids: pl.Series) -> bool:
    return ids.filter(ids.str.len_bytes() == 10).str.contains(TRUNCATED_ID_PATTERN).any()


def repair_cells(cells: pl.DataFrame) -> pl.DataFrame:
    """Return the repaired `cells`. A number such as 1.01E+09 becomes null and sets `rounded`."""
    text = pl.col(pl.String)
    if any(cells.head(_SAMPLE_ROW_COUNT).select(text.str.contains(r"^\s").any()).row(0)):
        cells = cells.with_columns(text.str.strip_chars().replace(NULL_VALUES, None))
    cells = cells.with_columns(rounded=False)
    for field in (field for field in _NUMBER_FIELDS if field in cells):
        malformed_values = (
            cells[field].filter(cells[field].str.contains(_MALFORMED_NUMBER_PATTERN)).unique()
        )
        if not malformed_values.is_empty():
            cells = _repair_column(cells, field, malformed_values)
    return _restore_leading_zeros(cells)


def _repair_column(cells: pl.DataFrame, field: str, malformed_values: pl.Series) -> pl.DataFrame:
    unescaped = [unescape_formula(cell.strip()).lstrip("'") or None for cell in malformed_values]
    repaired = pl.Series(unescaped, dtype=pl.String)
    if field in ("uniqueid", "call_key"):
        repaired = repaired.str.replace(_GROUPED_ID_PATTERN, "$1$2$3$4").str.replace(
            r"^(\d+),(\d+)$", "$1.$2"
        )
    else:
        repaired = repaired.str.strip_suffix(".0")
    value = pl.col(field)
    is_rounded = value.str.contains(_ROUNDED_NUMBER_PATTERN).fill_null(False)
    return cells.with_columns(value.replace(malformed_values, repaired)).with_columns(
        pl.when(~is_rounded).then(value), rounded=pl.col("rounded") | is_rounded
    )


def _restore_leading_zeros(cells: pl.DataFrame) -> pl.DataFrame:
    """Restore the prefix of `caller` from `clid`, which a spreadsheet preserves as text."""
    if "clid" not in cells or "caller" not in cells or cells["caller"].str.starts_with("0").any():
        return cells
    get_column = make_column_getter(cells)
    clid_number = get_column("clid").str.replace(r"^.*<", "").str.strip_suffix(">")
    has_lost_prefix = clid_number.str.strip_chars_start("+0") == get_column("caller")
    return cells.with_columns(caller=pl.when(has_lost_prefix).then(clid_number).otherwise("caller"))
