import threading
from concurrent.futures import ThreadPoolExecutor

from assistant.prompts import PROMPT_VERSION
from tests.support.conversation_api import CONVERSATIONS_PATH, post_message, start_conversation
from tests.support.fake_gemini import make_tool_call
from tests.support.servers import create_session_client


def test_reply_includes_server_notices(admin, gemini):
    numbers = range(3001, 3007)
    gemini.set_script(
        [make_tool_call("propose_create_agent", name="New", number=str(n)) for n in numbers],
        "Done.",
    )

    response_body = post_message(
        admin, start_conversation(admin), "/assistant Add six agents"
    ).json()

    assert response_body["plans"] == [] and "6 objects" in response_body["notices"][0]
    assert response_body["reply"] == f"Done.\n\n{response_body['notices'][0]}"


def test_assistant_drafts_plan_and_separate_request_applies_it(admin, harness, gemini):
    gemini.set_script(
        make_tool_call("list_groups"),
        lambda request: make_tool_call(
            "propose_update_group", id=request.find_id("North"), recording=False
        ),
        "Review the plan.",
    )
    path = start_conversation(admin, model="gemini-4-argon")

    response_body = post_message(admin, path, "/assistant Stop recording North").json()

    (plan,) = response_body["plans"]
    assert (response_body["mode"], response_body["reply"], plan["risk"]) == (
        "direct",
        "Review the plan.",
        2,
    )
    assert harness.north.recording
    change = admin.post(f"/api/assistant/plans/{plan['id']}/apply").json()
    assert not harness.north.recording
    assert change["source"] == {
        "kind": "assistant",
        "plan": plan["id"],
        "model": "gemini-4-argon",
        "prompt_version": PROMPT_VERSION,
        "conversation": path.rpartition("/")[2],
        "request": "Stop recording North",
        "tools": ["list_groups", "propose_update_group"],
    }
    assert [request.model for request in gemini.requests] == ["gemini-4-argon"] * 3
    assert admin.get(path).json()["turns"][0]["plans"][0]["state"] == "applied"
    (usage,) = admin.get("/api/assistant/usage").json()["items"]
    assert (usage["requests"], usage["input_tokens"], usage["output_tokens"]) == (3, 3000, 75)
    assert (usage["model"], usage["prompt_version"]) == ("gemini-4-argon", PROMPT_VERSION)
    assert admin.get("/api/assistant").json()["tokens_left_today"] == 2_000_000 - 3075


def test_conversation_is_private_to_owner_and_readable_by_auditor(admin, address, harness):
    operator = create_session_client(address, harness.create_account("operator"))
    auditor = create_session_client(address, harness.create_account("auditor"))
    operator_path, admin_path = start_conversation(operator), start_conversation(admin)
    post_message(operator, operator_path, "show groups")
    post_message(admin, admin_path, "show devices")

    assert (
        operator.get(admin_path).status_code
        == post_message(operator, admin_path, "help").status_code
        == 404
    )
    assert auditor.get(operator_path).json()["turns"][0]["text"] == "show groups"
    assert post_message(auditor, operator_path, "help").status_code == 403
    assert [
        conversation["title"] for conversation in operator.get(CONVERSATIONS_PATH).json()["items"]
    ] == ["show groups"]
    assert operator.get(CONVERSATIONS_PATH + "?everyone=true").status_code == 403
    first_page = auditor.get(CONVERSATIONS_PATH + "?everyone=true&limit=1").json()
    second_page = auditor.get(
        CONVERSATIONS_PATH + f"?everyone=true&after={first_page['next']}"
    ).json()
    assert [
        conversation["owner_name"] for conversation in first_page["items"] + second_page["items"]
    ] == ["admin", "operator"]


def test_running_turn_reports_progress_and_rejects_second_message(admin, gemini):
    request_received, release_response = threading.Event(), threading.Event()
    gemini.set_script(
        make_tool_call("list_groups"),
        lambda _: request_received.set() or (release_response.wait(30) and "One."),
    )
    path = start_conversation(admin)

    with ThreadPoolExecutor() as pool:
        pending_response = pool.submit(post_message, admin, path, "/assistant How many groups?")
        assert request_received.wait(30)
        progress, second_response = (
            admin.get(f"{path}/progress").json(),
            post_message(admin, path, "help"),
        )
        release_response.set()

    assert (progress, second_response.status_code) == ({"progress": "Reading: list_groups…"}, 409)
    assert pending_response.result().json()["reply"] == "One."
    assert admin.get(f"{path}/progress").json() == {"progress": None}


def test_validation_error_names_field(admin):
    path = start_conversation(admin)
    responses = [
        admin.post(CONVERSATIONS_PATH, json={"model": "other"}),
        post_message(admin, path, " \x00 "),
        post_message(admin, path, "x" * 4001),
    ]

    assert [
        (response.status_code, response.json()["errors"][0]["field"]) for response in responses
    ] == [
        (422, "model"),
        (422, "text"),
        (422, "text"),
    ]
    assert admin.get(path).json()["turns"] == []
