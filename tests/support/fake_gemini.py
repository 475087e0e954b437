"""A scripted fake of the Gemini API on loopback that validates the real SDK's requests.

    gemini.set_script(
        make_tool_call("list_groups"),
        lambda request: make_tool_call("get_group", id=request.find_id("North")),
    )

A step is text, a tool call, a list of those, a `RawResponse`, or a function that takes the
`RecordedRequest` and returns any of them.
"""

import base64
import hashlib
import json
import re
import time
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

from pydantic import SecretStr

from tests.support.loopback_server import LoopbackHandler, LoopbackServer

API_KEY = "stand-in-key-Zq7"
MODELS = ("gemini-3.8-flash", "gemini-4-argon")
MAX_TOOL_SCHEMA_CHARACTERS = 20_000
USAGE_METADATA = {"promptTokenCount": 1000, "candidatesTokenCount": 20, "thoughtsTokenCount": 5}

_REQUEST_FIELDS = {"contents", "systemInstruction", "tools", "generationConfig", "store"}
_PART_FIELDS = {"text", "thought", "thoughtSignature", "functionCall", "functionResponse"}
_SCHEMA_KEYWORDS = {"type", "description", "enum", "items", "properties", "required"}


def make_tool_call(name, /, **arguments):
    return {"functionCall": {"name": name, "args": arguments}}


def make_question_call(message):
    return make_tool_call("get_user_reply", kind="question", message=message)


def make_refusal_call(message):
    return make_tool_call("get_user_reply", kind="refusal", message=message)


@dataclass(frozen=True)
class RawResponse:
    """An HTTP response. `delivery_mode` is "complete", "drop", "stall" or "trickle"."""

    body: object = ""
    status: int = 200
    delivery_mode: str = "complete"


def make_error_response(status, message="No.", **detail):
    return RawResponse({"error": {"code": status, "message": message, "details": [detail]}}, status)


def make_finish_response(reason, *parts):
    content = {"content": {"role": "model", "parts": list(parts)}} if parts else {}
    return RawResponse({"candidates": [{"finishReason": reason} | content]})


def make_rate_limit_response(seconds):
    return make_error_response(429, retryDelay=f"{seconds}s")


BLOCKED_RESPONSE = RawResponse({"promptFeedback": {"blockReason": "SAFETY"}})
HTML_RESPONSE, EMPTY_RESPONSE = RawResponse("<html>Sign in to the proxy</html>"), RawResponse("")
DROPPED_RESPONSE, STALLED_RESPONSE, SLOW_RESPONSE = (
    RawResponse(delivery_mode="drop"),
    RawResponse(delivery_mode="stall"),
    RawResponse(delivery_mode="trickle"),
)


@dataclass(frozen=True)
class RecordedRequest:
    """A generateContent request received by the server."""

    model: str
    body: dict

    @property
    def tools(self):
        return [tool["name"] for tool in self.body["tools"][0]["functionDeclarations"]]

    @property
    def results(self):
        """The results of the latest tool calls. Empty at the start of a turn."""
        parts = self.body["contents"][-1]["parts"]
        return [
            part["functionResponse"]["response"] for part in parts if "functionResponse" in part
        ]

    @property
    def result(self):
        return self.results[-1]

    @property
    def text(self):
        """The user's latest message."""
        return self._user_parts[-1]["text"]

    @property
    def status(self):
        return json.loads(self._user_parts[0]["text"])["switchbook_status"]

    def find_id(self, name):
        return next(item["id"] for item in self.result["items"] if item["name"] == name)

    @property
    def _user_parts(self):
        user_parts = (
            content["parts"]
            for content in reversed(self.body["contents"])
            if content["role"] == "user"
        )
        return next(parts for parts in user_parts if "text" in parts[0])


