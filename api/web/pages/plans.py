"""The plan page, and the actions on a plan's card."""

from contextlib import suppress
from typing import Annotated
from uuid import UUID

from fastapi import Query, Response

from api.http.policy import DraftContext, ReadHistoryContext
from api.http.schemas.plans import ApplyPlanRequest
from api.web.plan_card import build_plan_card, render_plan_card
from api.web.rendering import render_template
from api.web.routing import create_page_router
from domain.errors import ConflictError, PlanExpiredError

router = create_page_router()


@router.get("/plans/{id:uuid}")
def render_plan_page(
    context: ReadHistoryContext, id: UUID, skip: Annotated[int, Query(ge=0)] = 0
) -> Response:
    plan = context.container.plans.get_plan(context.actor, id)
    return render_template(context, "plan.html", card=build_plan_card(context, plan), skip=skip)


@router.get("/plans/{id:uuid}/card")
def get_plan_card(context: ReadHistoryContext, id: UUID) -> Response:
    return render_plan_card(context, context.container.plans.get_plan(context.actor, id))


@router.post("/plans/{id:uuid}/apply")
def apply_plan_from_card(context: DraftContext, id: UUID, body: ApplyPlanRequest) -> Response:
    with suppress(ConflictError, PlanExpiredError):  # The card shows it, with a redraft button.
        context.container.changes.apply_plan(
            context.actor, id, body.confirmation, context.translations, body.trial_minutes
        )
    return get_plan_card(context, id)


@router.post("/plans/{id:uuid}/dismiss")
def dismiss_plan_from_card(context: DraftContext, id: UUID) -> Response:
    return render_plan_card(context, context.container.plans.dismiss_plan(context.actor, id))
