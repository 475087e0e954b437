"""Compares searches and statistics over seeded calls with a row-by-row reference count."""

import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from api.container import open_container
from migrations.cdr.reader import parse_master_csv
from projections.calls.loading.loader import store_legs
from projections.calls.queries import search
from projections.calls.queries.filters import CallFilter
from tests.support.call_records import format_master_csv, make_cdr, make_unanswered_cdr, parse_utc
from tests.support.store_harness import HOST_ACTOR, StoreHarness

# These dates cover a month boundary and DST transitions in New York, Santiago (at midnight),
# Lord Howe (by 30 minutes) and Chatham (at 02:45).
BOUNDARY_DATES = [
    parse_utc(day) for day in ("2025-03-08", "2025-04-05", "2025-09-27", "2025-10-31", "2025-11-01")
]
ZONES = "Asia/Kathmandu America/New_York America/Santiago Australia/Lord_Howe Pacific/Chatham"
IDS = [UUID(int=number) for number in (1, 2, 3)]
NUMBERS = ["101", "102", "600", "0212345678", "0311112222"]
PARTIES = ["device", "group", "queue", "agent"]
BUCKET_KEY_FUNCTIONS = {
    "hour": lambda timestamp: f"{timestamp:%Y-%m-%dT%H}:00{timestamp.isoformat()[-6:]}",
    "day": lambda timestamp: f"{timestamp:%Y-%m-%d}",
    "month": lambda timestamp: f"{timestamp:%Y-%m}",
    "week_hour": lambda timestamp: f"{timestamp:%a %H}".lower(),
}


def draw_timestamp(rng):
    timestamp = rng.choice(BOUNDARY_DATES) + timedelta(seconds=rng.randrange(2 * 86_400))
    return rng.choice([timestamp, timestamp, timestamp.replace(minute=0, second=0)])


def draw_cdr(rng, number):
    talk_seconds = rng.randrange(100)
    fields = {
        "at": f"{draw_timestamp(rng):%Y-%m-%d %H:%M:%S}",
        "zone": "UTC",
        "src": rng.choice(NUMBERS),
        "dst": rng.choice(NUMBERS),
        "duration": talk_seconds + rng.randrange(15, 25),
    }
    return (
        make_cdr(number, billsec=talk_seconds, **fields)
        if rng.random() < 0.7
        else make_unanswered_cdr(number, **fields)
    )


@pytest.fixture(scope="module")
def seeded_calls(create_store):
    rng = random.Random(6)
    with open_container(create_store()) as container:
        for pbx_name in ("live", "old"):
            legs, _ = parse_master_csv(
                format_master_csv(*(draw_cdr(rng, number) for number in range(900))).encode(), "UTC"
            )
            for party in PARTIES if pbx_name == "live" else ():
                ids = rng.choices([*map(str, IDS), None], k=len(legs))
                legs = legs.with_columns(pl.Series(f"{party}_id", ids))
            with container.database.transaction() as connection:
                store_legs(connection, pbx_name, legs)
        yield (
            container,
            container.database.fetch_all("SELECT * FROM calls ORDER BY started_at DESC, id DESC"),
        )


def draw_filter(rng):
    since, until = sorted([draw_timestamp(rng), draw_timestamp(rng)])
    choices = {party: rng.choice(IDS) for party in PARTIES} | {
        "number": rng.choice(NUMBERS),
        "pbx": rng.choice(["live", "old"]),
        "outcome": rng.choice(["answered", "missed", "unanswered"]),
    }
    filter_fields = dict(rng.sample(sorted(choices.items()), rng.choice([0, 0, 1, 1, 1, 2])))
    return CallFilter(
        since=rng.choice([since, None]), until=rng.choice([until, None]), **filter_fields
    )


def filter_rows(rows, call_filter):
    return [
        row
        for row in rows
        if (call_filter.since or parse_utc("1971-01-01")) <= row["started_at"].astimezone(UTC)
        and row["started_at"].astimezone(UTC) < (call_filter.until or datetime.now(UTC))
        and call_filter.number in (None, row["caller"], row["dialled"], row["answered_by"])
        and all(getattr(call_filter, party) in (None, row[f"{party}_id"]) for party in PARTIES)
        and call_filter.pbx in (None, row["pbx"])
        and call_filter.outcome in (None, row["outcome"])
    ]


def compute_reference_statistics(rows, group_by, zone):
    counters = defaultdict(Counter)
    for row in rows:
        if group_by in BUCKET_KEY_FUNCTIONS:
            key = BUCKET_KEY_FUNCTIONS[group_by](row["started_at"].astimezone(ZoneInfo(zone)))
        elif not (key := row["pbx" if group_by == "pbx" else f"{group_by}_id"]):
            continue
        answered, offered = row["outcome"] == "answered", row["direction"] != "outbound"
        counters[str(key)].update(
            calls=1,
            answered=answered,
            missed=row["outcome"] == "missed",
            offered=offered,
            answered_promptly=answered and offered and row["wait_seconds"] <= 20,
            **{name: row[name] for name in ("wait_seconds", "talk_seconds", "billed_seconds")},
        )
    return {key: dict(counter) for key, counter in counters.items()}


@pytest.mark.parametrize("zone", ZONES.split())
def test_statistics_match_reference_across_dst_transitions(seeded_calls, zone):
    (container, rows), rng = seeded_calls, random.Random(zone)
    StoreHarness(container).update_entity(container.state.configuration.settings, time_zone=zone)
    queries = [(CallFilter(), group_by) for group_by in BUCKET_KEY_FUNCTIONS]
    queries += [
        (draw_filter(rng), group_by)
        for group_by in [*BUCKET_KEY_FUNCTIONS, "group", "queue", "agent", "pbx"] * 3
    ]

    for call_filter, group_by in queries:
        items = container.calls.get_statistics(HOST_ACTOR, call_filter, group_by).items

        expected = compute_reference_statistics(filter_rows(rows, call_filter), group_by, zone)
        measures = {name for counter in expected.values() for name in counter}
        assert {item.key: item.model_dump(include=measures) for item in items} == expected


def test_pages_contain_each_matching_call_once_with_exact_total(seeded_calls):
    (container, rows), rng = seeded_calls, random.Random(1)

    for call_filter in (draw_filter(rng) for _ in range(60)):
        expected = [row["id"] for row in filter_rows(rows, call_filter)]
        limit = len(expected) // 3 + 1
        pages = [container.calls.list_calls(HOST_ACTOR, call_filter, None, limit)]
        while pages[-1].next:
            pages.append(container.calls.list_calls(HOST_ACTOR, call_filter, pages[-1].next, limit))

        assert [call.id for page in pages for call in page.items] == expected
        assert {(page.total, page.exact) for page in pages} == {(len(expected), True)}


def test_only_row_by_row_total_is_capped(seeded_calls, monkeypatch):
    container, rows = seeded_calls
    monkeypatch.setattr(search, "MAX_EXACT_COUNT", 200)

    unfiltered_page, number_page = (
        container.calls.list_calls(HOST_ACTOR, CallFilter(number=number))
        for number in (None, "600")
    )

    assert (unfiltered_page.total, unfiltered_page.exact) == (len(rows), True)
    assert (number_page.total, number_page.exact) == (200, False)
