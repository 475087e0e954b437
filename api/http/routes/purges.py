"""Routes that list and confirm pending purges of calls and recordings."""

from uuid import UUID

from api.http.policy import AdminContext
from api.http.routing import create_router
from api.views.common import ChangeView, PageView, build_single_page
from application.calls.purges import PendingPurge

router = create_router("calls")


@router.get("/calls/purges")
def list_purges(context: AdminContext) -> PageView[PendingPurge]:
    """What each node would delete permanently. Empty if only routine daily purges are due."""
    return build_single_page(context.container.purges.list_pending_purges(context.actor))


@router.post("/calls/purges/{id:uuid}/confirm")
def confirm_pending_purge(context: AdminContext, id: UUID) -> ChangeView:
    """Logs the confirmation; the server purges within a minute. 409 if the counts have changed."""
    change = context.container.purges.confirm_purge(context.actor, context.source, id)
    return context.views.build_change_view(change, live=False)
