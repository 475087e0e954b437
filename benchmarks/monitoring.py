"""The CPU that it takes to watch registered devices, which a real Asterisk pings."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from api.container import Container, open_container
from api.demo.runner import add_asterisk_settings
from api.workers import build_follower_options, run_alert_workers
from benchmarks.harness import BenchmarkContext, BenchmarkResult
from domain.model.kinds import Device
from projections.asterisk.embedded import run_embedded_asterisk
from projections.asterisk.follower import run_pbx_follower
from tests.support.servers import wait_until
from tests.support.sip_phone import SipPhone

MONITORING_THREADS = ("alerts", "pbx activity", "pbx health")
MAX_CORE_FRACTION = 0.05
CHURN_INTERVAL_SECONDS = 10
"""One device unregisters this often, so that every poll finds a change and alerts are raised."""

CpuClock = Callable[[], float]


def read_process_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def read_thread_cpu_seconds() -> float:
    return sum(
        time.clock_gettime(time.pthread_getcpuclockid(thread.ident))
        for thread in threading.enumerate()
        if thread.ident and thread.name in MONITORING_THREADS
    )


def read_postgres_cpu_seconds(container: Container) -> float:
    rows = container.database.fetch_all(
        """SELECT pid FROM pg_stat_activity
           WHERE datname = current_database() AND backend_type = 'client backend'"""
    )
    return sum(read_process_cpu_seconds(row["pid"]) for row in rows)


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    device_count, interval_count = context.max_devices, 3 if context.quick else 21
    window_seconds = interval_count * CHURN_INTERVAL_SECONDS
    with (
        run_embedded_asterisk(Path(mkdtemp(dir=context.directory))) as asterisk,
        open_container(
            add_asterisk_settings(asterisk, context.create_store(device_count))
        ) as container,
        closing(SipPhone(asterisk.sip_port)) as phone,
    ):
        devices = list(container.state.configuration.all(Device))

        def register_device(device: Device, expires: int) -> None:
            phone.username = device.sip_username
            phone.password = container.store.secret_store.get_secret(device.credential)
            assert phone.register(expires) == 200

        def measure_cpu_seconds(*clocks: CpuClock) -> list[float]:
            start_values = [clock() for clock in clocks]
            for _ in range(interval_count):
                register_device(devices.pop(), 0)
                time.sleep(CHURN_INTERVAL_SECONDS)
            return [clock() - start for clock, start in zip(clocks, start_values, strict=True)]

        def read_asterisk_cpu_seconds() -> float:
            return read_process_cpu_seconds(asterisk.process.pid)

        def count_online_devices() -> int:
            time.sleep(1)
            statuses = container.endpoint_periods.load_statuses(Device.kind).values()
            return sum(status.state == "online" for status in statuses)

        # Drift checks are not monitoring, and would count as Asterisk's time.
        options = replace(
            build_follower_options(container.settings), drift_check_interval_seconds=3600
        )
        with run_pbx_follower(container.store, options), run_alert_workers(container):
            assert container.nodes.wait_until_live(container.state.number, 300)
            for device in devices:
                register_device(device, 3600)
            wait_until(lambda: count_online_devices() == device_count, 300)
            switchbook_seconds, postgres_seconds, asterisk_seconds = measure_cpu_seconds(
                read_thread_cpu_seconds,
                lambda: read_postgres_cpu_seconds(container),
                read_asterisk_cpu_seconds,
            )
        (ping_seconds,) = measure_cpu_seconds(read_asterisk_cpu_seconds)

    seconds_by_part = {
        "Switchbook": switchbook_seconds,
        "PostgreSQL": postgres_seconds,
        "Asterisk's responses": max(0, asterisk_seconds - ping_seconds),
    }
    label = f"Watch {device_count:,} devices: CPU"
    total_seconds = sum(seconds_by_part.values())
    yield BenchmarkResult(label, total_seconds, window_seconds, "one core", MAX_CORE_FRACTION)
    for part, seconds in seconds_by_part.items():
        yield BenchmarkResult(f"{label} of {part}", seconds, window_seconds, "one core")
    yield BenchmarkResult(
        "Asterisk's own pings, without Switchbook", ping_seconds, window_seconds, "one core"
    )
