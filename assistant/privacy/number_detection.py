"""Finds the runs of digits in free text that could be telephone numbers."""

import re
import unicodedata
from collections.abc import Callable, Iterator

_DASH_CHARACTERS = r"\-\u2010-\u2015\u2212\uff0d\u3161\u30fc"
_INVISIBLE_CHARACTERS = r"\xad\u200b-\u200f\u2060\ufeff"
_SEPARATOR_PATTERN = rf"(?:[^\S\n]|[().·/_{_DASH_CHARACTERS}{_INVISIBLE_CHARACTERS}]){{1,3}}"
_MONTH_PATTERN = r"(?:0?[1-9]|1[0-2])"
_DAY_PATTERN = r"(?:0?[1-9]|[12]\d|3[01])"
_YEAR_PATTERN = r"(?:19|20)\d\d"
_DATE_PATTERN = (
    rf"(?:{_YEAR_PATTERN}[-./] ?{_MONTH_PATTERN}[-./] ?{_DAY_PATTERN}"
    rf"|{_DAY_PATTERN}[-./]{_DAY_PATTERN}[-./]{_YEAR_PATTERN})"
)
_HOUR_PATTERN = r"[0-2]?\d"
_DATE_OR_TIME_PATTERN = (
    rf"{_DATE_PATTERN}(?:-{_DATE_PATTERN})?(?![-./]?\d)|{_HOUR_PATTERN}(?::[0-5]\d){{1,2}}(?!\d)"
    rf"|{_HOUR_PATTERN}\.[0-5]\d ?[{_DASH_CHARACTERS}] ?{_HOUR_PATTERN}\.[0-5]\d(?![-./]?\d)"
)
# These characters also separate list items, so they match only in a phone number's format.
_LIST_SEPARATED_NUMBER_PATTERN = r"(?:\+\d|0)\d{1,2}(?:[~,*\n]\d{3,4}){2}(?!\d)"
_NUMBER_PATTERN = re.compile(
    rf"[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}|\[number-\d{{1,6}}\]"
    rf"|{_DATE_OR_TIME_PATTERN}"
    rf"|(?P<number>{_LIST_SEPARATED_NUMBER_PATTERN}"
    rf"|\+?(?:\(\d+\) ?)?\d+(?:{_SEPARATOR_PATTERN}(?!{_DATE_OR_TIME_PATTERN})\d+)*)"
)

_SERIES_NOUN_PATTERN = (
    "devices|intercoms|phones|agents|queues|extensions|numbers|numbered|changes"
    "|장치|단말기?|인터폰|상담원|대기열|내선|변경"
)
_NOUN_BEFORE_PATTERN = re.compile(rf"(?:{_SERIES_NOUN_PATTERN})(?: from|:)? ?$", re.IGNORECASE)
_NOUN_AFTER_PATTERN = re.compile(rf"번? ?(?:{_SERIES_NOUN_PATTERN})")
_SERIES_PATTERN = re.compile(rf"[1-9]\d{{1,4}}(?:[ {_DASH_CHARACTERS}]+[1-9]\d{{1,4}})+")
_MAX_RANGE_SIZE = 200


def extract_digits(number_text: str) -> str:
    """Return the decimal digits of `number_text`, in any script, as ASCII."""
    if number_text.isascii() and number_text.isdecimal():
        return number_text
    return "".join(str(unicodedata.decimal(char)) for char in number_text if char.isdecimal())


def split_digit_groups(number_text: str) -> list[str]:
    return re.findall(r"\d+", number_text)


def find_numbers(text: str) -> Iterator[str]:
    """Yield each number as formatted, such as "02-555-0100", skipping dates, times and ids."""
    return (match["number"] for match in _NUMBER_PATTERN.finditer(text) if match["number"])


def replace_numbers(text: str, replacement: Callable[[re.Match[str]], str]) -> str:
    """Replace each number that `find_numbers` would yield with `replacement(match)`."""
    return _NUMBER_PATTERN.sub(
        lambda match: replacement(match) if match["number"] else match[0], text
    )


def is_series(match: re.Match[str]) -> bool:
    """Return True if `match` is a range or sequence beside a noun, as in "devices 3001-3010".

    The format alone is ambiguous: 1588-1599 is a call centre's number.
    """
    text = match.string
    start = match.start()
    preceding_noun = _NOUN_BEFORE_PATTERN.search(text, max(0, start - 20), start)
    if not (
        _SERIES_PATTERN.fullmatch(match[0])
        and (preceding_noun or _NOUN_AFTER_PATTERN.match(text, match.end()))
    ):
        return False
    first, *other_values = map(int, split_digit_groups(match[0]))
    is_range = len(other_values) == 1 and 0 < other_values[0] - first <= _MAX_RANGE_SIZE
    return is_range or all(value == first + offset for offset, value in enumerate(other_values, 1))
