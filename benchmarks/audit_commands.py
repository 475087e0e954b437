"""Undo and whole-log operations through each interface, compared with a tenth of the size.

Timings of CLI commands include process startup at both sizes.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from httpx2 import Client

from api.settings import EnvironmentSettings
from benchmarks.harness import (
    BenchmarkContext,
    BenchmarkResult,
    measure_median_seconds,
    measure_seconds,
)
from tests.support.servers import create_session_client, run_cli, serve_in_subprocess

Timings = Iterator[tuple[str, float]]


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    scenarios = (
        (_measure_undo, context.max_devices, "objects"),
        (_measure_log_commands, context.max_events // 10, "events"),
    )
    for measure_timings, size, unit in scenarios:
        small_timings = dict(measure_timings(context, size // 10))
        for label, seconds in measure_timings(context, size):
            yield BenchmarkResult(
                f"{label} ({size:,} {unit})", seconds, small_timings[label], f"{size // 10:,}", 12
            )


def _run_checked_command(settings: EnvironmentSettings, *arguments: object) -> None:
    result = run_cli(settings, *arguments)
    assert result.returncode == 0, result.stderr


def _post_json(client: Client, path: str, **body: object) -> dict:
    return client.post(path, json=body).raise_for_status().json()


def _measure_undo(context: BenchmarkContext, device_count: int) -> Timings:
    """Update every device in one change, then time reverting the latest change per interface."""
    settings = context.create_store(device_count)
    with serve_in_subprocess(settings) as (_, address):
        client = create_session_client(address)

        def undo_over_http(number: int) -> None:
            plan = _post_json(client, f"/api/changes/{number}/revert")
            _post_json(client, f"/api/plans/{plan['id']}/apply", confirmation=plan["confirmation"])

        def apply_card(path: str, **body: object) -> None:
            card = client.post(path, json=body).raise_for_status().text
            action, phrase = re.search(r'(?s)action="(\S+/apply)".*?<kbd>(.*?)<', card).groups()
            client.post(action, json={"confirmation": phrase}).raise_for_status()

        def undo_in_console(number: int) -> None:
            apply_card("/history/revert", changes=[number])

        def undo_with_cli(number: int) -> None:
            _run_checked_command(settings, "undo", number, "--confirm", f"revert change {number}")

        def get_latest_change() -> dict:
            return client.get("/api/changes?limit=1").raise_for_status().json()["items"][0]

        def measure_once(undo: Callable[[int], None]) -> float:
            number = get_latest_change()["number"]
            seconds = measure_seconds(partial(undo, number))
            assert (get_latest_change()["reverts"], get_latest_change()["change_count"]) == (
                [number],
                device_count,
            )
            return seconds

        apply_card(
            "/devices/bulk",
            everything=True,
            fields={"location": {"value": context.generate_word()}},
        )
        for label, undo in [
            ("Undo over HTTP", undo_over_http),
            ("Undo in the console", undo_in_console),
            ("`switchbook undo`", undo_with_cli),
        ]:
            yield label, median(measure_once(undo) for _ in range(3))


def _measure_log_commands(context: BenchmarkContext, event_count: int) -> Timings:
    settings = context.create_store(100, event_count)
    directory = context.directory / f"commands_{event_count}"
    directory.mkdir()
    with serve_in_subprocess(settings) as (_, address):
        client = create_session_client(address)

        def verify_log() -> None:
            assert _post_json(client, "/api/audit/verify")["whole"]

        def export_log(format: str) -> None:
            client.get(f"/api/audit/export?format={format}").raise_for_status()

        yield (
            "Export JSON Lines over HTTP",
            measure_median_seconds(partial(export_log, "jsonl"), 3, 1),
        )
        yield "Export CSV over HTTP", measure_seconds(partial(export_log, "csv"))
        yield "Verify over HTTP", measure_seconds(verify_log)

    empty_settings = EnvironmentSettings(
        data=directory / "restored", database_url=context.create_database()
    )
    for store_settings, command_line, *file_arguments in [
        (settings, "audit export", directory / "log.jsonl"),
        (settings, "audit export --format csv", directory / "log.csv"),
        (settings, "audit verify"),
        (settings, "audit rebuild"),
        (settings, "backup", directory / "backup"),
        (empty_settings, "restore", directory / "backup"),
    ]:
        yield (
            f"`switchbook {command_line}`",
            measure_seconds(
                partial(
                    _run_checked_command, store_settings, *command_line.split(), *file_arguments
                )
            ),
        )
