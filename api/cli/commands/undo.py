"""`switchbook undo`: draft a revert or a restore."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

from api.cli import filters, plans, shell
from api.cli.options import ApplyOption, ConfirmOption
from api.cli.output.plan_printer import print_revert_conflicts
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.revert.inverse import RevertBlockedError
from projections.history.search import ChangeFilter

app = Typer()


@app.command("undo")
@filters.add_change_filter_options
def draft_undo(
    filter_options: filters.FilterOptions,
    numbers: Annotated[list[int] | None, Argument(metavar="CHANGE")] = None,
    to: Annotated[
        str | None, Option(metavar="CHANGE|TIME", help="Restore the whole configuration as of it.")
    ] = None,
    with_later: Annotated[
        bool, Option("--with-later", help="Revert the later changes in the way too.")
    ] = False,
    skip_conflicts: Annotated[
        bool, Option("--skip-conflicts", help="Leave what later changes have set.")
    ] = False,
    reason: str = "",
    apply: ApplyOption = False,
    confirm: ConfirmOption = None,
) -> None:
    """Draft a plan that reverts some changes, by number or by filter, or all since one."""
    with shell.open_cli_container() as container:
        actor = shell.get_host_actor()
        configuration = container.configuration.get_configuration(actor)
        change_filter = filters.parse_filter(filter_options, ChangeFilter, configuration)
        if sum(map(bool, (numbers, to, not change_filter.is_empty))) != 1:
            raise InvalidInputError(
                make_message("Give one of these: the changes' numbers, filters, or --to.")
            )
        try:
            if to:
                as_of = filters.parse_as_of(to, "--to")
                plan = container.undo.draft_restore(actor, shell.CLI_SOURCE, as_of, reason)
            else:
                plan = container.undo.draft_revert(
                    actor,
                    shell.CLI_SOURCE,
                    numbers or change_filter,
                    skip_conflicts=skip_conflicts,
                    with_later=with_later,
                    reason=reason,
                )
        except RevertBlockedError as error:
            print_revert_conflicts(error.conflicts)
            raise Exit(1) from None
        plans.review_and_apply_plan(container, plan, apply, confirm)
