"""Undo, rebuild and as-of queries, in process. `audit_commands.py` covers the interfaces."""

from collections.abc import Callable, Iterator
from statistics import median

from application.audit.verification import rebuild_projections
from benchmarks.harness import BenchmarkContext, BenchmarkResult, measure_seconds
from domain.changes.edits import make_update_command
from domain.model.kinds import Device
from store.state import StoreState
from tests.support.store_harness import HOST_ACTOR


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    def measure_scaling(
        label_template: str, size: int, measure_at_size: Callable[[int], float], run_count: int = 3
    ) -> BenchmarkResult:
        small_seconds, large_seconds = (
            median(measure_at_size(sample_size) for _ in range(run_count))
            for sample_size in (size // 10, size)
        )
        return BenchmarkResult(
            label_template.format(size), large_seconds, small_seconds, f"{size // 10:,}", 12
        )

    with context.open_harness(context.max_devices) as harness:

        def measure_object_undo(item_count: int) -> float:
            devices = list(harness.configuration.all(Device))[:item_count]
            change = harness.commit_commands(
                *(
                    make_update_command(device, location=context.generate_word())
                    for device in devices
                )
            )
            harness.container.history_projection.catch_up()
            return measure_seconds(lambda: harness.revert_changes(change))

        def measure_change_undo(item_count: int) -> float:
            devices = list(harness.configuration.all(Device))[:10]
            changes = [
                harness.update_entity(context.random.choice(devices), memo=context.generate_word())
                for _ in range(item_count)
            ]
            harness.container.history_projection.catch_up()
            return measure_seconds(lambda: harness.revert_changes(*changes))

        yield measure_scaling(
            "Undo a change of {:,} objects", context.max_devices, measure_object_undo
        )
        yield measure_scaling("Undo {:,} changes at once", 1000, measure_change_undo)

    def measure_rebuild(event_count: int) -> float:
        with context.open_harness(100, event_count) as harness:
            return measure_seconds(lambda: rebuild_projections(harness.store.database))

    yield measure_scaling(
        "Rebuild the projections ({:,} events)",
        context.max_events // 10,
        measure_rebuild,
        run_count=1,
    )

    with context.open_harness(context.max_devices, context.max_events) as harness:
        old_change_number = harness.head * 2 // 3
        yield BenchmarkResult(
            f"Whole configuration as of an old change ({context.max_events:,} events)",
            measure_seconds(
                lambda: harness.container.past.get_configuration(HOST_ACTOR, old_change_number)
            ),
            measure_seconds(
                lambda: StoreState().replay_entries(harness.store.event_store.iter_entries())
            ),
            "replaying the log",
        )
