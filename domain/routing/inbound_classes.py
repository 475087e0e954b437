"""Partitions a trunk's calls by the inbound route that they take, in one or more configurations."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TypeVar
from uuid import UUID

from domain.model.configuration import Configuration
from domain.model.kinds import InboundRoute
from domain.model.number_patterns import NumberPattern
from domain.numbering.dialling_plan import get_dialling_plan
from domain.numbering.number_maps import (
    NumberMap,
    build_first_match_map,
    build_number_map,
    combine_maps,
    make_constant_map,
    select_maps,
)
from domain.numbering.number_sets import NumberSet, split_number_map
from domain.routing.inbound import InboundEntry, get_inbound_table

KeyT = TypeVar("KeyT", bound=Hashable)


@dataclass(frozen=True, eq=False)
class DialledClass:
    """Dialled numbers that match the same routes: `example` alone, or `numbers` less `excluded`."""

    example: str
    numbers: NumberSet | None = None
    excluded: Collection[str] = ()

    def __contains__(self, dialled: str) -> bool:
        if self.numbers is None:
            return dialled == self.example
        return self.numbers.includes_text(dialled) and dialled not in self.excluded


@dataclass(frozen=True, eq=False)
class InboundClass:
    """Calls on one trunk that take the same route in each configuration."""

    dialled: DialledClass
    caller_numbers: NumberSet | None
    """None for every caller. The empty string stands for a withheld number."""
    example_caller: str
    routes: tuple[InboundRoute | None, ...]
    """The route that `example_caller` takes in each configuration."""


def iter_inbound_classes(
    sides: Sequence[Configuration],
    trunk_id: UUID,
    route_ids: Collection[UUID] | None = None,
    get_key: Callable[[InboundRoute], Hashable] = lambda route: route.id,
) -> Iterator[InboundClass]:
    """Yield disjoint classes that cover the calls that match one of `route_ids`, or all calls.

    Callers share a class if their routes have equal `get_key` values.

    Raises:
        PatternComplexityError: the patterns overlap in too many ways.
    """
    tables = [get_inbound_table(side) for side in sides]
    entries = [
        [entry for entry in table.entries if entry.route.trunk in (None, trunk_id)]
        for table in tables
    ]
    # A blocklist has many routes, but they have few distinct dialled numbers.
    caller_entries = [[entry for entry in side if entry.caller] for side in entries]
    conditions = {entry.number: entry for side in caller_entries for entry in side}

    @cache
    def partition_callers(
        numbers: frozenset[NumberPattern | None],
    ) -> list[tuple[NumberSet | None, str]]:
        if not numbers:
            return [(None, "")]
        maps = (
            _map_callers(side, [entry for entry in rows if entry.number in numbers], get_key)
            for side, rows in zip(sides, caller_entries, strict=True)
        )
        classes = _split_callers(*maps)
        examples = ((callers, _find_example_caller(sides[-1], callers)) for callers in classes)
        return [
            (callers if len(classes) > 1 else None, example)
            for callers, example in examples
            if example is not None
        ]

    for dialled in _iter_dialled_classes([entry for side in entries for entry in side], route_ids):
        matched = _match_conditions(conditions, trunk_id, dialled.example)
        for callers, example in partition_callers(matched):
            routes = tuple(table.find_route(trunk_id, dialled.example, example) for table in tables)
            yield InboundClass(dialled, callers, example, routes)


def _find_example_caller(configuration: Configuration, callers: NumberSet) -> str | None:
    """Return a member of `callers`: a withheld number if it is one, or else one in normal form."""
    example = "" if "" in callers else callers.find_example(lambda _: False)
    normal = example and get_dialling_plan(configuration.settings.country).normalize_number(example)
    return normal if normal and callers.includes_text(normal) else example


def find_reachable_route_ids(configuration: Configuration, trunk_id: UUID) -> set[UUID]:
    """Return the routes that take at least one call of the trunk, or would if it were enabled.

    Raises:
        PatternComplexityError: the patterns overlap in too many ways.
    """
    table = get_inbound_table(configuration)
    entries = [entry for entry in table.entries if entry.route.trunk in (None, trunk_id)]
    caller_entries = [entry for entry in entries if entry.caller]
    conditions = {entry.number: entry for entry in caller_entries}
    route_ids = set()
    condition_sets = set()
    for dialled in _iter_dialled_classes(entries, None):
        if route := table.find_route(trunk_id, dialled.example, ""):
            route_ids.add(route.id)
        condition_sets.add(_match_conditions(conditions, trunk_id, dialled.example))
    for numbers in condition_sets:
        matching_entries = [entry for entry in caller_entries if entry.number in numbers]
        keys = _map_callers(configuration, matching_entries, lambda route: route.id).values
        route_ids.update(filter(None, keys))
    return route_ids


def _match_conditions(
    conditions: Mapping[NumberPattern | None, InboundEntry], trunk_id: UUID, dialled: str
) -> frozenset[NumberPattern | None]:
    return frozenset(
        number for number, entry in conditions.items() if entry.matches_dialled(trunk_id, dialled)
    )


def _iter_dialled_classes(
    entries: list[InboundEntry], route_ids: Collection[UUID] | None
) -> Iterator[DialledClass]:
    required = {
        entry.number for entry in entries if route_ids is None or entry.route.id in route_ids
    }
    includes_all = route_ids is None or None in required
    conditions = [*dict.fromkeys(entry.number for entry in entries if entry.number)]
    exact_numbers = {number: pattern for pattern in conditions if (number := pattern.exact_number)}
    patterns = [pattern for pattern in conditions if not pattern.exact_number]
    required_patterns = [pattern for pattern in patterns if pattern in required]
    for number, pattern in sorted(exact_numbers.items()):
        if (
            includes_all
            or pattern in required
            or any(other.matches_number(number) for other in required_patterns)
        ):
            yield DialledClass(number)
    if not (includes_all or required_patterns):
        return
    required_mask = sum(1 << index for index, pattern in enumerate(patterns) if pattern in required)
    masks = build_number_map(patterns, int, -1 if includes_all else required_mask)
    if includes_all:
        masks = combine_maps(lambda mask: mask or 0, masks)
    for numbers in split_number_map(masks).values():
        example = numbers.find_example(exact_numbers.__contains__)
        if example or "" in numbers:
            yield DialledClass(example or "", numbers, exact_numbers.keys())


def _map_callers(
    configuration: Configuration,
    entries: list[InboundEntry],
    get_key: Callable[[InboundRoute], KeyT],
) -> NumberMap[KeyT | None]:
    """Map each caller's number to the key of the first of `entries` that it matches, or None."""
    rows = tuple((entry.caller, get_key(entry.route)) for entry in entries if entry.caller)
    return _build_caller_map(configuration.settings.country, rows)


