"""A blocking Gemini client with deadlines, bounded retries and token accounting."""

import asyncio
import json
import threading
import time
from dataclasses import dataclass
from functools import cache

import httpx2
from google import genai
from google.genai import errors, types
from pydantic_core import from_json

from assistant.limits import QuestionCost, QuestionLimits, make_timeout_error
from assistant.llm.errors import (
    describe_api_error,
    describe_finish_reason,
    get_retry_delay,
    make_empty_response_error,
)
from domain.errors import UnavailableError
from domain.messages import make_message
from domain.model.field_declarations import FieldValues

_MAX_ATTEMPTS = 3
_MIN_TIMEOUT_SECONDS = 10  # The service rejects a request that states a shorter timeout.
_MAX_TOKEN_COUNT = 2**31 - 1


@dataclass(frozen=True)
class ModelRequest:
    """One `generateContent` request. `tools` and `contents` are in Gemini's JSON format."""

    model: str
    system_prompt: str
    tools: tuple[FieldValues, ...]
    contents: list[FieldValues]


class GeminiClient:
    """Sends requests through the SDK's async client, which alone can be cancelled mid-read."""

    def __init__(self, api_key: str, base_url: str, limits: QuestionLimits) -> None:
        self._limits = limits
        # The SDK reads any omitted option, including its HTTP library, from the environment.
        self._client = genai.Client(
            api_key=api_key,
            enterprise=False,
            http_options=types.HttpOptions(
                base_url=base_url,
                api_version="v1beta",
                timeout=int(max(limits.request_timeout_seconds, _MIN_TIMEOUT_SECONDS) * 1000),
                httpx_async_client=httpx2.AsyncClient(),
            ),
        )

    def generate_content(
        self, request: ModelRequest, deadline: float, cost: QuestionCost
    ) -> list[FieldValues]:
        """Return the parts of the model's response as JSON, and add the usage to `cost`.

        `deadline` is a value of `time.monotonic()`.

        Raises:
            UnavailableError: the request failed or timed out, or the response is incomplete.
        """
        start_time = time.monotonic()
        future = asyncio.run_coroutine_threadsafe(
            self._send_with_retries(request, deadline, cost), _get_event_loop()
        )
        try:
            response = future.result()
            if usage := response.usage_metadata:
                cost.input_tokens += _clamp_token_count(usage.prompt_token_count)
                cost.output_tokens += _clamp_token_count(usage.candidates_token_count)
                cost.output_tokens += _clamp_token_count(usage.thoughts_token_count)
            return _extract_parts(response)
        except TimeoutError:
            raise make_timeout_error() from None
        except errors.APIError as error:
            raise UnavailableError(describe_api_error(error, request.model)) from None
        except httpx2.HTTPError:
            raise UnavailableError(
                make_message("The model service cannot be reached. Try again, or use direct mode.")
            ) from None
        except (ValueError, TypeError, AttributeError, RecursionError):
            # The SDK traverses the response body without validating its structure first.
            raise UnavailableError(
                make_message(
                    "The model service's answer cannot be read. Check for a proxy in the way."
                )
            ) from None
        finally:
            future.cancel()  # Still pending after a KeyboardInterrupt.
            cost.milliseconds += round((time.monotonic() - start_time) * 1000)

    async def _send_with_retries(
        self, request: ModelRequest, deadline: float, cost: QuestionCost
    ) -> types.GenerateContentResponse:
        """Retry 429 and 5xx. The SDK's own retries ignore both `retryDelay` and `deadline`."""
        contents = [types.Content.model_validate(content) for content in request.contents]
        config = _build_config(request)
        request_timeout = self._limits.request_timeout_seconds
        attempt = 0
        while True:
            attempt += 1
            cost.requests += 1
            try:
                async with asyncio.timeout(min(request_timeout, deadline - time.monotonic())):
                    return await self._client.aio.models.generate_content(
                        model=request.model, contents=[*contents], config=config
                    )
            except errors.APIError as error:
                delay = get_retry_delay(error) or self._limits.retry_delay_seconds * attempt
                is_transient = error.code == 429 or error.code >= 500
                has_time = delay <= request_timeout and time.monotonic() + delay < deadline
                if not (is_transient and has_time and attempt < _MAX_ATTEMPTS):
                    raise
                await asyncio.sleep(delay)


@cache
def _get_event_loop() -> asyncio.AbstractEventLoop:
    """Return the process's background event loop, to which pooled connections are bound."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="gemini", daemon=True).start()
    return loop


def _build_config(request: ModelRequest) -> types.GenerateContentConfig:
    declarations = [types.FunctionDeclaration.model_validate(tool) for tool in request.tools]
    return types.GenerateContentConfig(
        system_instruction=request.system_prompt,
        tools=[types.Tool(function_declarations=declarations)],
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        automatic_continuation=False,  # It has no request limit.
        store=False,  # Disables the project's request logging, not Google's abuse monitoring.
    )


def _clamp_token_count(token_count: int | None) -> int:
    """Clamp `token_count` to the API's int32 range, so that the usage row can be stored."""
    return min(max(token_count or 0, 0), _MAX_TOKEN_COUNT)


def _extract_parts(response: types.GenerateContentResponse) -> list[FieldValues]:
    """Return the parts of a complete `response`.

    A blocked prompt, a truncated response and an empty body all have status 200.
    """
    if response.prompt_feedback and response.prompt_feedback.block_reason:
        raise UnavailableError(
            make_message("The model service blocked this message. Put it another way.")
        )
    if not response.candidates:
        raise make_empty_response_error()
    candidate = response.candidates[0]
    if candidate.finish_reason != types.FinishReason.STOP:
        raise UnavailableError(describe_finish_reason(candidate.finish_reason))
    parts = (candidate.content and candidate.content.parts) or []
    json_parts = [part.model_dump(mode="json", by_alias=True, exclude_none=True) for part in parts]
    # This parser rejects what cannot be stored: deep nesting and unpaired surrogates.
    storable_parts: list[FieldValues] = from_json(json.dumps(json_parts), allow_inf_nan=False)
    return storable_parts
