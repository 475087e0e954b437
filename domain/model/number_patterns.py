"""Asterisk's number patterns, over digits: `119`, `_0X.`, `_02[2-9]XXXXXX`, `_1!`, `_+82X.`."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Literal

from pydantic import AfterValidator, StringConstraints

from domain.messages import make_message
from domain.model.markers import Display, Privacy
from domain.validation import InvalidValueError

DIGITS = "0123456789"
MAX_NUMBER_DIGITS = 32
MAX_SIGNED_DIGITS = 20
"""Leaves room for the exit code that replaces a +."""
is_dialable = re.compile(
    rf"[0-9]{{1,{MAX_NUMBER_DIGITS}}}|\+[0-9]{{1,{MAX_SIGNED_DIGITS}}}"
).fullmatch

_WILDCARD_DIGITS = {"X": DIGITS, "Z": DIGITS[1:], "N": DIGITS[2:]}
_POSITION_PATTERN = r"[0-9XZN]|\[(?:[0-9](?:-[0-9])?)+\]"
_SYNTAX_PATTERN = re.compile(
    rf"_(?P<positions>(?:{_POSITION_PATTERN}|-)*)(?P<tail>[.!]?)|(?P<exact>[0-9][0-9-]*)"
)


@dataclass(frozen=True)
class NumberPattern:
    """The digits allowed at each position, then what may follow: `.` one or more, `!` any.

    The first position may be "+". Only such a pattern matches a number that has a +.
    """

    positions: tuple[str, ...]
    tail: Literal["", ".", "!"]

    @property
    def is_signed(self) -> bool:
        return self.positions[:1] == ("+",)

    @cached_property
    def exact_number(self) -> str | None:
        """The only number that matches, or None if there are several."""
        is_exact = not self.tail and all(len(digits) == 1 for digits in self.positions)
        return "".join(self.positions) if is_exact else None

    @property
    def widths(self) -> list[int]:
        """A sort key: of two patterns, the one that is narrower at an earlier position is lower."""
        return [*map(len, self.positions), {"": 0, ".": 11, "!": 12}[self.tail]]

    def without_sign(self) -> "NumberPattern":
        return NumberPattern(self.positions[1:], self.tail) if self.is_signed else self

    def accepts_length(self, length: int) -> bool:
        extra_length = length - len(self.positions)
        return {"": extra_length == 0, ".": extra_length > 0, "!": extra_length >= 0}[self.tail]

    def matches_number(self, number: str) -> bool:
        return (
            self.accepts_length(len(number))
            and all(map(str.__contains__, self.positions, number))
            and number.startswith("+") == self.is_signed
        )

    def __str__(self) -> str:
        return self.exact_number or f"_{''.join(map(_format_position, self.positions))}{self.tail}"


def make_prefix_pattern(digits: str) -> NumberPattern:
    return NumberPattern(tuple(digits), "!")


def _format_position(allowed_digits: str) -> str:
    for letter, digits in _WILDCARD_DIGITS.items():
        if allowed_digits == digits:
            return letter
    runs = "".join(digit if digit in allowed_digits else " " for digit in DIGITS).split()
    ranges = "".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else run for run in runs)
    return f"[{ranges}]" if len(allowed_digits) > 1 else allowed_digits


@lru_cache(maxsize=4096)
def parse_number_pattern(text: str) -> NumberPattern:
    """Parse a number or an Asterisk pattern, or raise `InvalidValueError`."""
    match = _SYNTAX_PATTERN.fullmatch(text.upper())
    positions = tuple(map(_parse_position, re.findall(_POSITION_PATTERN, text.upper())))
    if not match or not all(positions) or not (positions or match["tail"]):
        raise InvalidValueError(
            make_message(
                "Use a number, or a pattern such as _0X. made of digits, X, Z, N and [1-5]."
            )
        )
    return NumberPattern(positions, "." if match["tail"] == "." else "!" if match["tail"] else "")


@lru_cache(maxsize=16_384)
def parse_signed_pattern(text: str) -> NumberPattern:
    """Parse a number or a pattern that may have a +, such as `+8225550100` or `_+82X.`."""
    if not text.startswith(("+", "_+")) or text.startswith("+_"):
        return parse_number_pattern(text)
    pattern = parse_number_pattern(text.replace("+", "", 1))
    return NumberPattern(("+", *pattern.positions), pattern.tail)


def _parse_position(token: str) -> str:
    if token in _WILDCARD_DIGITS:
        return _WILDCARD_DIGITS[token]
    ranges = re.findall(r"([0-9])(?:-([0-9]))?", token)
    return "".join(
        digit for digit in DIGITS if any(low <= digit <= (high or low) for low, high in ranges)
    )


def _validate_pattern(text: str) -> str:
    parse_number_pattern(text)
    return text


def _validate_condition(text: str) -> str:
    if text.startswith("_"):
        parse_signed_pattern(text)
    elif not re.fullmatch(r"(\+?[0-9]{1,20})?", text):
        raise InvalidValueError(
            make_message(
                "Use up to 20 digits with or without a +, a pattern such as _+82X., "
                "or nothing for any number."
            )
        )
    return text


NumberCondition = Annotated[
    str, StringConstraints(max_length=60), AfterValidator(_validate_condition), Display.SEARCHABLE
]
NumberPatternText = Annotated[
    str,
    StringConstraints(max_length=60),
    AfterValidator(_validate_pattern),
    Privacy.DIAL_PATTERN,
    Display.SEARCHABLE,
]
