"""The `calls` commands: list, show, count and purge calls."""

import sys
from functools import partial
from typing import Annotated
from uuid import UUID

from typer import Argument, Option, Typer

from api.cli import shell
from api.cli.filters import FilterOptions, LimitOption, add_options
from api.cli.identifiers import resolve_party_id
from api.cli.options import JsonOption
from api.cli.output import call_printer
from api.container import Container
from domain.messages import make_message
from domain.validation import parse_value
from projections.calls.queries.filters import CallFilter
from projections.calls.queries.models import PARTY_KINDS
from projections.calls.queries.statistics import GroupBy

app = Typer(name="calls", help="Find, count and export calls.", no_args_is_help=True)

_CALL_FILTER_OPTIONS = {
    "since": Option(metavar="TIME", help="A date or time, in the site's zone."),
    "until": Option(metavar="TIME", help="Not included."),
    "number": Option(help="Who called, was dialled or answered."),
    **{party: Option(metavar="NAME", help="A number, name or id.") for party in PARTY_KINDS},
    "outcome": Option(help="answered, missed or unanswered (outbound)."),
    "pbx": Option(metavar="NAME", help="live, or an import's PBX."),
}
_add_call_filter_options = partial(add_options, _CALL_FILTER_OPTIONS)


@app.command("list")
@_add_call_filter_options
def list_calls(
    filter_options: FilterOptions,
    after: Annotated[str | None, Option(help="Go on from the page before.")] = None,
    limit: LimitOption = 20,
    csv: Annotated[bool, Option("--csv", help="Print every matching call as CSV.")] = False,
    json: JsonOption = False,
) -> None:
    """List calls, newest first."""

    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        call_filter = _parse_call_filter(filter_options, container)
        if csv:
            sys.stdout.buffer.writelines(container.calls.export_csv(actor, call_filter))
        else:
            call_printer.print_call_page(
                container.calls.list_calls(actor, call_filter, after, limit), json
            )


@app.command("show")
def show_call(id: Annotated[int, Argument(min=1, max=2**62)], json: JsonOption = False) -> None:
    """Show a call's legs as a timeline."""

    with shell.open_cli_container() as container:
        call_printer.print_call(container.calls.get_call(shell.get_host_actor(), id), json)


@app.command("active")
def list_active_calls(json: JsonOption = False) -> None:
    """List the calls in progress, oldest first."""

    with shell.open_cli_container() as container:
        calls = container.active_calls.list_calls(shell.get_host_actor())
    call_printer.print_active_calls(calls, json)


@app.command("hangup")
def hang_up_call(id: Annotated[str, Argument(help="From `calls active`.")]) -> None:
    """End a call in progress. This is recorded in the history."""

    with shell.open_cli_container() as container:
        container.active_calls.hang_up_call(shell.get_host_actor(), shell.CLI_SOURCE, id)
    shell.print_message(make_message("The call {id} has ended.", id=id))


@app.command("stats")
@_add_call_filter_options
def show_statistics(
    filter_options: FilterOptions,
    by: Annotated[
        str, Option(help="hour, day, month, week_hour, group, queue, agent or pbx.")
    ] = "day",
    json: JsonOption = False,
) -> None:
    """Count calls, in the site's zone."""

    with shell.open_cli_container() as container:
        call_filter = _parse_call_filter(filter_options, container)
        statistics = container.calls.get_statistics(
            shell.get_host_actor(), call_filter, parse_value(GroupBy, by, "--by")
        )
    call_printer.print_statistics(statistics, json)


@app.command("purge")
def review_purges(
    confirm: Annotated[
        UUID | None, Option(metavar="ID", help="Confirm this pending purge. It cannot be undone.")
    ] = None,
) -> None:
    """Show the purges that wait for an admin, or confirm one."""

    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        if confirm:
            change = container.purges.confirm_purge(actor, shell.CLI_SOURCE, confirm)
            shell.print_message(make_message("Stored as change {number}.", number=change.number))
            shell.print_message(make_message("The server runs a confirmed purge within a minute."))
        else:
            call_printer.print_pending_purges(container.purges.list_pending_purges(actor))


def _parse_call_filter(filter_options: FilterOptions, container: Container) -> CallFilter:
    configuration = container.configuration.get_configuration(shell.get_host_actor())
    filter_values: dict[str, object] = {}
    for name, field in CallFilter.model_fields.items():
        if isinstance(text := filter_options[name], str) and name in PARTY_KINDS:
            filter_values[name] = resolve_party_id(configuration, name, text)
        else:
            filter_values[name] = parse_value(field.annotation, text, f"--{name}")
    return CallFilter(**filter_values)
