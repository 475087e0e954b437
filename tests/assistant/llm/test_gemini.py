"""The request that the SDK sends for a `ModelRequest`."""

import base64
import json
import time

import pytest

from assistant.limits import QuestionCost, QuestionLimits
from assistant.llm.contents import get_function_calls, make_function_responses
from assistant.llm.gemini import GeminiClient, ModelRequest
from domain.errors import UnavailableError
from tests.support.fake_gemini import API_KEY, MODELS, make_error_response, make_tool_call

TOOL = {
    "name": "list_groups",
    "description": "Search them.",
    "parameters_json_schema": {
        "type": "object",
        "properties": {"sip_username": {"type": "string"}, "id": {"type": "string"}},
    },
}
QUESTION = {"role": "user", "parts": [{"text": "그룹은?"}]}


def generate_content(gemini, contents, cost=None):
    client = GeminiClient(API_KEY, gemini.url, QuestionLimits(retry_delay_seconds=0.001))
    request = ModelRequest(MODELS[0], "Prompt.", (TOOL,), contents)
    return client.generate_content(request, time.monotonic() + 60, cost or QuestionCost())


def test_prompt_tools_and_history_are_sent_unchanged(gemini):
    values = {"snake_case": None, "camelCase": [{"inline_data": ""}, None], "empty": {}, "n": 0}
    gemini.set_script(make_tool_call("list_groups", **values), "Done.")
    model_content = {"role": "model", "parts": generate_content(gemini, [QUESTION])}
    responses = make_function_responses(get_function_calls(model_content), [values])
    contents = [QUESTION, model_content, responses]

    generate_content(gemini, contents)

    body = gemini.requests[-1].body
    assert body["contents"] == contents
    assert model_content["parts"][0]["functionCall"]["args"] == values
    assert base64.urlsafe_b64decode(model_content["parts"][0]["thoughtSignature"])[0] == 0xFB
    assert body["systemInstruction"] == {"role": "user", "parts": [{"text": "Prompt."}]}
    (declaration,) = body["tools"][0]["functionDeclarations"]
    assert declaration == TOOL
    assert json.dumps(TOOL["parameters_json_schema"]) in json.dumps(declaration)


def test_sdk_adds_no_retries(gemini):
    gemini.set_script(then=make_error_response(503))
    cost = QuestionCost()

    with pytest.raises(UnavailableError):
        generate_content(gemini, [QUESTION], cost)

    assert len(gemini.requests) == cost.requests == 3
