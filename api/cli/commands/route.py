"""The `route` command, which simulates a call."""

from typing import Annotated

from typer import Argument, Option, Typer, echo

from api.cli import shell
from api.cli.options import CallerNumberOption, JsonOption
from api.views.routing import build_simulated_call_view
from domain.model.periods import QueryDatetime
from domain.validation import parse_value

app = Typer()


@app.command("route")
def explain_route(
    caller: Annotated[str, Argument(metavar="FROM", help="A phone's number, or a trunk's name.")],
    dialled: Annotated[str, Argument(metavar="TO")] = "",
    at: Annotated[str | None, Option(help="ISO 8601; without an offset, the site's zone.")] = None,
    caller_number: CallerNumberOption = "",
    json: JsonOption = False,
) -> None:
    """Explain where a call goes."""

    with shell.open_cli_container() as container:
        timestamp = parse_value(QueryDatetime, at, "--at") if at else None
        call = container.route_tester.simulate_call(
            shell.get_host_actor(), caller, dialled, timestamp, caller_number=caller_number
        )
    view = build_simulated_call_view(call, shell.get_cli_translations())
    echo(view.model_dump_json() if json else "\n".join(view.steps))
