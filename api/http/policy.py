"""Authentication and early authorization of requests.

Every route depends on exactly one `AccessPolicy`, which a test enforces.
"""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from api.container import Container
from api.http.request_context import RequestContext, get_container
from api.http.session_cookie import SESSION_COOKIE
from application.authorization import Resource, authorize
from domain.access.permissions import Permission
from domain.errors import ForbiddenError
from domain.messages import make_message
from store.principals import make_unauthenticated_error
from store.sessions import Session, compute_csrf_token

_SAFE_METHODS = ("GET", "HEAD")


class AccessPolicy:
    """Base class of the FastAPI dependencies that admit or reject a request."""


@dataclass(frozen=True)
class PublicPolicy(AccessPolicy):
    """Admits unauthenticated requests, except cross-site writes."""

    async def __call__(self, request: Request) -> Container:
        _reject_cross_site_request(request)
        return get_container(request)


@dataclass(frozen=True)
class AuthenticatedPolicy(AccessPolicy):
    """Requires a valid session or token and, if it is set, `permission` on `resource`."""

    permission: Permission | None = None
    resource: Resource = None
    allow_pending_password_change: bool = False

    def __call__(self, request: Request) -> RequestContext:
        container = get_container(request)
        session = _authenticate_request(request, container)
        actor = session.actor if self.allow_pending_password_change else session.get_active_actor()
        if self.permission:
            authorize(actor, self.permission, self.resource)
        return RequestContext(request, container, actor)


def _authenticate_request(request: Request, container: Container) -> Session:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return container.sessions.authenticate_token(token.strip())
    cookie = request.cookies.get(SESSION_COOKIE)
    if not cookie:
        raise make_unauthenticated_error()
    session = container.sessions.authenticate_cookie(cookie)
    csrf_token = request.headers.get("x-csrf-token", "").encode()
    if request.method not in _SAFE_METHODS and not hmac.compare_digest(
        csrf_token, compute_csrf_token(cookie).encode()
    ):
        raise ForbiddenError(
            make_message("Send the session's csrf_token in the X-CSRF-Token header.")
        )
    return session


def _reject_cross_site_request(request: Request) -> None:
    """Check `Sec-Fetch-Site`, since a request without a session has no CSRF token."""
    fetch_site = request.headers.get("sec-fetch-site", "none")
    if request.method not in _SAFE_METHODS and fetch_site not in ("none", "same-origin"):
        raise ForbiddenError(make_message("This request came from another site."))


PublicAccess = Annotated[Container, Depends(PublicPolicy())]
PasswordChangeContext = Annotated[
    RequestContext, Depends(AuthenticatedPolicy(allow_pending_password_change=True))
]
AuthenticatedContext = Annotated[RequestContext, Depends(AuthenticatedPolicy())]
ReadDirectoryContext = Annotated[
    RequestContext, Depends(AuthenticatedPolicy(Permission.READ_DIRECTORY))
]
ReadConfigurationContext = Annotated[
    RequestContext, Depends(AuthenticatedPolicy(Permission.READ_CONFIGURATION))
]
ReadHistoryContext = Annotated[
    RequestContext, Depends(AuthenticatedPolicy(Permission.READ_HISTORY))
]
ReadCallsContext = Annotated[RequestContext, Depends(AuthenticatedPolicy(Permission.READ_CALLS))]
AuditContext = Annotated[RequestContext, Depends(AuthenticatedPolicy(Permission.AUDIT))]
DraftContext = Annotated[RequestContext, Depends(AuthenticatedPolicy(Permission.DRAFT))]
PauseAgentsContext = Annotated[
    RequestContext, Depends(AuthenticatedPolicy(Permission.PAUSE_AGENTS))
]
ManageAlertsContext = Annotated[
    RequestContext, Depends(AuthenticatedPolicy(Permission.MANAGE_ALERTS))
]
ListenContext = Annotated[RequestContext, Depends(AuthenticatedPolicy(Permission.LISTEN))]
AdminContext = Annotated[RequestContext, Depends(AuthenticatedPolicy(Permission.ADMINISTER))]
