"""Builds, reads and redacts Gemini `contents`: a list of roles, each with its parts."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from pydantic_core import from_json, to_json

from assistant.privacy.masking import map_strings
from domain.access.permissions import Actor
from domain.model.field_declarations import FieldValues
from store.secret_search import SecretSearch
from store.session_passwords import include_session_password

# Long results of older turns are dropped: they are outdated, and cost tokens in every request.
_UNTRUNCATED_TURN_COUNT = 2
_MAX_OLD_RESULT_BYTES = 2000
_TRUNCATED_RESULT = {
    "status": "This result is no longer kept. Call the tool again if it is needed."
}


def make_model_content(text: str) -> FieldValues:
    """Return a model content of `text`, which keeps roles alternating after an empty reply."""
    return {"role": "model", "parts": [{"text": text}]}


def get_function_calls(content: FieldValues) -> list[FieldValues]:
    return [part["functionCall"] for part in content["parts"] if "functionCall" in part]


def make_function_responses(calls: list[FieldValues], results: list[FieldValues]) -> FieldValues:
    """Return one content with all `results`, in role "user": the service rejects "tool"."""
    responses = (
        {key: call[key] for key in ("id", "name") if key in call} | {"response": result}
        for call, result in zip(calls, results, strict=True)
    )
    return {"role": "user", "parts": [{"functionResponse": response} for response in responses]}


def redact_content(content: FieldValues, secrets: SecretSearch) -> FieldValues:
    """Return `content` with `secrets` redacted from its text, arguments and responses.

    Thought signatures, call ids and tool names must be returned to the service unchanged.
    """

    def redact_node(node: FieldValues) -> FieldValues:
        redacted_values = {
            key: map_strings(node[key], secrets.redact_text)
            for key in node.keys() & {"text", "args", "response"}
        }
        redacted_children = {
            key: redact_node(node[key])
            for key in node.keys() & {"functionCall", "functionResponse"}
        }
        return node | redacted_values | redacted_children

    return content | {"parts": [redact_node(part) for part in content["parts"]]}


def load_history(turns: Sequence[str], secrets: SecretSearch, actor: Actor) -> list[FieldValues]:
    """Return the contents of stored `turns`, redacting secrets added since they were stored.

    `secrets` is the shared search, without `actor`'s password.
    """
    secret_count = secrets.secret_count
    first_untruncated_index = len(turns) - _UNTRUNCATED_TURN_COUNT
    turn_contents = (
        _load_turn_contents(turn, index >= first_untruncated_index, secrets, secret_count)
        for index, turn in enumerate(turns)
    )
    contents = list(chain.from_iterable(turn_contents))
    # The session's password is redacted outside the cache, which outlives the session.
    password_search = include_session_password(SecretSearch(), actor)
    return [
        redact_content(content, password_search)
        if password_search.find_secrets(content)
        else content
        for content in contents
    ]


@lru_cache(maxsize=256)
def _load_turn_contents(
    turn_json: str, keep_long_results: bool, secrets: SecretSearch, secret_count: int
) -> tuple[FieldValues, ...]:
    """Parse and redact one turn. `secret_count` invalidates the cache when a secret is added."""
    contents = from_json(turn_json)
    if not keep_long_results:
        for part in chain.from_iterable(content["parts"] for content in contents):
            if len(to_json(part.get("functionResponse"))) > _MAX_OLD_RESULT_BYTES:
                part["functionResponse"]["response"] = _TRUNCATED_RESULT
    return tuple(redact_content(content, secrets) for content in contents)
