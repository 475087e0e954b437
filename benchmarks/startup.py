"""Startup time of the server and the command line."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from api.settings import EnvironmentSettings
from benchmarks.harness import BenchmarkContext, BenchmarkResult, measure_median_seconds
from tests.support.servers import create_anonymous_client, serve_in_subprocess


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    empty_settings, full_settings = (
        context.create_store(0),
        context.create_store(context.max_devices, context.max_events),
    )
    empty_seconds, _ = sorted(_measure_startup(empty_settings) for _ in range(5))[2]
    full_seconds, peak_megabytes = sorted(_measure_startup(full_settings) for _ in range(5))[2]
    size_label = f"{context.max_devices:,} devices, {context.max_events:,} events"
    yield BenchmarkResult(
        f"Start to ready ({size_label})", full_seconds, empty_seconds, "empty store", 2
    )
    yield BenchmarkResult("Memory once ready", peak_megabytes, 400, "limit", 1, "MB")

    def measure_command(*command: str) -> float:
        return measure_median_seconds(
            lambda: subprocess.run(command, capture_output=True, check=True), 15
        )

    executable = str(Path(sys.executable).with_name("switchbook"))
    baseline_seconds = measure_command(sys.executable, "-c", "import typer")
    yield BenchmarkResult(
        "`switchbook --help`",
        measure_command(executable, "--help"),
        baseline_seconds,
        "`import typer`",
        2,
    )


def _measure_startup(settings: EnvironmentSettings) -> tuple[float, float]:
    start_time = time.perf_counter()
    with serve_in_subprocess(settings) as (process, address):
        create_anonymous_client(address).get("/healthz").raise_for_status()
        seconds = time.perf_counter() - start_time
        peak_match = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        return seconds, int(peak_match[1]) / 1024
