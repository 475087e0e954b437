"""The `holidays` command, which drafts public holidays for a timetable."""

from typing import Annotated

from typer import Argument, Option, Typer

from api.cli import plans, shell
from api.cli.options import ApplyOption, ConfirmOption
from application.scheduling import DEFAULT_HOLIDAY_YEARS, HolidayFill

app = Typer()


@app.command("holidays")
def draft_holidays(
    timetable: Annotated[str, Argument(help="Its name or id.")],
    country: Annotated[
        str | None, Option(metavar="CC", help="As last filled, or else the site's, unless given.")
    ] = None,
    subdivision: Annotated[
        str | None,
        Option(help="A state or province, or `national`. Required where holidays depend on it."),
    ] = None,
    years: Annotated[
        int, Option(help="Calendar years, this one included.")
    ] = DEFAULT_HOLIDAY_YEARS,
    apply: ApplyOption = False,
    confirm: ConfirmOption = None,
) -> None:
    """Fill a timetable with public holidays."""

    fill = HolidayFill(timetable, country, subdivision, years, shell.get_language_code())
    with shell.open_cli_container() as container:
        plan = container.scheduling.draft_holidays(shell.get_host_actor(), shell.CLI_SOURCE, fill)
        plans.review_and_apply_plan(container, plan, apply, confirm)
