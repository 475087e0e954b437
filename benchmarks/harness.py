"""Shared benchmark support: store creation, timing and result formatting.

A benchmark is a module with `run(context) -> Iterator[BenchmarkResult]`, listed in `__main__.py`.
"""

import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
from uuid import UUID

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from api.container import Container, open_container
from api.settings import EnvironmentSettings
from domain.changes.edits import Command, make_create_command, make_update_command
from domain.model.kinds import Agent, Device, Group, Queue
from store.snapshot import save_snapshot
from tests.support.store_harness import HOST_ACTOR, PASSWORD, StoreHarness

DEVICES_PER_GROUP = 50


@dataclass(frozen=True)
class BenchmarkResult:
    """A measurement and its baseline. The target is met if their ratio is at most `max_ratio`."""

    label: str
    measured: float
    baseline: float | None = None
    baseline_label: str = ""
    max_ratio: float | None = None
    unit: str = "s"

    def format_markdown(self) -> str:
        cells = [self.label, self._format_value(self.measured), "", "", ""]
        if self.baseline:
            ratio = self.measured / self.baseline
            cells[2:4] = (
                f"{self._format_value(self.baseline)} ({self.baseline_label})",
                f"{ratio:.3g}",
            )
            if self.max_ratio:
                cells[4] = f"{self.max_ratio:.3g}" + (
                    "" if ratio <= self.max_ratio else ", **missed**"
                )
        return f"| {' | '.join(cells)} |"

    def _format_value(self, value: float) -> str:
        if self.unit == "s":
            return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"
        return f"{value:,.0f} {self.unit}"


def measure_seconds(operation: Callable[[], object]) -> float:
    start = time.perf_counter()
    operation()
    return time.perf_counter() - start


def measure_median_seconds(
    operation: Callable[[], object], run_count: int = 30, warmup_count: int = 2
) -> float:
    return statistics.median(
        [measure_seconds(operation) for _ in range(warmup_count + run_count)][warmup_count:]
    )


class BenchmarkContext:
    """A durable cluster, a temporary directory and a seeded RNG. `quick` reduces the sizes."""

    def __init__(self, cluster_url: str, directory: Path, seed: int, quick: bool) -> None:
        self.cluster_url, self.directory, self.quick = cluster_url, directory, quick
        self.random = random.Random(seed)
        self.max_devices, self.max_events = (1000, 20_000) if quick else (10_000, 1_000_000)
        self._sequence = count()
        self._templates: dict[tuple[int, int], tuple[str, Path]] = {}

    def create_database(self, template: str = "template1") -> str:
        name = f"bench_{next(self._sequence)}"
        with psycopg.connect(self.cluster_url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            connection.execute("CHECKPOINT")
        return make_conninfo(self.cluster_url, dbname=name)

    def drop_databases(self) -> None:
        """Drop all databases but the templates, so that their maintenance slows no later run."""
        templates = [name for name, _ in self._templates.values()]
        names_query = (
            "SELECT datname FROM pg_database WHERE datname ~ '^bench_' AND datname <> ALL(%s)"
        )
        with psycopg.connect(self.cluster_url, autocommit=True) as connection:
            for (name,) in connection.execute(names_query, [templates]).fetchall():
                connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
        os.sync()

    def create_store(
        self, device_count: int, event_count: int = 0, **settings: Any
    ) -> EnvironmentSettings:
        """Create a store with `device_count` devices and at least `event_count` events."""
        if (device_count, event_count) not in self._templates:
            data_directory, url = (
                self.directory / f"data_{next(self._sequence)}",
                self.create_database(),
            )
            with open_container(
                EnvironmentSettings(data=data_directory, database_url=url), initialize=True
            ) as container:
                self._populate_store(container, device_count, event_count)
            self._templates[device_count, event_count] = (
                str(conninfo_to_dict(url)["dbname"]),
                data_directory,
            )
        name, data_directory = self._templates[device_count, event_count]
        return EnvironmentSettings(
            data=data_directory, database_url=self.create_database(name), **settings
        )

    @contextmanager
    def open_harness(
        self, device_count: int, event_count: int = 0, **settings: Any
    ) -> Iterator[StoreHarness]:
        with open_container(self.create_store(device_count, event_count, **settings)) as container:
            yield StoreHarness(container)

    def build_device_commands(
        self, groups: list[UUID], device_count: int, first_number: int
    ) -> list[Command]:
        return [
            make_create_command(
                Device,
                name=f"{self.generate_word()} {index}",
                number=str(first_number + index),
                location=self.generate_word(),
                group=groups[index // DEVICES_PER_GROUP % len(groups)],
            )
            for index in range(device_count)
        ]

    def generate_word(self) -> str:
        return "".join(self.random.choices("abcdefghijklmnop가나다라마바사", k=7))

    def _populate_store(self, container: Container, device_count: int, event_count: int) -> None:
        """Devices are numbered from 100000, agents from 2000, and the queue is 600."""
        container.accounts.initialize_store(HOST_ACTOR, "admin", PASSWORD, "Asia/Seoul", "KR")
        harness = StoreHarness(container)
        agents = [
            harness.create_entity(Agent, name=self.generate_word(), number=str(2000 + index)).id
            for index in range(10)
        ]
        queue = harness.create_entity(Queue, name="Support", number="600", members=agents)
        groups = [
            harness.create_entity(Group, name=f"Site {index}", queue=queue.id).id
            for index in range(max(2, device_count // DEVICES_PER_GROUP))
        ]
        harness.commit_commands(*self.build_device_commands(groups, device_count, 100_000))
        device_ids = sorted(device.id for device in harness.configuration.all(Device))
        while container.state.position < event_count:
            # Many small changes and a few large ones, as in a real log.
            edit_count = min(len(device_ids), 500 if self.random.random() < 0.05 else 1)
            objects = container.state.configuration.objects
            edited_ids = self.random.sample(device_ids, edit_count)
            harness.commit_commands(
                *(
                    make_update_command(objects[id], location=self.generate_word())
                    for id in edited_ids
                )
            )
        container.history_projection.catch_up()
        save_snapshot(container.store.event_store, container.state)
        container.database.fetch_all("VACUUM ANALYZE")
