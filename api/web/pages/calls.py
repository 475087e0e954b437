"""The pages of the call list, one call's timeline, and call statistics."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field

from api.http.policy import ReadCallsContext
from api.http.schemas.calls import CallPageQuery, IntegerIdPath
from api.web.rendering import render_template
from api.web.routing import create_page_router
from api.web.template_context import TemplateContext
from projections.calls.queries.filters import CallFilter
from projections.calls.queries.statistics import GroupBy

router = create_page_router()

ROWS_PER_PAGE = 50


class StatisticsPageQuery(CallFilter):
    """The statistics page's filter, default range and breakdown."""

    days: int = Field(30, ge=0, le=3660)
    """Without `since` and `until`: the number of days, today included. 0 is all time."""
    by: Literal["group", "queue", "agent", "pbx"] = "group"


def get_recent_date_range(days: int, now: datetime) -> dict[str, datetime]:
    """Return `since` and `until` for the last `days` days, as naive times in `now`'s zone."""
    until = now.replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None) + timedelta(days=1)
    return {"since": until - timedelta(days=days), "until": until}


def _select_time_bucket(call_filter: CallFilter, now: datetime) -> GroupBy:
    """Return the finest bucket whose bars are wide enough to see."""
    if not call_filter.since:
        return "month"
    days = ((call_filter.until or now).date() - call_filter.since.date()).days
    return "hour" if days <= 3 else "day" if days <= 100 else "month"


@router.get("/calls")
def render_calls_page(
    context: ReadCallsContext, query: Annotated[CallPageQuery, Query()]
) -> Response:
    page = context.container.calls.list_calls(context.actor, query, query.after, ROWS_PER_PAGE)
    return render_template(context, "calls.html", page=page)


@router.get("/calls/statistics")
def render_statistics_page(
    context: ReadCallsContext, query: Annotated[StatisticsPageQuery, Query()]
) -> Response:
    calls = context.container.calls
    now = TemplateContext(context).now
    if query.days and not (query.since or query.until):
        query = query.model_copy(update=get_recent_date_range(query.days, now))
    return render_template(
        context,
        "call_statistics.html",
        call_filter=query,
        series=calls.get_statistics(
            context.actor, query, _select_time_bucket(query, now), include_empty=True
        ),
        heat_map=calls.get_heat_map(context.actor, query),
        breakdown=calls.get_statistics(context.actor, query, query.by).items,
    )


@router.get("/calls/{id:int}")
def render_call_page(context: ReadCallsContext, id: IntegerIdPath) -> Response:
    return render_template(
        context, "call.html", call=context.container.calls.get_call(context.actor, id)
    )
