"""The overview page: findings, drift, site statuses, recent changes and today's calls."""

from typing import Any

from fastapi import Response

from api.http.policy import AuthenticatedContext
from api.web.pages.calls import get_recent_date_range
from api.web.rendering import render_template
from api.web.routing import create_page_router
from api.web.template_context import TemplateContext
from application.authorization import is_authorized
from domain.access.permissions import Permission
from projections.calls.queries.filters import CallFilter
from projections.history.search import ChangeFilter

router = create_page_router()


@router.get("/")
def render_overview_page(context: AuthenticatedContext) -> Response:
    container = context.container
    actor = context.actor
    template_context = TemplateContext(context)
    sections: dict[str, Any] = {
        "drift_records": container.pbx.list_drift(actor, 3),
        "sites": container.overview.get_site_statuses(actor)
        if template_context.is_pbx_connected
        else [],
    }
    if is_authorized(actor, Permission.READ_CONFIGURATION):
        sections["findings"] = container.overview.get_findings(actor)
    if is_authorized(actor, Permission.READ_HISTORY):
        sections["changes"] = container.history.list_changes(actor, ChangeFilter(), limit=7).items
    if is_authorized(actor, Permission.READ_CALLS):
        today_filter = CallFilter.model_validate(get_recent_date_range(1, template_context.now))
        sections["today"] = container.calls.get_statistics(
            actor, today_filter, "hour", include_empty=True
        )
    return render_template(context, "overview.html", **sections)
