"""The cookie that carries a browser's session."""

from fastapi import Request, Response

from api.http.schemas.session import SessionView
from application.sessions import NewSession
from store.sessions import SESSION_LIFETIME, compute_csrf_token

SESSION_COOKIE = "switchbook_session"


def set_session_cookie(
    request: Request, response: Response, new_session: NewSession
) -> SessionView:
    """Set the session cookie on `response`, and return the response body."""
    response.set_cookie(
        SESSION_COOKIE,
        new_session.cookie,
        max_age=int(SESSION_LIFETIME.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https",
    )
    session = new_session.session
    return SessionView(
        csrf_token=compute_csrf_token(new_session.cookie),
        username=session.actor.name,
        role=session.actor.role,
        must_change_password=session.must_change_password,
    )
