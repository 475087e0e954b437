"""Checks an API key and a model against every tool declaration, without any stored data."""

import time

from assistant.limits import QuestionCost, QuestionLimits
from assistant.llm.contents import get_function_calls, make_function_responses
from assistant.llm.gemini import GeminiClient, ModelRequest
from assistant.prompts import SYSTEM_PROMPT
from assistant.tools.registry import get_tool_declarations
from domain.access.permissions import SYSTEM_ACTOR
from domain.messages import Message, make_message
from domain.model.field_declarations import FieldValues


def check_model(gemini: GeminiClient, model: str) -> Message:
    """Send `model` a test question and return a description of the result.

    A tool call gets a response, so that the service also validates the returned history.

    Raises:
        UnavailableError: a request failed.
    """
    tools = get_tool_declarations(SYSTEM_ACTOR)
    cost = QuestionCost()
    contents: list[FieldValues] = [
        {"role": "user", "parts": [{"text": "How many groups are there?"}]}
    ]
    request = ModelRequest(model, SYSTEM_PROMPT, tools, contents)
    deadline = time.monotonic() + QuestionLimits().question_timeout_seconds
    content = {"role": "model", "parts": gemini.generate_content(request, deadline, cost)}
    if not (calls := get_function_calls(content)):
        return make_message("accepts {count} tools, but called none", count=len(tools))
    contents += [content, make_function_responses(calls, [{"items": [], "total": 0}] * len(calls))]
    gemini.generate_content(request, deadline, cost)
    return make_message(
        "works with {count} tools ({tokens} tokens, {milliseconds} ms)",
        count=len(tools),
        tokens=cost.tokens,
        milliseconds=cost.milliseconds,
    )
