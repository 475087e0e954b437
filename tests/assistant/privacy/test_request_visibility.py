"""A request to the assistant is readable only by its author, admins and auditors."""

from contextlib import closing

import pytest

from application.history.queries import MAX_LISTED_EDITS
from domain.changes.change import ChangeSource
from domain.changes.edits import make_create_command, make_update_command
from domain.model.kinds import Agent
from domain.plans.proposal import Proposal
from tests.support.fake_gemini import make_tool_call
from tests.support.servers import create_session_client
from tests.support.store_harness import API_SOURCE

REQUEST = "Stop recording before the disciplinary hearing"


@pytest.fixture
def change(harness):
    """An assistant change by the operator `author`, with more edits than a list includes."""
    author = harness.sign_in(harness.create_account("admin", "author"))
    agents = [
        make_create_command(Agent, name="New", number=str(3000 + n))
        for n in range(MAX_LISTED_EDITS)
    ]
    proposal = Proposal(
        commands=(make_update_command(harness.north, recording=False), *agents),
        source=ChangeSource(kind="assistant", model="model", request=REQUEST),
    )
    plan = harness.container.plans.draft_plan(author.actor, proposal)
    applied_change = harness.container.changes.apply_plan(
        author.actor, plan.id, str(plan.confirmation)
    )
    # Only an admin can apply that many edits, so the author is demoted afterwards.
    account = harness.configuration.objects[author.actor.id]
    harness.container.accounts.update_account(
        harness.actor, API_SOURCE, account, {"role": "operator"}
    )
    return applied_change


def list_request_paths(harness, change):
    """Return the paths whose responses include the request for a permitted reader."""
    return [
        f"/history/{change.number}",
        f"/api/changes/{change.number}",
        "/api/changes",
        "/api/changes?source=assistant&actor=author",
        f"/api/blame/{harness.north.id}",
        f"/api/blame/{harness.north.id}?as_of={change.number}",
        "/api/audit/export?format=csv",
        "/api/plans",
    ]


@pytest.mark.parametrize("name", ["author", "admin", "auditor"])
def test_author_admin_and_auditor_read_request(harness, address, change, name):
    harness.create_account("auditor")

    with closing(create_session_client(address, name)) as client:
        for path in list_request_paths(harness, change):
            assert REQUEST in client.get(path).text, path


def test_other_operator_reads_change_without_request(harness, address, change):
    pages = ["/", "/history", "/history/plans", f"/groups/{harness.north.id}", "/api/trials"]
    forbidden_paths = [
        f"/api/plans/{change.source.plan}",
        f"/plans/{change.source.plan}",
        "/api/audit/export?format=jsonl",
    ]

    with closing(create_session_client(address, harness.create_account("operator"))) as client:
        for path in [*list_request_paths(harness, change), *pages]:
            assert REQUEST not in client.get(path).raise_for_status().text, path
        for path in forbidden_paths:
            assert client.get(path).status_code in (403, 404), path
        revert_plan = client.post(f"/api/changes/{change.number}/revert").raise_for_status()
        source = client.get(f"/api/changes/{change.number}").json()["source"]
        page = client.get(f"/history/{change.number}").text

    assert REQUEST not in revert_plan.text
    assert (source["kind"], source["model"], source["request"]) == ("assistant", "model", None)
    assert "Only its author, admins and auditors can read it." in page


def test_search_does_not_match_request(harness, address, change):
    with closing(create_session_client(address, harness.create_account("operator"))) as client:
        for path in ("/api/changes", "/api/plans"):
            for parameter in ("q", "request"):
                assert client.get(path, params={parameter: REQUEST}).status_code == 422
        page = client.get("/search", params={"q": "disciplinary"}).raise_for_status().text

    assert f"/history/{change.number}" not in page


def test_direct_mode_and_tools_omit_other_users_request(harness, address, gemini, change):
    gemini.set_script(
        [make_tool_call("list_changes"), make_tool_call("get_change", number=change.number)],
        "Done.",
    )

    with closing(create_session_client(address, harness.create_account("operator"))) as client:
        conversation = client.post("/api/assistant/conversations", json={}).json()
        path = f"/api/assistant/conversations/{conversation['id']}/messages"
        for text in ("history", f"show change {change.number}", "/assistant What changed?"):
            response = client.post(path, json={"text": text})
            assert response.json()["outcome"] == "answer" and REQUEST not in response.text

    tool_results = str(gemini.requests[-1].results)
    assert "author" in tool_results and REQUEST not in tool_results


def test_load_omits_request_by_default(harness, change):
    harness.container.history.authorize_and_catch_up(harness.actor)

    assert harness.container.history.load_changes([change.number])[0].source.request is None
