"""Latency of 50 clients that read and write continuously during a large CDR import."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import quantiles

import httpx2

from benchmarks.cdr_generator import write_cdr_file
from benchmarks.cdr_import import run_import
from benchmarks.harness import BenchmarkContext, BenchmarkResult, measure_seconds
from tests.support.servers import (
    create_anonymous_client,
    create_session_client,
    serve_in_subprocess,
)

CLIENT_COUNT = 50
_READ_PATHS = ("/api/devices?limit=50", "/api/changes?limit=20", "/api/calls?limit=20")


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    row_count = 100_000 if context.quick else 1_000_000
    master_path = write_cdr_file(
        context.directory / "concurrency.csv",
        "Master.csv",
        row_count,
        context.random.randrange(10**6),
    )
    settings = context.create_store(context.max_devices)
    with (
        serve_in_subprocess(settings) as (_, address),
        ThreadPoolExecutor(CLIENT_COUNT + 1) as pool,
    ):
        admin = create_session_client(address)
        devices = admin.get(f"/api/devices?limit={CLIENT_COUNT}").json()["items"]
        import_future = pool.submit(run_import, settings, master_path, "old", row_count)

        def run_client(device: dict) -> list[tuple[float, bool]]:
            client = create_anonymous_client(address)
            client.headers, client.cookies = admin.headers, admin.cookies
            return list(_send_requests(context, client, device, import_future))

        results = [
            result for client_results in pool.map(run_client, devices) for result in client_results
        ]
        import_future.result()
    percentiles = quantiles([seconds for seconds, _ in results], n=100)
    label = f"{CLIENT_COUNT} clients during an import of {row_count:,} rows"
    yield BenchmarkResult(f"{label}: p50 of {len(results):,} requests", percentiles[49])
    yield BenchmarkResult(f"{label}: p99", percentiles[98])
    yield BenchmarkResult(
        f"{label}: failed", sum(not is_success for _, is_success in results), unit="requests"
    )


def _send_requests(
    context: BenchmarkContext, client: httpx2.Client, device: dict, import_future: Future
) -> Iterator[tuple[float, bool]]:
    """One request in four is an edit."""
    succeeded = []

    def send_request() -> None:
        if context.random.random() < 0.25:
            response = client.patch(
                f"/api/devices/{device['id']}",
                json={"name": context.generate_word()},
                headers={"If-Match": f'"{device["revision"]}"'},
            )
            device.update(response.json())
        else:
            response = client.get(context.random.choice(_READ_PATHS))
        succeeded.append(response.is_success)

    while not import_future.done():
        yield measure_seconds(send_request), succeeded.pop()
