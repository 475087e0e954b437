"""The console's route class, which adds security headers and renders errors as pages."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse

from api.http.problems import build_error_headers, build_problem_response, convert_exception
from api.http.routing import LimitedRoute
from api.web.rendering import SECURITY_HEADERS, render_error_page
from domain.errors import SwitchbookError

SCRIPT_HEADER = "x-switchbook-script"


class _ConsoleRoute(LimitedRoute):
    """Adds `SECURITY_HEADERS` to every response, including errors."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def handle_page_request(request: Request) -> Response:
            try:
                response = await handle_request(request)
            except (SwitchbookError, RequestValidationError) as error:
                response = await _build_error_response(request, error)
            for name, value in SECURITY_HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return handle_page_request


async def handle_exception(request: Request, exception: Exception) -> Response:
    """Return an error page to a browser that is navigating, and a problem detail otherwise."""
    is_api_request = request.scope["path"].startswith("/api/")
    if is_api_request or "text/html" not in request.headers.get("accept", ""):
        return build_problem_response(request, exception)
    error, status = convert_exception(request, exception)
    response = render_error_page(request, error, status)
    response.headers.update(build_error_headers(exception, status))
    return response


async def _build_error_response(request: Request, exception: Exception) -> Response:
    if SCRIPT_HEADER in request.headers:
        # A browser logs every 4xx as an error, and a mistyped field is not one.
        # The console's script recognizes a problem detail by its media type.
        response = await handle_exception(request, exception)
        response.status_code = 200
        return response
    if request.method != "GET":
        return await handle_exception(request, exception)
    error, status = convert_exception(request, exception)
    if status == 401 or error.details.get("must_change_password"):
        requested_url = f"{request.url.path}?{request.url.query}".removesuffix("?")
        query = "" if requested_url == "/" else "?" + urlencode({"next": requested_url})
        return RedirectResponse(("/sign-in" if status == 401 else "/password") + query, 303)
    return render_error_page(request, error, status)


def create_page_router() -> APIRouter:
    return APIRouter(include_in_schema=False, route_class=_ConsoleRoute)
