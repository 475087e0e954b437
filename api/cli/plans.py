"""Asks for confirmation of a plan at the terminal, and applies it."""

import shlex
import sys

import typer

from api.cli.output.plan_printer import print_plan
from api.cli.output.request_printer import print_submit_hint
from api.cli.shell import get_cli_translations, get_host_actor, print_message, render_message
from api.container import Container
from domain.access.approval_policy import is_approval_required
from domain.changes.change import Change
from domain.messages import make_message
from domain.plans.plan import Plan


def review_and_apply_plan(
    container: Container,
    plan: Plan,
    apply: bool,
    confirmation: str | None,
    trial_minutes: int | None = None,
) -> Change | None:
    """Print the plan's card, and apply it given `apply`, `confirmation` or an interactive yes.

    Return the committed change, or None if nothing was committed. If the approval policy covers
    the plan, it is not offered for applying.
    """
    print_plan(plan)
    if not plan.edits:
        return None
    if rerouting := container.calls.estimate_rerouting(get_host_actor(), plan):
        print_message(rerouting.text)
    phrase = plan.confirmation
    if not apply and confirmation is None:
        if is_approval_required(container.state.configuration, plan.risk):
            print_submit_hint(plan)
            return None
        if not sys.stdin.isatty():
            command = f"switchbook plan apply {plan.id}"
            command += f" --confirm {shlex.quote(render_message(phrase))}" if phrase else ""
            print_message(
                make_message("Nothing has changed yet. To apply it: {command}", command=command)
            )
            return None
        if phrase:
            question = make_message("To apply this, type: {phrase}", phrase=phrase)
            confirmation = typer.prompt(render_message(question), prompt_suffix="\n> ")
        elif not typer.confirm(render_message(make_message("Apply?"))):
            return None
    change = container.changes.apply_plan(
        get_host_actor(), plan.id, confirmation, get_cli_translations(), trial_minutes
    )
    if change:
        print_message(make_message("Stored as change {number}.", number=change.number))
    return change
