"""The base route class, which rejects unknown query parameters and oversized bodies."""

from collections.abc import Callable, Coroutine, Iterator
from functools import cached_property
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.types import Message

from api.http.json_body import parse_json_body
from api.http.policy import AuthenticatedPolicy
from domain.errors import MAX_FIELD_ERRORS, FieldError, InvalidInputError, LimitExceededError
from domain.messages import make_message
from domain.model.entity import Entity

MEGABYTE = 1024 * 1024
MAX_BODY_BYTES = 16 * MEGABYTE
MAX_ANONYMOUS_BODY_BYTES = 16 * 1024
_BODY_LIMIT_SCOPE_KEY = "switchbook.max_body_bytes"


def set_body_limit(request: Request, max_bytes: int) -> None:
    """Set the body limit of an authorized `request` whose route reads the stream itself."""
    request.scope[_BODY_LIMIT_SCOPE_KEY] = max_bytes


class _LimitedRequest(Request):
    """A request whose JSON body is parsed by `parse_json_body`."""

    _document: Any

    async def load_json(self) -> None:
        """Parse the body before FastAPI does, as it would turn a `SwitchbookError` into 400."""
        media_type = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        if await self.body() and media_type.endswith(("/json", "+json")):
            await self.json()

    async def json(self) -> Any:
        if not hasattr(self, "_document"):
            self._document = parse_json_body(await self.body())
        return self._document


class LimitedRoute(APIRoute):
    """Limits the body's size, and rejects unknown query parameters on unsafe methods."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def handle_with_limits(request: Request) -> Response:
            if request.method not in ("GET", "HEAD"):
                await self._check_query_parameters(request)
            limited_request = self._limit_body(request)
            if self.body_field:
                await limited_request.load_json()
            return await handle_request(limited_request)

        return handle_with_limits

    @cached_property
    def _policy(self) -> AuthenticatedPolicy | None:
        """The route's policy, or None for a public route."""
        calls = (dependant.call for dependant in _walk_dependants(self.dependant))
        return next((call for call in calls if isinstance(call, AuthenticatedPolicy)), None)

    @cached_property
    def _query_names(self) -> tuple[str, ...]:
        names = set()
        for dependant in _walk_dependants(self.dependant):
            for parameter in dependant.query_params:
                model = parameter.field_info.annotation
                if isinstance(model, type) and issubclass(model, BaseModel):
                    names |= {field.alias or name for name, field in model.model_fields.items()}
                else:
                    names.add(parameter.alias)
        return tuple(sorted(names))

    async def _check_query_parameters(self, request: Request) -> None:
        """An ignored `dry_run` or `trial_minutes` would commit what the caller did not intend."""
        unknown_names = [name for name in request.query_params if name not in self._query_names]
        if not unknown_names:
            return
        if self._policy:
            await run_in_threadpool(self._policy, request)
        message = make_message("This request takes no query parameters. Nothing was changed.")
        if self._query_names:
            message = make_message(
                "There is no such query parameter. Nothing was changed. Use: {names}.",
                names=self._query_names,
            )
        raise InvalidInputError.from_field_errors(
            [
                FieldError(message=message, field=name)
                for name in unknown_names[: MAX_FIELD_ERRORS + 1]
            ]
        )

    def _limit_body(self, request: Request) -> _LimitedRequest:
        """FastAPI reads a body before it runs the policy, so a large one is authorized here."""
        received_bytes = 0
        has_passed_policy = False

        async def check_size(byte_count: int) -> None:
            nonlocal has_passed_policy
            if byte_count <= MAX_ANONYMOUS_BODY_BYTES:
                return
            if not self._policy:
                limit_kb = MAX_ANONYMOUS_BODY_BYTES // 1024
                raise LimitExceededError(make_message("Send at most {limit} KB.", limit=limit_kb))
            if not has_passed_policy:
                await run_in_threadpool(self._policy, request)
                has_passed_policy = True
            max_bytes = request.scope.get(_BODY_LIMIT_SCOPE_KEY, MAX_BODY_BYTES)
            if byte_count > max_bytes:
                raise LimitExceededError(
                    make_message("Send at most {most} MB.", most=max_bytes // MEGABYTE)
                )

        async def receive() -> Message:
            nonlocal received_bytes
            await check_size(int(request.headers.get("content-length", 0)))
            message = await request.receive()
            received_bytes += len(message.get("body", b""))
            await check_size(received_bytes)
            return message

        return _LimitedRequest(request.scope, receive)


def _walk_dependants(dependant: Dependant) -> Iterator[Dependant]:
    yield dependant
    for dependency in dependant.dependencies:
        yield from _walk_dependants(dependency)


def create_router(tag: str | None = None, prefix: str = "/api") -> APIRouter:
    """Return an API router. Without `tag`, its routes are omitted from the OpenAPI document."""
    return APIRouter(
        prefix=prefix,
        tags=[tag] if tag else None,
        include_in_schema=bool(tag),
        route_class=LimitedRoute,
    )


def get_collection_path(model: type[Entity]) -> str:
    """Return the path of `model`'s collection, such as /outbound-rules."""
    return "/" + model.plural_noun.replace(" ", "-")
