"""`switchbook trial`: list or keep trials."""

from typing import Annotated

from typer import Option, Typer

from api.cli import filters, shell
from api.cli.options import JsonOption
from api.cli.output.history_printer import HistoryPrinter, print_page
from api.views.history import HistoryViewBuilder
from domain.changes.change import TrialState
from domain.messages import make_message

app = Typer(name="trial", help="List or keep changes on trial.", no_args_is_help=True)


@app.command("list")
def list_trials(
    state: Annotated[TrialState | None, Option()] = None,
    after: filters.AfterOption = None,
    limit: filters.LimitOption = 50,
    json: JsonOption = False,
) -> None:
    """List trials, newest first. A failed one could not be reverted, and waits for a person."""
    with shell.open_cli_container() as container:
        page = container.trials.list_trials(shell.get_host_actor(), state, after, limit)
        views = shell.create_view_builder(container)
    print_page(
        page,
        HistoryViewBuilder(views).build_trial_view,
        HistoryPrinter(views.configuration).format_trial_line,
        json,
    )


@app.command("keep")
def keep_change(number: int) -> None:
    """Keep a change that is on trial."""
    with shell.open_cli_container() as container:
        container.trials.keep_change(shell.get_host_actor(), shell.CLI_SOURCE, number)
    shell.print_message(make_message("Change {number} is kept.", number=number))
