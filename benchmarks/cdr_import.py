"""CDR import: the whole `switchbook cdr import` process, compared with psql's COPY."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psycopg

from api.settings import EnvironmentSettings
from benchmarks.cdr_generator import FORMATTERS, MASTER_COLUMNS, TIME_ZONE, write_cdr_file
from benchmarks.harness import BenchmarkContext, BenchmarkResult, measure_seconds
from store.executables import find_postgres_program
from tests.support.postgres import start_unsupervised_cluster
from tests.support.servers import SWITCHBOOK_COMMAND, build_environment

_COLUMN_TYPES = {"start": "timestamp", "answer": "timestamp", "end": "timestamp"}
_COLUMN_TYPES |= {"duration": "integer", "billsec": "integer"}
# A child inherits its parent's peak memory, so a small intermediate process measures it.
_PEAK_MEMORY_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def load_baseline(url: str, master_path: Path) -> float:
    """Return the seconds to copy `master_path` into an indexed 18-column `cdr` table."""
    columns = (f'"{name}" {_COLUMN_TYPES.get(name, "text")}' for name in MASTER_COLUMNS)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLE cdr ({', '.join(columns)})")
        connection.execute("ALTER TABLE cdr RENAME start TO calldate")
        for column in ("calldate", "src", "dst", "uniqueid"):
            connection.execute(f"CREATE INDEX ON cdr ({column})")
    copy_command = f"\\copy cdr FROM '{master_path}' (FORMAT csv, FORCE_NULL (answer))"
    command = [find_postgres_program("psql", "*"), "-Xq", "-d", url, "-c", copy_command]
    return measure_seconds(lambda: subprocess.run(command, check=True))


def run_import(
    settings: EnvironmentSettings, file: Path, pbx_name: str, min_imported_count: int
) -> tuple[float, float]:
    """Import `file`, and return the elapsed seconds and the peak memory in megabytes."""
    arguments = ["cdr", "import", str(file), "--pbx", pbx_name, "--time-zone", TIME_ZONE, "--json"]
    command = [sys.executable, "-c", _PEAK_MEMORY_SCRIPT, *SWITCHBOOK_COMMAND, *arguments]
    output: list[bytes] = []
    seconds = measure_seconds(
        lambda: output.extend(
            subprocess.check_output(command, env=build_environment(settings)).splitlines()
        )
    )
    report = json.loads(output[0])
    assert report["imported"] >= min_imported_count and not report["rejected"], report
    return seconds, int(output[1]) / 1024


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    """Compare a first import with `psql \\copy`, on the embedded and on a stock server."""
    row_count = _get_row_count(context)
    seed, path = context.random.randrange(10**6), context.directory / "calls"
    master_path = write_cdr_file(path, "Master.csv", row_count, seed)
    seconds, baseline = _measure_import_and_copy(context, master_path, row_count)
    yield BenchmarkResult(
        f"Import {row_count:,} Master.csv rows", seconds, baseline, "psql \\copy", 0.5
    )
    with start_unsupervised_cluster(context.directory / "replicable") as cluster:
        replica_context = BenchmarkContext(
            cluster.url, context.directory / "other", seed, context.quick
        )
        label = "The same on a server with `wal_level=replica`"
        yield BenchmarkResult(
            label,
            *_measure_import_and_copy(replica_context, master_path, row_count),
            "psql \\copy",
            0.5,
        )
    path.unlink()


def run_scaling(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    """Compare other sizes, periods and formats with a first import of Master.csv."""
    row_count = _get_row_count(context)
    seed, path = context.random.randrange(10**6), context.directory / "calls"

    def import_into_empty_store(
        file: Path, row_count: int
    ) -> tuple[EnvironmentSettings, float, float]:
        context.drop_databases()
        return (settings := context.create_store(100)), *run_import(
            settings, file, "old", row_count
        )

    master_path = write_cdr_file(path, "Master.csv", row_count, seed)
    settings, seconds, peak_megabytes = import_into_empty_store(master_path, row_count)
    yield _build_memory_result(peak_megabytes)
    duplicate_seconds, peak_megabytes = run_import(settings, master_path, "old", 0)
    yield BenchmarkResult(
        "The same again, all duplicates", duplicate_seconds, seconds, "the first time"
    )
    yield _build_memory_result(peak_megabytes)
    for label, days in (("five years", 1826), ("one month", 28)):
        _, import_seconds, _ = import_into_empty_store(
            write_cdr_file(path, "Master.csv", row_count, seed, days), row_count
        )
        yield BenchmarkResult(f"As many rows over {label}", import_seconds, seconds, "one year")

    large_row_count = row_count * (2 if context.quick else 10)
    settings, large_seconds, peak_megabytes = import_into_empty_store(
        write_cdr_file(path, "Master.csv", large_row_count, seed), large_row_count
    )
    yield BenchmarkResult(
        f"Import {large_row_count:,} rows",
        large_seconds,
        seconds,
        f"{row_count:,} rows",
        1.2 * large_row_count / row_count,
    )
    yield _build_memory_result(peak_megabytes)
    # Other calls of the same PBX. One in a thousand may happen to repeat a stored one.
    for period, first_day in (("the next year", 365), ("those very months", 0)):
        additional_path = write_cdr_file(
            path, "Master.csv", row_count, seed + 1, first_day=first_day
        )
        append_seconds, peak_megabytes = run_import(
            settings, additional_path, "old", row_count - row_count // 1000
        )
        yield BenchmarkResult(
            f"Import {row_count:,} more rows into {period}",
            append_seconds,
            seconds,
            "an empty store",
        )
        yield _build_memory_result(peak_megabytes)

    small_row_count, master_csv_seconds = row_count // 4, None
    for format in FORMATTERS:
        _, import_seconds, _ = import_into_empty_store(
            write_cdr_file(path, format, small_row_count, seed), small_row_count
        )
        if master_csv_seconds:
            yield BenchmarkResult(
                f"Import {small_row_count:,} rows: {format}",
                import_seconds,
                master_csv_seconds,
                "Master.csv",
                3,
            )
        master_csv_seconds = master_csv_seconds or import_seconds
    path.unlink()


def _get_row_count(context: BenchmarkContext) -> int:
    return 200_000 if context.quick else 2_000_000


def _build_memory_result(megabytes: float) -> BenchmarkResult:
    return BenchmarkResult("Its peak memory", megabytes, 1024, "1 GB", 1, unit="MB")


def _measure_import_and_copy(
    context: BenchmarkContext, master_path: Path, row_count: int
) -> tuple[float, float]:
    """Return the median seconds of five imports and five copies, alternated on an idle server."""
    import_timings, copy_timings = [], []
    for _ in range(5):
        context.drop_databases()
        copy_timings.append(load_baseline(context.create_database(), master_path))
        context.drop_databases()
        import_timings.append(
            run_import(context.create_store(100), master_path, "old", row_count)[0]
        )
    return statistics.median(import_timings), statistics.median(copy_timings)
