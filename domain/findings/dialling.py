"""Findings for outbound rules that are unreachable or allow costly calls."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from domain.findings.finding import Finding
from domain.findings.pattern_table import PatternTable
from domain.findings.toll_fraud import check_international_access, check_premium_access
from domain.messages import format_truncated_list, make_message
from domain.model.configuration import Configuration
from domain.numbering.number_maps import PatternComplexityError
from domain.numbering.number_sets import partition_numbers
from domain.numbering.outbound import get_effective_pattern, get_outbound_table


def check_outbound_rules(configuration: Configuration) -> Iterator[Finding]:
    """Yield the outbound findings, or a warning if the patterns are too complex to check."""
    table = PatternTable(get_outbound_table(configuration))
    if not table.rules:
        return
    try:
        yield from _check_unreachable_rules(configuration, table)
        yield from check_international_access(configuration)
        yield from check_premium_access(configuration)
    except PatternComplexityError:
        text = make_message("The outbound patterns overlap in too many ways to be checked.")
        fix = make_message(
            "Start each pattern with the digits that set it apart, or use fewer rules."
        )
        yield Finding("warning", "rules_too_intricate", configuration.settings, text, fix)


def _check_unreachable_rules(
    configuration: Configuration, table: PatternTable
) -> Iterator[Finding]:
    shadowed_by: dict[int, set[int]] = defaultdict(set)

    def select_rule_index(matched: int) -> int | None:
        rule_indexes = table.list_rule_indexes(matched)
        for shadowed_index in rule_indexes[1:]:
            shadowed_by[shadowed_index].add(rule_indexes[0])
        return rule_indexes[0] if rule_indexes else None

    numbers_by_rule = partition_numbers(table.patterns, select_rule_index)
    for index, rule in enumerate(table.rules):
        if index in numbers_by_rule and numbers_by_rule[index].find_example(
            partial(configuration.find_by_unique_key, "number")
        ):
            continue
        if index in numbers_by_rule:
            reason = make_message(
                "every number that it would take is an inside or emergency number"
            )
            fix = make_message("Change its pattern, or delete it.")
        elif shadowing_rules := [
            table.rules[first].display_name for first in sorted(shadowed_by[index])
        ]:
            reason = make_message(
                "its numbers are taken first by {rules}",
                rules=format_truncated_list(shadowing_rules),
            )
            fix = make_message("Give it a lower priority number than those, or delete it.")
        elif not all(get_effective_pattern(rule).positions):
            reason = make_message("it would strip every digit")
            fix = make_message("Strip fewer digits.")
        else:
            reason = make_message("no prefix allows any of its numbers")
            fix = make_message("Add a prefix that allows them, or delete the rule.")
        text = make_message(
            "The {rule} never takes a call: {why}.", rule=rule.display_name, why=reason
        )
        yield Finding("warning", "unreachable_rule", rule, text, fix)
