"""Escapes CSV cells against formula injection, and unescapes them."""

import re

# Text with leading apostrophes gets one more, so that escaping is reversible.
_FORMULA_PATTERN = re.compile(r"'*(?:[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_DIGITS_AS_FORMULA_PATTERN = re.compile(r'="(\+?\d+)"', re.ASCII)


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet could evaluate it as a formula."""
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def unescape_formula(cell: str) -> str:
    """Reverse `escape_formula`, and unwrap ="0101", which other programs use to keep zeros."""
    if cell.startswith("'") and _FORMULA_PATTERN.match(cell):
        return cell[1:]
    digits = cell.startswith("=") and _DIGITS_AS_FORMULA_PATTERN.fullmatch(cell)
    return digits[1] if digits else cell
