"""Formats an effect line as a message: callers, numbers, times, and the old and new path.

The templates are stored in plans and are translation keys, so they must not be reworded.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from uuid import UUID

from domain.effects.agent_calls import INTERNAL_LEG
from domain.effects.call_classes import CallerClass, NumberClass
from domain.effects.change_scope import ChangeScope
from domain.effects.effect_lines import EffectLine
from domain.effects.route_diff import Danger, RouteDiff, RouteLeg
from domain.messages import Message, format_truncated_list, make_message, make_plural_message
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.kinds import Agent, Device, Partner, Trunk
from domain.model.number_patterns import NumberPattern
from domain.numbering.dialling_plan import get_dialling_plan
from domain.numbering.number_sets import NumberSet
from domain.routing.paths import ExternalStop
from domain.scheduling.time_sets import ALL_TIMES

_MAX_LISTED_NAMES = 4
_MAX_EXAMINED_PATTERNS = 10_000


def describe_effect_line(scope: ChangeScope, line: EffectLine) -> Message:
    first = line.reported[0]
    dialled = list(dict.fromkeys(diff.dialled for diff in line.reported))
    numbers = sorted({number for number_class in dialled for number in number_class.numbers})
    calls = _describe_callers(
        scope, list(dict.fromkeys(diff.callers for diff in line.reported)), first.route_diff
    )
    if first.route_diff.danger is Danger.UNDECIDED and first.dialled.category == "inbound":
        return make_message("{who}: the patterns overlap in too many ways to compare", who=calls)
    if first.route_diff.danger is Danger.UNDECIDED:
        return make_message(
            "{who} dialling outside numbers: the patterns overlap in too many ways to compare",
            who=calls,
        )
    if first.dialled.category != "anything":
        calls = make_message(
            "{who} dialling {numbers}", who=calls, numbers=_describe_numbers(dialled, numbers)
        )
    if first.time_set != ALL_TIMES:
        times = first.time_set.describe_times(scope.after.settings.time_zone)
        calls = make_message("{calls}, {when}", calls=calls, when=times)
    formatter = _RouteDiffFormatter(scope, numbers[0] if len(numbers) == 1 else None)
    return formatter.describe_diff(calls, first.route_diff)


def format_list_with_count(items: Sequence[str | Message]) -> Message:
    """Return `items` as a list, truncated with a count of the omitted items if it is long."""
    if len(items) <= _MAX_LISTED_NAMES:
        return make_message("{words}", words=tuple(items))
    listed_items = tuple(items[: _MAX_LISTED_NAMES - 1])
    return make_plural_message(
        "{some} and {count} more",
        "{some} and {count} more",
        len(items) - len(listed_items),
        some=listed_items,
    )


def format_entity_names(entities: Iterable[Entity]) -> Message:
    return format_list_with_count(sorted(str(entity.title) for entity in entities))


def _describe_callers(
    scope: ChangeScope, classes: list[CallerClass], route_diff: RouteDiff
) -> Message:
    members = [member for callers in classes for member in callers.members]
    if isinstance(members[0], Trunk):
        return _describe_outside_callers(scope, format_entity_names(members), classes[0].numbers)
    if isinstance(members[0], Agent):
        if route_diff.caller == "new":
            return make_plural_message(
                "New agent {names}",
                "New agents {names}",
                len(members),
                names=format_entity_names(members),
            )
        if len(members) == 1 or all(callers.edited for callers in classes):
            return make_plural_message(
                "Agent {names}", "Agents {names}", len(members), names=format_entity_names(members)
            )
        return make_plural_message("{count} agent", "{count} agents", len(members))
    by_group: dict[UUID | None, list[Entity]] = defaultdict(list)
    for callers in classes:
        by_group[callers.group] += callers.members
    group_names = format_entity_names(
        group for id in by_group if id and (group := scope.after.find_including_deleted(id))
    )
    if len(members) <= _MAX_LISTED_NAMES and all(callers.edited for callers in classes):
        if route_diff.caller == "new":
            return make_message(
                "{sites} (new: {names})", sites=group_names, names=format_entity_names(members)
            )
        return make_message(
            "{sites} ({names})", sites=group_names, names=format_entity_names(members)
        )
    if route_diff.caller == "new":
        return make_plural_message(
            "{sites} ({count} new device)",
            "{sites} ({count} new devices)",
            len(members),
            sites=group_names,
        )
    return make_plural_message(
        "{sites} ({count} device)", "{sites} ({count} devices)", len(members), sites=group_names
    )


def _describe_outside_callers(
    scope: ChangeScope, trunks: Message, numbers: NumberSet | None
) -> Message:
    if numbers is None:
        return make_message("Callers on trunk {names}", names=trunks)
    if "" in numbers:
        return make_message("Callers without a route of their own on trunk {names}", names=trunks)
    plan = get_dialling_plan(scope.after.settings.country)
    patterns = list(islice(numbers.iter_patterns(), _MAX_EXAMINED_PATTERNS))
    usual_patterns = [
        pattern
        for pattern in patterns
        if plan.is_usual_spelling("".join(map(max, pattern.positions)) + "9" * len(pattern.tail))
    ]
    return make_message(
        "Callers {numbers} on trunk {names}",
        numbers=_format_patterns(usual_patterns or patterns),
        names=trunks,
    )


def _format_patterns(patterns: Iterable[NumberPattern]) -> tuple[str | Message, ...]:
    texts = [str(pattern) for pattern in islice(patterns, _MAX_LISTED_NAMES + 1)]
    return format_truncated_list(texts, _MAX_LISTED_NAMES)


def _describe_numbers(dialled: list[NumberClass], numbers: list[str]) -> Message:
    number_sets = [*dict.fromkeys(members.outside for members in dialled if members.outside)]
    match dialled[0].category:
        case "any inside":
            return make_message("an inside number")
        case "emergency":
            return make_message(
                "emergency number {numbers}", numbers=format_list_with_count(numbers)
            )
        case "outside":
            patterns = (pattern for members in number_sets for pattern in members.iter_patterns())
            return make_message("outside numbers {patterns}", patterns=_format_patterns(patterns))
        case "inbound":
            return _describe_inbound_numbers(number_sets)
    return format_list_with_count(numbers)


def _describe_inbound_numbers(number_sets: list[NumberSet]) -> Message:
    descriptions = []
    if pattern_sets := [members for members in number_sets if "" not in members]:
        patterns = (pattern for members in pattern_sets for pattern in members.iter_patterns())
        descriptions.append(
            make_message("unlisted numbers {patterns}", patterns=_format_patterns(patterns))
        )
    if len(pattern_sets) < len(number_sets):
        descriptions.append(make_message("any number without a route of its own"))
    return make_message("{words}", words=tuple(descriptions))


class _RouteDiffFormatter:
    """Formats a `RouteDiff`. If the class has a single `number`, its owner is named."""

    def __init__(self, scope: ChangeScope, number: str | None) -> None:
        self._scope = scope
        self._number = number

    def describe_diff(self, calls: Message, route_diff: RouteDiff) -> Message:
        if not (route_diff.before or route_diff.after):
            if route_diff.recorded:
                return make_message("{calls}: not recorded → recorded", calls=calls)
            return make_message("{calls}: recorded → not recorded", calls=calls)
        empty_path = (
            make_message("nowhere else") if route_diff.preceding_leg else make_message("rejected")
        )
        before = (
            self._describe_path(self._scope.before, route_diff.before, route_diff.after)
            or empty_path
        )
        after = (
            self._describe_path(self._scope.after, route_diff.after, route_diff.before)
            or empty_path
        )
        if route_diff.before == route_diff.after and route_diff.after[0].trunk:
            after = make_message("{stop}, with other digits", stop=after)
        elif route_diff.before == route_diff.after and not self._number:
            after = make_message("the one that has it now")
        if route_diff.preceding_leg:
            stop = self._describe_leg(self._scope.after, route_diff.preceding_leg, ())
            calls = make_message("{calls}, if {stop} does not answer", calls=calls, stop=stop)
        if route_diff.caller == "new":
            description = make_message("{calls}: {after}", calls=calls, after=after)
        elif route_diff.caller == "gone":
            description = make_message(
                "{calls}: {before} → cannot call", calls=calls, before=before
            )
        else:
            description = make_message(
                "{calls}: {before} → {after}", calls=calls, before=before, after=after
            )
        if route_diff.recorded is None:
            return description
        if not route_diff.recorded:
            return make_message("{effect}; no longer recorded", effect=description)
        if route_diff.before or route_diff.preceding_leg:
            return make_message("{effect}; now recorded", effect=description)
        return make_message("{effect}; recorded", effect=description)

    def _describe_path(
        self, side: Configuration, legs: Sequence[RouteLeg], other_legs: Sequence[RouteLeg]
    ) -> Message | None:
        stops = [self._describe_leg(side, leg, other_legs) for leg in legs]
        later_stops = (make_message("then {stop}", stop=stop) for stop in stops[1:])
        return make_message("{words}", words=(stops[0], *later_stops)) if stops else None

    def _describe_leg(
        self, side: Configuration, leg: RouteLeg, other_legs: Sequence[RouteLeg]
    ) -> Message:
        if leg == INTERNAL_LEG:
            return make_message("put through")
        if leg.kind == ExternalStop.kind and leg.trunk:
            return _describe_external_leg(side.objects[leg.trunk].display_name, leg)
        stop = (
            side.objects[leg.id]
            if leg.id
            else side.find_by_unique_key("number", self._number or "")
        )
        if stop is None:
            return (
                make_message("the device dialled")
                if leg.kind == Device.kind
                else make_message("the agent dialled")
            )
        if not leg.can_answer:
            return make_message("{stop} (nobody to answer)", stop=stop.display_name)
        has_fallback_trunks = isinstance(stop, Partner) and stop.fallback_trunks
        if leg.trunk and (
            has_fallback_trunks
            or any(other_leg.id == leg.id and other_leg != leg for other_leg in other_legs)
        ):
            trunk = side.objects[leg.trunk].display_name
            return make_message(
                "{partner} at {number} by {trunk}",
                partner=stop.display_name,
                number=leg.number,
                trunk=trunk,
            )
        return stop.display_name


def _describe_external_leg(trunk: Message, leg: RouteLeg) -> Message:
    edits = []
    if leg.strip:
        edits.append(
            make_plural_message("{count} digit stripped", "{count} digits stripped", leg.strip)
        )
    if leg.number:
        edits.append(make_message("{digits} prepended", digits=leg.number))
    if leg.number_format != "as_dialled":
        edits.append(make_message("{format} format", format=leg.number_format))
    return make_message("{trunk} ({edits})", trunk=trunk, edits=tuple(edits)) if edits else trunk
