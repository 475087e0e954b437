"""Peak memory of each bulk operation, compared with a tenth of the size."""

import tracemalloc
from collections import deque
from collections.abc import Callable, Iterator

from application.files.service import Upload
from benchmarks.harness import BenchmarkContext, BenchmarkResult
from benchmarks.import_export import build_devices_csv
from domain.changes.edits import make_update_command
from domain.messages import ENGLISH_TRANSLATIONS
from domain.model.kinds import Device, Group
from projections.history.search import ChangeFilter
from tests.support.store_harness import HOST_ACTOR


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    max_devices = context.max_devices
    # Warm up: first-use imports and caches would inflate the baseline.
    _measure_bulk_peaks(context, 100)
    small_peaks, large_peaks = (
        _measure_bulk_peaks(context, max_devices // 10),
        _measure_bulk_peaks(context, max_devices),
    )
    for label, peak in large_peaks.items():
        yield BenchmarkResult(
            f"Peak memory: {label} {max_devices:,} devices",
            peak,
            small_peaks[label],
            "a tenth",
            12,
            "kB",
        )

    event_count = context.max_events // 10
    small_peak, large_peak = (
        _measure_export_peak(context, size) for size in (event_count // 10, event_count)
    )
    yield BenchmarkResult(
        f"Peak memory: export {event_count:,} events", large_peak, small_peak, "a tenth", 12, "kB"
    )


def _measure_bulk_peaks(context: BenchmarkContext, device_count: int) -> dict[str, float]:
    with context.open_harness(device_count) as harness:
        files, devices = harness.container.files, list(harness.configuration.all(Device))
        groups = [group.id for group in harness.configuration.all(Group)]
        commands = context.build_device_commands(groups, device_count, 200_000)
        upload = Upload(build_devices_csv(context, device_count))
        change = harness.commit_commands(
            *(make_update_command(device, location=context.generate_word()) for device in devices)
        )
        harness.container.history_projection.catch_up()
        return {
            "export as CSV": _measure_peak_kilobytes(
                lambda: deque(files.export_phones(HOST_ACTOR, Device, "csv"), 0)
            ),
            "undo a change of": _measure_peak_kilobytes(lambda: harness.revert_changes(change)),
            "draft and apply": _measure_peak_kilobytes(
                lambda: harness.apply_plan(harness.draft_plan(*commands))
            ),
            "import and apply": _measure_peak_kilobytes(
                lambda: harness.apply_plan(files.draft_phone_import(HOST_ACTOR, Device, upload))
            ),
        }


def _measure_export_peak(context: BenchmarkContext, event_count: int) -> float:
    with context.open_harness(100, event_count) as harness:
        chunks = harness.container.audit.export_history(
            HOST_ACTOR,
            "jsonl",
            ChangeFilter(),
            ENGLISH_TRANSLATIONS,
        )
        return _measure_peak_kilobytes(lambda: deque(chunks, 0))


def _measure_peak_kilobytes(operation: Callable[[], object]) -> float:
    """Return the peak of Python allocations, which excludes native buffers and PostgreSQL."""
    tracemalloc.start()
    try:
        operation()
        return tracemalloc.get_traced_memory()[1] / 1000
    finally:
        tracemalloc.stop()
