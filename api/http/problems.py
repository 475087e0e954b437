"""Converts exceptions to RFC 9457 problem details."""

import errno
from gettext import NullTranslations
from http import HTTPStatus

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from api.http.request_context import get_request_translations
from domain import errors
from domain.errors import MAX_FIELD_ERRORS, InvalidInputError, SwitchbookError
from domain.messages import Message, make_literal_message, make_message
from domain.validation import convert_validation_errors
from store.database import translate_disk_error

PROBLEM_MEDIA_TYPE = "application/problem+json"

_STATUS_BY_ERROR_TYPE: dict[type[SwitchbookError], int] = {
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.PlanExpiredError: 410,
    errors.LimitExceededError: 413,
    errors.InvalidInputError: 422,
    errors.PreconditionRequiredError: 428,
    errors.RateLimitError: 429,
    errors.UnavailableError: 503,
}


class FieldErrorView(BaseModel):
    """An error in one field. `index` is the position of its command, row or line."""

    field: str | None
    index: int | None
    detail: str


class ProblemDetail(BaseModel):
    """An error response, as defined by RFC 9457."""

    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldErrorView]


def get_http_status(request: Request, error: SwitchbookError) -> int:
    """Return the status code of `error`: 412 for a stale `If-Match`, else by its type."""
    if isinstance(error, errors.StaleRevisionError) and "if-match" in request.headers:
        return 412
    return next(
        (
            status
            for error_type, status in _STATUS_BY_ERROR_TYPE.items()
            if isinstance(error, error_type)
        ),
        400,
    )


def convert_exception(request: Request, error: Exception) -> tuple[SwitchbookError, int]:
    """Return the user-facing error and the status code for any `error`."""
    if isinstance(error, RequestValidationError) and isinstance(error.body, bytes):
        error = InvalidInputError(
            make_message("Send JSON, with the header Content-Type: application/json.")
        )
    if isinstance(error, RequestValidationError):
        details = (
            {**detail, "loc": detail["loc"][1:] or detail["loc"]} for detail in error.errors()
        )
        error = InvalidInputError.from_field_errors(convert_validation_errors(details))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        message = make_message(
            "The server cannot write to its disk: {cause}.", cause=error.strerror or ""
        )
        error = errors.UnavailableError(message)
    error = translate_disk_error(error) or error
    if isinstance(error, SwitchbookError):
        return error, get_http_status(request, error)
    if isinstance(error, HTTPException):
        return SwitchbookError(_get_http_exception_message(error)), error.status_code
    if isinstance(error, ClientDisconnect):
        return SwitchbookError(
            make_message("The connection closed before the request body was complete.")
        ), 400
    return SwitchbookError(
        make_message("Something went wrong in Switchbook. The server's log has the cause.")
    ), 500


def _get_http_exception_message(error: HTTPException) -> Message:
    detail: object = error.detail
    if isinstance(detail, Message):
        return detail
    if error.status_code == HTTPStatus.NOT_FOUND:
        return make_message("There is nothing at this address.")
    return make_literal_message(error.detail)


def build_problem_detail(
    error: SwitchbookError, status: int, translations: NullTranslations
) -> ProblemDetail:
    return ProblemDetail(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=error.message.render(translations),
        errors=[
            FieldErrorView(
                field=field_error.field,
                index=field_error.index,
                detail=field_error.message.render(translations),
            )
            for field_error in error.field_errors[:MAX_FIELD_ERRORS]
        ],
        **error.details,
    )


def build_error_headers(exception: Exception, status: int) -> dict[str, str]:
    """Return the headers that `exception` carries, plus the challenge that a 401 requires."""
    headers = dict(getattr(exception, "headers", None) or {})
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return headers


def build_problem_response(request: Request, exception: Exception) -> Response:
    """Return `exception` as a problem detail, in the language of `request`."""
    error, status = convert_exception(request, exception)
    problem = build_problem_detail(error, status, get_request_translations(request))
    headers = build_error_headers(exception, status)
    return JSONResponse(problem.model_dump(mode="json"), status, headers, PROBLEM_MEDIA_TYPE)
