"""Routes that submit plans as change requests, and review them."""

from typing import Annotated
from uuid import UUID

from fastapi import Query

from api.http.policy import AdminContext, DraftContext, ReadHistoryContext
from api.http.routing import create_router
from api.http.schemas.change_requests import (
    ApproveRequest,
    ChangeRequestQuery,
    CommentRequest,
    OverrideRequest,
)
from api.views.change_requests import MAX_LISTED_EDITS, ChangeRequestView, build_request_view
from api.views.common import PageView, PlanView, build_page_view, build_single_page
from application.change_requests.submission import SubmitOptions

router = create_router("change requests")


@router.post("/plans/{id:uuid}/submit", status_code=201)
def submit_plan(
    context: DraftContext, id: UUID, body: SubmitOptions | None = None
) -> ChangeRequestView:
    """`approved` if you schedule what you could apply alone, and `pending` otherwise."""
    request = context.container.change_requests.submit_plan(
        context.actor, id, body, context.translations
    )
    return build_request_view(context.views, request)


@router.get("/change-requests")
def list_change_requests(
    context: ReadHistoryContext, query: Annotated[ChangeRequestQuery, Query()]
) -> PageView[ChangeRequestView]:
    """Newest first. Each card lists only its first 20 edits."""
    page = context.container.request_queries.list_requests(
        context.actor, query.state, query.after, query.limit
    )
    views = context.views
    return build_page_view(
        page, lambda request: build_request_view(views, request, MAX_LISTED_EDITS)
    )


@router.get("/change-requests/inbox")
def list_change_request_inbox(context: ReadHistoryContext) -> PageView[ChangeRequestView]:
    """The requests that you can approve now, oldest first."""
    requests = context.container.request_queries.list_inbox(context.actor)
    views = context.views
    return build_single_page(
        [build_request_view(views, request, MAX_LISTED_EDITS) for request in requests]
    )


@router.get("/change-requests/{id:uuid}")
def get_change_request(context: ReadHistoryContext, id: UUID) -> ChangeRequestView:
    request = context.container.request_queries.get_request(context.actor, id)
    return build_request_view(context.views, request)


@router.post("/change-requests/{id:uuid}/approve")
def approve_change_request(
    context: DraftContext, id: UUID, body: ApproveRequest | None = None
) -> ChangeRequestView:
    """403: your own request, a token, or your role. 409: stale or ended. 422: the phrase."""
    body = body or ApproveRequest()
    request = context.container.change_requests.approve_request(
        context.actor, id, body.confirmation, body.comment, context.translations
    )
    return build_request_view(context.views, request)


@router.post("/change-requests/{id:uuid}/override")
def override_change_request(
    context: AdminContext, id: UUID, body: OverrideRequest
) -> ChangeRequestView:
    """Apply a pending request without a second person. It raises an alert and marks the change."""
    request = context.container.change_requests.override_approval(
        context.actor, id, body.reason, body.confirmation, context.translations
    )
    return build_request_view(context.views, request)


@router.post("/change-requests/{id:uuid}/reject")
def reject_change_request(
    context: DraftContext, id: UUID, body: CommentRequest | None = None
) -> ChangeRequestView:
    comment = body.comment if body else ""
    request = context.container.change_requests.reject_request(context.actor, id, comment)
    return build_request_view(context.views, request)


@router.post("/change-requests/{id:uuid}/withdraw")
def withdraw_change_request(
    context: DraftContext, id: UUID, body: CommentRequest | None = None
) -> ChangeRequestView:
    comment = body.comment if body else ""
    request = context.container.change_requests.withdraw_request(context.actor, id, comment)
    return build_request_view(context.views, request)


@router.post("/change-requests/{id:uuid}/comments", status_code=201)
def comment_on_change_request(
    context: DraftContext, id: UUID, body: CommentRequest
) -> ChangeRequestView:
    request = context.container.change_requests.add_comment(context.actor, id, body.comment)
    return build_request_view(context.views, request)


@router.post("/change-requests/{id:uuid}/redraft", status_code=201)
def redraft_change_request(context: DraftContext, id: UUID) -> PlanView:
    """A new plan, with its `differences` from the request. Submit it for a new approval."""
    plan = context.container.change_requests.redraft_request(context.actor, id)
    return context.views.build_plan_view(plan)
