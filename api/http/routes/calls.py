"""Routes that search, count and export calls, and play their recordings."""

from typing import Annotated
from uuid import UUID

from fastapi import Query, Response
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, Field

from api.http.file_transfer import BINARY_SCHEMA, build_table_response
from api.http.policy import ListenContext, ReadCallsContext
from api.http.request_context import RequestContext
from api.http.routing import create_router
from api.http.schemas.calls import CallFilterQuery, CallPageQuery, IntegerIdPath, StatisticsQuery
from api.views.common import PageView
from domain.plans.change_request import ChangeRequest
from domain.plans.plan import Plan
from migrations.spreadsheets.writer import MEDIA_TYPES
from projections.calls.queries.models import Call, CallDetail
from projections.calls.queries.statistics import CallStatistics

router = create_router("calls")


class CallPageView(PageView[Call]):
    """A page of calls, whose total may be a lower bound."""

    exact: bool = Field(description="False if there are more than `total`.")


class ReroutedCallsView(BaseModel):
    """Of the `calls` in the last `days` days, how many a plan would have `rerouted`."""

    days: int
    calls: int
    rerouted: int
    text: str


@router.get("/calls")
def list_calls(context: ReadCallsContext, query: Annotated[CallPageQuery, Query()]) -> CallPageView:
    """Newest first."""
    page = context.container.calls.list_calls(context.actor, query, query.after, query.limit)
    return CallPageView(**vars(page))


@router.get("/calls/stats")
def count_calls(
    context: ReadCallsContext, query: Annotated[StatisticsQuery, Query()]
) -> CallStatistics:
    """In the site's zone. `week_hour` is the hour-by-weekday table of a heat map."""
    return context.container.calls.get_statistics(context.actor, query, query.by, query.zeros)


@router.get(
    "/calls/export",
    response_class=StreamingResponse,
    responses={200: {"content": {MEDIA_TYPES["csv"]: BINARY_SCHEMA}}},
)
def export_calls(context: ReadCallsContext, query: Annotated[CallFilterQuery, Query()]) -> Response:
    return build_table_response(
        context.container.calls.export_csv(context.actor, query), "calls", "csv"
    )


@router.get("/calls/{id:int}")
def get_call(context: ReadCallsContext, id: IntegerIdPath) -> CallDetail:
    """With its legs as a timeline."""
    return context.container.calls.get_call(context.actor, id)


@router.get(
    "/recordings/{id:int}",
    response_class=FileResponse,
    responses={status: {"content": {"audio/*": BINARY_SCHEMA}} for status in (200, 206)},
)
def play_recording(context: ListenContext, id: IntegerIdPath) -> Response:
    """Takes a Range header. The playback is logged."""
    audio_file = context.container.recordings.play_recording(context.actor, context.source, id)
    return FileResponse(
        audio_file.path,
        media_type=audio_file.media_type,
        # A cached copy could be played again without a log entry.
        headers={"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"},
        filename=f"recording-{id}{audio_file.path.suffix}",
        content_disposition_type="inline",
    )


@router.get("/plans/{id:uuid}/calls")
def count_rerouted_calls(context: ReadCallsContext, id: UUID) -> ReroutedCallsView | None:
    """How many recent calls the plan would have changed. Null without effects or if ended."""
    plan = context.container.plans.get_plan(context.actor, id)
    return _estimate_rerouting(context, plan)


@router.get("/change-requests/{id:uuid}/calls")
def count_request_rerouted_calls(context: ReadCallsContext, id: UUID) -> ReroutedCallsView | None:
    """How many recent calls the request would have changed. Null without effects or if ended."""
    request = context.container.request_queries.get_request(context.actor, id)
    return _estimate_rerouting(context, request)


def _estimate_rerouting(
    context: RequestContext, draft: Plan | ChangeRequest
) -> ReroutedCallsView | None:
    estimate = context.container.calls.estimate_rerouting(context.actor, draft)
    if estimate is None:
        return None
    return ReroutedCallsView(**dict(estimate), text=estimate.text.render(context.translations))
