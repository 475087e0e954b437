from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from api.workers import run_call_workers
from application.calls.purge_scheduler import PurgeScheduler
from application.calls.purges import PurgeService
from projections.calls.queries.filters import CallFilter
from projections.history.search import ChangeFilter
from tests.support.call_records import (
    CdrHarness,
    format_master_csv,
    make_cdr,
    make_live_cdr,
    parse_utc,
    store_live_cdrs,
)
from tests.support.servers import wait_until
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

CUTOFF = parse_utc("2025-03-10")


@pytest.fixture
def settings(settings, tmp_path):
    (tmp_path / "monitor").mkdir()
    return settings.model_copy(update={"recordings_dir": tmp_path / "monitor"})


@pytest.fixture
def retention_days(clock):
    """Set `clock` so that the returned retention period has its cutoff at CUTOFF."""
    clock.offset = parse_utc("2025-04-09 12:00") - datetime.now(UTC)
    return 30


def make_recorded_cdr(harness, call_number, at, **overrides):
    (harness.container.settings.recordings_dir / f"{call_number}.wav").write_bytes(bytes(100))
    return make_live_cdr(
        harness.gate, call_number, at, notes=f";recording={call_number}.wav", **overrides
    )


def confirm_and_purge(store, recording_storage, retention_days):
    scheduler = PurgeScheduler(store, recording_storage, retention_days)
    scheduler.purge_or_defer()
    purges = PurgeService(store)
    for pending in purges.list_pending_purges(HOST_ACTOR):
        purges.confirm_purge(HOST_ACTOR, API_SOURCE, pending.id)
        scheduler.purge_or_defer()


def list_recording_names(container):
    return sorted(path.name for path in container.settings.recordings_dir.iterdir())


def test_purge_deletes_calls_legs_totals_and_recordings_and_logs_change(
    container, harness, retention_days
):
    leg_before_cutoff = make_recorded_cdr(harness, 2, CUTOFF - timedelta(seconds=10))
    later_leg = make_recorded_cdr(
        harness, 3, CUTOFF + timedelta(seconds=15), linkedid=leg_before_cutoff["linkedid"]
    )
    old_cdr, new_cdr = (
        make_recorded_cdr(harness, 1, parse_utc("2025-01-05")),
        make_recorded_cdr(harness, 4, CUTOFF),
    )
    store_live_cdrs(container, old_cdr, leg_before_cutoff, later_leg, new_cdr)
    (container.settings.recordings_dir / "someone-elses.wav").touch()

    confirm_and_purge(container.store, container.recording_storage, retention_days)
    confirm_and_purge(container.store, container.recording_storage, retention_days)

    page = container.calls.list_calls(HOST_ACTOR, CallFilter())
    assert [call.started_at for call in page.items] == [CUTOFF]
    assert container.calls.get_statistics(HOST_ACTOR, CallFilter(), "group").overall.calls == 1
    assert len(container.database.fetch_all("TABLE legs")) == 1
    assert list_recording_names(container) == ["4.wav", "someone-elses.wav"]
    (change,) = container.history.list_changes(
        HOST_ACTOR, ChangeFilter(source="system", actor="switchbook")
    ).items
    assert "older than 30 days. Calls: 2. Recordings: 3." in str(change.note.text)


def test_imported_recording_is_kept_while_newer_call_shares_content(
    container, retention_days, tmp_path
):
    cdr_harness, directory = CdrHarness(container, tmp_path), tmp_path / "old"
    directory.mkdir()
    for name, audio in {"1": b"a", "2": b"b", "3": b"b"}.items():
        (directory / f"{name}.wav").write_bytes(audio * 100)
    starts = {1: "2025-02-01 09:00:00", 2: "2025-03-01 09:00:00", 3: "2025-04-01 09:00:00"}
    cdr_harness.import_files(
        format_master_csv(
            *(
                make_cdr(call_number, at, userfield=f"audio:{call_number}.wav")
                for call_number, at in starts.items()
            )
        )
    )
    container.recording_imports.import_recordings(HOST_ACTOR, directory)

    confirm_and_purge(container.store, container.recording_storage, retention_days)

    assert [
        copy.read_bytes()[:1]
        for copy in container.recording_storage.import_directory.rglob("*.wav")
    ] == [b"b"]
    assert len(list(directory.iterdir())) == 3
    assert [
        (month.month, month.matches)
        for month in cdr_harness.imports.reconcile_with_imports(HOST_ACTOR)
    ] == [("2025-04", True)]


def test_partially_purged_month_reconciles(container, retention_days, tmp_path):
    cdr_harness = CdrHarness(container, tmp_path)
    call_dates = ("02-20", "03-05", "03-15", "03-20", "03-06")
    rows = [
        make_cdr(call_number, f"2025-{day} 09:00:00") for call_number, day in enumerate(call_dates)
    ]

    def reconcile_months():
        return [
            (month.month, month.store.rows, month.matches)
            for month in cdr_harness.imports.reconcile_with_imports(HOST_ACTOR)
        ]

    first_import = cdr_harness.import_files(format_master_csv(*rows[:3]))
    interrupted_import = cdr_harness.import_files(format_master_csv(rows[4]))
    container.database.fetch_all(
        "DELETE FROM cdr_tallies WHERE import_id = %s", [interrupted_import.id]
    )
    mark_running_sql = "UPDATE cdr_imports SET state = 'running', report = NULL, change = NULL"
    container.database.fetch_all(f"{mark_running_sql} WHERE id = %s", [interrupted_import.id])
    confirm_and_purge(container.store, container.recording_storage, retention_days)
    cdr_harness.import_files(format_master_csv(rows[3]))
    assert reconcile_months() == [("2025-03", 2, True)]

    cdr_harness.imports.roll_back_import(HOST_ACTOR, first_import.id)
    assert reconcile_months() == [("2025-03", 1, True)]


def test_recording_on_other_node_is_purged_by_that_node(container, harness, retention_days):
    store_live_cdrs(container, make_recorded_cdr(harness, 1, parse_utc("2025-01-05")))

    confirm_and_purge(
        container.store,
        replace(container.recording_storage, node="web", live_directory=None),
        retention_days,
    )
    assert list_recording_names(container) == ["1.wav"]

    PurgeScheduler(container.store, container.recording_storage, retention_days).purge_or_defer()
    assert list_recording_names(container) == []


def test_purge_runs_only_when_retention_days_is_set(container, harness):
    store_live_cdrs(container, make_recorded_cdr(harness, 1, parse_utc("2020-01-05")))
    with run_call_workers(container):
        pass
    assert list_recording_names(container) == ["1.wav"]

    container.settings = container.settings.model_copy(update={"retention_days": 365})
    with run_call_workers(container):
        wait_until(lambda: container.purges.list_pending_purges(HOST_ACTOR))
    assert list_recording_names(container) == ["1.wav"]

    (pending,) = container.purges.list_pending_purges(HOST_ACTOR)
    container.purges.confirm_purge(HOST_ACTOR, API_SOURCE, pending.id)
    with run_call_workers(container):
        wait_until(lambda: not container.calls.list_calls(HOST_ACTOR, CallFilter()).total)
    assert list_recording_names(container) == []
