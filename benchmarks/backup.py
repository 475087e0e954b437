"""Backup and restore, compared with the PostgreSQL programs that they wrap."""

import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime

from benchmarks.harness import BenchmarkContext, BenchmarkResult, measure_seconds
from store.backup.archive import open_backup
from store.backup.restore import restore_backup
from store.backup.save import save_backup
from store.executables import find_postgres_program


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    backup_path, dump_path = context.directory / "store.backup", context.directory / "bare.dump"
    size_label = f"{context.max_events:,} events"

    def measure_program(name: str, url: str, *arguments: object) -> float:
        command = [
            str(argument) for argument in (find_postgres_program(name).path, "-d", url, *arguments)
        ]
        return measure_seconds(lambda: subprocess.run(command, check=True))

    def restore_database(url: str) -> None:
        with open_backup(backup_path) as backup:
            restore_backup(backup, url, context.directory / "restored")

    with context.open_harness(context.max_devices, context.max_events) as harness:
        database, data_directory, now = (
            harness.container.database,
            harness.container.settings.data,
            datetime.now(UTC),
        )
        backup_seconds = measure_seconds(
            lambda: save_backup(
                database, data_directory, backup_path, now, with_key=True, overwrite=True
            )
        )
        baseline = measure_program("pg_dump", database.url, "-Fc", "-f", dump_path)
    yield BenchmarkResult(
        f"backup, {size_label}", backup_seconds, baseline, "pg_dump with its defaults"
    )

    empty_url = context.create_database()
    baseline = measure_program("pg_restore", context.create_database(), dump_path)
    yield BenchmarkResult(
        f"restore and analyse, {size_label}",
        measure_seconds(lambda: restore_database(empty_url)),
        baseline,
        "pg_restore",
    )
