"""Selects the inbound route of a call, by its trunk, dialled number and caller's number."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple
from uuid import UUID

from domain.model.configuration import Configuration
from domain.model.kinds import InboundRoute
from domain.model.number_patterns import NumberPattern, is_dialable, parse_signed_pattern
from domain.numbering.dialling_plan import get_dialling_plan


class InboundEntry(NamedTuple):
    """A route with its conditions parsed. None matches anything, even what is not a number."""

    route: InboundRoute
    number: NumberPattern | None
    caller: NumberPattern | None
    """With a +, it is matched against the caller's E.164 form, and otherwise the normal form."""

    def matches_dialled(self, trunk_id: UUID, dialled: str) -> bool:
        return self.route.trunk in (None, trunk_id) and _matches_text(self.number, dialled)


def _matches_text(pattern: NumberPattern | None, text: str) -> bool:
    return pattern is None or (bool(is_dialable(text)) and pattern.matches_number(text))


def get_specificity(pattern: NumberPattern | None) -> tuple[int, list[int]]:
    """Return a sort key: a number, then patterns from the narrowest, then no condition."""
    if pattern is None:
        return 2, []
    return (0, []) if pattern.exact_number else (1, pattern.widths)


class InboundTable:
    """A configuration's inbound routes in precedence order, indexed by their exact numbers.

    The caller's condition takes precedence, then the dialled number's, then the trunk.
    """

    def __init__(self, configuration: Configuration) -> None:
        self._country = configuration.settings.country
        self.entries = sorted(
            map(self._parse_route, configuration.all(InboundRoute)),
            key=lambda entry: (
                get_specificity(entry.caller),
                get_specificity(entry.number),
                entry.route.trunk is None,
                entry.route.id,
            ),
        )
        self.by_caller: dict[str, list[InboundEntry]] = defaultdict(list)
        self.caller_patterns: list[InboundEntry] = []
        self.by_number: dict[str, list[InboundEntry]] = defaultdict(list)
        self.number_patterns: list[InboundEntry] = []
        """The routes for any caller whose number is a pattern or empty."""
        for entry in self.entries:
            if entry.caller and entry.caller.exact_number:
                self.by_caller[entry.caller.exact_number].append(entry)
            elif entry.caller:
                self.caller_patterns.append(entry)
            elif entry.number and entry.number.exact_number:
                self.by_number[entry.number.exact_number].append(entry)
            else:
                self.number_patterns.append(entry)

    def find_route(self, trunk_id: UUID, dialled: str, caller_number: str) -> InboundRoute | None:
        """Return the first route that matches. `caller_number` is empty if it is withheld."""
        entries = chain(
            self._list_caller_entries(caller_number),
            self.by_number.get(dialled, ()),
            self.number_patterns,
        )
        return next(
            (entry.route for entry in entries if entry.matches_dialled(trunk_id, dialled)), None
        )

    def _list_caller_entries(self, caller_number: str) -> Iterable[InboundEntry]:
        if not (self.by_caller or self.caller_patterns) or not is_dialable(caller_number):
            return ()
        plan = get_dialling_plan(self._country)
        e164, normal = plan.convert_to_e164(caller_number), plan.normalize_number(caller_number)
        return self.by_caller.get(e164, []) + [
            entry
            for entry in self.caller_patterns
            if entry.caller
            and entry.caller.matches_number(e164 if entry.caller.is_signed else normal)
        ]

    def _parse_route(self, route: InboundRoute) -> InboundEntry:
        caller = parse_signed_pattern(route.caller) if route.caller else None
        if caller and caller.exact_number:
            e164 = get_dialling_plan(self._country).convert_to_e164(caller.exact_number)
            caller = NumberPattern(tuple(e164), "")
        return InboundEntry(
            route, parse_signed_pattern(route.number) if route.number else None, caller
        )


def get_inbound_table(configuration: Configuration) -> InboundTable:
    return configuration.get_derived(InboundTable)
