"""Which purges run automatically, and which wait for an admin."""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from application.calls.purge_scheduler import PurgeScheduler
from application.calls.retention import compute_cutoff, execute_purge, measure_purge
from domain.errors import ConflictError
from projections.calls.queries.filters import CallFilter
from tests.support.call_records import make_live_cdr, parse_utc, store_live_cdrs
from tests.support.servers import run_cli
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

START_TIME = parse_utc("2025-04-09 12:00")


@pytest.fixture
def settings(settings, tmp_path):
    return settings.model_copy(update={"recordings_dir": tmp_path})


class RetentionFixture:
    """One recorded call on each of the 40 days before START_TIME, and a fake monotonic clock."""

    def __init__(self, harness, clock):
        self.harness, self.container, self.clock = harness, harness.container, clock
        self.monotonic_seconds, self._call_numbers = 0, count(1)
        clock.offset = START_TIME - datetime.now(UTC)
        self.add_calls(*range(1, 41))
        self.restart_server(30)

    def add_calls(self, *ages_in_days):
        records = []
        for age, number in zip(ages_in_days, self._call_numbers, strict=False):
            (self.container.settings.recordings_dir / f"{number}.wav").write_bytes(bytes(100))
            started_at = START_TIME - timedelta(days=age)
            notes = f";recording={number}.wav"
            records.append(make_live_cdr(self.harness.gate, number, started_at, notes=notes))
        store_live_cdrs(self.container, *records)

    def restart_server(self, retention_days):
        self.scheduler = PurgeScheduler(
            self.container.store,
            self.container.recording_storage,
            retention_days,
            lambda: self.monotonic_seconds,
        )
        self.scheduler.purge_or_defer()

    def run_for_one_day(self):
        self.clock.advance(days=1)
        self.monotonic_seconds += 86_400
        self.scheduler.purge_or_defer()

    def list_pending(self):
        return self.container.purges.list_pending_purges(HOST_ACTOR)

    def describe_pending(self):
        return [
            (purge.reason, purge.call_count, purge.recording_count) for purge in self.list_pending()
        ]

    def confirm_and_purge(self):
        (pending,) = self.list_pending()
        self.container.purges.confirm_purge(HOST_ACTOR, API_SOURCE, pending.id)
        self.scheduler.purge_or_defer()

    def count_calls_and_files(self):
        file_count = len(list(self.container.settings.recordings_dir.glob("*.wav")))
        return self.container.calls.list_calls(HOST_ACTOR, CallFilter()).total, file_count


@pytest.fixture
def unconfirmed_retention(harness, clock):
    return RetentionFixture(harness, clock)


@pytest.fixture
def confirmed_retention(unconfirmed_retention):
    unconfirmed_retention.confirm_and_purge()
    return unconfirmed_retention


def test_first_purge_waits_and_daily_purges_then_run_automatically(unconfirmed_retention):
    assert unconfirmed_retention.describe_pending() == [("first", 10, 10)]
    assert unconfirmed_retention.count_calls_and_files() == (40, 40)

    unconfirmed_retention.confirm_and_purge()
    for expected_count in range(29, 19, -1):
        unconfirmed_retention.run_for_one_day()
        assert unconfirmed_retention.count_calls_and_files() == (expected_count, expected_count)
    assert unconfirmed_retention.list_pending() == []


def test_shortened_retention_waits_even_in_steps_of_one_day(confirmed_retention):
    for retention_days in (29, 28, 27, 3):
        confirmed_retention.restart_server(retention_days)
        expired_count = 30 - retention_days
        assert confirmed_retention.describe_pending() == [
            ("shortened", expired_count, expired_count)
        ]
    assert confirmed_retention.count_calls_and_files() == (30, 30)

    confirmed_retention.restart_server(30)
    assert confirmed_retention.list_pending() == []


def test_returning_from_longer_retention_waits(confirmed_retention):
    confirmed_retention.restart_server(365)
    confirmed_retention.run_for_one_day()
    confirmed_retention.restart_server(30)

    assert confirmed_retention.describe_pending() == [("shortened", 1, 1)]


