"""Computes the difference between one call's routes before and after a change.

Each path is reduced to legs, the common prefix and suffix are removed, and the dialled number is
abstracted out of the first leg. Calls that differ in the same way therefore have equal `RouteDiff`
values, which is what lets `effect_lines` merge them.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum
from typing import Literal, NamedTuple
from uuid import UUID

from domain.messages import gettext_noop
from domain.model.configuration import Configuration
from domain.model.countries import NumberFormat
from domain.model.kinds import Agent, Device, Partner, Trunk
from domain.numbering.outbound import format_for_trunk, get_outbound_table
from domain.routing.paths import ExternalStop, RoutePath, can_answer, list_enabled_trunks
from domain.routing.resolver import Caller, Route, route


class Danger(Enum):
    """The reason that a route difference is high risk. Each value is a stored message template."""

    EMERGENCY = gettext_noop("This takes a path for emergency calls away.")
    UNANSWERED = gettext_noop("This leaves a device with nobody to answer.")
    OUTSIDE = gettext_noop(
        "This lets someone call an outside number that they could not call before."
    )
    UNDECIDED = gettext_noop("The analysis could not decide whether this lets a new number out.")


class RouteLeg(NamedTuple):
    """The routing-relevant fields of one stop, without its name or handling settings."""

    kind: str
    id: UUID | None
    """None for an external number, or for whichever phone owns the dialled number."""
    can_answer: bool = True
    trunk: UUID | None = None
    number: str = ""
    """The digits sent to the trunk. If `strip` is set, the stripped dialled number follows."""
    strip: int | None = None
    number_format: NumberFormat = "as_dialled"
    """The format that is applied after `strip`, if that is set."""


@dataclass(frozen=True)
class RouteDiff:
    """The legs that differ between two routes, and the change in recording."""

    preceding_leg: RouteLeg | None
    """The last common leg before the difference, or None if the first legs differ."""
    before: tuple[RouteLeg, ...]
    after: tuple[RouteLeg, ...]
    recorded: bool | None
    """The new recording setting, or None if it is unchanged."""
    danger: Danger | None
    caller: Literal["stays", "new", "gone"] = "stays"


def build_route_legs(configuration: Configuration, path: RoutePath) -> tuple[RouteLeg, ...]:
    """Return a leg for each stop, except that a partner has one for each enabled trunk."""
    legs = []
    for stop in path:
        if isinstance(stop, ExternalStop):
            legs.append(RouteLeg(stop.kind, None, True, stop.trunk.id, stop.number))
        elif isinstance(stop, Partner):
            legs += [
                RouteLeg(
                    stop.kind,
                    stop.id,
                    True,
                    trunk.id,
                    format_for_trunk(configuration, trunk, stop.number),
                )
                for trunk in list_enabled_trunks(configuration, stop.trunk_ids)
            ] or [RouteLeg(stop.kind, stop.id, False, None, stop.number)]
        else:
            legs.append(RouteLeg(stop.kind, stop.id, can_answer(configuration, stop)))
    return tuple(legs)


class _RoutedCall:
    """One call routed on one configuration. A call from a nonexistent caller is rejected."""

    def __init__(
        self,
        configuration: Configuration,
        caller: UUID,
        dialled: str,
        at: datetime,
        caller_number: str,
    ):
        self.configuration = configuration
        self.dialled = dialled
        self.caller = entity = configuration.objects.get(caller)
        self.route = (
            route(configuration, entity, dialled, at, caller_number)
            if isinstance(entity, Caller)
            else Route()
        )
        self.legs = build_route_legs(configuration, self.route.path)
        self.is_from_phone = isinstance(entity, Agent | Device)
        self.is_emergency = (
            self.is_from_phone and dialled in configuration.settings.emergency_numbers
        )
        self.is_answered = any(leg.can_answer for leg in self.legs)
        self.trunk_count = sum(leg.kind == ExternalStop.kind for leg in self.legs)
        self.sent_numbers = {leg.number for leg in self.legs if leg.kind == ExternalStop.kind}

    def generalize_legs(self) -> tuple[RouteLeg, ...]:
        """Return the legs in a form that is equal for all numbers that are routed alike."""
        if not self.legs:
            return ()
        first = self.legs[0]
        stop = self.route.path[0]
        if isinstance(stop, ExternalStop):
            rule = (
                None
                if self.is_emergency
                else get_outbound_table(self.configuration).decide_number(self.dialled).rule
            )
            strip, prepend = (rule.strip, rule.prepend) if rule else (0, "")
            return tuple(
                leg._replace(
                    number=prepend,
                    strip=strip,
                    number_format=self.configuration.get(Trunk, leg.trunk).number_format
                    if rule
                    else "as_dialled",
                )
                if leg.kind == stop.kind and leg.trunk
                else leg
                for leg in self.legs
            )
        if self.is_from_phone and isinstance(stop, Agent | Device) and stop.number == self.dialled:
            first = first._replace(id=None)
        return first, *self.legs[1:]


def compute_route_diff(
    sides: tuple[Configuration, Configuration],
    caller: UUID,
    dialled: str,
    at: datetime,
    caller_number: str = "",
) -> RouteDiff | None:
    """Return the call's difference between `sides`, or None if path and recording are equal."""
    old, new = (
        _RoutedCall(configuration, caller, dialled, at, caller_number) for configuration in sides
    )
    recorded = None if old.route.recorded == new.route.recorded else new.route.recorded
    route_diff = RouteDiff(None, (), (), recorded if new.legs else None, _classify_danger(old, new))
    if old.legs == new.legs:
        return None if recorded is None else route_diff
    prefix_length = _count_common_prefix(old.legs, new.legs)
    suffix_length = _count_common_prefix(old.legs[:prefix_length:-1], new.legs[:prefix_length:-1])
    before, after = old.generalize_legs(), new.generalize_legs()
    return replace(
        route_diff,
        preceding_leg=before[prefix_length - 1] if prefix_length else None,
        before=before[prefix_length : len(before) - suffix_length],
        after=after[prefix_length : len(after) - suffix_length],
        caller="new" if old.caller is None else "gone" if new.caller is None else "stays",
    )


def _count_common_prefix(first: tuple[RouteLeg, ...], second: tuple[RouteLeg, ...]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next(
        (index for index, (first_leg, second_leg) in pairs if first_leg != second_leg),
        min(len(first), len(second)),
    )


def _classify_danger(old: _RoutedCall, new: _RoutedCall) -> Danger | None:
    if old.is_emergency and old.is_answered:
        lost_trunk = new.trunk_count < old.trunk_count
        if lost_trunk or not (new.is_emergency and new.is_answered):
            return Danger.EMERGENCY
    if isinstance(old.caller, Device) and old.is_answered and not new.is_answered:
        return Danger.UNANSWERED
    # Every phone can dial emergency numbers, so those of a new phone are not a danger.
    if new.sent_numbers - old.sent_numbers and (old.caller or not new.is_emergency):
        return Danger.OUTSIDE
    for stop in new.route.path:
        if isinstance(stop, Partner):
            old_partner = old.configuration.find(Partner, stop.id)
            if old_partner is None or old_partner.number != stop.number:
                return Danger.OUTSIDE
    return None