class FakeGeminiServer(LoopbackServer):
    """Records `requests`, the `violations` found in them, and its own `elapsed_seconds`."""

    def __init__(self):
        super().__init__(_GeminiHandler)
        self._call_ids = count(1)
        self.requests, self.violations, self.forbidden_texts = [], [], []
        self.elapsed_seconds = 0.0
        self.set_script()

    def set_script(self, *steps, then=None):
        """Respond with `steps` in order, and with `then` to every later request."""
        self._steps, self._default_step = deque(steps), then

    def forbid_texts(self, *texts):
        """Reject any later request that contains one of `texts`."""
        self.forbidden_texts += texts

    def configure_settings(self, settings):
        key = SecretStr(API_KEY)
        return settings.model_copy(update={"gemini_api_key": key, "gemini_base_url": self.url})

    def build_response(self, path, key, raw_body):
        path_match = re.fullmatch(r"/v1beta/models/(.+):generateContent", path)
        if key != API_KEY:
            return make_error_response(400, "API key not valid.", reason="API_KEY_INVALID")
        if not (path_match and path_match[1] in MODELS):
            return make_error_response(404)
        request = RecordedRequest(path_match[1], json.loads(raw_body))
        self.requests.append(request)
        step = self._steps.popleft() if self._steps else self._default_step
        serialized_body = json.dumps(request.body, ensure_ascii=False)
        violations = [
            f"request contains forbidden text: {text}"
            for text in self.forbidden_texts
            if text in serialized_body
        ]
        violations += [
            *_find_request_violations(request),
            *(["no scripted step remains for this request"] if step is None else []),
        ]
        if violations:
            self.violations += violations
            return make_error_response(400, violations[0])
        step = step(request) if callable(step) else step
        return (
            step
            if isinstance(step, RawResponse)
            else self._build_model_response(request.model, step)
        )

    def _build_model_response(self, model, step):
        steps = step if isinstance(step, list) else [step]
        parts = [{"text": part} if isinstance(part, str) else dict(part) for part in steps]
        calls = [part for part in parts if "functionCall" in part]
        for part in calls:
            part["functionCall"] = {"id": f"call-{next(self._call_ids)}"} | part["functionCall"]
        if calls:
            calls[0]["thoughtSignature"] = base64.b64encode(
                _compute_signature(model, calls[0])
            ).decode()
        return RawResponse(
            make_finish_response("STOP", *parts).body | {"usageMetadata": USAGE_METADATA}
        )


def _compute_signature(model, part):
    return b"\xfb\xff" + hashlib.sha256(f"{model} {part['functionCall']['id']}".encode()).digest()


def _find_request_violations(request):
    body, contents = request.body, request.body["contents"]
    yield from (f"unknown field {name}" for name in body.keys() - _REQUEST_FIELDS)
    if body.get("store") is not False:
        yield "the project's request logging is not disabled"
    if len(json.dumps(body["tools"])) > MAX_TOOL_SCHEMA_CHARACTERS:
        yield "tool declarations exceed MAX_TOOL_SCHEMA_CHARACTERS"
    for tool in body["tools"][0]["functionDeclarations"]:
        yield from _find_schema_violations(tool["parameters_json_schema"])
    if [content.get("role") for content in contents] != [
        *["user", "model"] * (len(contents) // 2),
        "user",
    ]:
        yield "roles must alternate, starting and ending with user"
    pending_calls = []
    for content in contents:
        parts = content.get("parts") or [{"no parts": True}]
        yield from (f"unknown part {name}" for part in parts for name in part.keys() - _PART_FIELDS)
        responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
        if [(response.get("id"), response.get("name")) for response in responses] != pending_calls:
            yield "functionResponse parts do not match the preceding functionCall parts"
        if '"$ref":' in json.dumps(responses):
            yield "$ref in a result"
        calls = [part for part in parts if "functionCall" in part]
        pending_calls = [
            (part["functionCall"].get("id"), part["functionCall"].get("name")) for part in calls
        ]
        if calls and calls[0]["functionCall"].get("id"):
            signature = base64.urlsafe_b64decode(calls[0].get("thoughtSignature", ""))
            if signature != _compute_signature(request.model, calls[0]):
                yield "a thought signature is missing or altered"


def _find_schema_violations(schema):
    yield from (f"{keyword} in a schema" for keyword in schema.keys() - _SCHEMA_KEYWORDS)
    if "type" not in schema:
        yield "a schema without a type"
    for subschema in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from _find_schema_violations(subschema)


class _GeminiHandler(LoopbackHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw_body = self.read_body()
        start_time = time.perf_counter()
        response = self.server.build_response(self.path, self.headers["x-goog-api-key"], raw_body)
        self.server.elapsed_seconds += time.perf_counter() - start_time
        self.close_connection = response.delivery_mode != "complete"
        if response.delivery_mode == "stall":
            self.server.release_event.wait(60)
        if response.delivery_mode in ("drop", "stall"):
            return
        body = (
            response.body if isinstance(response.body, str) else json.dumps(response.body)
        ).encode()
        self.send_response(response.status)
        self.send_header(
            "content-length", 10**6 if response.delivery_mode == "trickle" else len(body)
        )
        self.end_headers()
        self.wfile.write(body)
        with suppress(OSError):
            while response.delivery_mode == "trickle" and not self.server.release_event.wait(0.02):
                self.wfile.write(b" ")


@contextmanager
def run_fake_gemini():
    """Run a `FakeGeminiServer`, and assert on exit that no request had a violation."""
    with FakeGeminiServer() as server:
        yield server
    assert not server.violations
