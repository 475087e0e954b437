"""Builds the rows of the dialplan tables that convert numbers between spellings."""

from functools import cache

from domain.model.configuration import Configuration
from domain.model.number_patterns import NumberPattern
from domain.numbering.number_maps import NO_REWRITE, NumberMap, Rewrite
from domain.numbering.number_sets import split_number_map
from domain.numbering.outbound import get_outbound_table

TableRows = dict[str, list[str]]
"""The rows of a table, by extension."""


def build_number_tables(configuration: Configuration) -> dict[str, tuple[str, TableRows]]:
    """Return the legend and the rows of each table, by name."""
    plan = get_outbound_table(configuration).plan
    conversions = {
        "own-code": plan.own_code_conversion,
        "national": plan.national_conversion,
        "e164": plan.e164_conversion,
    }
    return {
        **{
            name: ("characters to strip, prepend", _build_conversion_rows(conversion))
            for name, conversion in conversions.items()
        },
        "calling-code": ("the country's", {"s": [plan.calling_code]}),
        "e164-prefixes": ("the longest decides", _build_e164_prefix_rows(configuration)),
    }


def render_regex(pattern: NumberPattern) -> str:
    """Return the unanchored regular expression of `pattern`."""
    positions = (
        digits if digits.isdigit() and len(digits) == 1 else f"[{digits}]"
        for digits in pattern.positions
    )
    tail = {"": "", ".": "[0-9]+", "!": "[0-9]*"}[pattern.tail]
    return "".join(positions).replace("0123456789", "0-9") + tail


@cache
def _build_conversion_rows(conversion: NumberMap[Rewrite]) -> TableRows:
    """The patterns are disjoint, so Asterisk's preference among patterns does not matter."""
    return {
        str(pattern): [f"{rewrite.strip},{rewrite.prepend}"]
        for rewrite, numbers in split_number_map(conversion).items()
        if rewrite != NO_REWRITE
        for pattern in numbers.iter_patterns()
    }


def _build_e164_prefix_rows(configuration: Configuration) -> TableRows:
    denials = get_outbound_table(configuration).e164_denials
    return {f"_{prefix}!": ["deny" if denials[prefix] else "allow"] for prefix in sorted(denials)}
