"""The assistant reads route assertions, obeys them and cannot change them."""

import json

import pytest

from assistant.tools.registry import TOOLS
from domain.changes.change import ChangeSource
from domain.changes.edits import make_delete_command
from domain.errors import ForbiddenError
from domain.model.kinds import RouteAssertion
from tests.support.fake_gemini import make_tool_call


@pytest.fixture
def assertion(harness):
    return harness.create_entity(
        RouteAssertion, name="Guard", subject=harness.north.id, expect="recorded"
    )


def test_assistant_reads_assertion_and_is_told_counterexample(chat, assertion):
    listed = chat.run_tool_call(make_tool_call("list_route_assertions"))
    refusal = chat.run_tool_call(
        make_tool_call("propose_update_group", id="North", recording=False)
    )

    assert [(item["name"], item["expect"]) for item in listed["items"]] == [("Guard", "recorded")]
    assert "would break route assertion Guard. Counterexample" in json.dumps(refusal)


def test_assistant_cannot_change_assertion(chat, harness, assertion):
    refusal = chat.run_tool_call(make_tool_call("propose_revert", number=harness.head))

    assert "cannot change route assertions" in json.dumps(refusal)
    assert not [name for name in TOOLS if name.startswith("propose") and "assertion" in name]
    with pytest.raises(ForbiddenError, match="cannot change route assertions"):
        harness.draft_plan(make_delete_command(assertion), source=ChangeSource(kind="assistant"))
