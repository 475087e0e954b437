"""Finds the route differences in calls from agents.

An agent's route depends only on its dial permissions and the number, never on time. Agents are
grouped by their permissions before and after the change. Numbers are emergency, internal (grouped
by what owns them) or external (see `external_numbers`).
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import NamedTuple
from uuid import UUID

from domain.effects.call_classes import (
    CallClassDiff,
    CallerClass,
    NumberClass,
    SampleCall,
    make_edited_caller_class,
    make_listed_number_class,
)
from domain.effects.change_scope import ChangeScope
from domain.effects.external_numbers import iter_external_number_classes
from domain.effects.route_diff import Danger, RouteDiff, RouteLeg, compute_route_diff
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Group, Phone, Queue
from domain.numbering.number_maps import PatternComplexityError
from domain.numbering.outbound import get_outbound_table
from domain.scheduling.time_sets import ALL_TIMES

INTERNAL_LEG = RouteLeg("inside", None)
"""A placeholder for the owner of whichever internal number was dialled."""


class _DialPermissions(NamedTuple):
    """Whether an agent exists, and may dial internal and external numbers."""

    exists: bool
    can_dial_internal: bool
    can_dial_external: bool


def _get_dial_permissions(agent: Agent | None) -> _DialPermissions:
    enabled = agent is not None and agent.enabled
    return _DialPermissions(
        agent is not None, enabled, enabled and agent is not None and agent.outbound
    )


def find_agent_call_diffs(scope: ChangeScope, now: datetime) -> Iterator[CallClassDiff]:
    """Yield each class of agent calls whose route differs."""
    emergency_classes = list(_iter_emergency_number_classes(scope))
    internal_classes = list(_iter_internal_number_classes(scope))
    rules_differ = scope.outbound_rules_differ
    include_unchanged = scope.emergency_path_differs or bool(internal_classes) or rules_differ
    get_external_classes = cache(
        lambda old, new: list(iter_external_number_classes(scope, old, new))
    )
    for callers, old, new in _iter_caller_classes(scope, include_unchanged):
        caller = callers.members[0].id
        classes = (
            [*emergency_classes] if scope.emergency_path_differs or old.exists != new.exists else []
        )
        if old.can_dial_internal and new.can_dial_internal:
            classes += internal_classes
        elif old.can_dial_internal or new.can_dial_internal:
            yield _make_all_internal_calls_diff(scope, callers, old, new, now)
        examples = [(dialled, dialled.numbers[0]) for dialled in classes]
        if old.can_dial_external != new.can_dial_external or (
            new.can_dial_external and rules_differ
        ):
            try:
                examples += get_external_classes(old.can_dial_external, new.can_dial_external)
            except PatternComplexityError:
                undecided = RouteDiff(None, (), (), None, Danger.UNDECIDED)
                external_numbers = NumberClass(
                    "outside", "", lambda _, number: not scope.is_internal_number(number)
                )
                yield CallClassDiff(
                    callers, external_numbers, ALL_TIMES, undecided, SampleCall(caller, "", now)
                )
        if old.can_dial_internal != new.can_dial_internal and (
            old.can_dial_external or new.can_dial_external
        ):
            # The agent is enabled on one side only. A number that is internal only on the other
            # side is external for this agent.
            enabled_side = scope.after if new.can_dial_internal else scope.before
            examples += [
                (number_class, number_class.numbers[0])
                for number_class in internal_classes
                if not enabled_side.find_by_unique_key("number", number_class.numbers[0])
            ]
        for dialled, number in examples:
            if route_diff := compute_route_diff(scope.sides, caller, number, now):
                yield CallClassDiff(
                    callers, dialled, ALL_TIMES, route_diff, SampleCall(caller, number, now)
                )


def _iter_caller_classes(
    scope: ChangeScope, include_unchanged: bool
) -> Iterator[tuple[CallerClass, _DialPermissions, _DialPermissions]]:
    """Yield each class of agents with its permissions before and after.

    Agents whose permissions are unchanged are included only if `include_unchanged` is true.
    """
    edited: dict[tuple[_DialPermissions, _DialPermissions], list[Agent]] = defaultdict(list)
    for id in scope.get_edited_ids(Agent):
        old, new = scope.find_before_and_after(Agent, id)
        if _get_dial_permissions(old) != _get_dial_permissions(new) and (agent := old or new):
            edited[_get_dial_permissions(old), _get_dial_permissions(new)].append(agent)
    for permissions, members in edited.items():
        yield make_edited_caller_class(members), *permissions
    if include_unchanged:
        edited_ids = {agent.id for members in edited.values() for agent in members}
        unchanged: dict[tuple[bool, bool], list[Agent]] = defaultdict(list)
        for agent in sorted(scope.before.all(Agent), key=attrgetter("number")):
            if not edited_ids or agent.id not in edited_ids:
                unchanged[agent.enabled, agent.enabled and agent.outbound].append(agent)
        for members in unchanged.values():
            yield (
                CallerClass(members, Agent.kind),
                _get_dial_permissions(members[0]),
                _get_dial_permissions(members[0]),
            )


def _iter_emergency_number_classes(scope: ChangeScope) -> Iterator[NumberClass]:
    if common_numbers := scope.emergency_before & scope.emergency_after:
        yield make_listed_number_class(common_numbers, category="emergency")
    for number in sorted(scope.emergency_before ^ scope.emergency_after):
        yield make_listed_number_class([number], category="emergency")


def _iter_internal_number_classes(scope: ChangeScope) -> Iterator[NumberClass]:
    """Yield the classes of internal numbers whose route may differ."""
    numbers = {
        entity.number
        for id in (
            *scope.affected_stop_ids,
            *scope.affected_queue_ids,
            *scope.get_edited_ids(Agent),
            *scope.edited_device_ids,
        )
        for side in scope.sides
        if isinstance(entity := side.objects.get(id), Device | Agent | Queue)
    }
    before, after = (_NumberClassifier(side) for side in scope.sides)
    classes: dict[object, list[str]] = defaultdict(list)
    for number in numbers - scope.emergency_before - scope.emergency_after:
        old_owner, old_key = before.classify_number(number)
        new_owner, new_key = after.classify_number(number)
        if old_owner != new_owner or old_key != new_key or old_owner in scope.affected_stop_ids:
            classes[old_key, new_key, old_owner == new_owner].append(number)
    yield from sorted(map(make_listed_number_class, classes.values()), key=attrgetter("key"))
    for group in scope.recording_changed_group_ids:
        if enabled_numbers := [
            device.number for device in scope.list_unedited_devices(group) if device.enabled
        ]:
            yield make_listed_number_class(enabled_numbers, group.hex)


class _NumberClassifier:
    """Classifies numbers by the properties that routing reads in one configuration."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._is_recorded = cache(lambda group: configuration.get(Group, group).recording)

    def classify_number(self, number: str) -> tuple[UUID | None, object]:
        """Return the ID of the owner of `number` (None if external) and its routing key."""
        owner = self._configuration.find_by_unique_key("number", number)
        if owner is None:
            rule = get_outbound_table(self._configuration).decide_number(number).rule
            return None, rule and rule.id
        if isinstance(owner, Device):
            return owner.id, (owner.kind, owner.enabled, self._is_recorded(owner.group))
        if isinstance(owner, Agent):
            return owner.id, (owner.kind, owner.enabled)
        return owner.id, (owner.kind, owner.id)


def _make_all_internal_calls_diff(
    scope: ChangeScope,
    callers: CallerClass,
    old: _DialPermissions,
    new: _DialPermissions,
    now: datetime,
) -> CallClassDiff:
    """Return the single class for agents that gain or lose all internal calls at once."""
    enabled_side = scope.after if new.can_dial_internal else scope.before

    def is_reachable(_: UUID, number: str) -> bool:
        owner = enabled_side.find_by_unique_key("number", number)
        return isinstance(owner, Queue) or (isinstance(owner, Phone) and owner.enabled)

    agent = enabled_side.get(Agent, callers.members[0].id)
    emergency = scope.emergency_before | scope.emergency_after
    queues = (queue.number for queue in enabled_side.all(Queue) if queue.number not in emergency)
    route_diff = RouteDiff(
        None,
        (INTERNAL_LEG,) if old.can_dial_internal else (),
        (INTERNAL_LEG,) if new.can_dial_internal else (),
        None,
        None,
        "new" if not old.exists else "stays" if new.exists else "gone",
    )
    example = SampleCall(agent.id, min(queues, default=agent.number), now)
    return CallClassDiff(
        callers, NumberClass("any inside", "", is_reachable), ALL_TIMES, route_diff, example
    )
