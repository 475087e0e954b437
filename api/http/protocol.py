"""Closes connections whose request stalls or whose headers never end.

Uvicorn times out only between requests, and its httptools parser buffers headers of any size.
An ASGI application sees neither the headers as they arrive nor a body after its response.

The base class is not public API. tests/api/http/test_uvicorn_contract.py pins what this module uses
of it, and pyproject.toml bounds the version.
"""

import asyncio
import json
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from api.http.problems import PROBLEM_MEDIA_TYPE

READ_TIMEOUT_SECONDS = 20.0
"""Within this time a client must send all its headers, and then each `MIN_BODY_BYTES` of body."""
MIN_BODY_BYTES = 16 * 1024
MAX_HEADER_BYTES = 128 * 1024


class LimitedHttpProtocol(HttpToolsProtocol):
    """Uvicorn's HTTP protocol, with a read timeout and a limit on header size."""

    _read_timer: asyncio.TimerHandle | None = None
    _header_bytes = 0
    """Received since the parser last completed the headers or produced part of a body."""
    _body_bytes = 0
    """Received since `_read_timer` was started."""
    _is_reading_headers = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_read_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._read_timer:
            self._read_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            allowed_bytes = MAX_HEADER_BYTES - self._header_bytes
            chunk, data = data[:allowed_bytes], data[allowed_bytes:]
            self._header_bytes += len(chunk)
            super().data_received(chunk)
            if self._header_bytes >= MAX_HEADER_BYTES:
                detail = f"Send at most {MAX_HEADER_BYTES // 1024} KB of URL and headers."
                self._close_with_problem(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, detail)

    def on_message_begin(self) -> None:
        self._is_reading_headers = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._is_reading_headers = False
        self._header_bytes = 0
        self._restart_read_timer()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        self._body_bytes += len(body)
        if self._body_bytes >= MIN_BODY_BYTES:
            self._restart_read_timer()
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not self.transport.is_closing():
            self._restart_read_timer()
        super().on_response_complete()

    def _restart_read_timer(self) -> None:
        if self._read_timer:
            self._read_timer.cancel()
        self._body_bytes = 0
        self._read_timer = self.loop.call_later(READ_TIMEOUT_SECONDS, self._handle_read_timeout)

    def _handle_read_timeout(self) -> None:
        if self._is_client_waiting():
            self._restart_read_timer()
        else:
            detail = f"The request stalled for {READ_TIMEOUT_SECONDS:g} s. Send it again."
            self._close_with_problem(HTTPStatus.REQUEST_TIMEOUT, detail)

    def _is_client_waiting(self) -> bool:
        """Return True if the server, not the client, must act next."""
        cycle = self.cycle
        if cycle is None or cycle.response_complete:
            return False
        return not cycle.more_body or cycle.waiting_for_100_continue or self.flow.read_paused

    def _close_with_problem(self, status: HTTPStatus, detail: str) -> None:
        """Close the connection, after responding if a request has begun and has no response."""
        cycle = self.cycle
        is_idle = cycle is None or cycle.response_complete
        needs_response = self._is_reading_headers if is_idle else not cycle.response_started
        if needs_response and not self.transport.is_closing():
            problem = {"title": status.phrase, "status": status, "detail": detail, "errors": []}
            body = json.dumps({"type": "about:blank"} | problem)
            self.transport.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: {PROBLEM_MEDIA_TYPE}\r\n"
                f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}".encode()
            )
        self.transport.close()
