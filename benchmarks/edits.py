"""Edits and plans over HTTP."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import median
from uuid import UUID, uuid4

import httpx2

from benchmarks.harness import (
    BenchmarkContext,
    BenchmarkResult,
    measure_median_seconds,
    measure_seconds,
)
from domain.changes.edits import Edit
from store.database import Database
from store.event_store import EventStore
from store.events import ObjectEdited
from tests.support.servers import (
    create_anonymous_client,
    create_session_client,
    serve_in_subprocess,
)


def make_edit_operation(context: BenchmarkContext, client: httpx2.Client) -> Callable[[], None]:
    """Return an operation that renames a random device."""
    devices = client.get("/api/devices?limit=100").json()["items"]

    def rename_device() -> None:
        device = context.random.choice(devices)
        response = client.patch(
            f"/api/devices/{device['id']}",
            json={"name": context.generate_word()},
            headers={"If-Match": f'"{device["revision"]}"'},
        )
        device |= response.raise_for_status().json()

    return rename_device


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    size_label = f"{context.max_devices:,} devices, {context.max_events:,} events"
    with serve_in_subprocess(context.create_store(context.max_devices, context.max_events)) as (
        _,
        address,
    ):
        client = create_session_client(address)
        edit_seconds = measure_median_seconds(make_edit_operation(context, client), 500, 50)
        yield BenchmarkResult(
            f"Edit over HTTP ({size_label})",
            edit_seconds,
            _measure_baseline_edit(context),
            "bare route, one row",
            3,
        )

        groups = [UUID(group["id"]) for group in client.get("/api/groups").json()["items"]]

        def draft_plan() -> None:
            id = str(context.random.choice(groups))
            command = {"op": "update", "kind": "group", "id": id, "fields": {"recording": True}}
            plan = client.post("/api/plans", json={"commands": [command]}).json()
            assert plan["changes"]

        yield BenchmarkResult(
            "One-object plan with effects",
            measure_median_seconds(draft_plan, 200),
            edit_seconds,
            "plain edit",
            2,
        )

        def measure_bulk_create(device_count: int, first_number: int) -> float:
            commands = context.build_device_commands(groups, device_count, first_number)
            body = {"commands": [command.model_dump(mode="json") for command in commands]}

            def draft_and_apply() -> None:
                plan = client.post("/api/plans", json=body).json()
                apply_request = {"confirmation": plan["confirmation"]}
                client.post(f"/api/plans/{plan['id']}/apply", json=apply_request).raise_for_status()

            seconds = measure_seconds(draft_and_apply)
            for collection in (
                "changes",
                "plans",
            ):  # The next run must not pay for listing this one.
                client.get(f"/api/{collection}?limit=1").raise_for_status()
            return seconds

        seconds_for_1000 = median(
            measure_bulk_create(1000, 200_000 + 1000 * run_index) for run_index in range(5)
        )
        yield BenchmarkResult(
            "1,000 devices drafted and applied",
            seconds_for_1000,
            _measure_baseline_save(context),
            "bare save",
            10,
        )
        seconds_for_10000 = median(
            measure_bulk_create(10_000, 300_000 + 10_000 * run_index)
            for run_index in range(1 if context.quick else 3)
        )
        yield BenchmarkResult(
            "10,000 devices drafted and applied", seconds_for_10000, seconds_for_1000, "1,000", 12
        )


def _measure_baseline_edit(context: BenchmarkContext) -> float:
    command = [sys.executable, "-m", "benchmarks.bare_server", context.create_database()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            client = create_anonymous_client(process.stdout.readline().strip())
            return measure_median_seconds(
                lambda: (
                    client.patch("/edit", json={"name": context.generate_word()})
                    .raise_for_status()
                    .json()
                ),
                500,
                50,
            )
        finally:
            process.terminate()


def _measure_baseline_save(context: BenchmarkContext) -> float:
    """Return the median seconds for the event store to save 1,000 prebuilt events."""

    def generate_events() -> Iterator[ObjectEdited]:
        for command in context.build_device_commands([uuid4()], 1000, 0):
            id, fields = uuid4(), command.model_dump(mode="json")["fields"]
            edit = Edit(
                op="create", kind="device", id=id, revision=1, name="", before={}, after=fields
            )
            yield ObjectEdited(originator_id=id, originator_version=1, edit=edit)

    with (
        closing(Database(context.create_database())) as database,
        closing(EventStore(database)) as event_store,
    ):
        batches = iter([list(generate_events()) for _ in range(7)])
        return measure_median_seconds(lambda: event_store.save(*next(batches)), 5)
