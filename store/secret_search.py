"""Finds known secrets in free text, in time that is independent of the number of secrets."""

import re
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from domain.messages import Message, make_message

TOKEN_PREFIX = "sbk_"
REDACTED = "[secret]"
SECRET_IN_TEXT_MESSAGE = make_message(
    "This contains a password or a token. The log is permanent, so take it out."
)
_TOKEN_PATTERN = re.compile(TOKEN_PREFIX + r"[0-9a-f]{32}_[\w-]+")
_PREFIX_LENGTH = 6


class SecretSearch:
    """A set of secrets, indexed by prefix for substring search."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self._lengths_by_prefix: dict[str, frozenset[int]] = {}
        self._lock = threading.Lock()
        self.add(secrets)

    @property
    def secret_count(self) -> int:
        """The number of secrets. It never decreases, so it can version cached search results."""
        with self._lock:
            return len(self._secrets)

    @property
    def shared_search(self) -> "SecretSearch":
        """The part of this search that is common to all sessions, and so may be a cache key."""
        return self

    def add(self, secrets: Iterable[str]) -> None:
        with self._lock:
            for secret in filter(_is_distinctive, secrets):
                prefix = secret[:_PREFIX_LENGTH]
                self._secrets.add(secret)
                lengths = self._lengths_by_prefix.get(prefix, frozenset())
                self._lengths_by_prefix[prefix] = lengths | {len(secret)}

    def find_secrets(self, value: Any) -> set[str]:
        """Return the secrets and API tokens that occur in `value`, a string or JSON value."""
        matches = set()
        for text in iter_strings(value):
            matches.update(_TOKEN_PATTERN.findall(text))
            for start in range(len(text) - _PREFIX_LENGTH + 1) if self._lengths_by_prefix else ():
                for length in self._lengths_by_prefix.get(text[start : start + _PREFIX_LENGTH], ()):
                    if text[start : start + length] in self._secrets:
                        matches.add(text[start : start + length])
        return matches

    def redact_text(self, text: str) -> str:
        for secret in sorted(self.find_secrets(text), key=len, reverse=True):
            text = text.replace(secret, REDACTED)
        return text

    def redact_values(self, message: Message) -> Message:
        """Return `message` with its values redacted. The template is never user input."""

        def redact_value(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(redact_value, value))
            if isinstance(value, Message):
                return self.redact_values(value)
            return self.redact_text(value) if isinstance(value, str) else value

        values = {name: redact_value(value) for name, value in message.values.items()}
        return message.model_copy(update={"values": values})


def _is_distinctive(secret: str) -> bool:
    """Return False for a very short or short numeric secret, which ordinary text would match."""
    return len(secret) >= (9 if secret.isdigit() else _PREFIX_LENGTH)


def iter_strings(value: Any) -> Iterator[str]:
    """Yield every string in the JSON `value`, except object keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_strings(item)
