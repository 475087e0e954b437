"""Server time per assistant turn, excluding the time spent in the fake model server."""

from collections.abc import Iterator
from statistics import median

from benchmarks.edits import make_edit_operation
from benchmarks.harness import (
    BenchmarkContext,
    BenchmarkResult,
    measure_median_seconds,
    measure_seconds,
)
from tests.support.fake_gemini import make_tool_call, run_fake_gemini
from tests.support.servers import create_session_client, serve_in_subprocess

CONVERSATIONS_PATH = "/api/assistant/conversations"


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    size_label = f"{context.max_devices:,} devices"
    with run_fake_gemini() as gemini:
        settings = gemini.configure_settings(
            context.create_store(context.max_devices, ai_daily_tokens=10**12)
        )
        with serve_in_subprocess(settings) as (_, address):
            client = create_session_client(address)
            edit_seconds = measure_median_seconds(make_edit_operation(context, client), 300, 50)

            def start_conversation() -> str:
                return (
                    f"{CONVERSATIONS_PATH}/{client.post(CONVERSATIONS_PATH).json()['id']}/messages"
                )

            def request_plan(path: str, text: str) -> None:
                assert client.post(path, json={"text": text}).json()["plans"]

            def measure_turn(path: str) -> float:
                """Time one turn of three sequential tool calls, which takes four model requests."""
                gemini.set_script(
                    make_tool_call("list_groups", search="Site 1"),
                    make_tool_call("get_group", id="Site 1"),
                    make_tool_call("propose_update_group", id="Site 1", recording=True),
                    "Review the plan.",
                )
                gemini.elapsed_seconds = 0
                return (
                    measure_seconds(lambda: request_plan(path, "/assistant Record Site 1"))
                    - gemini.elapsed_seconds
                )

            first_turn_seconds = median(
                [measure_turn(start_conversation()) for _ in range(60)][10:]
            )
            yield BenchmarkResult(
                f"Assistant turn of 3 tool calls ({size_label})",
                first_turn_seconds,
                edit_seconds,
                "plain edit",
            )
            path = start_conversation()
            late_turn_seconds = median([measure_turn(path) for _ in range(50)][20:])
            yield BenchmarkResult(
                "The same, 20 turns into a conversation",
                late_turn_seconds,
                edit_seconds,
                "plain edit",
            )
            command_seconds = measure_median_seconds(
                lambda: request_plan(path, 'group "Site 1" recording on'), 100
            )
            yield BenchmarkResult(
                "Direct command that drafts a plan", command_seconds, edit_seconds, "plain edit"
            )
