import json

from api.container import open_container
from domain.changes.edits import make_create_command
from domain.model.kinds import Group
from tests.assistant.chat_harness import ChatHarness
from tests.support.fake_gemini import make_tool_call
from tests.support.store_harness import StoreHarness

STOP_RECORDING = make_tool_call("propose_update_group", id="North", recording=False)


def test_model_receives_only_assistant_mode_messages(chat, gemini):
    gemini.set_script(then="Hello.")
    expected_modes = {
        "show group North": ("direct", "direct"),
        "/assistant one": ("assistant", "direct"),
        "two": ("direct", "direct"),
        "/assistant": ("assistant", "assistant"),
        "three": ("assistant", "assistant"),
        "/direkt": ("direct", "assistant"),
        "/direct show 1001": ("direct", "assistant"),
        "/runtime": ("direct", "direct"),
        "four": ("direct", "direct"),
    }

    for line, (handled_by, mode) in expected_modes.items():
        turn = chat.send_message(line)
        conversation = chat.assistant.get_conversation(chat.harness.actor, chat.id)
        assert (turn.by, turn.mode, conversation.mode) == (handled_by, mode, mode), line

    sent_texts = [content["parts"][-1]["text"] for content in gemini.requests[-1].body["contents"]]
    assert (len(gemini.requests), sent_texts) == (2, ["one", "Hello.", "three"])


def test_missing_api_key_reply_names_variable(settings, gemini):
    with open_container(settings.model_copy(update={"gemini_api_key": None})) as container:
        chat = ChatHarness(StoreHarness(container), gemini)

        assert "GEMINI_API_KEY" in chat.run_scripted_turn().render_reply()
        assert chat.send_message("group North recording off").plan
    assert gemini.requests == []


def test_confirmation_in_chat_applies_nothing(chat, harness):
    chat.run_scripted_turn(STOP_RECORDING)
    confirm_call = make_tool_call("propose_update_group", id="North", recording=False, confirm=True)

    turn = chat.run_scripted_turn(
        confirm_call, make_tool_call("apply_plan"), "Applied!", text="yes, go ahead"
    )

    assert turn.plan is None and all(tool_call.error for tool_call in turn.calls)
    assert harness.north.recording


def test_model_receives_current_plan_states(chat, harness, gemini, clock):
    def fetch_plan_statuses():
        chat.run_scripted_turn(text="Did it go through?")
        assert json.dumps(gemini.requests[-1].body["contents"]).count("switchbook_status") == 1
        return gemini.requests[-1].status["plans_newest_first"]

    turn = chat.run_scripted_turn(STOP_RECORDING)
    assert fetch_plan_statuses() == [{"what": "Change group North", "state": "waiting"}]
    harness.update_entity(harness.north, memo="Moved on")
    assert fetch_plan_statuses()[0]["state"] == "stale"
    clock.advance(minutes=11)
    assert fetch_plan_statuses()[0]["state"] == "expired"

    change = harness.apply_plan(harness.container.redrafts.redraft_plan(harness.actor, turn.plan))
    applied_status = fetch_plan_statuses()[0]
    assert (applied_status["state"], applied_status["change"]) == ("applied", change.number)
    assert applied_status["live_on_the_pbx"] is False
    revert_change = harness.revert_changes(change)
    assert str(revert_change.number) in fetch_plan_statuses()[0]["since_then"][0]


def test_plan_from_earlier_session_is_reported_as_unusable(harness, gemini):
    chat = ChatHarness(harness.sign_in("admin"), gemini)
    chat.run_scripted_turn(STOP_RECORDING)
    chat.harness = harness.sign_in("admin")

    chat.run_scripted_turn()

    assert "earlier sign-in" in gemini.requests[-1].status["plans_newest_first"][0]["why"]


def test_long_tool_result_is_resent_for_only_two_turns(chat, harness, gemini):
    harness.commit_commands(
        *(make_create_command(Group, name=f"Site {n}", queue=harness.support.id) for n in range(20))
    )
    chat.run_scripted_turn(
        [make_tool_call("list_groups"), make_tool_call("list_agents")], "There are 21."
    )

    for _ in range(3):
        chat.run_scripted_turn()

    sent_contents = [json.dumps(request.body["contents"]) for request in gemini.requests[-3:]]
    assert ["Site 19" in contents for contents in sent_contents] == [True, True, False]
    assert "Kim" in sent_contents[-1] and "There are 21." in sent_contents[-1]


def test_history_truncation_drops_whole_turns(chat, gemini):
    for number in range(22):
        chat.run_scripted_turn(make_tool_call("list_groups"), text=f"question {number}")

    contents = gemini.requests[-1].body["contents"]
    assert (contents[0]["parts"], len(contents)) == ([{"text": "question 1"}], 20 * 4 + 3)
