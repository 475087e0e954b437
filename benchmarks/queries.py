"""Lists, searches, history and console pages at full size, compared with the smallest size."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from statistics import median

from benchmarks.harness import (
    BenchmarkContext,
    BenchmarkResult,
    measure_median_seconds,
    measure_seconds,
)
from tests.support.servers import create_session_client, run_cli, serve_in_subprocess

# Each page has the same row count at every size, so that only the store size differs.
_PAGE_PATHS = {
    "List of devices": "/api/devices?limit=50",
    "Search of devices": "/api/devices?q=100042",
    "History": "/api/changes?limit=50",
    "History of one source": "/api/changes?source=api&limit=50",
    "History of one object": "/api/changes?object={device}&limit=50",
    "Blame": "/api/blame/{device}",
    "Route": "/api/route?from=100042&to=0",
    "Console: overview": "/",
    "Console: devices": "/devices",
    "Console: search": "/search?q=100042",
    "Console: one device": "/devices/{device}",
    "Console: one group": "/groups/{group}",
    "Console: history": "/history",
}


_PAGES_READ_AFTER_EDIT = ("List of devices", "History", "Console: overview")
_COMMANDS = ("route 100042 0", "check", "audit changes")


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    sizes = (100, 1000), (1000, context.max_events // 20), (context.max_devices, context.max_events)
    small_timings, medium_timings, large_timings = (
        dict(_measure_reads(context, *size)) for size in sizes
    )
    for label, seconds in large_timings.items():
        baseline_label = f"100 devices; {medium_timings[label] * 1000:.3g} ms at 1,000"
        yield BenchmarkResult(label, seconds, small_timings[label], baseline_label, 2)


def _measure_reads(
    context: BenchmarkContext, device_count: int, event_count: int
) -> Iterator[tuple[str, float]]:
    settings = context.create_store(device_count, event_count)
    with serve_in_subprocess(settings) as (_, address):
        client = create_session_client(address)
        (device,) = client.get("/api/devices?q=100042").json()["items"]
        revisions = count(device["revision"])

        def rename_device() -> None:
            headers = {"If-Match": f'"{next(revisions)}"'}
            path = f"/api/devices/{device['id']}"
            client.patch(
                path, json={"name": context.generate_word()}, headers=headers
            ).raise_for_status()

        def read_page(label: str) -> None:
            path = _PAGE_PATHS[label].format(device=device["id"], group=device["group"])
            client.get(path).raise_for_status()

        def measure_read_after_edit(label: str) -> float:
            rename_device()
            return measure_seconds(partial(read_page, label))

        for _ in range(100):
            rename_device()
        for label in _PAGE_PATHS:
            yield label, measure_median_seconds(partial(read_page, label), 60, 10)
        for label in _PAGES_READ_AFTER_EDIT:
            yield (
                f"{label}, just after an edit",
                median(measure_read_after_edit(label) for _ in range(40)),
            )

    def run_checked_command(command_line: str) -> None:
        assert not run_cli(settings, *command_line.split()).stderr

    for command_line in _COMMANDS:
        yield (
            f"`switchbook {command_line}`",
            measure_median_seconds(partial(run_checked_command, command_line), 3, 1),
        )
