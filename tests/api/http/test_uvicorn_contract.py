"""Contract tests for the internals of Uvicorn that api/http/protocol.py relies on."""

import asyncio
from unittest.mock import Mock

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from api.http.protocol import LimitedHttpProtocol

REQUEST_HEADERS = (
    b"POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
)
CALLBACKS = ["on_message_begin", "on_headers_complete", "on_body", "on_response_complete"]


async def read_body_and_respond(scope, receive, send):
    while (await receive())["more_body"]:
        pass
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


def connect_protocol():
    config = uvicorn.Config(read_body_and_respond, ws="none", log_config=None)
    protocol = HttpToolsProtocol(config, ServerState(), {})
    protocol.connection_made(
        Mock(**{"get_extra_info.return_value": None, "is_closing.return_value": False})
    )
    return protocol


def test_subclass_overrides_only_existing_callbacks_and_shadows_no_attribute():
    async def list_base_attributes():
        return set(dir(connect_protocol()))

    names = {name for name in vars(LimitedHttpProtocol) if not name.startswith("__")}

    assert names & asyncio.run(list_base_attributes()) == {
        name for name in names if not name.startswith("_")
    }


def test_callbacks_and_cycle_state_follow_request(monkeypatch):
    called_names = []

    def record_calls(name):
        callback = getattr(HttpToolsProtocol, name)

        def record_call(*arguments):
            called_names.append(name)
            callback(*arguments)

        monkeypatch.setattr(HttpToolsProtocol, name, record_call)

    async def send_request():
        protocol = connect_protocol()
        assert protocol.cycle is None
        assert protocol.loop is asyncio.get_running_loop()
        body = bytes(1024 * 1024)

        protocol.data_received(REQUEST_HEADERS % len(body))
        cycle = protocol.cycle
        assert cycle.more_body and cycle.waiting_for_100_continue
        assert not (cycle.response_started or cycle.response_complete or protocol.flow.read_paused)

        protocol.data_received(body)
        assert protocol.flow.read_paused and not cycle.more_body

        await asyncio.gather(*protocol.tasks)
        assert cycle.response_started and cycle.response_complete

    for name in CALLBACKS:
        record_calls(name)

    asyncio.run(send_request())

    assert called_names == CALLBACKS
