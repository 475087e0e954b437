"""Selects the prefix that allows an external number and the rule that sends it to a trunk."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from domain.model.configuration import Configuration
from domain.model.kinds import OutboundPrefix, OutboundRule, Trunk
from domain.model.number_patterns import DIGITS, NumberPattern, parse_number_pattern
from domain.numbering.dialling_plan import DiallingPlan, get_dialling_plan


class OutboundDecision(NamedTuple):
    """The prefix that decides `number`, and the rule that takes it if that prefix allows it."""

    number: str
    prefix: OutboundPrefix | None = None
    rule: OutboundRule | None = None


def format_for_trunk(configuration: Configuration, trunk: Trunk, number: str) -> str:
    """Return `number` in the format of `trunk`. Emergency calls must not use this."""
    if trunk.number_format == "as_dialled":
        return number
    plan = get_dialling_plan(configuration.settings.country)
    return plan.format_number(number, trunk.number_format)


def list_enabled_rules(configuration: Configuration) -> list[OutboundRule]:
    """Return the enabled rules by priority, and the narrower pattern first at equal priority."""

    def get_sort_key(rule: OutboundRule) -> tuple[object, ...]:
        return rule.priority, parse_number_pattern(rule.pattern).widths, rule.id

    return sorted(
        (rule for rule in configuration.all(OutboundRule) if rule.enabled), key=get_sort_key
    )


def get_effective_pattern(rule: OutboundRule) -> NumberPattern:
    """Return the pattern of `rule`, excluding the numbers that it would strip entirely.

    If that excludes every number, the result has one empty position and matches nothing.
    """
    pattern = parse_number_pattern(rule.pattern)
    missing_count = rule.strip + 1 - len(pattern.positions)
    if missing_count <= 0:
        return pattern
    if not pattern.tail:
        return NumberPattern(("",), "")
    return NumberPattern((*pattern.positions, *[DIGITS] * missing_count), "!")


def is_access_code_rule(rule: OutboundRule) -> bool:
    """Return True if `rule` only strips one digit, as for an outside line's access code.

    Digits that it takes are sent as dialled: in DE, 0 and the area code 0491 is not 00 and 49.
    """
    return rule.strip == 1 and not rule.prepend


class OutboundTable:
    """The prefixes and enabled rules of a configuration, each in precedence order."""

    def __init__(self, configuration: Configuration) -> None:
        self._country = configuration.settings.country
        self.prefixes = sorted(
            configuration.all(OutboundPrefix), key=lambda entry: -len(entry.prefix)
        )
        self._prefixes_by_digits = {entry.prefix: entry for entry in self.prefixes}
        self.rules = list_enabled_rules(configuration)
        self.rule_patterns = [*map(get_effective_pattern, self.rules)]

    @property
    def plan(self) -> DiallingPlan:
        return get_dialling_plan(self._country)

    @cached_property
    def e164_denials(self) -> dict[str, OutboundPrefix | None]:
        """The prefixes in E.164 form, each with the entry that denies it, or None if it is allowed.

        They extend a deny prefix to the other spellings of its numbers, such as other exit codes.
        """
        denials = {
            prefix: entry if entry.action == "deny" else None
            for entry in sorted(
                self.prefixes, key=lambda entry: (entry.action == "allow", entry.id)
            )
            for prefix in self.plan.list_e164_prefixes(entry.prefix)
        }
        # Denying the zone +4 in GB must not deny domestic numbers, which start with +44.
        return denials | {f"+{self.plan.calling_code}": None} if any(denials.values()) else {}

    def decide_number(self, dialled: str) -> OutboundDecision:
        """Apply the prefixes and rules to the normal form of `dialled`, which must be dialable.

        Digits must also pass as they were dialled, so normalization never lifts a denial.
        """
        number = self.plan.normalize_number(dialled)
        if self.plan.normalize_number(number) != number:
            return OutboundDecision(number)
        decision = self._decide_spelling(number)
        if decision.rule and number != dialled and dialled.isdigit():
            as_dialled = self._decide_spelling(dialled)
            if not as_dialled.rule or is_access_code_rule(as_dialled.rule):
                return as_dialled
        return decision

    def find_denying_prefix(self, number: str) -> OutboundPrefix | None:
        """Return a prefix that denies `number` as it is written, or in its normal form."""
        spellings = self.plan.list_normalization_steps(number)
        prefixes = (self._find_prefix(spelling) for spelling in spellings if spelling.isdigit())
        return next((prefix for prefix in prefixes if prefix and prefix.action == "deny"), None)

    def _decide_spelling(self, number: str) -> OutboundDecision:
        prefix = self._find_prefix(number)
        if prefix is None or prefix.action == "deny":
            return OutboundDecision(number, prefix)
        rule_patterns = zip(self.rules, self.rule_patterns, strict=True)
        rules = (rule for rule, pattern in rule_patterns if pattern.matches_number(number))
        return OutboundDecision(number, prefix, next(rules, None))

    def _find_prefix(self, number: str) -> OutboundPrefix | None:
        """Return the entry that denies the E.164 form of `number`, or else its longest prefix."""
        return _find_longest(self.e164_denials, self.plan.convert_to_e164(number)) or _find_longest(
            self._prefixes_by_digits, number
        )


def get_outbound_table(configuration: Configuration) -> OutboundTable:
    return configuration.get_derived(OutboundTable)


def _find_longest(
    prefixes: Mapping[str, OutboundPrefix | None], number: str
) -> OutboundPrefix | None:
    candidates = (number[:length] for length in range(len(number), -1, -1))
    return next((prefixes[prefix] for prefix in candidates if prefix in prefixes), None)
