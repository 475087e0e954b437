"""Call queries over HTTP, compared with equivalent SQL on a plain CDR table."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

import httpx2
import psycopg

from api.container import open_container
from api.settings import EnvironmentSettings
from benchmarks.cdr_generator import write_cdr_file
from benchmarks.cdr_import import load_baseline, run_import
from benchmarks.edits import make_edit_operation
from benchmarks.harness import (
    BenchmarkContext,
    BenchmarkResult,
    measure_median_seconds,
    measure_seconds,
)
from domain.model.kinds import Device, Group
from tests.support.call_records import format_master_csv, make_live_cdr, store_live_cdrs
from tests.support.servers import create_session_client, run_cli, serve_in_subprocess

YEAR_FILTER = {"since": "2025-01-01", "until": "2026-01-01"}
_DAILY_TOTALS_SQL = """
    SELECT calldate::date, count(*), count(*) FILTER (WHERE disposition = 'ANSWERED'),
        sum(duration), sum(billsec)
    FROM cdr WHERE calldate >= %(since)s AND calldate < %(until)s GROUP BY 1 ORDER BY 1"""


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    yield from _measure_imported_calls(context, 200_000 if context.quick else 2_000_000)
    yield from _measure_live_calls(context, 3000 if context.quick else 60_000)


def _make_get_operation(
    client: httpx2.Client, path: str, **query: object
) -> Callable[[], httpx2.Response]:
    return lambda: client.get(f"/api/{path}", params=query).raise_for_status()


def _measure_imported_calls(context: BenchmarkContext, row_count: int) -> Iterator[BenchmarkResult]:
    file = write_cdr_file(
        context.directory / "calls", "Master.csv", row_count, context.random.randrange(10**6)
    )
    load_baseline(baseline_url := context.create_database(), file)
    run_import(settings := context.create_store(100), file, "old", row_count)
    file.unlink()
    with (
        open_container(settings) as container,
        psycopg.connect(baseline_url, autocommit=True) as connection,
    ):
        container.database.fetch_all("VACUUM ANALYZE")
        connection.execute("VACUUM ANALYZE")
        group_by_seconds = measure_median_seconds(
            lambda: connection.execute(_DAILY_TOTALS_SQL, YEAR_FILTER).fetchall(), 5, 1
        )
        call_rows = container.database.fetch_all(
            "SELECT call_key FROM calls LIMIT %s", [row_count // 200]
        )
    with serve_in_subprocess(settings) as (_, address):
        client = create_session_client(address)
        get_daily_stats = _make_get_operation(client, "calls/stats", by="day", **YEAR_FILTER)
        assert len(get_daily_stats().json()["items"]) == 365
        label = f"A year's daily statistics of {row_count:,} rows"
        yield BenchmarkResult(
            label, measure_median_seconds(get_daily_stats), group_by_seconds, "GROUP BY", 1 / 20
        )
        heat_map_seconds = measure_median_seconds(
            _make_get_operation(client, "calls/stats", by="week_hour", **YEAR_FILTER), 10
        )
        yield BenchmarkResult(
            "The same year as a heat map", heat_map_seconds, group_by_seconds, "the daily GROUP BY"
        )

        first_page_seconds = measure_median_seconds(_make_get_operation(client, "calls"))
        yield BenchmarkResult("The first page of calls, with its total", first_page_seconds)
        cursor = _make_get_operation(client, "calls", until="2025-01-15")().json()["next"]
        deep_page_seconds = measure_median_seconds(
            _make_get_operation(client, "calls", after=cursor)
        )
        yield BenchmarkResult(
            "A page 96% of the way down",
            deep_page_seconds,
            first_page_seconds,
            "the first page",
            1.2,
        )
        caller = _make_get_operation(client, "calls", number="600")().json()["items"][0]["caller"]
        for label, number in (("an outside caller", caller), ("a busy queue's number", "600")):
            search_seconds = measure_median_seconds(
                _make_get_operation(client, "calls", number=number)
            )
            yield BenchmarkResult(
                f"The calls of {label}", search_seconds, first_page_seconds, "the first page"
            )
        export_calls = _make_get_operation(client, "calls/export", until="2025-02-01")
        exported_count = export_calls().text.count("\n")
        yield BenchmarkResult(
            "Export as CSV", exported_count / measure_seconds(export_calls), unit="calls/s"
        )
    yield from _measure_recording_imports(context, settings, [row["call_key"] for row in call_rows])


def _measure_recording_imports(
    context: BenchmarkContext, settings: EnvironmentSettings, call_keys: list[str]
) -> Iterator[BenchmarkResult]:
    def measure_import(selected_keys: list[str]) -> float:
        directory = context.directory / f"monitor-{len(selected_keys)}"
        directory.mkdir()
        for call_key in selected_keys:
            (directory / f"{call_key}.wav").write_bytes(context.random.randbytes(16_000))
        return measure_seconds(
            lambda: run_cli(settings, "recordings", "import", directory).check_returncode()
        )

    small_count = len(call_keys) // 10
    small_seconds, large_seconds = (
        measure_import(call_keys[:small_count]),
        measure_import(call_keys),
    )
    yield BenchmarkResult(
        f"Import {len(call_keys):,} recordings",
        large_seconds,
        small_seconds,
        f"{small_count:,} of them",
        10,
    )


def _measure_live_calls(context: BenchmarkContext, call_count: int) -> Iterator[BenchmarkResult]:
    (directory := context.directory / "cdr-csv").mkdir()
    settings, now = context.create_store(1000, cdr_dir=directory), datetime.now(UTC)
    with open_container(settings) as container:
        devices = list(container.state.configuration.all(Device))
        group = next(container.state.configuration.all(Group))
        start_times = (now - timedelta(days=29) * index / call_count for index in range(call_count))
        store_live_cdrs(
            container,
            *(
                make_live_cdr(context.random.choice(devices), *index_and_start)
                for index_and_start in enumerate(start_times)
            ),
        )
        container.database.fetch_all("VACUUM ANALYZE")
    with serve_in_subprocess(settings) as (_, address):
        client = create_session_client(address)
        edit_seconds = measure_median_seconds(make_edit_operation(context, client))
        command = {"op": "update", "kind": "group", "id": str(group.id)}
        plan_body = {"commands": [command | {"fields": {"recording": True}}]}
        get_rerouted_calls = _make_get_operation(
            client, f"plans/{client.post('/api/plans', json=plan_body).json()['id']}/calls"
        )
        assert get_rerouted_calls().json()["rerouted"]
        label = f"Try one group's plan on {call_count:,} recent calls"
        yield BenchmarkResult(
            label, measure_median_seconds(get_rerouted_calls), edit_seconds, "one plain edit"
        )

        get_newest_call, call_indexes = (
            _make_get_operation(client, "calls", limit=1),
            iter(range(call_count, call_count + 100)),
        )

        def append_call_and_wait() -> None:
            with (directory / "Master.csv").open("a") as file:
                file.write(
                    format_master_csv(
                        make_live_cdr(devices[0], previous_total := next(call_indexes), now)
                    )
                )
            while get_newest_call().json()["total"] == previous_total:
                time.sleep(0.01)

        yield BenchmarkResult(
            "From a line in Master.csv to the list of calls",
            measure_median_seconds(append_call_and_wait, 15),
        )