def test_clock_jump_waits_and_purging_resumes_once_corrected(confirmed_retention, clock):
    clock.advance(days=400)
    confirmed_retention.restart_server(30)
    assert confirmed_retention.describe_pending() == [("skipped_days", 30, 30)]

    clock.advance(days=-400)
    confirmed_retention.run_for_one_day()
    assert confirmed_retention.list_pending() == []
    assert confirmed_retention.count_calls_and_files() == (29, 29)


@pytest.mark.parametrize("restarts", [False, True])
def test_small_clock_steps_stop_at_tolerance(confirmed_retention, clock, restarts):
    for _ in range(20):
        clock.advance(hours=12)
        confirmed_retention.restart_server(
            30
        ) if restarts else confirmed_retention.scheduler.purge_or_defer()

    assert confirmed_retention.count_calls_and_files() == (27, 27)
    assert confirmed_retention.describe_pending() == [("skipped_days", 7, 7)]


def test_repeated_downtime_does_not_accumulate(confirmed_retention, clock):
    for _ in range(2):
        clock.advance(days=2)
        confirmed_retention.restart_server(30)
        assert confirmed_retention.list_pending() == []
        for _ in range(20):
            confirmed_retention.run_for_one_day()

    assert confirmed_retention.count_calls_and_files() == (0, 0)


def test_calls_loaded_from_before_previous_cutoff_wait(confirmed_retention):
    confirmed_retention.add_calls(100, 200)
    confirmed_retention.scheduler.purge_or_defer()
    assert confirmed_retention.describe_pending() == [("backlog", 2, 2)]

    confirmed_retention.confirm_and_purge()
    assert confirmed_retention.count_calls_and_files() == (30, 30)


def test_confirmation_is_rejected_after_counts_change(unconfirmed_retention, container):
    (outdated,) = unconfirmed_retention.list_pending()
    unconfirmed_retention.add_calls(100)

    for _ in ("before the next check", "after it"):
        with pytest.raises(ConflictError, match="counts have changed"):
            container.purges.confirm_purge(HOST_ACTOR, API_SOURCE, outdated.id)
        unconfirmed_retention.scheduler.purge_or_defer()
    assert unconfirmed_retention.count_calls_and_files() == (41, 41)


def test_confirmation_does_not_cover_calls_loaded_after_it(unconfirmed_retention, container):
    container.purges.confirm_purge(
        HOST_ACTOR, API_SOURCE, unconfirmed_retention.list_pending()[0].id
    )
    unconfirmed_retention.add_calls(100)
    unconfirmed_retention.scheduler.purge_or_defer()

    assert unconfirmed_retention.count_calls_and_files() == (41, 41)
    assert unconfirmed_retention.describe_pending() == [("backlog", 11, 11)]


def test_purge_skips_calls_loaded_after_measurement(unconfirmed_retention, container):
    cutoff = compute_cutoff(START_TIME, 30)
    with container.database.connect() as connection:
        scope = measure_purge(connection, cutoff, cutoff, 0)
    unconfirmed_retention.add_calls(100)

    with container.database.connect() as connection, connection.transaction():
        assert not execute_purge(
            container.store, connection, container.recording_storage, scope, 30
        )
    assert unconfirmed_retention.count_calls_and_files() == (41, 31)


def test_api_lists_and_confirms_purge_once(unconfirmed_retention, admin):
    (pending,) = admin.get("/api/calls/purges").json()["items"]
    assert (pending["call_count"], pending["total_call_count"]) == (10, 40)
    url = f"/api/calls/purges/{pending['id']}/confirm"

    change = admin.post(url).json()

    assert change["actor"]["name"] == "admin"
    expected = {"before": "2025-03-10T00:00:00+00:00", "days": 30, "calls": 10, "recordings": 10}
    assert change["details"] == expected
    assert admin.post(url).status_code == 409


def test_command_line_lists_and_confirms_purge(unconfirmed_retention, settings):
    output = run_cli(settings, "calls", "purge").stdout
    assert "Calls: 10 of 40. Recordings: 10." in output

    result = run_cli(settings, "calls", "purge", "--confirm", output.split()[-1])
    unconfirmed_retention.scheduler.purge_or_defer()

    assert result.returncode == 0, result.stderr
    assert unconfirmed_retention.count_calls_and_files() == (30, 30)
