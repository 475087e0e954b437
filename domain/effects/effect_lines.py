"""Merges call class differences into the lines of a plan's card.

First, a difference that follows from another one for the same callers is attached to it as implied.
Then differences with equal route changes and times are merged across numbers for the same callers,
and finally across callers with the same numbers.

Invariants: every input is in exactly one line, and a line's reported differences form a full
product of callers and numbers, so its description never includes an unaffected call.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from domain.effects.call_classes import CallClassDiff
from domain.effects.effect import hash_effect_key
from domain.effects.route_diff import Danger, RouteDiff, RouteLeg
from domain.model.kinds import Agent, Device, Trunk
from domain.routing.paths import ExternalStop

_CALLER_KIND_ORDER = (Device.kind, Trunk.kind, Agent.kind)

# Stored plans hold hashes of these strings. They must not follow a renamed class or field.
_ROUTE_DIFF_FORMAT = "Shift(behind={}, before={}, after={}, recorded={!r}, danger={}, caller={!r})"
_LEG_FORMAT = "Leg(kind={!r}, id={!r}, answers={!r}, trunk={!r}, number={!r}, strip={!r})"
_SERIALIZED_DANGERS = {
    None: "None",
    Danger.EMERGENCY: "<Danger.EMERGENCY: 'This takes a path for emergency calls away.'>",
    Danger.UNANSWERED: "<Danger.UNANSWERED: 'This leaves a device with nobody to answer.'>",
    Danger.OUTSIDE: (
        "<Danger.OUTSIDE: 'This lets someone call an outside number that they could not call "
        "before.'>"
    ),
    Danger.UNDECIDED: (
        "<Danger.UNDECIDED: 'The analysis could not decide whether this lets a new number out.'>"
    ),
}


@dataclass(frozen=True)
class EffectLine:
    """Differences that share one route change and time set, displayed as one effect."""

    reported: list[CallClassDiff]
    implied: list[CallClassDiff] = field(default_factory=list)
    """Differences that follow from `reported`, such as the same devices' emergency calls."""

    @property
    def danger(self) -> Danger | None:
        return next(
            filter(None, (diff.route_diff.danger for diff in (*self.reported, *self.implied))), None
        )

    @property
    def key(self) -> str:
        """The effect key. Stored plans contain it, so the hashed string must not change."""
        first = self.reported[0]
        calls = sorted({(diff.callers.key, diff.dialled.key) for diff in self.reported})
        route_diff = _serialize_route_diff(first.route_diff)
        danger = _SERIALIZED_DANGERS[self.danger]
        return hash_effect_key(f"({route_diff}, {first.time_set.key!r}, {calls!r}, {danger})")


def _serialize_route_diff(route_diff: RouteDiff) -> str:
    preceding_leg = _serialize_leg(route_diff.preceding_leg) if route_diff.preceding_leg else "None"
    paths = _serialize_legs(route_diff.before), _serialize_legs(route_diff.after)
    danger = _SERIALIZED_DANGERS[route_diff.danger]
    return _ROUTE_DIFF_FORMAT.format(
        preceding_leg, *paths, route_diff.recorded, danger, route_diff.caller
    )


def _serialize_legs(legs: tuple[RouteLeg, ...]) -> str:
    items = ", ".join(map(_serialize_leg, legs))
    return f"({items},)" if len(legs) == 1 else f"({items})"


def _serialize_leg(leg: RouteLeg) -> str:
    text = _LEG_FORMAT.format(leg.kind, leg.id, leg.can_answer, leg.trunk, leg.number, leg.strip)
    return text if leg.number_format == "as_dialled" else text + leg.number_format


def merge_call_class_diffs(differences: Iterable[CallClassDiff]) -> list[EffectLine]:
    """Return the merged lines: dangerous ones first, then by device, trunk and agent callers."""
    by_callers: dict[object, EffectLine] = {}
    for difference, implied in _group_implied_diffs(differences):
        key = (
            difference.route_diff,
            difference.time_set,
            difference.dialled.category,
            difference.callers,
        )
        line = by_callers.setdefault(key, EffectLine([]))
        line.reported.append(difference)
        line.implied.extend(implied)
    by_numbers: dict[object, EffectLine] = {}
    for partial_line in by_callers.values():
        first = partial_line.reported[0]
        numbers = frozenset(
            (diff.dialled.category, diff.dialled.key) for diff in partial_line.reported
        )
        callers = _get_caller_kind(first), first.callers.numbers and first.callers.numbers.digest
        line = by_numbers.setdefault(
            (first.route_diff, first.time_set, callers, numbers), EffectLine([])
        )
        line.reported.extend(partial_line.reported)
        line.implied.extend(partial_line.implied)
    return sorted(
        by_numbers.values(),
        key=lambda line: (
            not line.danger,
            _CALLER_KIND_ORDER.index(_get_caller_kind(line.reported[0])),
        ),
    )


def _get_caller_kind(difference: CallClassDiff) -> str:
    return difference.callers.members[0].kind


def _group_implied_diffs(
    differences: Iterable[CallClassDiff],
) -> Iterator[tuple[CallClassDiff, list[CallClassDiff]]]:
    """Yield each difference to report, with the differences that it implies."""
    by_callers: dict[str, list[CallClassDiff]] = defaultdict(list)
    for difference in differences:
        by_callers[difference.callers.key].append(difference)
    for caller_diffs in by_callers.values():
        implied_by_primary: dict[CallClassDiff, list[CallClassDiff]] = {
            diff: [] for diff in caller_diffs if _is_primary_diff(diff)
        }
        independent: list[CallClassDiff] = []
        for difference in caller_diffs:
            if difference not in implied_by_primary:
                primary = next(
                    (
                        primary
                        for primary in implied_by_primary
                        if _is_implied_by(difference, primary)
                    ),
                    None,
                )
                (implied_by_primary[primary] if primary else independent).append(difference)
        yield from implied_by_primary.items()
        yield from ((difference, []) for difference in independent)


def _is_primary_diff(difference: CallClassDiff) -> bool:
    primary_categories = (
        ("anything",)
        if _get_caller_kind(difference) == Device.kind
        else ("any inside", "listed", "inbound")
    )
    return difference.dialled.category in primary_categories


def _is_implied_by(other: CallClassDiff, primary: CallClassDiff) -> bool:
    """Return True if reporting `primary` makes it redundant to report `other`."""
    route_diff = other.route_diff
    if route_diff.danger in (Danger.OUTSIDE, Danger.UNDECIDED):
        return False
    if route_diff.caller != "stays":
        return True
    if (
        other.dialled.category == "listed"
        and other.callers.edited
        and not primary.route_diff.preceding_leg
    ):
        # A phone that is disabled or enabled loses or gains all calls at once.
        empty_paths = [
            (not diff.before, not diff.after) for diff in (route_diff, primary.route_diff)
        ]
        if empty_paths[0] == empty_paths[1] and sum(empty_paths[0]) == 1:
            return True
    if route_diff.danger and not primary.route_diff.danger:
        return False
    return other.time_set == primary.time_set and _normalize_route_diff(
        route_diff
    ) == _normalize_route_diff(primary.route_diff)


def _normalize_route_diff(route_diff: RouteDiff) -> RouteDiff:
    """Return `route_diff` without its danger or a preceding emergency trunk.

    After its trunk, an emergency call follows the same path as other calls.
    """
    preceding_leg = (
        None
        if route_diff.preceding_leg and route_diff.preceding_leg.kind == ExternalStop.kind
        else route_diff.preceding_leg
    )
    return replace(route_diff, preceding_leg=preceding_leg, danger=None)
