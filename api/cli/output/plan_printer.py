"""Prints a plan's card, or the conflicts that prevent drafting a revert."""

from collections.abc import Iterable, Iterator

import typer

from api.cli.shell import print_message, render_message
from domain.changes import cards
from domain.messages import make_message
from domain.plans.plan import Plan, summarize_plan
from domain.revert.inverse import ConflictingChange

_MAX_LISTED_EDITS = 20


def format_card_row(row: cards.CardRow) -> str:
    values = (render_message(value) for value in (row.before, row.after) if value)
    return f"{render_message(row.label)}: {' → '.join(values)}"


def print_plan(plan: Plan) -> None:
    print_message(make_message("Plan {id}, risk {risk}", id=str(plan.id), risk=int(plan.risk)))
    for line in (*iter_edit_lines(plan), *(iter_effect_lines(plan) if plan.edits else ())):
        typer.echo(line)
    if plan.redraft_of:
        print_message(make_message("Differences from the earlier request"))
        for difference in plan.differences or [make_message("Nothing differs.")]:
            print_message(difference, 2)


def iter_edit_lines(plan: Plan) -> Iterator[str]:
    """Yield the card's lines for the first `_MAX_LISTED_EDITS` edits, and count the others."""
    if len(plan.edits) != 1:
        yield f"  {render_message(summarize_plan(plan))}"
    edits = cards.sort_destructive_first(plan.edits)
    for edit in edits[:_MAX_LISTED_EDITS]:
        yield f"  {render_message(cards.describe_edit(edit, plan.names))}"
        for row in cards.build_card_rows(edit, plan.names.get):
            yield f"    {format_card_row(row)}"
    if omitted_edits := edits[_MAX_LISTED_EDITS:]:
        counts = cards.describe_counts(cards.count_operations(omitted_edits))
        yield "  " + render_message(make_message("Not shown: {counts}", counts=counts))


def iter_effect_lines(plan: Plan) -> Iterator[str]:
    """Yield the card's lines for the effects, then for the warnings."""
    yield render_message(
        make_message("Effects on calls") if plan.effects else make_message("No call is affected.")
    )
    for effect in plan.effects:
        yield f"  {render_message(effect.text)}"
        if effect.danger:
            yield f"    {render_message(effect.danger)}"
    yield from map(render_message, plan.proposal.warnings)


def print_revert_conflicts(conflicts: Iterable[ConflictingChange]) -> None:
    """Print `conflicts`, and the options that resolve them, to standard error."""
    for conflict in conflicts:
        print_message(conflict.message, err=True)
    hint = make_message("Add --with-later to revert those too, or --skip-conflicts to leave them.")
    print_message(hint, err=True)
