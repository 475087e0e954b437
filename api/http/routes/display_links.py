"""Admin routes for the wallboard's display links."""

from uuid import UUID

from api.http.policy import AdminContext
from api.http.routing import create_router
from api.views.common import PageView, build_single_page
from application.display_links import DisplayLink, DisplayLinkRequest, get_display_path

router = create_router("accounts")


class CreatedDisplayLink(DisplayLink):
    """A new link. `path` contains its secret, and is shown this once."""

    path: str


@router.get("/display-links")
def list_display_links(context: AdminContext) -> PageView[DisplayLink]:
    return build_single_page(context.container.display_links.list_links(context.actor))


@router.post("/display-links", status_code=201)
def create_display_link(context: AdminContext, body: DisplayLinkRequest) -> CreatedDisplayLink:
    """The link shows the wallboard without a session, and does not expire."""
    link, token = context.container.display_links.create_link(context.actor, context.source, body)
    return CreatedDisplayLink(**dict(link), path=get_display_path(token))


@router.delete("/display-links/{id}", status_code=204)
def revoke_display_link(context: AdminContext, id: UUID) -> None:
    context.container.display_links.revoke_link(context.actor, context.source, id)
