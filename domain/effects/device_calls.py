"""Finds the route differences in calls from devices, the only calls that depend on time.

Devices are grouped by their group and `enabled` flag, before and after the change. To a device, a
number is an emergency number, a peer in its group, or ordinary; all ordinary numbers follow the
group's route. Time is partitioned by the partner on duty on each side (see
`domain.scheduling.time_sets`). One sample call is routed for each combination.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import NamedTuple
from uuid import UUID

from domain.effects.call_classes import (
    CallClassDiff,
    CallerClass,
    NumberClass,
    SampleCall,
    make_edited_caller_class,
)
from domain.effects.change_scope import ChangeScope
from domain.effects.route_diff import RouteDiff, compute_route_diff
from domain.model.configuration import Configuration
from domain.model.kinds import Device, Group, Timetable
from domain.scheduling.time_sets import ALL_TIMES, DutyAssignment, DutyTimeline, TimeSet
from domain.scheduling.timeline import build_group_schedule


class _DeviceState(NamedTuple):
    """The fields of a calling device that routing reads."""

    group: UUID
    enabled: bool


class _NumberCategory(NamedTuple):
    """The role of a number for the device that dials it, before and after the change.

    Its values are hashed into effect keys, so the field order must not change.
    """

    was_emergency: bool = False
    is_emergency: bool = False
    was_peer: bool = False
    is_peer: bool = False
    same_peer: bool = False


_ORDINARY_CATEGORY = _NumberCategory()
_EMERGENCY_CATEGORY = _NumberCategory(was_emergency=True, is_emergency=True)
_GroupPair = tuple[Group | None, Group | None]


def find_device_call_diffs(scope: ChangeScope, now: datetime) -> Iterator[CallClassDiff]:
    """Yield each class of device calls whose route differs at some time from `now` on."""
    diff_cache = _RouteDiffCache(scope, now)
    for callers, states in _iter_caller_classes(scope):
        old, new = (
            side.get(Group, state.group) if state else None
            for side, state in zip(scope.sides, states, strict=True)
        )
        enabled = tuple(state and state.enabled for state in states)
        for category, dialled, caller, number in _iter_number_classes(scope, callers, (old, new)):
            for route_diff, time_set, at in diff_cache.get_route_diffs(
                (old, new), enabled, category, caller, number
            ):
                yield CallClassDiff(
                    callers, dialled, time_set, route_diff, SampleCall(caller, number, at)
                )


def _iter_caller_classes(
    scope: ChangeScope,
) -> Iterator[tuple[CallerClass, tuple[_DeviceState | None, ...]]]:
    """Yield each class of devices with its state before and after (None if absent)."""
    for group in sorted(scope.affected_group_ids):
        devices = scope.list_unedited_devices(group)
        for enabled in (True, False):
            if members := [device for device in devices if device.enabled is enabled]:
                yield CallerClass(members, group.hex, group), (_DeviceState(group, enabled),) * 2
    edited: dict[tuple[_DeviceState | None, ...], list[Device]] = defaultdict(list)
    for id in scope.get_edited_ids(Device):
        old, new = scope.find_before_and_after(Device, id)
        states = tuple(
            _DeviceState(member.group, member.enabled) if member else None for member in (old, new)
        )
        if device := old or new:
            edited[states].append(device)
    for states, members in edited.items():
        yield make_edited_caller_class(members, members[0].group), states


def _iter_number_classes(
    scope: ChangeScope, callers: CallerClass, groups: _GroupPair
) -> Iterator[tuple[_NumberCategory, NumberClass, UUID, str]]:
    """Yield each number class for `callers`, with its category and a sample caller and number."""
    peers = [
        _map_peer_numbers(scope, side, group)
        for side, group in zip(scope.sides, groups, strict=True)
    ]

    def categorize_number(caller: UUID, number: str) -> _NumberCategory:
        caller_id = caller.int
        old, new = peers[0].get(number, caller_id), peers[1].get(number, caller_id)
        emergency = number in scope.emergency_before, number in scope.emergency_after
        return _NumberCategory(
            *emergency, old != caller_id, new != caller_id, old == new != caller_id
        )

    def make_number_class(category: _NumberCategory, numbers: list[str]) -> NumberClass:
        emergency = category.was_emergency or category.is_emergency
        return NumberClass(
            "anything"
            if category == _ORDINARY_CATEGORY
            else "emergency"
            if emergency
            else "listed",
            repr(tuple(category)) + (" ".join(numbers) if emergency else ""),
            lambda caller, number: categorize_number(caller, number) == category,
            numbers,
        )

    # A number has at most two owners (before and after), so one of any three callers does not own
    # it.
    sample_callers = [member.id for member in callers.members[:3]]
    members = {member.id.int: member.id for member in callers.members} if any(peers) else {}
    calls_by_category: dict[_NumberCategory, dict[str, UUID]] = defaultdict(dict)
    for number in sorted(scope.emergency_before.union(scope.emergency_after, *peers)):
        owners = [members[side[number]] for side in peers if side.get(number) in members]
        non_owners = [id for id in sample_callers if id not in owners][:1]
        for caller in non_owners + owners:
            calls_by_category[categorize_number(caller, number)].setdefault(number, caller)
    calls_by_category.pop(_ORDINARY_CATEGORY, None)
    unused_number = next(
        number for number in map(str, count()) if not scope.is_internal_number(number)
    )
    yield (
        _ORDINARY_CATEGORY,
        make_number_class(_ORDINARY_CATEGORY, []),
        sample_callers[0],
        unused_number,
    )
    for category, calls in calls_by_category.items():
        number, caller = next(iter(calls.items()))
        yield category, make_number_class(category, list(calls)), caller, number


def _map_peer_numbers(
    scope: ChangeScope, side: Configuration, group: Group | None
) -> dict[str, int]:
    """Map each peer's number to its ID, as an integer, which compares faster than a UUID."""
    if not (group and group.device_calls):
        return {}
    return {
        device.number: device.id.int
        for device in scope.list_group_devices(side, group.id)
        if device.enabled
    }


