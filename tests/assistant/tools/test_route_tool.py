"""The assistant tests a call by its caller's number, which the model never sees."""

import pytest

from domain.model.kinds import InboundRoute, Trunk
from tests.support.fake_gemini import make_tool_call

NUISANCE_NUMBER = "01055550199"


@pytest.fixture(autouse=True)
def inbound_routes(harness):
    harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    harness.create_entity(InboundRoute, name="All", number="_0X.", destination=harness.support.id)
    harness.create_entity(InboundRoute, name="Nuisance", caller=NUISANCE_NUMBER, destination=None)


def test_route_tool_takes_masked_caller_number(chat, gemini):
    gemini.forbid_texts(NUISANCE_NUMBER)

    routes = chat.run_tool_call(make_tool_call("list_inbound_routes"))["items"]
    result = chat.run_tool_call(
        make_tool_call("get_route", caller="Carrier", dialled="0255", caller_number="[number-1]")
    )

    assert {(route["number"], route["caller"]) for route in routes} == {
        ("_0X.", ""),
        ("", "[number-1]"),
    }
    assert "Nuisance rejects it" in result["steps"][0]


def test_direct_mode_takes_caller_number(chat):
    assert "All takes it" in chat.send_message("route Carrier 0255").render_reply()
    reply = chat.send_message("route Carrier 0255 caller +821055550199").render_reply()
    assert "Nuisance rejects it" in reply
