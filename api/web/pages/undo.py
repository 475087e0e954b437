"""Console actions that revert, restore, redraft and keep changes."""

from uuid import UUID

from fastapi import Response

from api.http.parameters import ChangeNumberPath
from api.http.policy import DraftContext
from api.http.request_context import RequestContext
from api.web.plan_card import render_plan_card
from api.web.rendering import render_template
from api.web.routing import create_page_router
from domain.frozen_model import FrozenModel
from domain.revert.inverse import RevertBlockedError
from projections.history.search import ChangeFilter

router = create_page_router()


class RevertForm(FrozenModel):
    """The changes to revert, and how to treat conflicting later changes."""

    changes: tuple[int, ...] | ChangeFilter
    skip_conflicts: bool = False
    with_later: bool = False


def _render_revert_conflicts(
    context: RequestContext, error: RevertBlockedError, form: RevertForm
) -> Response:
    changes = form.model_dump(mode="json")["changes"]
    return render_template(
        context, "partials/revert_conflicts.html", conflicts=error.conflicts, changes=changes
    )


@router.post("/history/revert")
def draft_revert(context: DraftContext, body: RevertForm) -> Response:
    try:
        plan = context.container.undo.draft_revert(
            context.actor,
            context.source,
            body.changes,
            skip_conflicts=body.skip_conflicts,
            with_later=body.with_later,
        )
    except RevertBlockedError as error:
        return _render_revert_conflicts(context, error, body)
    return render_plan_card(context, plan)


@router.post("/plans/{id:uuid}/redraft")
def redraft_plan_from_card(context: DraftContext, id: UUID) -> Response:
    try:
        return render_plan_card(context, context.container.redrafts.redraft_plan(context.actor, id))
    except RevertBlockedError as error:
        reverts = context.container.plans.get_plan(context.actor, id).proposal.reverts
        return _render_revert_conflicts(context, error, RevertForm(changes=reverts))


@router.post("/history/{number:int}/restore")
def draft_restore(context: DraftContext, number: ChangeNumberPath) -> Response:
    plan = context.container.undo.draft_restore(context.actor, context.source, number)
    return render_plan_card(context, plan)


@router.post("/history/{number:int}/keep", status_code=204)
def keep_change(context: DraftContext, number: ChangeNumberPath) -> None:
    context.container.trials.keep_change(context.actor, context.source, number)
