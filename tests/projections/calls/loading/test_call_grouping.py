"""Rows are legs, legs group into calls, and a call is answered only if a person answered."""

from contextlib import closing
from uuid import uuid4

import polars as pl
import pytest

from migrations.cdr.reader import parse_master_csv
from projections.calls.loading.call_grouping import aggregate_calls, assign_call_numbers
from projections.calls.loading.loader import LoadResult, assign_leg_ids, store_legs
from tests.support.call_records import (
    ALL_COLUMNS,
    CLASSIC_COLUMNS,
    CdrHarness,
    format_master_csv,
    make_cdr,
    make_unanswered_cdr,
    parse_utc,
)

FIRST_CALL_ID = "1740960000.1"


def select_calls(*records, fields, columns=ALL_COLUMNS):
    legs, rejects = parse_master_csv(
        format_master_csv(*records, columns=columns).encode(), "Asia/Seoul"
    )
    assert rejects.is_empty()
    return (
        aggregate_calls(assign_call_numbers(assign_leg_ids(legs.with_row_index("row"), 1, 1)))
        .select(fields)
        .rows()
    )


def test_two_rows_with_same_id_form_one_call():
    first_leg = make_cdr(1, billsec=20)
    second_leg = make_cdr(2, uniqueid=FIRST_CALL_ID, duration=40, billsec=40)

    rows = select_calls(first_leg, second_leg, fields=["legs", "talk_seconds"])

    assert rows == [(2, 60)]


def test_unanswered_legs_do_not_mark_answered_call_missed():
    unanswered_legs = [
        make_unanswered_cdr(
            call_number,
            linkedid=FIRST_CALL_ID,
            dstchannel=f"SIP/10{call_number}-0000000{call_number}",
        )
        for call_number in (1, 2)
    ]
    answered_leg = make_cdr(3, linkedid=FIRST_CALL_ID, dstchannel="SIP/103-00000003")

    assert select_calls(
        *unanswered_legs, answered_leg, fields=["outcome", "answered_by", "legs"]
    ) == [("answered", "103", 3)]


@pytest.mark.parametrize("channel", ["SIP/101-0000000a", "Local/101@from-queue-0000000a;1"])
def test_answered_by_comes_from_destination_channel(channel):
    rows = select_calls(
        make_cdr(dstchannel=channel), fields=["dialled", "answered_by", "wait_seconds"]
    )

    assert rows == [("600", "101", 5)]


def test_call_answered_only_by_queue_is_missed():
    queue_leg = make_cdr(lastapp="Queue", duration=45, billsec=45, dstchannel="")

    assert select_calls(queue_leg, fields=["outcome", "wait_seconds", "talk_seconds"]) == [
        ("missed", 45, 0)
    ]


def test_call_answered_by_voicemail_is_missed():
    assert select_calls(make_cdr(lastapp="VoiceMail"), fields=["outcome", "billed_seconds"]) == [
        ("missed", 20)
    ]


def test_cancelled_outbound_call_is_not_missed():
    # As FreePBX logs it: the caller is the company's own public number.
    cancelled = make_unanswered_cdr(
        9, dst="01098765432", dcontext="from-internal", channel="SIP/kim-0001"
    )
    unanswered_legs = [
        make_unanswered_cdr(
            call_number,
            linkedid=FIRST_CALL_ID,
            dstchannel=f"SIP/10{call_number}-0000000{call_number}",
        )
        for call_number in (1, 2, 3)
    ]

    rows = select_calls(cancelled, *unanswered_legs, fields=["direction", "outcome"])

    assert sorted(rows) == [("inbound", "missed"), ("outbound", "unanswered")]


def test_local_channel_pair_counts_once():
    local_channel = "Local/101@from-queue-00000001"
    queue_leg = make_cdr(
        1, lastapp="Queue", dstchannel=f"{local_channel};1", duration=50, billsec=50
    )
    phone_leg = make_cdr(
        2, "2025-03-03 09:00:20", linkedid=FIRST_CALL_ID, channel=f"{local_channel};2", duration=30
    )

    rows = select_calls(
        queue_leg, phone_leg, fields=["answered_by", "wait_seconds", "talk_seconds"]
    )

    assert rows == [("101", 30, 20)]


def test_legs_without_ids_group_by_channel():
    unanswered_leg = make_unanswered_cdr(1, dstchannel="SIP/102-00000002")

    assert select_calls(
        unanswered_leg, make_cdr(1), make_cdr(2), fields=["legs"], columns=CLASSIC_COLUMNS
    ) == [
        (2,),
        (1,),
    ]


def test_id_reused_days_later_starts_new_call():
    later_leg = make_cdr(2, "2025-03-09 09:00:00", linkedid=FIRST_CALL_ID)

    assert select_calls(make_cdr(1), later_leg, fields=["legs"]) == [(1,), (1,)]


def test_live_batches_extend_call_and_preserve_id_and_totals(container, tmp_path):
    cdr_harness, group, agent = CdrHarness(container, tmp_path), uuid4(), uuid4()

    def store_live_leg(leg, **attribution):
        legs, _ = parse_master_csv(format_master_csv(leg).encode(), "Asia/Seoul")
        legs = legs.with_columns(
            change=7, **{column: pl.lit(str(value)) for column, value in attribution.items()}
        )
        with closing(container.database.connect()) as connection:
            return store_legs(connection, "live", legs)

    answered_leg = make_cdr(2, "2025-03-03 09:00:25", linkedid=FIRST_CALL_ID)
    assert store_live_leg(make_unanswered_cdr(1), group_id=group) == LoadResult(imported=1, calls=1)
    [id] = cdr_harness.select_rows("id")
    assert store_live_leg(answered_leg, agent_id=agent) == LoadResult(imported=1)
    assert store_live_leg(answered_leg, agent_id=agent) == LoadResult(duplicates=1)

    assert cdr_harness.select_rows("id, outcome, group_id, agent_id, change") == [
        (id, "answered", group, agent, 7)
    ]
    assert cdr_harness.select_rows("legs") == [2]
    totals = container.database.fetch_all(
        "SELECT facet, at, calls, answered, missed, wait_seconds FROM call_totals "
        "WHERE minutes = 15 ORDER BY facet"
    )
    assert [tuple(row.values()) for row in totals] == [
        (facet, parse_utc("2025-03-03 00:00"), 1, 1, 0, 30) for facet in ("agent", "group", "pbx")
    ]
