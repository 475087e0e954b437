"""`switchbook plan`: show, apply or submit a plan."""

from typing import Annotated
from uuid import UUID

from typer import Argument, Option, Typer, echo

from api.cli import plans, shell
from api.cli.options import ConfirmOption, JsonOption
from api.cli.output.plan_printer import print_plan
from api.cli.output.request_printer import print_submitted
from api.views.change_requests import build_request_view
from application.change_requests.submission import SubmitOptions
from application.changes import MAX_TRIAL_MINUTES
from domain.model.periods import QueryDatetime
from domain.model.values import MultilineText, SingleLineText
from domain.validation import parse_value

app = Typer(
    name="plan", help="Show, apply or submit a plan drafted at this shell.", no_args_is_help=True
)

TrialOption = Annotated[
    int | None,
    Option(metavar="MINUTES", min=1, max=MAX_TRIAL_MINUTES, help="Revert unless kept in time."),
]


@app.command("show")
def show_plan(id: Annotated[UUID, Argument()]) -> None:
    """Show a plan's card."""
    with shell.open_cli_container() as container:
        print_plan(container.plans.get_plan(shell.get_host_actor(), id))


@app.command("apply")
def apply_plan(
    id: Annotated[UUID, Argument()],
    confirm: ConfirmOption = None,
    trial: TrialOption = None,
) -> None:
    """Apply a plan."""
    with shell.open_cli_container() as container:
        plan = container.plans.get_plan(shell.get_host_actor(), id)
        plans.review_and_apply_plan(
            container, plan, apply=True, confirmation=confirm, trial_minutes=trial
        )


@app.command("submit")
def submit_plan(
    id: Annotated[UUID, Argument()],
    at: Annotated[
        str | None, Option(metavar="TIME", help="When to apply it, such as 2030-01-04T02:00.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="When to revert it.")] = None,
    trial: TrialOption = None,
    review: Annotated[
        bool, Option("--review", help="Wait for an approval even if none is required.")
    ] = False,
    confirm: Annotated[
        str | None, Option(metavar="PHRASE", help="Schedule a plan of risk 3 without a review.")
    ] = None,
    comment: Annotated[str, Option(metavar="TEXT")] = "",
    json: JsonOption = False,
) -> None:
    """Submit a plan for review, or schedule it. A time without an offset is the site's."""
    options = SubmitOptions(
        scheduled_at=parse_value(QueryDatetime, at, "--at") if at is not None else None,
        ends_at=parse_value(QueryDatetime, until, "--until") if until is not None else None,
        trial_minutes=trial,
        review=review,
        confirmation=confirm and parse_value(SingleLineText, confirm, "--confirm"),
        comment=parse_value(MultilineText, comment, "--comment"),
    )
    with shell.open_cli_container() as container:
        request = container.change_requests.submit_plan(
            shell.get_host_actor(), id, options, shell.get_cli_translations()
        )
        if json:
            echo(
                build_request_view(shell.create_view_builder(container), request).model_dump_json()
            )
            return
    print_plan(request.plan)
    print_submitted(request)
