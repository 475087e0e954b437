"""The `tonight` command, which drafts a one-night override for groups."""

from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from api.cli import plans, shell
from api.cli.options import ApplyOption, ConfirmOption
from application.scheduling import TonightOverride
from domain.scheduling.overrides import DEFAULT_NIGHT_END, DEFAULT_NIGHT_START

app = Typer()


@app.command("tonight")
def draft_tonight(
    groups: Annotated[list[str], Argument(metavar="GROUP...", help="Names or ids.")],
    partner: Annotated[str | None, Option(help="The partner that answers.")] = None,
    queue: Annotated[bool, Option("--queue", help="The group's own queue answers.")] = False,
    start: Annotated[str, Option(metavar="HH:MM")] = DEFAULT_NIGHT_START,
    end: Annotated[str, Option(metavar="HH:MM")] = DEFAULT_NIGHT_END,
    apply: ApplyOption = False,
    confirm: ConfirmOption = None,
) -> None:
    """Change who answers some groups, for one night only."""

    if queue == bool(partner):
        raise BadParameter("Give either --partner NAME or --queue.")
    override = TonightOverride(tuple(groups), partner or None, start, end)
    with shell.open_cli_container() as container:
        plan = container.scheduling.draft_tonight(
            shell.get_host_actor(), shell.CLI_SOURCE, override
        )
        plans.review_and_apply_plan(container, plan, apply, confirm)