@lru_cache(maxsize=8)
def _split_callers(*maps: NumberMap[Hashable]) -> list[NumberSet]:
    return [*split_number_map(combine_maps(lambda *keys: keys, *maps)).values()]


@lru_cache(maxsize=8)
def _build_caller_map(
    country: str, callers: tuple[tuple[NumberPattern, KeyT], ...]
) -> NumberMap[KeyT | None]:
    """Cached, because a blocklist is long and most changes leave it as it is."""
    if not callers:
        return make_constant_map(None)
    plan = get_dialling_plan(country)
    # Exact numbers precede all patterns, so those with equal keys can share a rank and map nodes.
    exact_ranks: dict[object, int] = {}
    rows_by_conversion = defaultdict(list)
    for rank, (caller, key) in enumerate(callers):
        if caller.exact_number:
            row = caller, exact_ranks.setdefault(key, rank)
            rows_by_conversion[plan.e164_conversion].append(row)
        else:
            conversion = plan.e164_conversion if caller.is_signed else plan.normalization
            rows_by_conversion[conversion].append((caller, rank))
    no_match = len(callers)
    rank_maps = (
        select_maps(conversion, build_first_match_map(rows, no_match).after_rewrite)
        for conversion, rows in rows_by_conversion.items()
    )
    values = [*(key for _, key in callers), None]
    return combine_maps(lambda *ranks: values[min(ranks)], *rank_maps)
