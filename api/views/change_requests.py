"""The JSON response models of change requests."""

from datetime import datetime
from uuid import UUID

from pydantic import BaseModel

from api.views.common import ActorView, PlanView, ViewBuilder, build_actor_view
from domain.plans.change_request import ActionType, ChangeRequest, RequestState

MAX_LISTED_EDITS = 20


class RequestActionView(BaseModel):
    """One step in a request's history. `why` is the cause of a step that no person took."""

    type: ActionType
    at: datetime
    actor: ActorView
    comment: str
    why: str | None


class ChangeRequestView(BaseModel):
    """`plan` is the card, with the effects from `scheduled_at` on. `change` is set once applied."""

    id: UUID
    state: RequestState
    why: str | None
    author: ActorView
    approved_by: ActorView | None
    submitted_at: datetime
    scheduled_at: datetime | None
    trial_minutes: int | None
    ends_at: datetime | None
    change: int | None
    plan: PlanView
    actions: list[RequestActionView]


def build_request_view(
    views: ViewBuilder, request: ChangeRequest, max_edits: int | None = None
) -> ChangeRequestView:
    """Return the view of `request`, whose card lists at most `max_edits` edits."""
    return ChangeRequestView(
        id=request.id,
        state=request.state,
        why=views.render_message(request.last_transition.why),
        author=build_actor_view(request.author),
        approved_by=build_actor_view(request.approval.actor) if request.approval else None,
        submitted_at=request.actions[0].at,
        **dict(request.schedule),
        change=request.last_transition.change,
        plan=views.build_plan_view(request.plan, max_edits),
        actions=[
            RequestActionView(
                type=action.type,
                at=action.at,
                actor=build_actor_view(action.actor),
                comment=action.comment,
                why=views.render_message(action.why),
            )
            for action in request.actions
        ],
    )
