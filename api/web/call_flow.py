"""The data behind a group's call flow diagram."""

from dataclasses import dataclass
from datetime import datetime

from domain.messages import Message
from domain.model.configuration import Configuration
from domain.model.kinds import Group, Partner, Timetable
from domain.routing.paths import RouteStop, build_queue_path, can_answer
from domain.scheduling.on_duty import find_partner_on_duty


@dataclass(frozen=True)
class CallFlow:
    """The destinations of a group's calls at one time, in the order in which they are tried."""

    timetable: Timetable | None
    partner: Partner | None
    """The partner on duty now, or else the partner of the group's timetable."""
    is_partner_on_duty: bool
    explanation: Message
    stops: list[tuple[RouteStop, bool]]
    """The queue and its overflow destinations, each with whether it can answer a call."""


def build_call_flow(configuration: Configuration, group: Group, now: datetime) -> CallFlow:
    partner_on_duty, explanation = find_partner_on_duty(configuration, group, now)
    timetable_partner = configuration.find(Partner, group.partner) if group.timetable else None
    path = build_queue_path(configuration, group.queue)
    return CallFlow(
        timetable=configuration.find(Timetable, group.timetable) if timetable_partner else None,
        partner=partner_on_duty or timetable_partner,
        is_partner_on_duty=partner_on_duty is not None,
        explanation=explanation,
        stops=[(stop, can_answer(configuration, stop)) for stop in path],
    )
