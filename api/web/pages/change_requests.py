"""The inbox and the list of change requests, one request's page, and the actions on it."""

from typing import Annotated
from uuid import UUID

from fastapi import Query, Response

from api.http.policy import AdminContext, DraftContext, ReadHistoryContext
from api.http.schemas.change_requests import (
    ApproveRequest,
    ChangeRequestQuery,
    CommentRequest,
    OverrideRequest,
)
from api.web.plan_card import render_plan_card
from api.web.rendering import render_template
from api.web.routing import create_page_router
from application.change_requests.submission import SubmitOptions
from domain.errors import InvalidInputError
from domain.messages import make_message

router = create_page_router()

ROWS_PER_PAGE = 50


@router.get("/change-requests")
def render_requests_page(
    context: ReadHistoryContext, query: Annotated[ChangeRequestQuery, Query()]
) -> Response:
    queries = context.container.request_queries
    return render_template(
        context,
        "change_requests.html",
        inbox=queries.list_inbox(context.actor),
        page=queries.list_requests(context.actor, query.state, query.after, ROWS_PER_PAGE),
    )


@router.get("/change-requests/{id:uuid}")
def render_request_page(
    context: ReadHistoryContext, id: UUID, skip: Annotated[int, Query(ge=0)] = 0
) -> Response:
    queries = context.container.request_queries
    card = queries.build_card(context.actor, queries.get_request(context.actor, id))
    return render_template(context, "change_request.html", card=card, skip=skip)


@router.post("/plans/{id:uuid}/submit")
def submit_plan_from_card(context: DraftContext, id: UUID, body: SubmitOptions) -> Response:
    if not (body.review or body.scheduled_at):
        raise InvalidInputError(make_message("This is required."), field="scheduled_at")
    requests = context.container.change_requests
    request = requests.submit_plan(context.actor, id, body, context.translations)
    return render_plan_card(context, request.plan)


@router.post("/change-requests/{id:uuid}/approve", status_code=204)
def approve_request(context: DraftContext, id: UUID, body: ApproveRequest) -> None:
    context.container.change_requests.approve_request(
        context.actor, id, body.confirmation, body.comment, context.translations
    )


@router.post("/change-requests/{id:uuid}/override", status_code=204)
def override_approval(context: AdminContext, id: UUID, body: OverrideRequest) -> None:
    context.container.change_requests.override_approval(
        context.actor, id, body.reason, body.confirmation, context.translations
    )


@router.post("/change-requests/{id:uuid}/reject", status_code=204)
def reject_request(context: DraftContext, id: UUID, body: CommentRequest) -> None:
    context.container.change_requests.reject_request(context.actor, id, body.comment)


@router.post("/change-requests/{id:uuid}/withdraw", status_code=204)
def withdraw_request(context: DraftContext, id: UUID) -> None:
    context.container.change_requests.withdraw_request(context.actor, id)


@router.post("/change-requests/{id:uuid}/comments", status_code=204)
def add_comment(context: DraftContext, id: UUID, body: CommentRequest) -> None:
    context.container.change_requests.add_comment(context.actor, id, body.comment)
