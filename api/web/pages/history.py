"""The history pages: the lists of changes and plans, one change, and a comparison."""

from typing import Annotated

from fastapi import Query, Response

from api.http.parameters import ChangeNumberPath
from api.http.policy import ReadHistoryContext
from api.http.schemas.history import ChangeQuery
from api.http.schemas.plans import PlanQuery
from api.web.plan_card import build_plan_card
from api.web.rendering import render_template
from api.web.routing import create_page_router
from application.history.past import AsOf
from domain.validation import parse_value

router = create_page_router()

ROWS_PER_PAGE = 50
OffsetQuery = Annotated[int, Query(ge=0, lt=2**31)]


@router.get("/history")
def render_history_page(
    context: ReadHistoryContext, query: Annotated[ChangeQuery, Query()]
) -> Response:
    page = context.container.history.list_changes(context.actor, query, query.after, ROWS_PER_PAGE)
    filter_values = query.model_dump(mode="json", exclude={"after", "limit"}, exclude_none=True)
    return render_template(
        context,
        "history.html",
        page=page,
        filter_values=filter_values,
        last_verification=context.container.audit.get_last_verification(context.actor),
    )


@router.get("/history/plans")
def render_plans_page(
    context: ReadHistoryContext, query: Annotated[PlanQuery, Query()]
) -> Response:
    page = context.container.plan_queries.list_plans(
        context.actor, query, query.after, ROWS_PER_PAGE
    )
    return render_template(context, "plans.html", page=page)


@router.get("/history/compare")
def render_compare_page(
    context: ReadHistoryContext, since: str = "", until: str = "", after: OffsetQuery = 0
) -> Response:
    edits = None
    if since:
        start = parse_value(AsOf, since, "since")
        end = parse_value(AsOf, until, "until") if until else None
        edits = context.container.past.compute_diff(context.actor, start, end).edits
    return render_template(
        context, "compare.html", edits=edits, after=after, page_size=ROWS_PER_PAGE
    )


@router.get("/history/{number:int}")
def render_change_page(
    context: ReadHistoryContext, number: ChangeNumberPath, after: OffsetQuery = 0
) -> Response:
    container = context.container
    page = container.history.list_edit_statuses(context.actor, number, after, ROWS_PER_PAGE)
    trace = container.audit.trace_change(context.actor, number, max_edits=1)
    return render_template(
        context,
        "change.html",
        change=trace.change,
        page=page,
        live_at=trace.live_at,
        trial=trace.trial,
        card=trace.plan and build_plan_card(context, trace.plan),
    )