class _RouteDiffCache:
    """Routes one sample call for each duty assignment, and caches the differences.

    The cache key is the groups' routing fields and not their IDs, since many groups share them.
    """

    def __init__(self, scope: ChangeScope, now: datetime) -> None:
        self._scope = scope
        self._now = now
        self._timelines: dict[object, DutyTimeline] = {}
        self._route_diffs: dict[object, list[tuple[RouteDiff, TimeSet, datetime]]] = {}

    def get_route_diffs(
        self,
        groups: _GroupPair,
        enabled: object,
        category: _NumberCategory,
        caller: UUID,
        number: str,
    ) -> list[tuple[RouteDiff, TimeSet, datetime]]:
        """Return each distinct difference of the call, with its time set and first instant."""
        schedules = tuple(
            group and (group.partner, group.timetable, group.overrides) for group in groups
        )
        key = (
            schedules,
            tuple(group and (group.queue, group.recording) for group in groups),
            enabled,
            category,
        )
        if key in self._route_diffs:
            return self._route_diffs[key]
        sides = self._scope.sides
        if (
            self._has_unchanged_paths(groups, schedules)
            and enabled == (True, True)
            and _is_category_unchanged(category)
        ):
            route_diff = compute_route_diff(sides, caller, number, self._now)
            self._route_diffs[key] = [(route_diff, ALL_TIMES, self._now)] if route_diff else []
            return self._route_diffs[key]
        if schedules not in self._timelines:
            home_zone = self._scope.after.settings.time_zone
            self._timelines[schedules] = DutyTimeline(
                list(map(build_group_schedule, sides, groups)), home_zone, self._now
            )
        timeline = self._timelines[schedules]
        duties: dict[RouteDiff, dict[DutyAssignment, datetime]] = defaultdict(dict)
        for duty, timestamp in timeline.first_occurrences.items():
            if route_diff := compute_route_diff(sides, caller, number, timestamp):
                duties[route_diff][duty] = timestamp
        self._route_diffs[key] = [
            (route_diff, timeline.build_time_set(occurrences), min(occurrences.values()))
            for route_diff, occurrences in duties.items()
        ]
        return self._route_diffs[key]

    def _has_unchanged_paths(self, groups: _GroupPair, schedules: tuple[object, ...]) -> bool:
        """Return True if at most the recording differs, in which case time is irrelevant."""
        old, new = groups
        scope = self._scope
        if not (old and new) or scope.affected_stop_ids or scope.emergency_path_differs:
            return False
        is_timetable_edited = old.timetable in scope.get_edited_ids(Timetable)
        return schedules[0] == schedules[1] and old.queue == new.queue and not is_timetable_edited


def _is_category_unchanged(category: _NumberCategory) -> bool:
    return category in (_ORDINARY_CATEGORY, _EMERGENCY_CATEGORY) or category.same_peer
