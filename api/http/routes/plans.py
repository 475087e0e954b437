"""Routes that draft and apply plans. Applying is a separate request, and never calls a model."""

from uuid import UUID

from pydantic import Field

from api.http.policy import DraftContext, ReadHistoryContext
from api.http.request_context import WaitQuery
from api.http.routing import create_router
from api.http.schemas.plans import ApplyPlanRequest
from api.views.common import ChangeView, NoChangeView, PlanView
from domain.changes.edits import Command
from domain.frozen_model import FrozenModel
from domain.plans.proposal import MAX_COMMANDS_PER_PLAN

router = create_router("plans")


class DraftPlanRequest(FrozenModel):
    """The commands of a new plan, and the reason for it."""

    commands: tuple[Command, ...] = Field(max_length=MAX_COMMANDS_PER_PLAN, fail_fast=True)
    reason: str = ""


@router.post("/plans", status_code=201)
def draft_plan(context: DraftContext, body: DraftPlanRequest) -> PlanView:
    proposal = context.build_proposal(body.commands, body.reason)
    plan = context.container.plans.draft_plan(context.actor, proposal)
    return context.views.build_plan_view(plan)


@router.get("/plans/{id:uuid}")
def get_plan(context: ReadHistoryContext, id: UUID) -> PlanView:
    return context.views.build_plan_view(context.container.plans.get_plan(context.actor, id))


@router.post("/plans/{id:uuid}/apply")
@router.post("/assistant/plans/{id:uuid}/apply")
def apply_plan(
    context: DraftContext, id: UUID, body: ApplyPlanRequest | None = None, wait: WaitQuery = None
) -> ChangeView | NoChangeView:
    """403: role. 404: not yours. 409: stale or used. 410: expired. 422: the phrase."""
    body = body or ApplyPlanRequest()
    change = context.container.changes.apply_plan(
        context.actor, id, body.confirmation, context.translations, body.trial_minutes
    )
    return context.build_commit_view(change, wait)


@router.post("/plans/{id:uuid}/dismiss")
def dismiss_plan(context: DraftContext, id: UUID) -> PlanView:
    return context.views.build_plan_view(context.container.plans.dismiss_plan(context.actor, id))


@router.post("/plans/{id:uuid}/redraft", status_code=201)
def redraft_plan(context: DraftContext, id: UUID) -> PlanView:
    """A new plan with the same commands and source, assessed against the current state."""
    return context.views.build_plan_view(context.container.redrafts.redraft_plan(context.actor, id))
