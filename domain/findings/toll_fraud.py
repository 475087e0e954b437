"""Findings for rules that let agents call costly numbers, with the prefixes that close them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from domain.findings.finding import Finding
from domain.findings.pattern_table import PatternTable
from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.countries import get_calling_code, get_international_prefixes
from domain.model.kinds import OutboundRule
from domain.model.number_patterns import DIGITS, NumberPattern
from domain.numbering.number_maps import build_number_map, combine_maps
from domain.numbering.number_sets import NumberSet, split_number_map
from domain.numbering.outbound import OutboundTable, get_effective_pattern, get_outbound_table
from domain.numbering.outbound_map import map_normal_targets
from domain.numbering.premium_numbers import NumberRange, list_premium_ranges

_ITU_EXIT_CODE = "00"
_MAX_LISTED_EXIT_CODES = 20


class _OpenRange(NamedTuple):
    """The dialled numbers of `range` that `rule` sends to a trunk."""

    rule: OutboundRule
    range: NumberRange


def check_international_access(configuration: Configuration) -> Iterator[Finding]:
    """Yield a finding for each rule that sends international calls with no country restriction.

    A call is unrestricted if neither its prefix nor its rule specifies a country code. Calls to the
    configured country's own calling code are not international.
    """
    table = get_outbound_table(configuration)
    country = configuration.settings.country
    exit_codes = [pattern.positions for pattern in get_international_prefixes(country)] + [("+",)]
    exit_ranges = [NumberRange(NumberPattern(code, "."), len(code)) for code in exit_codes]
    candidates = [
        candidate
        for candidate in _list_candidates(table, exit_ranges)
        if _is_country_unrestricted(candidate.rule, candidate.range.pattern)
    ]
    for rule, example, prefixes in _iter_open_rules(
        configuration, candidates, get_calling_code(country)
    ):
        text = make_message(
            "The {rule} lets international calls out, such as {number}.",
            rule=rule.display_name,
            number=example,
        )
        fix = make_message(
            "Deny each of the prefixes {prefixes}, and allow longer ones for the countries that "
            "you call.",
            prefixes=_format_prefixes(_shorten_exit_codes(table, rule, prefixes)),
        )
        yield Finding("warning", "international_open", rule, text, fix)


def check_premium_access(configuration: Configuration) -> Iterator[Finding]:
    """Yield a finding for each rule that sends the country's premium-rate numbers to a trunk.

    An allow prefix that is longer than a range's own prefix is taken as intended.
    """
    ranges = list_premium_ranges(configuration.settings.country)
    candidates = _list_candidates(get_outbound_table(configuration), ranges)
    for rule, example, prefixes in _iter_open_rules(configuration, candidates):
        text = make_message(
            "The {rule} lets premium-rate calls out, such as {number}.",
            rule=rule.display_name,
            number=example,
        )
        fix = make_message(
            "Deny each of the prefixes {prefixes}, and allow longer ones for the services that "
            "you call.",
            prefixes=_format_prefixes(prefixes),
        )
        yield Finding("warning", "premium_open", rule, text, fix)


def _list_candidates(table: OutboundTable, sent_ranges: Iterable[NumberRange]) -> list[_OpenRange]:
    """Return, for each rule, the dialled numbers that it would rewrite to each of `sent_ranges`."""
    candidates = []
    for pattern, prefix_length in sent_ranges:
        for rule in table.rules:
            positions = pattern.positions[len(rule.prepend) :]
            if (
                len(rule.prepend) <= len(pattern.positions)
                and all(map(str.__contains__, pattern.positions, rule.prepend))
                and "+" not in positions
            ):
                dialled = NumberPattern((*[DIGITS] * rule.strip, *positions), pattern.tail)
                length = rule.strip + max(0, prefix_length - len(rule.prepend))
                candidates.append(_OpenRange(rule, NumberRange(dialled, length)))
    return candidates


def _iter_open_rules(
    configuration: Configuration, candidates: list[_OpenRange], exempt_suffix: str = ""
) -> Iterator[tuple[OutboundRule, str, set[str]]]:
    """Yield each rule with an open candidate, an example, and the prefixes of its open numbers.

    A number is exempt if `exempt_suffix` follows the candidate's pattern.
    """
    table = PatternTable(get_outbound_table(configuration))
    indexes: dict[NumberPattern, int] = {}
    checks_by_rule = defaultdict(list)
    for candidate in candidates:
        pattern = candidate.range.pattern
        exempt = NumberPattern((*pattern.positions, *exempt_suffix), "!")
        bit = 1 << indexes.setdefault(pattern, len(table.patterns) + len(indexes))
        exempt_index = indexes.setdefault(exempt, len(table.patterns) + len(indexes))
        checks_by_rule[candidate.rule.id].append(
            (candidate, bit, bool(exempt_suffix) << exempt_index)
        )

    def find_open_range(matched: int) -> _OpenRange | None:
        entry, rule_indexes = table.find_longest_prefix(matched), table.list_rule_indexes(matched)
        if not (entry and rule_indexes):
            return None
        for candidate, bit, exempt_bit in checks_by_rule[table.rules[rule_indexes[0]].id]:
            is_unintended = len(entry.prefix) <= candidate.range.prefix_length
            if matched & bit and not matched & exempt_bit and is_unintended:
                return candidate
        return None

    open_ranges = combine_maps(
        lambda open_range, target: open_range if target else None,
        build_number_map(
            [*table.patterns, *indexes], find_open_range, sum(1 << i for i in indexes.values())
        ),
        map_normal_targets(configuration),
    )
    examples: dict[OutboundRule, str] = {}
    prefixes: dict[OutboundRule, set[str]] = defaultdict(set)
    for (rule, (pattern, length)), numbers in split_number_map(open_ranges).items():
        if example := numbers.find_example(partial(configuration.find_by_unique_key, "number")):
            examples.setdefault(rule, example)
            prefixes[rule].update(_iter_prefixes(numbers.intersect_pattern(pattern), length))
    return ((rule, example, prefixes[rule]) for rule, example in examples.items())


def _iter_prefixes(numbers: NumberSet | None, length: int) -> Iterator[str]:
    """Yield the first `length` digits of the members of `numbers`, once each."""
    if not length:
        yield ""
    elif numbers:
        for digits, suffixes in numbers.branches:
            for rest in _iter_prefixes(suffixes, length - 1):
                yield from (digit + rest for digit in digits)


def _shorten_exit_codes(table: OutboundTable, rule: OutboundRule, prefixes: set[str]) -> set[str]:
    """Return few prefixes whose denial closes all of `prefixes`, and no domestic number."""
    allowed = [entry.prefix for entry in table.prefixes if entry.action == "allow"]

    def shorten_prefix(prefix: str) -> str:
        if rule.prepend or not prefix.startswith(_ITU_EXIT_CODE, rule.strip):
            return prefix
        # A longer allow prefix would override the denial, so it must itself be denied.
        shortest = prefix[: rule.strip + len(_ITU_EXIT_CODE)]
        return max([shortest, *filter(prefix.startswith, allowed)], key=len)

    shortened = set(map(shorten_prefix, prefixes))
    if len(shortened) <= _MAX_LISTED_EXIT_CODES or rule.strip or rule.prepend:
        return shortened
    # Denying a world zone after one exit code denies it after every other.
    exit_code = table.plan.normalize_number("+0").removesuffix("0")
    return {exit_code + zone for zone in DIGITS}


def _format_prefixes(prefixes: set[str]) -> tuple[str | Message, ...]:
    return tuple(prefix or make_message("(empty)") for prefix in sorted(prefixes))


def _is_country_unrestricted(rule: OutboundRule, exit_pattern: NumberPattern) -> bool:
    """Return True if `rule` does not fix the digit that follows `exit_pattern`."""
    positions = get_effective_pattern(rule).positions
    return (
        len(positions) <= len(exit_pattern.positions)
        or len(positions[len(exit_pattern.positions)]) > 1
    )
