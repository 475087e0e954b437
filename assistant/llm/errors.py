"""Converts Gemini's API errors and finish reasons to messages for the user."""

import re
from typing import Any

from google.genai import errors, types

from domain.errors import UnavailableError
from domain.messages import Message, make_message

_RETRY_DELAY_PATTERN = re.compile(r"(\d{1,9}(\.\d+)?)s")


def make_empty_response_error() -> UnavailableError:
    return UnavailableError(make_message("The model gave an empty answer. Ask again."))


def describe_finish_reason(reason: types.FinishReason | None) -> Message:
    """Return the message for a response whose finish reason is not STOP."""
    match reason and reason.value:
        case "MAX_TOKENS":
            return make_message("The model's answer was too long and was cut off. Ask for less.")
        case "SAFETY" | "PROHIBITED_CONTENT" | "BLOCKLIST" | "SPII" | "RECITATION":
            return make_message(
                "The model service blocked its answer. Put the question another way."
            )
        case "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL":
            return make_message("The model made a tool call that cannot be read. Ask again.")
        case reason_name:
            return make_message(
                "The model stopped early ({reason}). Ask again.", reason=reason_name or "?"
            )


def get_retry_delay(error: errors.APIError) -> float | None:
    """Return the seconds in the `RetryInfo.retryDelay` of `error`, or None if it has none."""
    delays = (
        _RETRY_DELAY_PATTERN.fullmatch(str(detail.get("retryDelay")))
        for detail in _get_error_details(error)
    )
    return next((float(delay[1]) for delay in delays if delay), None)


def describe_api_error(error: errors.APIError, model: str) -> Message:
    """Return the cause and the fix of `error`, which a request to `model` raised."""
    # The service reports an invalid key with status 400.
    is_invalid_key = any(
        detail.get("reason") == "API_KEY_INVALID" for detail in _get_error_details(error)
    )
    if is_invalid_key or error.code in (401, 403):
        return make_message("The model service refused the key. Check GEMINI_API_KEY.")
    if error.code == 404:
        return make_message(
            "The service has no model {model}. Check SWITCHBOOK_AI_MODELS.", model=model
        )
    if error.code == 429:
        seconds = round(get_retry_delay(error) or 60)
        return make_message(
            "The model service's quota is used up. Try again in {seconds} s, or use direct mode.",
            seconds=max(seconds, 1),
        )
    if error.code >= 500:
        return make_message(
            "The model service is down or overloaded. Try again, or use direct mode."
        )
    return make_message(
        "The model service refused the request: {why} Run `switchbook assistant check`.",
        why=str(error.message or error.code)[:300],
    )


def _get_error_details(error: errors.APIError) -> list[Any]:
    match error.details:
        case {"error": {"details": list(details)}}:
            return [detail for detail in details if isinstance(detail, dict)]
    return []
