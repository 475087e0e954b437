from uuid import uuid4

import pytest

from domain.changes.cards import build_card_rows
from domain.changes.edits import Edit


def render_card_rows(kind, before, after, names=None):
    edit = Edit(op="update", kind=kind, id=uuid4(), revision=2, name="", before=before, after=after)
    rows = build_card_rows(edit, (names or {}).get)
    return [(str(row.label), str(row.before), str(row.after)) for row in rows]


def make_holiday(day):
    start, end = (f"2027-03-{n:02}T00:00:00" for n in (day, day + 1))
    return {"name": "Feast", "start": start, "end": end, "active": True}


def test_reference_is_shown_by_name():
    partner_id = uuid4()

    assert render_card_rows(
        "group", {"partner": None}, {"partner": str(partner_id)}, {partner_id: "NightWatch"}
    ) == [("Partner", "(none)", "NightWatch")]


def test_long_list_shows_only_differences():
    days = [make_holiday(day) for day in range(1, 21)]

    assert render_card_rows("timetable", {"dated": days[:-1]}, {"dated": days}) == [
        ("Dated periods", "19 unchanged", "Feast 2027-03-20, 19 unchanged")
    ]


def test_reordered_long_list_is_shown_completely():
    days = [make_holiday(day) for day in range(1, 21)]

    ((_, before, after),) = render_card_rows("timetable", {"dated": days}, {"dated": days[::-1]})

    assert before.startswith("Feast 2027-03-01") and after.startswith("Feast 2027-03-20")


def test_password_is_never_shown():
    assert render_card_rows(
        "device", {"credential": str(uuid4())}, {"credential": str(uuid4())}
    ) == [("Password", "(hidden)", "(replaced)")]


@pytest.mark.parametrize(("offset", "zone"), [("Z", "UTC"), ("+09:00", "UTC+09:00")])
def test_override_shows_utc_offset(offset, zone):
    night = {"start": f"2027-03-01T09:00:00{offset}", "end": f"2027-03-01T23:00:00{offset}"}

    ((_, _, after),) = render_card_rows(
        "group", {"overrides": []}, {"overrides": [night | {"partner": None}]}
    )

    assert after == f"2027-03-01 09:00 – 2027-03-01 23:00 {zone} to the queue"
