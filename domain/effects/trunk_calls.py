"""Finds the route differences in inbound calls from trunks.

Such a call's route does not depend on time. Only the calls that match an affected inbound route are
compared: one that is edited, or whose trunk or destination is.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from uuid import UUID

from domain.effects.call_classes import (
    CallClassDiff,
    CallerClass,
    NumberClass,
    SampleCall,
    make_listed_number_class,
)
from domain.effects.change_scope import ChangeScope
from domain.effects.route_diff import Danger, RouteDiff, compute_route_diff
from domain.model.kinds import InboundRoute, Trunk
from domain.numbering.number_maps import PatternComplexityError
from domain.numbering.number_sets import NumberSet
from domain.routing.inbound_classes import DialledClass, iter_inbound_classes
from domain.scheduling.time_sets import ALL_TIMES


def find_trunk_call_diffs(scope: ChangeScope, now: datetime) -> Iterator[CallClassDiff]:
    """Yield a class for each trunk, set of callers' numbers and dialled numbers that differs."""
    if not any(side.tables[InboundRoute.kind] for side in scope.sides):
        return
    for id, route_ids in sorted(map_affected_route_ids(scope).items()):
        trunk = scope.before.find(Trunk, id) or scope.after.get(Trunk, id)
        try:
            yield from [*_iter_trunk_diffs(scope, trunk, route_ids, now)]
        except PatternComplexityError:
            yield CallClassDiff(
                CallerClass([trunk], id.hex),
                NumberClass("inbound", "", lambda _, number: True),
                ALL_TIMES,
                RouteDiff(None, (), (), None, Danger.UNDECIDED),
                SampleCall(id, "", now),
            )


def map_affected_route_ids(scope: ChangeScope) -> dict[UUID, set[UUID] | None]:
    """Map each trunk whose calls may differ to its affected routes, or to None if it is edited."""
    affected_routes = [*_iter_affected_routes(scope)]
    route_ids_by_trunk: dict[UUID, set[UUID] | None] = {
        id: route_ids
        for id in scope.after.tables[Trunk.kind]
        if (route_ids := {route.id for route in affected_routes if route.trunk in (None, id)})
    }
    return route_ids_by_trunk | dict.fromkeys(scope.get_edited_ids(Trunk))


def _iter_affected_routes(scope: ChangeScope) -> Iterator[InboundRoute]:
    for id in scope.get_edited_ids(InboundRoute):
        yield from filter(None, scope.find_before_and_after(InboundRoute, id))
    recording_changed_device_ids = (
        device.id
        for id in scope.recording_changed_group_ids
        for device in scope.list_unedited_devices(id)
    )
    # A route that exists on one side only is edited, so `after` has all the others.
    for id in (*scope.affected_stop_ids, *scope.edited_device_ids, *recording_changed_device_ids):
        yield from scope.after.iter_referrers(id, InboundRoute)
    if scope.country_differs:
        yield from (route for route in scope.after.all(InboundRoute) if route.caller)


def _iter_trunk_diffs(
    scope: ChangeScope, trunk: Trunk, route_ids: set[UUID] | None, now: datetime
) -> Iterator[CallClassDiff]:
    @cache
    def get_caller_class(numbers: NumberSet | None) -> CallerClass:
        key = trunk.id.hex + (numbers.digest if numbers else "")
        return CallerClass([trunk], key, numbers=numbers)

    for inbound_class in iter_inbound_classes(
        scope.sides, trunk.id, route_ids, lambda route: (route.destination, route.recording)
    ):
        dialled, caller_number = inbound_class.dialled, inbound_class.example_caller
        if route_diff := compute_route_diff(
            scope.sides, trunk.id, dialled.example, now, caller_number
        ):
            yield CallClassDiff(
                get_caller_class(inbound_class.caller_numbers),
                _make_number_class(dialled),
                ALL_TIMES,
                route_diff,
                SampleCall(trunk.id, dialled.example, now, caller_number),
            )


def _make_number_class(dialled: DialledClass) -> NumberClass:
    if dialled.numbers is None:
        return make_listed_number_class([dialled.example])
    excluded = sorted(number for number in dialled.excluded if number in dialled.numbers)
    key = " ".join([dialled.numbers.digest, *excluded])
    return NumberClass("inbound", key, lambda _, number: number in dialled, outside=dialled.numbers)
