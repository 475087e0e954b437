"""`switchbook history`: read past configurations."""

import sys
from typing import Annotated

from pydantic_core import to_json
from typer import Argument, Option, Typer, echo

from api.cli import filters, shell
from api.cli.identifiers import resolve_object_id
from api.cli.options import CallerNumberOption, JsonOption
from api.cli.output.history_printer import HistoryPrinter, print_entity_list
from api.views.common import serialize_entity
from api.views.history import build_diff_view
from api.views.routing import build_simulated_call_view
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.model.kinds import PBX_KINDS
from domain.model.periods import QueryDatetime
from domain.validation import parse_value

app = Typer(name="history", help="Read the configuration as it once was.", no_args_is_help=True)

AsOfArgument = Annotated[str, Argument(metavar="CHANGE|TIME", help="A change's number, or a time.")]


@app.command("show")
def show_object(
    as_of: AsOfArgument,
    object: Annotated[str, Argument(help="A number, name or id.")],
    json: JsonOption = False,
) -> None:
    """Show one object as it was."""
    parsed_as_of = filters.parse_as_of(as_of, "CHANGE|TIME")
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        configuration = container.past.get_configuration(actor, parsed_as_of)
        id = resolve_object_id(configuration, object)
        resolved_entity = configuration.find_including_deleted(id)
        assert resolved_entity is not None
        entity = container.past.get_entity(actor, resolved_entity.kind, id, parsed_as_of)
    if json:
        echo(to_json(serialize_entity(entity)))
    else:
        HistoryPrinter(configuration).print_entity(entity)


@app.command("list")
def list_objects(
    as_of: AsOfArgument,
    kind: Annotated[str, Argument(help="Such as devices, groups or outbound-rules.")],
    json: JsonOption = False,
) -> None:
    """List the objects of a kind as they were."""
    kinds = {model.plural_noun.replace(" ", "-"): name for name, model in PBX_KINDS.items()}
    if kind not in kinds:
        raise InvalidInputError(make_message("Use one of {choices}.", choices=tuple(kinds)))
    parsed_as_of = filters.parse_as_of(as_of, "CHANGE|TIME")
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        queries = container.past.get_configuration_queries(actor, parsed_as_of)
        entities = queries.list_entities(actor, kinds[kind], limit=sys.maxsize).items
    if json:
        echo(to_json([serialize_entity(entity) for entity in entities]))
    else:
        print_entity_list(entities)


@app.command("route")
def explain_past_route(
    as_of: AsOfArgument,
    caller: Annotated[str, Argument(metavar="FROM", help="A phone's number, or a trunk's name.")],
    dialled: Annotated[str, Argument(metavar="TO")] = "",
    at: Annotated[str | None, Option(help="When the call is made; else CHANGE|TIME.")] = None,
    caller_number: CallerNumberOption = "",
    json: JsonOption = False,
) -> None:
    """Explain where a call went, by the configuration of that time."""
    parsed_as_of = filters.parse_as_of(as_of, "CHANGE|TIME")
    call_time = parse_value(QueryDatetime, at, "--at") if at else None
    with shell.open_cli_container() as container:
        call = container.route_tester.simulate_call(
            shell.get_host_actor(), caller, dialled, call_time, parsed_as_of, caller_number
        )
    view = build_simulated_call_view(call, shell.get_cli_translations())
    echo(view.model_dump_json() if json else "\n".join(view.steps))


@app.command("diff")
def show_diff(
    since: AsOfArgument,
    until: Annotated[str | None, Argument(metavar="UNTIL", help="Unless given, now.")] = None,
    json: JsonOption = False,
) -> None:
    """Show what differs between two configurations."""
    start = filters.parse_as_of(since, "SINCE")
    end = filters.parse_as_of(until, "UNTIL") if until else None
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        diff = container.past.compute_diff(actor, start, end)
        configuration = container.configuration.get_configuration(actor)
    if json:
        echo(build_diff_view(diff).model_dump_json())
    else:
        HistoryPrinter(configuration).print_diff(diff)
