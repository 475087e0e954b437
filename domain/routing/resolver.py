"""Resolves a call's path and recording. It is the specification of the generated dialplan."""

from dataclasses import dataclass, replace
from datetime import datetime

from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.kinds import Agent, Device, Group, InboundRoute, Partner, Queue, Trunk
from domain.model.number_patterns import is_dialable
from domain.numbering.outbound import OutboundDecision, format_for_trunk, get_outbound_table
from domain.routing.caller_id import get_caller_id
from domain.routing.inbound import get_inbound_table
from domain.routing.paths import (
    ExternalStop,
    RoutePath,
    RouteStop,
    build_emergency_fallback_path,
    build_queue_path,
    can_answer,
    list_enabled_trunks,
)
from domain.scheduling.on_duty import find_partner_on_duty

Caller = Device | Agent | Trunk


@dataclass(frozen=True)
class Route:
    """A resolved call. The stops of `path` are tried in order; an empty path rejects it."""

    path: RoutePath = ()
    recorded: bool = False
    reasons: tuple[Message, ...] = ()

    def prepend_reasons(self, *reasons: Message) -> "Route":
        return replace(self, reasons=(*reasons, *self.reasons))

    def list_answering_stops(self, configuration: Configuration) -> RoutePath:
        """Return the stops of `path` that can answer."""
        return tuple(stop for stop in self.path if can_answer(configuration, stop))

    def find_target(self, configuration: Configuration) -> RouteStop | None:
        """Return the first stop that can answer, else the first stop, else None."""
        return next(iter(self.list_answering_stops(configuration) or self.path), None)


def route(
    configuration: Configuration,
    caller: Caller,
    dialled: str,
    moment: datetime,
    caller_number: str = "",
) -> Route:
    """Return the route of a call from `caller` to `dialled` at the time `moment`.

    Emergency numbers are checked first, so that a disabled phone can still dial them.
    `caller_number` is the number of the outside caller on a trunk, or empty if it is withheld.
    """
    if not isinstance(caller, Trunk) and dialled in configuration.settings.emergency_numbers:
        return _route_emergency_call(configuration, caller, dialled, moment)
    if not caller.enabled:
        return _reject_call(make_message("The {caller} is disabled.", caller=caller.display_name))
    if isinstance(caller, Trunk):
        return _route_trunk_call(configuration, caller, dialled, caller_number)
    if isinstance(caller, Device):
        return _route_device_call(configuration, caller, dialled, moment)
    return _route_agent_call(configuration, caller, dialled)


def explain_route(configuration: Configuration, resolved_route: Route) -> tuple[Message, ...]:
    """Return one message for each reason, each stop, and the recording setting."""
    messages = list(resolved_route.reasons)
    is_first_stop = True
    for stop in resolved_route.path:
        if not can_answer(configuration, stop):
            messages.append(make_message("Nobody can answer at {stop}.", stop=stop.display_name))
        elif is_first_stop:
            messages.append(make_message("The call goes to {stop}.", stop=stop.display_name))
            is_first_stop = False
        elif isinstance(stop, ExternalStop):
            messages.append(
                make_message("If that trunk fails, it goes to {stop}.", stop=stop.display_name)
            )
        else:
            messages.append(
                make_message("If nobody answers, it goes to {stop}.", stop=stop.display_name)
            )
        if isinstance(stop, Partner) and stop.fallback_trunks and can_answer(configuration, stop):
            trunks = list_enabled_trunks(configuration, stop.trunk_ids)
            names = tuple(trunk.name for trunk in trunks)
            messages.append(make_message("Its trunks are tried in order: {names}.", names=names))
    if not resolved_route.path:
        return (*messages, make_message("The call is rejected."))
    return (
        *messages,
        make_message("It is recorded.")
        if resolved_route.recorded
        else make_message("It is not recorded."),
    )


def _reject_call(reason: Message) -> Route:
    return Route(reasons=(reason,))


def _route_emergency_call(
    configuration: Configuration, caller: Device | Agent, dialled: str, timestamp: datetime
) -> Route:
    group_route = (
        _route_group_call(configuration, caller, timestamp)
        if isinstance(caller, Device)
        else Route()
    )
    path = build_emergency_fallback_path(configuration, group_route.path)
    reason = make_message(
        "{number} is an emergency number, so no rule or limit applies.", number=dialled
    )
    trunk_ids = configuration.settings.emergency_trunk_ids
    trunks = list_enabled_trunks(configuration, trunk_ids)
    reasons = [reason]
    if not trunk_ids:
        reasons.append(make_message("No emergency trunk is set."))
    elif not trunks:
        reasons.append(make_message("Every emergency trunk is disabled."))
    elif caller_id := get_caller_id(configuration, caller, trunks[0]):
        reasons.append(make_message("Its caller ID is {number}.", number=caller_id))
    path = (*(ExternalStop(trunk, dialled) for trunk in trunks), *path)
    return Route(path, group_route.recorded and bool(path), tuple(reasons))


