"""The premium-rate numbers of each country, from libphonenumber's metadata."""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from domain.model.countries import expand_digit_expression
from domain.model.number_patterns import DIGITS, NumberPattern
from domain.numbering.dialling_plan import get_dialling_plan

if TYPE_CHECKING:
    from phonenumbers import PhoneNumberDesc

_REPETITION_PATTERN = re.compile(r"(\\d|\d|\[[^]]*\]|\(\?:[^()]*\))\{(\d+)(?:,(\d+))?\}")


class NumberRange(NamedTuple):
    """The numbers that match `pattern`. Its first `prefix_length` positions identify them."""

    pattern: NumberPattern
    prefix_length: int


@cache
def list_premium_ranges(country: str) -> tuple[NumberRange, ...]:
    """Return the premium-rate numbers of `country`, in national form and in E.164 form."""
    from phonenumbers import PhoneMetadata, PhoneNumberFormat, format_number, parse

    metadata = PhoneMetadata.metadata_for_region(country)
    assert metadata
    plan = get_dialling_plan(country)
    head = f"+{plan.calling_code}"
    ordinary_patterns = [
        pattern
        for description in (
            metadata.fixed_line,
            metadata.mobile,
            metadata.toll_free,
            metadata.shared_cost,
            metadata.personal_number,
            metadata.voip,
            metadata.uan,
        )
        for pattern in _expand_description(description)
    ]
    ranges = []
    for pattern in _expand_description(metadata.premium_rate):
        prefix_length = _get_prefix_length(pattern.positions, ordinary_patterns)
        example = "".join(map(max, pattern.positions))
        national = format_number(parse(head + example), PhoneNumberFormat.NATIONAL)
        spellings = (head + example, "".join(filter(str.isdigit, national)))
        for start in dict.fromkeys((head, metadata.national_prefix or "", "")):
            if plan.convert_to_e164(start + example) in spellings:
                spelling = NumberPattern((*start, *pattern.positions), "")
                ranges.append(NumberRange(spelling, len(start) + prefix_length))
    return tuple(ranges)


def _expand_description(description: "PhoneNumberDesc | None") -> tuple[NumberPattern, ...]:
    def unroll_repetition(match: re.Match[str]) -> str:
        atom, minimum = match[1], int(match[2])
        return atom * minimum + f"{atom}?" * (int(match[3] or minimum) - minimum)

    expression = description.national_number_pattern if description else None
    while expression and _REPETITION_PATTERN.search(expression):
        expression = _REPETITION_PATTERN.sub(unroll_repetition, expression)
    return expand_digit_expression(expression) if expression else ()


def _get_prefix_length(positions: tuple[str, ...], ordinary_patterns: list[NumberPattern]) -> int:
    """Omit the trailing wildcards, and a last digit class if no ordinary number is then covered."""
    length = max((index for index, digits in enumerate(positions) if digits != DIGITS), default=0)
    is_needed = len(positions[length]) == 1 or any(
        all(set(a) & set(b) for a, b in zip(positions[:length], other.positions, strict=False))
        for other in ordinary_patterns
    )
    return length + is_needed
