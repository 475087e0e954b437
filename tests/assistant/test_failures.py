import time
from dataclasses import replace

from pydantic import SecretStr

from api.container import open_container
from assistant.limits import QuestionLimits
from tests.assistant.chat_harness import ChatHarness, make_role_harness
from tests.support import fake_gemini
from tests.support.fake_gemini import (
    RawResponse,
    make_error_response,
    make_finish_response,
    make_rate_limit_response,
    make_tool_call,
)
from tests.support.servers import run_cli
from tests.support.store_harness import API_SOURCE, StoreHarness

RENAME_CALL = make_tool_call("propose_update_device", id="1001", name="East")
FAST_RETRY_LIMITS = QuestionLimits(retry_delay_seconds=0.001)


def test_model_failure_is_reported_without_plan_and_conversation_continues(chat, gemini):
    chat.assistant.limits = FAST_RETRY_LIMITS
    failures = [
        (make_finish_response("MALFORMED_FUNCTION_CALL"), "tool call that cannot be read"),
        (make_finish_response("SAFETY"), "blocked its answer"),
        (make_finish_response("MAX_TOKENS", RENAME_CALL), "cut off"),
        (make_finish_response("OTHER"), "stopped early (OTHER)"),
        (fake_gemini.BLOCKED_RESPONSE, "blocked this message"),
        (fake_gemini.EMPTY_RESPONSE, "empty answer"),
        (fake_gemini.HTML_RESPONSE, "cannot be read"),
        (RawResponse([1, 2]), "empty answer"),
        (RawResponse({"candidates": [{}]}), "stopped early"),
        (make_finish_response("STOP", {"text": ["a"]}), "cannot be read"),
        (make_finish_response("STOP", {"text": "\ud800"}), "cannot be read"),
        (fake_gemini.DROPPED_RESPONSE, "cannot be reached"),
        (make_rate_limit_response(3600), "Try again in 3600 s"),
        (make_error_response(429, retryDelay="soon"), "quota is used up"),
        (make_error_response(503), "down or overloaded"),
        (RawResponse("<html>Bad gateway</html>", 502), "down or overloaded"),
        (make_error_response(404), "no model gemini-3.8-flash"),
        (make_error_response(400, "Too complex."), "Too complex. Run `switchbook assistant check`"),
        (make_tool_call("list_groups"), "did not finish in 12 steps"),
        ([make_tool_call("list_groups")] * 200, "more than 200 tool calls"),
    ]
    for step, expected_text in failures:
        gemini.set_script(RENAME_CALL, then=step)
        turn = chat.send_message("/assistant Rename it")

        assert (turn.outcome, turn.plan) == ("failure", None), expected_text
        assert expected_text in turn.render_reply()

    assert chat.run_scripted_turn(RENAME_CALL).plan
    assert len(gemini.requests[-1].body["contents"]) == 3
    (usage,) = chat.assistant.list_daily_usage(chat.harness.actor)
    assert (usage.failures, usage.requests) == (len(failures), len(gemini.requests))


def test_short_retry_delay_is_retried_and_long_delay_fails(chat, gemini):
    chat.assistant.limits = FAST_RETRY_LIMITS

    assert (
        chat.run_scripted_turn(
            make_rate_limit_response(0.01), make_error_response(503), "Here."
        ).render_reply()
        == "Here."
    )
    assert chat.run_scripted_turn(make_rate_limit_response(3600)).outcome == "failure"
    assert len(gemini.requests) == 4


def test_stalled_and_slow_responses_time_out(chat):
    for step, limit_name in (
        (fake_gemini.STALLED_RESPONSE, "request_timeout_seconds"),
        (fake_gemini.SLOW_RESPONSE, "question_timeout_seconds"),
    ):
        chat.assistant.limits = replace(FAST_RETRY_LIMITS, **{limit_name: 0.2})
        vars(chat.assistant).pop("_gemini", None)

        assert "took too long" in chat.run_scripted_turn(step, step).render_reply()


def test_tool_calls_stop_at_question_deadline(chat):
    chat.assistant.limits = QuestionLimits(question_timeout_seconds=1)
    progress_updates = []

    def sleep_past_deadline(progress):
        progress_updates.append(progress)
        time.sleep(len(progress_updates) > 1)

    chat.gemini.set_script(RENAME_CALL)
    turn = chat.assistant.send_message(
        chat.harness.actor, chat.id, "/assistant Go", API_SOURCE, sleep_past_deadline
    )

    assert "took too long" in turn.render_reply() and turn.calls == ()


def test_empty_reply_fails_unless_plan_was_drafted(chat):
    assert chat.run_scripted_turn(make_finish_response("STOP")).outcome == "failure"
    assert (
        "Nothing has changed yet"
        in chat.run_scripted_turn(RENAME_CALL, make_finish_response("STOP")).render_reply()
    )
    assert (
        chat.run_scripted_turn(
            make_finish_response("STOP", {"functionCall": {"name": "list_groups"}})
        ).outcome
        == "answer"
    )


def test_invalid_token_count_is_clamped(chat, clock):
    def spend_tokens(token_count):
        clock.advance(seconds=1)
        usage = {"usageMetadata": {"promptTokenCount": token_count}}
        assert (
            chat.run_scripted_turn(
                RawResponse(make_finish_response("STOP", {"text": "Yes."}).body | usage)
            ).render_reply()
            == "Yes."
        )
        return chat.assistant.get_remaining_tokens(chat.harness.actor)

    assert spend_tokens(-5) == chat.assistant.get_capabilities().daily_token_limit
    assert spend_tokens(10**30) == 0


def test_invalid_api_key_is_reported(settings, gemini):
    with open_container(
        settings.model_copy(update={"gemini_api_key": SecretStr("other")})
    ) as container:
        assert (
            "refused the key"
            in ChatHarness(StoreHarness(container), gemini).run_scripted_turn().render_reply()
        )


def test_token_budget_is_per_user_enforced_mid_turn_and_reset_daily(chat, gemini, clock):
    chat.assistant._usage.daily_token_limit = 2000

    interrupted_turn = chat.run_scripted_turn(RENAME_CALL, make_tool_call("list_groups"))
    assert (interrupted_turn.plan, len(gemini.requests)) == (None, 2)
    assert (
        "budget" in interrupted_turn.render_reply()
        and "budget" in chat.run_scripted_turn().render_reply()
    )
    assert chat.send_message("group North recording off").plan
    assert (
        ChatHarness(make_role_harness(chat.harness, "operator"), gemini)
        .run_scripted_turn()
        .render_reply()
        == "Done."
    )
    clock.advance(days=1)
    assert chat.run_scripted_turn().render_reply() == "Done."


def test_check_command_sends_all_tools_and_completes_round_trip(settings, gemini):
    gemini.set_script(
        make_tool_call("list_groups"), "None.", make_error_response(400, "Too complex.")
    )

    result = run_cli(settings, "assistant", "check")

    assert result.returncode == 1
    assert f"gemini-3.8-flash: works with {len(gemini.requests[0].tools)} tools" in result.stdout
    assert "gemini-4-argon: The model service refused the request: Too complex." in result.stdout
    assert gemini.requests[1].result == {"items": [], "total": 0}
