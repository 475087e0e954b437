"""Posts webhook events, signed according to the Standard Webhooks specification."""

import asyncio
import hmac
import threading
import time
from base64 import b64decode, b64encode
from datetime import datetime
from uuid import UUID

import httpx2
from pydantic_core import to_json

from api.settings import EnvironmentSettings
from domain.errors import InvalidInputError, UnavailableError
from domain.messages import make_message

REQUEST_TIMEOUT_SECONDS = 10
_MIN_SECRET_BYTES = 16


class WebhookClient:
    """Posts to the configured URL. Setting `stop_event` aborts a request in progress."""

    def __init__(self, settings: EnvironmentSettings, stop_event: threading.Event) -> None:
        self._url = _parse_webhook_url(settings)
        self._key = _parse_signing_key(settings)
        self._stop_event = stop_event
        self._ssl_context = httpx2.create_ssl_context()

    def send_event(self, id: UUID, type: str, timestamp: datetime, data: object) -> None:
        """Post one event. A retry must pass the same `id`.

        Raises:
            UnavailableError: the request failed or timed out, or the status is not 2xx.
        """
        body = to_json({"type": type, "timestamp": timestamp, "data": data})
        now = int(time.time())
        signature = hmac.digest(self._key, f"{id}.{now}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": str(id),
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        try:
            status = asyncio.run(self._post_with_deadline(body, headers))
        except (httpx2.HTTPError, TimeoutError) as error:
            # Only the exception's type: its text may quote the URL, which may contain a token.
            cause = error.__class__.__name__
            raise UnavailableError(
                make_message("The webhook was not reached: {cause}.", cause=cause)
            ) from None
        if not httpx2.codes.is_success(status):
            raise UnavailableError(
                make_message("The webhook returned HTTP status {status}.", status=status)
            )

    async def _post_with_deadline(self, body: bytes, headers: dict[str, str]) -> int:
        """Return the status code. A blocking client has no total deadline and cannot be aborted."""
        request_task = asyncio.create_task(self._post_request(body, headers))
        deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
        while not (await asyncio.wait([request_task], timeout=0.1))[0]:
            if self._stop_event.is_set() or time.monotonic() > deadline:
                raise TimeoutError
        return request_task.result()

    async def _post_request(self, body: bytes, headers: dict[str, str]) -> int:
        async with (
            httpx2.AsyncClient(verify=self._ssl_context, timeout=None, trust_env=False) as client,
            client.stream("POST", self._url, content=body, headers=headers) as response,
        ):
            return response.status_code


def _parse_webhook_url(settings: EnvironmentSettings) -> httpx2.URL:
    try:
        url = httpx2.URL(settings.webhook_url.get_secret_value() if settings.webhook_url else "")
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InvalidInputError(make_message("Write SWITCHBOOK_WEBHOOK_URL as https://host/path."))
    return url


def _parse_signing_key(settings: EnvironmentSettings) -> bytes:
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    encoded = secret.removeprefix("whsec_")
    try:
        key = secret.encode() if encoded == secret else b64decode(encoded + "==")
    except ValueError:
        key = b""
    if len(key) < _MIN_SECRET_BYTES:
        raise InvalidInputError(
            make_message(
                "The webhook needs SWITCHBOOK_WEBHOOK_SECRET, of at least {least} bytes.",
                least=_MIN_SECRET_BYTES,
            )
        )
    return key
