"""The page that lists and confirms pending purges."""

from uuid import UUID

from fastapi import Response

from api.http.policy import AdminContext
from api.views.common import ChangeView
from api.web.rendering import render_template
from api.web.routing import create_page_router

router = create_page_router()


@router.get("/calls/purges")
def render_purges_page(context: AdminContext) -> Response:
    purges = context.container.purges.list_pending_purges(context.actor)
    return render_template(context, "purges.html", purges=purges)


@router.post("/calls/purges/{id:uuid}/confirm")
def confirm_pending_purge(context: AdminContext, id: UUID) -> ChangeView:
    change = context.container.purges.confirm_purge(context.actor, context.source, id)
    return context.views.build_change_view(change, live=False)
