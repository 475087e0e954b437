"""The wallboard for a display link, and the page that manages those links."""

from uuid import UUID

from fastapi import Request, Response

from api.http.policy import AdminContext, PublicAccess
from api.web.rendering import render_public_template, render_template
from api.web.routing import create_page_router
from application.display_links import DisplayLinkRequest, get_display_path

router = create_page_router()


@router.get("/display/{token}")
def render_display_page(request: Request, container: PublicAccess, token: str) -> Response:
    wallboard, now = container.display_links.get_display_content(token)
    response = render_public_template(request, "display.html", wallboard=wallboard, now=now)
    response.headers.update({"Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"})
    return response


@router.get("/board/links")
def render_display_links_page(context: AdminContext) -> Response:
    links = context.container.display_links.list_links(context.actor)
    return render_template(context, "display_links.html", links=links)


@router.post("/board/links")
def create_display_link(context: AdminContext, body: DisplayLinkRequest) -> Response:
    link, token = context.container.display_links.create_link(context.actor, context.source, body)
    url = context.request.url.replace(path=get_display_path(token), query="")
    return render_template(context, "partials/display_link_secret.html", link=link, url=str(url))


@router.delete("/board/links/{id}", status_code=204)
def revoke_display_link(context: AdminContext, id: UUID) -> None:
    context.container.display_links.revoke_link(context.actor, context.source, id)
