"""Prints calls, call statistics and pending purges."""

from collections.abc import Iterable, Sequence

from pydantic_core import to_json
from typer import echo

from api.cli.output.tables import print_table, sanitize_text
from api.cli.shell import print_message, render_message
from application.calls.active import ActiveCallList
from application.calls.purges import PendingPurge
from application.calls.queries import CallPage
from domain.messages import gettext_noop, make_message
from projections.calls.queries.models import Call, CallDetail, CallLeg, CallParty
from projections.calls.queries.statistics import CallAggregate, CallStatistics

_CALL_TEXT_HEADERS = (
    gettext_noop("Call"),
    gettext_noop("Started"),
    gettext_noop("Caller"),
    gettext_noop("Called"),
    gettext_noop("Group"),
    gettext_noop("Outcome"),
    gettext_noop("Answered by"),
)
_CALL_NUMERIC_HEADERS = (gettext_noop("Wait (s)"), gettext_noop("Talk (s)"))
_LEG_TEXT_HEADERS = (
    gettext_noop("After"),
    gettext_noop("Rang"),
    gettext_noop("Queue"),
    gettext_noop("Outcome"),
    gettext_noop("Answered by"),
)
_LEG_NUMERIC_HEADERS = (gettext_noop("Wait (s)"), gettext_noop("Length (s)"))
_STATISTICS_HEADERS = (
    gettext_noop("Calls"),
    gettext_noop("Answered"),
    gettext_noop("Missed"),
    gettext_noop("Mean wait (s)"),
    gettext_noop("Mean talk (s)"),
    gettext_noop("Service level"),
)
_OUTCOME_LABELS = {
    "answered": gettext_noop("answered"),
    "missed": gettext_noop("missed"),
    "unanswered": gettext_noop("unanswered"),
    "no_answer": gettext_noop("no answer"),
    "busy": gettext_noop("busy"),
    "failed": gettext_noop("failed"),
    "voicemail": gettext_noop("voicemail"),
}


def print_call_page(page: CallPage, as_json: bool) -> None:
    if as_json:
        echo(to_json(page))
        return
    if not page.items:
        print_message(make_message("Nothing matches."))
        return
    _print_call_table(page.items)
    if page.next:
        total = f"{page.total}{'' if page.exact else '+'}"
        print_message(
            make_message("{total} in all. For more: --after {next}", total=total, next=page.next)
        )


def print_call(call: CallDetail, as_json: bool) -> None:
    if as_json:
        echo(to_json(call))
        return
    _print_call_table([call])
    print_table(_LEG_TEXT_HEADERS, _LEG_NUMERIC_HEADERS, map(_format_leg_row, call.timeline))
    for recording in call.recording_files:
        name = sanitize_text(recording.name)
        print_message(make_message("Recording {id}: {name}", id=recording.id, name=name))


def print_statistics(statistics: CallStatistics, as_json: bool) -> None:
    if as_json:
        echo(to_json(statistics))
        return
    rows = [_format_aggregate_row(item.name or item.key, item) for item in statistics.items]
    rows.append(_format_aggregate_row(render_message(make_message("Total")), statistics.overall))
    print_table([statistics.time_zone], _STATISTICS_HEADERS, rows)


def print_pending_purges(purges: Sequence[PendingPurge]) -> None:
    """Print each purge with the command that confirms it."""
    if not purges:
        print_message(make_message("No purge is waiting for confirmation."))
    for purge in purges:
        print_message(purge.summary)
        print_message(purge.explanation, 2)
        command = f"switchbook calls purge --confirm {purge.id}"
        print_message(
            make_message("Nothing has changed yet. To apply it: {command}", command=command), 2
        )


def _print_call_table(calls: Iterable[Call]) -> None:
    print_table(_CALL_TEXT_HEADERS, _CALL_NUMERIC_HEADERS, map(_format_call_row, calls))


def _format_call_row(call: Call) -> list[str]:
    return _format_cells(
        call.id,
        f"{call.started_at:%Y-%m-%d %H:%M:%S}",
        call.caller,
        call.dialled,
        call.group,
        _translate_outcome(call.outcome),
        call.answered_by,
        call.wait_seconds,
        call.talk_seconds,
    )


def _format_leg_row(leg: CallLeg) -> list[str]:
    return _format_cells(
        f"{leg.offset_seconds} s",
        leg.rang,
        leg.queue,
        _translate_outcome(leg.disposition),
        leg.answered_by,
        leg.ring_seconds,
        leg.duration,
    )


def _format_aggregate_row(name: str, aggregate: CallAggregate) -> list[str]:
    return _format_cells(
        name,
        aggregate.calls,
        aggregate.answered,
        aggregate.missed,
        aggregate.mean_wait_seconds,
        aggregate.mean_talk_seconds,
        None if aggregate.service_level is None else f"{aggregate.service_level:.0%}",
    )


def _translate_outcome(code: str) -> str:
    return render_message(make_message(_OUTCOME_LABELS[code]))


def _format_cells(*values: object) -> list[str]:
    cells = (value.name if isinstance(value, CallParty) else value for value in values)
    return ["" if cell is None else sanitize_text(str(cell)) for cell in cells]


def print_active_calls(calls: ActiveCallList, as_json: bool) -> None:
    if as_json:
        echo(calls.model_dump_json())
    elif not calls.connected:
        print_message(make_message("No PBX is connected."))
    elif not calls.items:
        print_message(make_message("No call is in progress."))
    else:
        states = {"connected": make_message("Connected"), "ringing": make_message("Ringing")}
        headers = (
            gettext_noop("Call"),
            gettext_noop("When"),
            gettext_noop("Parties"),
            gettext_noop("Outside call by"),
            gettext_noop("State"),
        )
        rows = (
            (
                call.id,
                f"{call.started_at.astimezone():%m-%d %H:%M:%S}",
                sanitize_text(", ".join(party.label for party in call.parties)),
                sanitize_text(", ".join(party.label for party in call.dialled_by)),
                render_message(
                    make_message("Emergency call") if call.emergency else states[call.state]
                ),
            )
            for call in calls.items
        )
        print_table(headers, (), rows)
