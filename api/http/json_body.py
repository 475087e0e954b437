"""Parses a JSON request body within limits that bound the cost of parsing and validating it.

A parsed value takes up to 100 times its size in the body, and an invalid one several times more
as a validation error. A limit on bytes alone therefore bounds neither CPU time nor memory.
"""

from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException
from pydantic_core import from_json

from domain.errors import LimitExceededError
from domain.messages import make_message


@dataclass(frozen=True)
class JsonLimit:
    """The maximum numbers of values and of collections in a JSON document."""

    value_count: int
    collection_count: int
    """Objects and arrays. Each also counts as a value."""

    def check_counts(self, value_count: int, collection_count: int) -> None:
        if value_count > self.value_count or collection_count > self.collection_count:
            raise LimitExceededError(
                make_message(
                    "Send at most {value_limit} JSON values, "
                    "of which at most {collection_limit} are objects or arrays.",
                    value_limit=self.value_count,
                    collection_limit=self.collection_count,
                )
            )


BODY_LIMIT = JsonLimit(value_count=650_000, collection_count=150_000)
"""Allows a plan of 50,000 commands with 6 fields each."""
ITEM_LIMIT = JsonLimit(value_count=60_000, collection_count=5_000)
"""For each command of a plan, and for the rest of any body. Allows a selection of 50,000 ids."""
MAX_STRING_LENGTH = 100_000

_BATCH_FIELD = "commands"
_SCAN_CHUNK_BYTES = 64 * 1024


def parse_json_body(body: bytes) -> Any:
    """Return the parsed `body`.

    Raises:
        LimitExceededError: `body` exceeds `BODY_LIMIT`, `ITEM_LIMIT` or `MAX_STRING_LENGTH`.
        HTTPException: `body` is malformed, is nested more than 200 levels deep, or contains NaN
            or a lone surrogate.
    """
    if len(body) > BODY_LIMIT.collection_count:
        _check_unparsed_size(body)
    try:
        document = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        message = make_message("The body is not valid JSON: {cause}.", cause=str(error))
        raise HTTPException(400, message) from None
    if isinstance(document, dict) and isinstance(commands := document.get(_BATCH_FIELD), list):
        ITEM_LIMIT.check_counts(len(document), 1)
        items = [document | {_BATCH_FIELD: None}, *commands]
    else:
        items = [document]
    for item in items:
        _check_item_size(item)
    return document


def _check_unparsed_size(body: bytes) -> None:
    """Count the commas and opening brackets outside strings. One precedes each nested value."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    comma_count = collection_count = quote_count = 0
    for start in range(0, len(unescaped), _SCAN_CHUNK_BYTES):
        segments = unescaped[start : start + _SCAN_CHUNK_BYTES].split(b'"')
        syntax = b"".join(segments[quote_count % 2 :: 2])
        quote_count += len(segments) - 1
        comma_count += syntax.count(b",")
        collection_count += syntax.count(b"{") + syntax.count(b"[")
        # A value has at most 4 quotes with its key. This ends the scan of a body of only quotes.
        value_count = max(comma_count + collection_count, quote_count // 4)
        BODY_LIMIT.check_counts(value_count, collection_count)


def _check_item_size(item: object) -> None:
    pending = [item]
    value_count = 1
    collection_count = 0
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            if len(value) > MAX_STRING_LENGTH:
                raise LimitExceededError(
                    make_message("Use at most {most} characters.", most=MAX_STRING_LENGTH)
                )
        elif isinstance(value, dict | list):
            value_count = value_count + len(value)
            collection_count = collection_count + 1
            ITEM_LIMIT.check_counts(value_count, collection_count)
            pending += value.values() if isinstance(value, dict) else value
