"""Imports and exports over HTTP, compared with a tenth of the size."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from statistics import median

from httpx2 import Client

from benchmarks.harness import (
    BenchmarkContext,
    BenchmarkResult,
    measure_median_seconds,
    measure_seconds,
)
from migrations.spreadsheets.writer import write_table
from tests.support.servers import create_session_client, serve_in_subprocess


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    max_devices = context.max_devices
    small_timings, large_timings = (
        _measure_transfers(context, max_devices // 10),
        _measure_transfers(context, max_devices),
    )
    for label, seconds in large_timings.items():
        yield BenchmarkResult(
            f"{label}, {max_devices:,} devices",
            seconds,
            small_timings[label],
            f"{max_devices // 10:,} devices",
            12,
        )


def _measure_transfers(context: BenchmarkContext, device_count: int) -> dict[str, float]:
    measure_median: Callable[[Callable[[], object]], float] = partial(
        measure_median_seconds, run_count=3, warmup_count=1
    )
    with (
        serve_in_subprocess(context.create_store(device_count)) as (_, address),
        closing(create_session_client(address)) as client,
    ):

        def download_file(path: str) -> bytes:
            return client.get(path).raise_for_status().content

        def upload_file(path: str, file: bytes) -> object:
            return client.post(path, content=file).raise_for_status()

        timings = {}
        for format, export_path, plan_path in [
            ("CSV", "/api/devices/export", "/api/devices/import"),
            ("xlsx", "/api/devices/export?format=xlsx", "/api/devices/import"),
            ("YAML", "/api/config", "/api/config/plan"),
        ]:
            timings[f"export {format}"] = measure_median(partial(download_file, export_path))
            timings[f"plan unchanged {format}"] = measure_median(
                partial(upload_file, plan_path, download_file(export_path))
            )
    import_timings = [_measure_import(context, device_count) for _ in range(3)]
    return timings | {"import and apply CSV of new devices": median(import_timings)}


def _measure_import(context: BenchmarkContext, device_count: int) -> float:
    """Time importing `device_count` devices into a store that already has as many."""
    with (
        serve_in_subprocess(context.create_store(device_count)) as (_, address),
        closing(create_session_client(address)) as client,
    ):
        # Warm up: the first import loads modules.
        _import_devices(client, build_devices_csv(context, 10, 400_000))
        return measure_seconds(
            partial(_import_devices, client, build_devices_csv(context, device_count))
        )


def build_devices_csv(
    context: BenchmarkContext, device_count: int, first_number: int = 500_000
) -> bytes:
    rows = (
        [
            str(first_number + index),
            context.generate_word(),
            f"Site {index % 2}",
            context.generate_word(),
        ]
        for index in range(device_count)
    )
    return b"".join(write_table("csv", ["number", "name", "group", "location"], rows))


def _import_devices(client: Client, file: bytes) -> None:
    plan = client.post("/api/devices/import", content=file).raise_for_status().json()
    apply_request = {"confirmation": plan["confirmation"]}
    client.post(f"/api/plans/{plan['id']}/apply", json=apply_request).raise_for_status()