def _route_device_call(
    configuration: Configuration, device: Device, dialled: str, timestamp: datetime
) -> Route:
    group = configuration.get(Group, device.group)
    peer = configuration.find_by_unique_key("number", dialled) if group.device_calls else None
    if (
        isinstance(peer, Device)
        and peer.group == group.id
        and peer.enabled
        and peer.id != device.id
    ):
        reason = make_message("Devices of {group} may call each other.", group=group.display_name)
        return Route((peer,), group.recording, (reason,))
    return _route_group_call(configuration, device, timestamp)


def _route_group_call(configuration: Configuration, device: Device, timestamp: datetime) -> Route:
    group = configuration.get(Group, device.group)
    partner, reason = find_partner_on_duty(configuration, group, timestamp)
    path = build_queue_path(configuration, group.queue)
    membership_reason = make_message(
        "The {device} belongs to {group}.", device=device.display_name, group=group.display_name
    )
    return Route(
        (partner, *path) if partner else path, group.recording, (membership_reason, reason)
    )


def _route_agent_call(configuration: Configuration, agent: Agent, dialled: str) -> Route:
    if target := configuration.find_by_unique_key("number", dialled):
        reason = make_message("{number} is an inside number.", number=dialled)
        return _route_to_internal_target(configuration, target, recorded=False).prepend_reasons(
            reason
        )
    if not agent.outbound:
        return _reject_call(
            make_message("The {agent} may not make outside calls.", agent=agent.display_name)
        )
    if not is_dialable(dialled):
        return _reject_call(make_message("An outside number must be digits, with or without a +."))
    decision = get_outbound_table(configuration).decide_number(dialled)
    outside_route = _route_outside_call(configuration, decision)
    if decision.number == dialled:
        return outside_route
    return outside_route.prepend_reasons(
        make_message("The number is read as {number}.", number=decision.number)
    )


def _route_outside_call(configuration: Configuration, decision: OutboundDecision) -> Route:
    number, prefix, rule = decision
    if prefix is None:
        return _reject_call(make_message("No prefix allows this number."))
    if prefix.action == "deny":
        return _reject_call(
            make_message("The {prefix} denies this number.", prefix=prefix.display_name)
        )
    prefix_reason = make_message("The {prefix} allows this number.", prefix=prefix.display_name)
    if rule is None:
        return _reject_call(make_message("No enabled rule takes this number.")).prepend_reasons(
            prefix_reason
        )
    rewritten = rule.prepend + number[rule.strip :]
    path = tuple(
        ExternalStop(trunk, format_for_trunk(configuration, trunk, rewritten))
        for trunk in list_enabled_trunks(configuration, rule.trunk_ids)
    )
    rule_reason = (
        make_message("The {rule} takes it.", rule=rule.display_name)
        if path
        else make_message("The {object} has no enabled trunk.", object=rule.display_name)
    )
    return Route(path, False, (prefix_reason, rule_reason))


def _route_trunk_call(
    configuration: Configuration, trunk: Trunk, dialled: str, caller_number: str
) -> Route:
    inbound = get_inbound_table(configuration).find_route(trunk.id, dialled, caller_number)
    if inbound is None:
        return _reject_call(
            make_message("No inbound route of {trunk} has this number.", trunk=trunk.display_name)
        )
    return route_to_destination(configuration, inbound)


def route_to_destination(configuration: Configuration, inbound: InboundRoute) -> Route:
    """Return the route of a call that `inbound` takes."""
    if inbound.destination is None:
        return _reject_call(make_message("The {route} rejects it.", route=inbound.display_name))
    target_route = _route_to_internal_target(
        configuration, configuration.objects[inbound.destination], inbound.recording
    )
    return target_route.prepend_reasons(
        make_message("The {route} takes it.", route=inbound.display_name)
    )


def _route_to_internal_target(
    configuration: Configuration, target: Entity, recorded: bool
) -> Route:
    if isinstance(target, Queue):
        return Route(build_queue_path(configuration, target.id), recorded)
    assert isinstance(target, Device | Agent)
    if not target.enabled:
        return _reject_call(make_message("The {phone} is disabled.", phone=target.display_name))
    if isinstance(target, Device):
        recorded = configuration.get(Group, target.group).recording
    return Route((target,), recorded)
