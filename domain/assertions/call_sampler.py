"""Yields one call of each class that a route assertion covers.

Two calls are in one class if every assertion that covers both has the same verdict on them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, cached_property, lru_cache
from itertools import islice, product, takewhile
from operator import attrgetter
from uuid import UUID

from domain.assertions.proof_scope import ProofScope
from domain.effects.call_classes import SampleCall
from domain.effects.change_scope import list_sorted_devices
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Group, Queue, RouteAssertion, Timetable, Trunk
from domain.model.number_patterns import NumberPattern, is_dialable
from domain.numbering.number_maps import combine_maps
from domain.numbering.number_sets import NumberSet, iter_matching_numbers, split_number_map
from domain.numbering.outbound_map import map_outbound_targets
from domain.routing.inbound_classes import DialledClass, InboundClass, iter_inbound_classes
from domain.routing.resolver import Caller
from domain.scheduling.time_sets import DutyTimeline
from domain.scheduling.timeline import DutySchedule, build_group_schedule, build_timetable_schedule

_ANY_NUMBER = NumberPattern((), ".")
_get_number = attrgetter("number")


class CallSampler:
    """Samples calls from `now` on: all of them, or those in `scope`.

    Partitions are computed once and shared by all assertions.
    """

    def __init__(
        self, configuration: Configuration, now: datetime, scope: ProofScope | None = None
    ) -> None:
        self._configuration = configuration
        self._now = now
        self._scope = scope
        self._emergency_numbers = configuration.settings.emergency_numbers
        self._groups_by_key: dict[object, Group] = {}
        self._get_equivalent_group = cache(self._compute_equivalent_group)
        self._list_times = cache(self._compute_times)
        self._list_device_samples = cache(self._compute_device_samples)
        self._list_peers = cache(self._compute_peers)
        self._list_inbound_classes = cache(self._compute_inbound_classes)

    def iter_calls(self, assertion: RouteAssertion) -> Iterator[SampleCall]:
        """Yield a call of each class, or raise `PatternComplexityError`."""
        match self._configuration.objects[assertion.subject] if assertion.subject else None:
            case Trunk() as trunk:
                yield from self._iter_trunk_calls(assertion, trunk)
            case Agent() as agent:
                yield from self._iter_agent_calls(assertion, [agent])
            case Device() as device if self._includes_group(device.group):
                group = self._configuration.get(Group, device.group)
                yield from self._iter_device_calls(assertion, group, [device])
            case Group() as group if self._includes_group(group.id):
                yield from self._iter_device_calls(assertion, group)
            case None:
                # `is_call_exempt` would discard the other groups' calls.
                is_emergency = assertion.exact_number in self._emergency_numbers
                for group in self._group_samples:
                    if assertion.expect != "rejected" or is_emergency or group.device_calls:
                        yield from self._iter_device_calls(assertion, group)
                if self._scope is None or self._scope.includes_agent_calls:
                    yield from self._iter_agent_calls(assertion, self._agent_samples)

    def get_caller_key(self, caller: Caller) -> object:
        """Return a key that callers share only if their calls have equal paths and recording."""
        if isinstance(caller, Device):
            group = self._get_equivalent_group(caller.group)
            return caller.id if group.device_calls else (group.id, caller.enabled)
        return caller.id

    def _includes_group(self, id: UUID) -> bool:
        return self._scope is None or id in self._scope.group_ids

    def _iter_device_calls(
        self, assertion: RouteAssertion, group: Group, subjects: Sequence[Device] = ()
    ) -> Iterator[SampleCall]:
        """To a device, a number is an emergency number, a peer's, its own, or ordinary."""
        pattern = assertion.pattern
        peers = self._list_peers(group.id) if group.device_calls else {}
        # Two peers suffice, because at most one of them is the assertion's target.
        peer_numbers = list(islice(_filter_numbers(pattern, peers), 2))
        numbers = [
            *_sample_pattern(pattern, lambda n: n in peers or n in self._emergency_numbers),
            *peer_numbers,
            *islice(_filter_numbers(pattern, self._emergency_numbers), 1),
        ]
        callers = subjects or [
            *self._list_device_samples(group.id),
            *(peers[number] for number in peer_numbers),
        ]
        times = self._list_times(self._get_equivalent_group(group.id).id, assertion.timetable)
        for caller, number, at in product(callers, numbers, times):
            yield SampleCall(caller.id, number, at)

    def _iter_agent_calls(
        self, assertion: RouteAssertion, agents: Sequence[Agent]
    ) -> Iterator[SampleCall]:
        is_new_class = self._scope and self._scope.has_new_agent_class and not assertion.subject
        scope = None if is_new_class else self._scope
        pattern = assertion.pattern
        numbers = self._sample_listed_numbers(pattern, scope.numbers if scope else None)
        if scope is None or scope.includes_external_numbers:
            numbers += self._sample_external_numbers(assertion, agents)
        times = self._list_times(None, assertion.timetable) if numbers else ()
        for agent, number, at in product(agents, numbers, times):
            yield SampleCall(agent.id, number, at)

    def _sample_listed_numbers(
        self, pattern: NumberPattern | None, numbers: Collection[str] | None
    ) -> list[str]:
        """Return those of `numbers`, or of all internal and emergency numbers, to route."""
        if numbers is None:
            numbers = self._listed_numbers
        samples: list[str] = []
        device_counts: dict[object, int] = defaultdict(int)
        for number in _filter_numbers(pattern, numbers):
            if device_class := self._classify_device_number(number):
                device_counts[device_class] += 1
            # Two devices suffice, because at most one of them is the assertion's target.
            if device_counts[device_class] <= 2:
                samples.append(number)
        return samples

    def _classify_device_number(self, number: str) -> tuple[bool, bool] | None:
        """Return what a call to `number` depends on, or None unless it rings a device."""
        device = self._configuration.find_by_unique_key("number", number)
        if not isinstance(device, Device) or number in self._emergency_numbers:
            return None
        return device.enabled, self._configuration.get(Group, device.group).recording

    def _sample_external_numbers(
        self, assertion: RouteAssertion, agents: Sequence[Agent]
    ) -> list[str]:
        def is_internal(number: str) -> bool:
            owner = self._configuration.find_by_unique_key("number", number)
            return owner is not None or number in self._emergency_numbers

        pattern = assertion.pattern
        if assertion.exact_number or not any(agent.enabled and agent.outbound for agent in agents):
            return _sample_pattern(pattern, is_internal)
        examples = (
            numbers.find_example(is_internal, pattern)
            for numbers in self._configuration.get_derived(_partition_by_first_trunk)
        )
        return list(filter(None, examples))

    def _iter_trunk_calls(self, assertion: RouteAssertion, trunk: Trunk) -> Iterator[SampleCall]:
        for inbound_class in self._list_inbound_classes(trunk.id):
            number = _sample_dialled_class(inbound_class.dialled, assertion.pattern)
            if number is not None:
                for at in self._list_times(None, assertion.timetable):
                    yield SampleCall(trunk.id, number, at, inbound_class.example_caller)

    def _compute_inbound_classes(self, trunk_id: UUID) -> list[InboundClass]:
        sides, route_ids = [self._configuration], None
        if self._scope:
            if trunk_id not in self._scope.route_ids_by_trunk:
                return []
            sides.insert(0, self._scope.before)
            route_ids = self._scope.route_ids_by_trunk[trunk_id]
        return list(
            iter_inbound_classes(sides, trunk_id, route_ids, attrgetter("destination", "recording"))
        )

    def _compute_times(self, group_id: UUID | None, timetable_id: UUID | None) -> list[datetime]:
        """Return an instant for each partner on duty for the group while the timetable is active.

        Without a group, time does not affect the route, so there is at most one instant.
        """
        configuration = self._configuration
        group = configuration.find(Group, group_id)
        timetable = configuration.find(Timetable, timetable_id)
        if not (timetable or (group and (group.timetable or group.overrides))):
            return [self._now]
        schedules = (
            build_group_schedule(configuration, group),
            build_timetable_schedule(timetable, timetable.id) if timetable else DutySchedule(),
        )
        occurrences = _map_duty_times(schedules, configuration.settings.time_zone, self._now)
        return sorted(at for (_, active_id), at in occurrences.items() if active_id == timetable_id)

    def _compute_device_samples(self, group_id: UUID) -> list[Device]:
        """Return an enabled and a disabled device, and a second enabled one to call the first."""
        devices = list_sorted_devices(self._configuration, group_id)
        enabled_count = 2 if self._configuration.get(Group, group_id).device_calls else 1
        return [
            *islice((device for device in devices if device.enabled), enabled_count),
            *islice((device for device in devices if not device.enabled), 1),
        ]

    def _compute_peers(self, group_id: UUID) -> dict[str, Device]:
        return {
            device.number: device
            for device in list_sorted_devices(self._configuration, group_id)
            if device.enabled and device.number not in self._emergency_numbers
        }

    def _compute_equivalent_group(self, group_id: UUID) -> Group:
        """Return the first group seen that routes its devices' calls as this one does."""
        group = self._configuration.get(Group, group_id)
        key = group.queue, group.recording, group.partner, group.timetable, group.overrides
        return group if group.device_calls else self._groups_by_key.setdefault(key, group)

    @cached_property
    def _group_samples(self) -> list[Group]:
        """One group in the scope for each way in which a group's devices are routed."""
        samples: dict[object, Group] = {}
        for group in sorted(self._iter_groups(), key=attrgetter("name", "id")):
            states = frozenset(device.enabled for device in self._list_device_samples(group.id))
            samples.setdefault((self._get_equivalent_group(group.id).id, states), group)
        return list(samples.values())

    def _iter_groups(self) -> Iterable[Group]:
        if self._scope is None:
            return self._configuration.all(Group)
        return filter(None, (self._configuration.find(Group, id) for id in self._scope.group_ids))

    @cached_property
    def _agent_samples(self) -> list[Agent]:
        agents = sorted(self._configuration.all(Agent), key=_get_number, reverse=True)
        return list({(agent.enabled, agent.outbound): agent for agent in agents}.values())

    @cached_property
    def _listed_numbers(self) -> list[str]:
        numbers = (
            number
            for model in (Queue, Agent, Device)
            for number in sorted(map(_get_number, self._configuration.all(model)))
        )
        return [*numbers, *self._emergency_numbers]


