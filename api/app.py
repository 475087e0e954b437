"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from api.container import Container
from api.http.problems import PROBLEM_MEDIA_TYPE, ProblemDetail
from api.http.request_context import CONTAINER_SCOPE_KEY
from api.http.routes import API_ROUTERS
from api.web.pages import PAGE_ROUTERS
from api.web.routing import handle_exception
from domain.errors import SwitchbookError


@asynccontextmanager
async def _configure_thread_limit(app: FastAPI) -> AsyncIterator[None]:
    # A request that waits for the PBX holds a thread, and must not starve the others.
    current_default_thread_limiter().total_tokens = 200
    yield


def create_asgi_app(container: Container) -> ASGIApp:
    """Return an ASGI application that serves `container`."""
    app = get_shared_app()

    async def call_with_container(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, CONTAINER_SCOPE_KEY: container}, receive, send)

    return call_with_container


@cache
def get_shared_app() -> FastAPI:
    """Return the FastAPI application that all containers share. Building it takes about 0.5 s."""
    problem_response = {
        "description": "A problem detail",
        "content": {PROBLEM_MEDIA_TYPE: {}},
        "model": ProblemDetail,
    }
    app = FastAPI(
        title="Switchbook",
        version=version("switchbook"),
        openapi_url=None,
        responses={"4XX": problem_response, "503": problem_response},
        lifespan=_configure_thread_limit,
    )
    for exception_type in (
        SwitchbookError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(exception_type, handle_exception)
    for router in (*API_ROUTERS, *PAGE_ROUTERS):
        app.include_router(router)
    return app
