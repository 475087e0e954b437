"""The errors that reach users. Each message states the problem and the fix."""

from collections.abc import Sequence
from typing import Any

from pydantic import field_validator

from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message, make_plural_message

MAX_FIELD_ERRORS = 1000
"""Validation may stop once it exceeds this count. A response lists at most this many errors."""
_MAX_FIELD_LENGTH = 200


class FieldError(FrozenModel):
    """One validation error. `index` is its command (from 0), or its row in a file."""

    message: Message
    field: str | None = None
    index: int | None = None

    @property
    def qualified_message(self) -> Message:
        """The message, prefixed with the field's name unless it already names the field."""
        if not self.field or self.message.values.get("field") == self.field:
            return self.message
        return make_message("{field}: {message}", field=self.field, message=self.message)

    @field_validator("field")
    @classmethod
    def _truncate_field(cls, field: str | None) -> str | None:
        """The name of an unknown field is client input of any length."""
        return field and field[:_MAX_FIELD_LENGTH]


class SwitchbookError(Exception):
    """The base of all expected errors. `details` are JSON values for API clients."""

    def __init__(
        self,
        message: Message,
        *,
        field: str | None = None,
        field_errors: Sequence[FieldError] = (),
        **details: Any,
    ) -> None:
        super().__init__(message.render())
        self.message = message
        self.field_errors = tuple(field_errors) or (
            (FieldError(message=message, field=field),) if field else ()
        )
        self.details = details


class InvalidInputError(SwitchbookError):
    """The input is malformed or would break a rule."""

    @classmethod
    def from_field_errors(cls, field_errors: Sequence[FieldError]) -> "InvalidInputError":
        """Return an error that states the first of `field_errors` and counts the others."""
        message = field_errors[0].qualified_message
        if len(field_errors) > MAX_FIELD_ERRORS:
            message = make_message(
                "{message} There are more than {limit} problems; the rest are not listed.",
                message=message,
                limit=MAX_FIELD_ERRORS,
            )
        elif remaining_count := len(field_errors) - 1:
            message = make_plural_message(
                "{message} There is {count} more problem.",
                "{message} There are {count} more problems.",
                remaining_count,
                message=message,
            )
        return cls(message, field_errors=field_errors)


class UnauthenticatedError(SwitchbookError):
    """The request has no valid session or token."""


class ForbiddenError(SwitchbookError):
    """The actor lacks the required permission."""


class NotFoundError(SwitchbookError):
    """The resource does not exist, or belongs to another user."""


class ConflictError(SwitchbookError):
    """The request conflicts with a later change or with the current state."""


class StaleRevisionError(ConflictError):
    """An object is no longer at the revision that the caller saw."""


class PlanExpiredError(SwitchbookError):
    """The plan is too old to apply."""


class PreconditionRequiredError(SwitchbookError):
    """A precondition that the caller must state is missing."""


class LimitExceededError(SwitchbookError):
    """The input exceeds a documented limit."""


class RateLimitError(SwitchbookError):
    """There were too many attempts. A retry may succeed later."""


class UnavailableError(SwitchbookError):
    """A dependency is missing or unreachable."""
