"""Finds the calls for which a change must prove its unedited assertions again.

Invariant: the scope includes each call whose route differs, and each class of calls that an
assertion did not cover before, such as those of a group's first disabled device.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from uuid import UUID

from domain.effects.change_scope import ChangeScope
from domain.effects.trunk_calls import map_affected_route_ids
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Queue, RouteAssertion, Timetable


@dataclass(frozen=True, eq=False)
class ProofScope:
    """The calls to examine after a change from `before`."""

    before: Configuration
    assertion_ids: Collection[UUID]
    """The assertions whose own conditions differ. They need a full proof."""
    group_ids: Collection[UUID]
    """All calls from the devices of these groups."""
    has_new_agent_class: bool
    """Whether an agent has gained dial permissions that no agent had before."""
    numbers: Collection[str]
    """Calls from agents to these numbers."""
    includes_external_numbers: bool
    """Calls from agents to all external numbers."""
    route_ids_by_trunk: Mapping[UUID, Collection[UUID] | None]
    """A trunk's calls that match these inbound routes on either side, or all of them for None."""

    @property
    def includes_agent_calls(self) -> bool:
        return bool(self.has_new_agent_class or self.numbers or self.includes_external_numbers)


def build_proof_scope(scope: ChangeScope) -> ProofScope:
    before, after = scope.sides
    devices = filter(None, (after.find(Device, id) for id in scope.edited_device_ids))
    agents = [*filter(None, (after.find(Agent, id) for id in scope.get_edited_ids(Agent)))]
    # An edited phone is routed like any phone of its class, whose calls are already proved.
    new_class_group_ids = (
        group_id
        for group_id, enabled in {(device.group, device.enabled) for device in devices}
        if not any(other.enabled == enabled for other in before.iter_referrers(group_id, Device))
    )
    # Without a subject, a disabled agent counts only for emergency calls, which any agent can make.
    has_new_agent_class = any(
        not any(
            not enabled or (other.enabled and other.outbound == outbound)
            for other in before.all(Agent)
        )
        for enabled, outbound in {(agent.enabled, agent.outbound) for agent in agents}
    )
    condition_ids = {
        *scope.edited_device_ids,
        *(agent.id for agent in agents if _has_new_permissions(before, agent)),
        *scope.get_edited_ids(Timetable),
    }
    dependent_ids = (
        assertion.id
        for assertion in after.all(RouteAssertion)
        if assertion.subject in condition_ids or assertion.timetable in condition_ids
    )
    return ProofScope(
        before=before,
        assertion_ids={*scope.get_edited_ids(RouteAssertion), *dependent_ids},
        group_ids={*scope.affected_group_ids, *new_class_group_ids},
        has_new_agent_class=has_new_agent_class,
        numbers=sorted(set(_iter_affected_numbers(scope))),
        includes_external_numbers=scope.outbound_rules_differ,
        route_ids_by_trunk=map_affected_route_ids(scope),
    )


def _has_new_permissions(before: Configuration, agent: Agent) -> bool:
    old = before.find(Agent, agent.id)
    return old is None or (old.enabled, old.outbound) != (agent.enabled, agent.outbound)


def _iter_affected_numbers(scope: ChangeScope) -> Iterator[str]:
    """Yield the internal and emergency numbers, of either side, whose route may differ."""
    owner_ids = chain(scope.affected_stop_ids, scope.affected_queue_ids, scope.edited_device_ids)
    for id in (*owner_ids, *scope.get_edited_ids(Agent)):
        for side in scope.sides:
            if isinstance(owner := side.objects.get(id), Device | Agent | Queue):
                yield owner.number
    for group_id in scope.recording_changed_group_ids:
        yield from (device.number for device in scope.after.iter_referrers(group_id, Device))
    if scope.emergency_path_differs:
        yield from scope.emergency_before | scope.emergency_after
