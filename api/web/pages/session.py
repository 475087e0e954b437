"""The sign-in and password pages, and the version that open pages poll."""

import re
from typing import Annotated

from fastapi import Depends, Request, Response

from api.http.policy import AuthenticatedContext, PasswordChangeContext, PublicAccess
from api.http.request_context import get_client_address
from api.http.schemas.session import ChangePasswordRequest, SessionView, SignInRequest
from api.http.session_cookie import set_session_cookie
from api.web.rendering import render_public_template, render_template
from api.web.routing import create_page_router
from api.web.template_context import TemplateContext

router = create_page_router()


async def _validate_redirect_path(next: str = "/") -> str:
    """Return `next` if it is a local path and "/" otherwise, to prevent open redirects."""
    return next if re.fullmatch(r"/(?!/)[!-\[\]-~]*", next) else "/"


RedirectPath = Annotated[str, Depends(_validate_redirect_path)]


@router.get("/sign-in")
def render_sign_in_page(_: PublicAccess, request: Request, destination: RedirectPath) -> Response:
    return render_public_template(request, "sign_in.html", destination=destination)


@router.get("/password")
def render_password_page(context: PasswordChangeContext, destination: RedirectPath) -> Response:
    is_required = context.container.sessions.is_password_change_required(context.actor)
    return render_template(
        context, "password.html", destination=destination, is_required=is_required
    )


@router.post("/sign-in")
def sign_in(
    container: PublicAccess, body: SignInRequest, request: Request, response: Response
) -> SessionView:
    session = container.sessions.sign_in(body.username, body.password, get_client_address(request))
    return set_session_cookie(request, response, session)


@router.put("/password")
def change_password(
    context: PasswordChangeContext, body: ChangePasswordRequest, response: Response
) -> SessionView:
    address = get_client_address(context.request)
    session = context.container.sessions.change_password(
        context.actor, context.source, body.old_password, body.password, address
    )
    return set_session_cookie(context.request, response, session)


@router.get("/pulse")
def get_state_version(context: AuthenticatedContext) -> dict[str, str]:
    """Return the version immediately, so that polling pages hold no thread or connection."""
    template_context = TemplateContext(context)
    return {"pulse": template_context.state_version, "csrf_token": template_context.csrf_token}
