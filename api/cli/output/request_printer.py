"""Prints change requests."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

from typer import echo

from api.cli.output.plan_printer import print_plan
from api.cli.shell import print_message, render_message
from api.views.change_requests import ChangeRequestView
from domain.messages import make_message
from domain.plans.change_request import ChangeRequest
from domain.plans.plan import Plan


def print_submit_hint(plan: Plan) -> None:
    command = f"switchbook plan submit {plan.id}"
    print_message(make_message("Nothing has changed yet. To submit it: {command}", command=command))


def print_submitted(request: ChangeRequest, err: bool = False) -> None:
    """Print one sentence that says what `request` now waits for, or that it was applied."""
    id = str(request.id)
    if number := request.last_transition.change:
        message = make_message("Stored as change {number}.", number=number)
    elif due_at := request.due_at:
        message = make_message(
            "Change request {id} will be applied at {time}, if a server is running.",
            id=id,
            time=due_at.isoformat(" ", "seconds"),
        )
    else:
        message = make_message("Change request {id} is waiting for approval.", id=id)
    print_message(message, err=err)


def print_request(request: ChangeRequest, zone: ZoneInfo) -> None:
    """Print the card, the schedule and the history of `request`."""
    schedule = request.schedule
    print_plan(request.plan)
    echo()
    fields = (
        (make_message("State"), request.state),
        (make_message("Reason"), _quote_text(request.plan.proposal.reason)),
        (make_message("Apply at"), _format_time(schedule.scheduled_at, zone)),
        (make_message("Revert at"), _format_time(schedule.ends_at, zone)),
        (make_message("Trial (minutes)"), schedule.trial_minutes),
        (make_message("Change"), request.last_transition.change),
    )
    for label, value in fields:
        if value:
            echo(f"{render_message(label)}: {value}")
    for action in request.actions:
        detail = render_message(action.why) if action.why else _quote_text(action.comment)
        line = (
            f"{_format_time(action.at, zone)}  {action.actor.name:<16} {action.type:<10} {detail}"
        )
        echo(line.rstrip())


def format_request_line(request: ChangeRequestView, zone: ZoneInfo) -> str:
    scheduled_at = _format_time(request.scheduled_at, zone)
    return (
        f"{request.id}  {request.state:<9}  {request.author.name:<16} {scheduled_at:<16}  "
        f"{request.plan.risk:d}  {request.plan.summary}"
    )


def _format_time(timestamp: datetime | None, zone: ZoneInfo) -> str:
    return f"{timestamp.astimezone(zone):%Y-%m-%d %H:%M}" if timestamp else ""


def _quote_text(text: str) -> str:
    """Quote user text, so that a line break in it cannot forge another action."""
    return text and json.dumps(text, ensure_ascii=False)
