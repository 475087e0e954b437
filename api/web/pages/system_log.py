"""The system log page."""

from typing import Annotated

from fastapi import Query, Response

from api.http.policy import AdminContext
from api.http.schemas.system_log import SystemLogQuery
from api.web.rendering import render_template
from api.web.routing import create_page_router

router = create_page_router()


@router.get("/system-log")
def render_system_log_page(
    context: AdminContext, query: Annotated[SystemLogQuery, Query()]
) -> Response:
    page = context.container.system_log.list_records(context.actor, query, query.after, query.limit)
    return render_template(context, "system_log.html", page=page, query=query)
