"""Routes for signing in and out, and for changing one's own password."""

from fastapi import Request, Response

from api.http.policy import PasswordChangeContext, PublicAccess
from api.http.request_context import get_client_address
from api.http.routing import create_router
from api.http.schemas.session import ChangePasswordRequest, SessionView, SignInRequest
from api.http.session_cookie import SESSION_COOKIE, set_session_cookie

router = create_router("session")


@router.post("/session")
def sign_in(
    container: PublicAccess, body: SignInRequest, request: Request, response: Response
) -> SessionView:
    """Sets the cookie. Send `csrf_token` back as `X-CSRF-Token` with every write."""
    session = container.sessions.sign_in(body.username, body.password, get_client_address(request))
    return set_session_cookie(request, response, session)


@router.delete("/session", status_code=204)
def sign_out(context: PasswordChangeContext, response: Response) -> None:
    context.container.sessions.sign_out(context.actor)
    response.delete_cookie(SESSION_COOKIE)


@router.put("/session/password")
def change_password(
    context: PasswordChangeContext, body: ChangePasswordRequest, response: Response
) -> SessionView:
    """Invalidates all of the account's sessions, and creates a new one."""
    address = get_client_address(context.request)
    session = context.container.sessions.change_password(
        context.actor, context.source, body.old_password, body.password, address
    )
    return set_session_cookie(context.request, response, session)