@lru_cache(maxsize=64)
def _map_duty_times(
    schedules: tuple[DutySchedule, ...], home_zone: str, now: datetime
) -> dict[tuple[UUID | None, ...], datetime]:
    """Cached, since many groups share one schedule."""
    return DutyTimeline(schedules, home_zone, now).first_occurrences


def _partition_by_first_trunk(configuration: Configuration) -> list[NumberSet]:
    """Partition all numbers by the first trunk of an agent's outside call, if it has one."""
    first_trunks = combine_maps(
        lambda target: (target and target.trunks[0][0],), map_outbound_targets(configuration)
    )
    return list(split_number_map(first_trunks).values())


def _filter_numbers(pattern: NumberPattern | None, numbers: Collection[str]) -> Iterable[str]:
    if pattern and pattern.exact_number:
        return [pattern.exact_number] if pattern.exact_number in numbers else []
    if pattern is None:
        return numbers
    # Testing the literal prefix first is ten times as fast as matching every number.
    prefix = "".join(takewhile(lambda digits: len(digits) == 1, pattern.positions))
    return filter(pattern.matches_number, [n for n in numbers if n.startswith(prefix)])


def _sample_pattern(pattern: NumberPattern | None, is_taken: Callable[[str], bool]) -> list[str]:
    """Return one match of `pattern` for which `is_taken` is false, if there is one."""
    matches = iter_matching_numbers(pattern or _ANY_NUMBER)
    return list(islice((number for number in matches if not is_taken(number)), 1))


def _sample_dialled_class(dialled: DialledClass, pattern: NumberPattern | None) -> str | None:
    if pattern is None or (
        is_dialable(dialled.example) and pattern.matches_number(dialled.example)
    ):
        return dialled.example
    if dialled.numbers is None:
        return None
    return dialled.numbers.find_example(dialled.excluded.__contains__, pattern)
