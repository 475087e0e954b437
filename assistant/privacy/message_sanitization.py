"""Removes secrets and control characters from messages before they are stored or shown."""

import re
from typing import Any

from assistant.conversation_models import MAX_MESSAGE_LENGTH, Answer
from domain.errors import InvalidInputError, LimitExceededError
from domain.messages import Message, make_message
from store.secret_search import SecretSearch

# Escape sequences could repaint a terminal, and direction marks could reorder a line.
_UNPRINTABLE_PATTERN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def strip_unprintable(text: str) -> str:
    return _UNPRINTABLE_PATTERN.sub("", text).strip()


def sanitize_user_message(text: str, secrets: SecretSearch) -> str:
    """Return `text` without control characters and `secrets`.

    Raises:
        LimitExceededError: `text` is longer than `MAX_MESSAGE_LENGTH`.
        InvalidInputError: nothing remains of `text`.
    """
    if len(text) > MAX_MESSAGE_LENGTH:
        raise LimitExceededError(
            make_message("Use at most {most} characters.", most=MAX_MESSAGE_LENGTH), field="text"
        )
    text = secrets.redact_text(strip_unprintable(text))
    if not text:
        raise InvalidInputError(make_message("This cannot be empty."), field="text")
    return text


def sanitize_answer(answer: Answer, secrets: SecretSearch) -> Answer:
    """Sanitize the lines of `answer`, which may quote a memo, a caller or the model service."""
    return answer.model_copy(
        update={"lines": tuple(_sanitize_values(line, secrets) for line in answer.lines)}
    )


def _sanitize_values(message: Message, secrets: SecretSearch) -> Message:
    """Sanitize the placeholder values of `message`. Its template is trusted."""

    def sanitize_value(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(sanitize_value, value))
        if isinstance(value, Message):
            return _sanitize_values(value, secrets)
        return (
            secrets.redact_text(_UNPRINTABLE_PATTERN.sub("", value))
            if isinstance(value, str)
            else value
        )

    return message.model_copy(
        update={"values": {name: sanitize_value(value) for name, value in message.values.items()}}
    )
