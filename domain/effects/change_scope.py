"""Finds the entities whose routing a change can affect.

The scope starts at the edited entities and follows references backwards: from an agent to its
queues, from a stop to the queues that overflow to it, and from stops and timetables to groups.

Invariant: the scope is an over-approximation. Calls outside it are never examined, so it may
include unaffected entities but must not omit an affected one.
"""

from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import TypeVar
from uuid import UUID

from domain.changes.decision import Decision
from domain.effects.route_diff import build_route_legs
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.kinds import (
    PBX_KINDS,
    Agent,
    Device,
    Group,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Queue,
    Settings,
    Timetable,
    Trunk,
)
from domain.routing.paths import build_emergency_fallback_path, list_enabled_trunks

EntityT = TypeVar("EntityT", bound=Entity)

_DESCRIPTIVE_FIELDS = frozenset(
    {"name", "memo", "location", "approval_min_risk", "expected_countries"}
)


class ChangeScope:
    """The lazily computed scope of a decision. `sides` is the pair (`before`, `after`)."""

    def __init__(self, decision: Decision) -> None:
        self.before = decision.before
        self.after = decision.after
        self.sides = (self.before, self.after)
        self.edits = [
            edit
            for edit in decision.edits
            if edit.kind in PBX_KINDS and not edit.changed_fields <= _DESCRIPTIVE_FIELDS
        ]
        self._edited_ids: dict[str, list[UUID]] = {}
        for edit in self.edits:
            self._edited_ids.setdefault(edit.kind, []).append(edit.id)
        self.emergency_before = frozenset(self.before.settings.emergency_numbers)
        self.emergency_after = frozenset(self.after.settings.emergency_numbers)

    def get_edited_ids(self, model: type[Entity]) -> list[UUID]:
        return self._edited_ids.get(model.kind, [])

    def find_before_and_after(
        self, model: type[EntityT], id: UUID
    ) -> tuple[EntityT | None, EntityT | None]:
        return self.before.find(model, id), self.after.find(model, id)

    def iter_referrers(self, id: UUID, model: type[EntityT]) -> Iterator[EntityT]:
        """Yield the entities of `model` that reference `id`, on each side in turn."""
        for side in self.sides:
            yield from side.iter_referrers(id, model)

    def is_internal_number(self, number: str) -> bool:
        """Return True if an entity owns `number` before or after the change."""
        return any(side.find_by_unique_key("number", number) for side in self.sides)

    @cached_property
    def toggled_trunk_ids(self) -> list[UUID]:
        """The trunks that the change enables or disables."""
        pairs = (self.find_before_and_after(Trunk, id) for id in self.get_edited_ids(Trunk))
        return [old.id for old, new in pairs if old and new and old.enabled != new.enabled]

    def get_affected_trunk_user_ids(self, model: type[Partner | OutboundRule]) -> set[UUID]:
        """Return the entities of `model` that are edited or use a toggled trunk."""
        users = (user for id in self.toggled_trunk_ids for user in self.iter_referrers(id, model))
        return {*self.get_edited_ids(model), *(user.id for user in users)}

    @property
    def country_differs(self) -> bool:
        return self.before.settings.country != self.after.settings.country

    @cached_property
    def number_formats_differ(self) -> bool:
        """Whether an external number may be read or sent differently under the same rules."""
        pairs = (self.find_before_and_after(Trunk, id) for id in self.get_edited_ids(Trunk))
        return self.country_differs or any(
            old and new and old.number_format != new.number_format for old, new in pairs
        )

    @property
    def outbound_rules_differ(self) -> bool:
        """Whether an agent's call to an external number may be routed differently."""
        return self.number_formats_differ or bool(
            self.get_affected_trunk_user_ids(OutboundRule) or self.get_edited_ids(OutboundPrefix)
        )

    @cached_property
    def affected_queue_ids(self) -> set[UUID]:
        """The queues that are edited or have an edited member."""
        member_queue_ids = (
            queue.id
            for id in self.get_edited_ids(Agent)
            for queue in self.iter_referrers(id, Queue)
        )
        return {*self.get_edited_ids(Queue), *member_queue_ids}

    @cached_property
    def affected_stop_ids(self) -> set[UUID]:
        """The queues, agents and partners from which the rest of a path may differ."""
        affected_ids: set[UUID] = set()
        edited = (
            *self.affected_queue_ids,
            *self.get_edited_ids(Agent),
            *self.get_affected_trunk_user_ids(Partner),
            *(self.after.tables[Partner.kind] if self.number_formats_differ else ()),
        )
        pending_ids = [
            id for id in edited if _get_path_link(self.before, id) != _get_path_link(self.after, id)
        ]
        while pending_ids:
            if (id := pending_ids.pop()) not in affected_ids:
                affected_ids.add(id)
                pending_ids += [
                    queue.id for queue in self.iter_referrers(id, Queue) if queue.overflow == id
                ]
        last_resorts = {side.settings.last_resort for side in self.sides}
        if len(last_resorts) > 1 or last_resorts & affected_ids:
            affected_ids.update(id for side in self.sides for id in side.tables[Queue.kind])
        return affected_ids

    @cached_property
    def emergency_path_differs(self) -> bool:
        """Whether the emergency numbers, trunks or fallback path differ."""
        if not (
            self.affected_stop_ids
            or self.affected_queue_ids
            or self.get_edited_ids(Settings)
            or self.toggled_trunk_ids
        ):
            return False
        before, after = (
            (
                [
                    trunk.id
                    for trunk in list_enabled_trunks(side, side.settings.emergency_trunk_ids)
                ],
                build_route_legs(side, build_emergency_fallback_path(side)),
            )
            for side in self.sides
        )
        return before != after or self.emergency_before != self.emergency_after

    @cached_property
    def affected_group_ids(self) -> set[UUID]:
        """The groups whose unedited devices may be routed differently."""
        if self.emergency_path_differs:
            return set(self.after.tables[Group.kind])
        affected_ids = set(self.get_edited_ids(Group))
        for id in (*self.affected_stop_ids, *self.get_edited_ids(Timetable)):
            affected_ids.update(group.id for group in self.iter_referrers(id, Group))
        device_group_ids = {
            device.group
            for id in self.get_edited_ids(Device)
            for device in self.find_before_and_after(Device, id)
            if device
        }
        for id in device_group_ids:
            affected_ids.update(
                group.id
                for group in self.find_before_and_after(Group, id)
                if group and group.device_calls
            )
        return affected_ids

    @cached_property
    def edited_device_ids(self) -> set[UUID]:
        return set(self.get_edited_ids(Device))

    def list_group_devices(self, side: Configuration, group: UUID) -> list[Device]:
        """Return the devices of `group` in `side`, sorted by number. The result is cached."""
        # If no device is edited, both sides share one cache entry.
        return list_sorted_devices(side if self.edited_device_ids else self.after, group)

    def list_unedited_devices(self, group: UUID) -> list[Device]:
        devices = self.list_group_devices(self.after, group)
        return (
            [device for device in devices if device.id not in self.edited_device_ids]
            if self.edited_device_ids
            else devices
        )

    @cached_property
    def recording_changed_group_ids(self) -> list[UUID]:
        """The groups whose `recording` setting differs."""
        pairs = (self.find_before_and_after(Group, id) for id in self.get_edited_ids(Group))
        return [old.id for old, new in pairs if old and new and old.recording != new.recording]


def list_sorted_devices(configuration: Configuration, group_id: UUID) -> list[Device]:
    """Return the devices of a group, sorted by number. The result is cached."""
    devices_by_group = configuration.get_derived(_make_device_cache)
    if group_id not in devices_by_group:
        devices = configuration.iter_referrers(group_id, Device)
        devices_by_group[group_id] = sorted(devices, key=attrgetter("number"))
    return devices_by_group[group_id]


def _make_device_cache(_: Configuration) -> dict[UUID, list[Device]]:
    return {}


def _get_path_link(configuration: Configuration, id: UUID) -> object:
    """Return a comparable value for the stop `id` and its overflow, or None if it is no stop."""
    stop = configuration.objects.get(id)
    if not isinstance(stop, Queue | Agent | Partner):
        return None
    overflow = stop.overflow if isinstance(stop, Queue) else None
    return build_route_legs(configuration, (stop,)), overflow
