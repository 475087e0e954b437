"""Three-way merges of list fields."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.changes.merging import MergeConflictError, merge_field_value
from domain.model.kinds import Queue, Timetable

MEMBER_LISTS = st.sets(st.sampled_from("abcdef")).map(sorted)


def make_weekly(day, start):
    return {"days": [day], "start": start, "end": "18:00"}


def make_dated(first_day, end_day, name=""):
    start, end = (f"2027-05-0{day}T00:00:00" for day in (first_day, end_day))
    return {"name": name, "start": start, "end": end, "active": True}


@given(MEMBER_LISTS, MEMBER_LISTS, MEMBER_LISTS)
def test_merge_has_the_additions_and_removals_of_both_sides(base, ours, theirs):
    merged = merge_field_value(Queue, "members", base, ours, theirs)

    added = {*ours, *theirs} - {*base}
    assert sorted(merged) == sorted({*base} & {*ours} & {*theirs} | added)


def test_inserted_member_keeps_its_position():
    assert merge_field_value(Queue, "members", [*"ab"], [*"xab"], [*"aby"]) == [*"xaby"]


@pytest.mark.parametrize(
    ("model", "name", "base", "ours", "theirs"),
    [
        (Queue, "ring_seconds", 15, 20, 25),
        (Queue, "members", [*"ab"], [*"ba"], [*"abc"]),
        (Timetable, "weekly", [], [make_weekly("mon", "08:00")], [make_weekly("mon", "09:00")]),
        (Timetable, "dated", [], [make_dated(1, 3)], [make_dated(2, 4)]),
        (Timetable, "dated", [make_dated(1, 2)], [make_dated(1, 2, "May Day")], []),
    ],
)
def test_overlapping_changes_conflict(model, name, base, ours, theirs):
    with pytest.raises(MergeConflictError):
        merge_field_value(model, name, base, ours, theirs)
