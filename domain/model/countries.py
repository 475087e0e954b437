"""Emergency numbers and dialling prefixes by country.

`phonenumbers` is imported on first use, so that commands which do not need it start faster.
"""

import re
from functools import cache
from typing import Annotated, Literal

from domain.messages import make_message
from domain.model.number_patterns import NumberPattern, parse_number_pattern
from domain.validation import InvalidValueError, make_input_only_validator


def _validate_country(code: str) -> str:
    from phonenumbers import SUPPORTED_REGIONS

    if code.upper() not in SUPPORTED_REGIONS:
        raise InvalidValueError(make_message("Use a two-letter country code, such as KR."))
    return code.upper()


Country = Annotated[str, make_input_only_validator(_validate_country)]
NumberFormat = Literal["as_dialled", "e164", "national"]


_TRUNCATED_DEFAULTS = {
    "ER": (
        ("112", "113", "114", "116"),
        ("124422", "127799", "201606", "201917", "202099", "202914"),
    ),
    "FM": (("911",), ("320221",)),
    "NA": ((), ("10111",)),
    "NE": (("15", "17", "18", "118"), ("723141",)),
    "SE": (("112",), ("90000",)),
    "ZA": (("112",), ("10111", "10177")),
}
"""By country: the default that the first release stored, and the longer numbers that it omitted.

This is a constant so that a libphonenumber upgrade does not change how a stored list is read.
"""


@cache
def get_emergency_numbers(country: str) -> tuple[str, ...]:
    """Enumerate `country`'s numbers from libphonenumber, which has only a pattern and lengths."""
    from phonenumbers import PhoneMetadata

    metadata = PhoneMetadata.short_metadata_for_region(country.upper())
    description = metadata.emergency if metadata else None
    if description is None or description.national_number_pattern is None:
        return ()
    pattern = re.compile(description.national_number_pattern)
    candidates = (
        str(number).zfill(length)
        for length in sorted(description.possible_length)
        for number in range(10**length)
    )
    return tuple(filter(pattern.fullmatch, candidates))


def complete_emergency_numbers(country: str, numbers: tuple[str, ...]) -> tuple[str, ...]:
    """Replace an empty list, or the truncated default, with the country's numbers."""
    if not numbers:
        return get_emergency_numbers(country)
    truncated, omitted = _TRUNCATED_DEFAULTS.get(country, ((), ()))
    return numbers + omitted if set(numbers) == set(truncated) else numbers


def find_omitted_emergency_numbers(country: str, numbers: tuple[str, ...]) -> tuple[str, ...]:
    """Return the country's numbers of more than four digits that `numbers` lacks."""
    _, omitted = _TRUNCATED_DEFAULTS.get(country, ((), ()))
    return tuple(number for number in omitted if number not in numbers)


_TOKEN_PATTERN = re.compile(r"\(\?:|\[[^]]*\]|.")


def get_calling_code(country: str) -> str:
    from phonenumbers import country_code_for_region

    return str(country_code_for_region(country))


@cache
def get_international_prefixes(country: str) -> tuple[NumberPattern, ...]:
    """Return `country`'s exit codes, expanded from libphonenumber's regular expression."""
    from phonenumbers import PhoneMetadata

    metadata = PhoneMetadata.metadata_for_region(country)
    assert metadata and metadata.international_prefix
    return expand_digit_expression(metadata.international_prefix)


def expand_digit_expression(expression: str) -> tuple[NumberPattern, ...]:
    """Return the patterns of a libphonenumber regular expression that has no repetition."""
    tokens = _TOKEN_PATTERN.findall(expression.replace(r"\d", "X"))[::-1]
    return tuple(
        parse_number_pattern(f"_{expansion}") for expansion in sorted(_expand_alternatives(tokens))
    )


def _expand_alternatives(tokens: list[str]) -> set[str]:
    """Pop `tokens` up to the end of the current group, and return the group's expansions."""
    expansions: set[str] = set()
    heads = {""}
    while tokens and (token := tokens.pop()) != ")":
        if token == "|":
            expansions, heads = expansions | heads, {""}
            continue
        tails = _expand_alternatives(tokens) if token == "(?:" else {token}
        if tokens[-1:] == ["?"]:
            tokens.pop()
            tails.add("")
        heads = {head + tail for head in heads for tail in tails}
    return expansions | heads
