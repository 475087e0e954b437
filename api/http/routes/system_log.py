"""The route that searches the system log."""

from typing import Annotated

from fastapi import Query

from api.http.policy import AdminContext
from api.http.routing import create_router
from api.http.schemas.system_log import SystemLogQuery
from api.views.common import PageView, build_page_view
from store.system_log import StoredLogRecord

router = create_router("system log")


@router.get("/system-log")
def list_log_records(
    context: AdminContext, query: Annotated[SystemLogQuery, Query()]
) -> PageView[StoredLogRecord]:
    """Recent records of every server and follower, and Asterisk's warnings, newest first."""
    page = context.container.system_log.list_records(context.actor, query, query.after, query.limit)
    return build_page_view(page, lambda record: record)
