"""When a partner is on duty."""

from datetime import UTC, datetime

import pytest

from domain.errors import InvalidInputError
from tests.support.domain_harness import parse_local_time


@pytest.fixture
def is_on_duty(domain_harness):
    domain_harness.assign_night_partner()

    def is_partner_first_stop(timestamp):
        timestamp = parse_local_time(timestamp) if isinstance(timestamp, str) else timestamp
        return domain_harness.get_route_path("Gate", "0", timestamp)[0] == "NightWatch"

    return is_partner_first_stop


@pytest.mark.parametrize(
    ("timestamp", "expected"),
    [
        ("2027-03-06T02:00", True),  # Saturday
        ("2027-03-02T08:59:59", True),  # Tuesday
        ("2027-03-01T18:00", True),
        ("2027-03-01T17:59:59", False),
        ("2027-03-01T02:00", False),  # Monday
        ("2027-03-02T09:00", False),
        ("2027-03-06T18:00", False),
    ],
)
def test_overnight_hours_belong_to_start_day(is_on_duty, timestamp, expected):
    assert is_on_duty(timestamp) is expected


def test_dated_period_spans_months_and_years_without_repeating(domain_harness, is_on_duty):
    golden_week = {"start": "2027-04-29T00:00", "end": "2027-05-06T00:00"}
    new_year = {"start": "2027-12-30T00:00", "end": "2028-01-03T00:00"}
    domain_harness.update_entity("Nights", weekly=[], dated=[golden_week, new_year])

    active_days = ["2027-04-29", "2027-05-01", "2027-05-05", "2027-12-31", "2028-01-02"]
    inactive_days = [
        "2027-04-05",
        "2027-05-30",
        "2028-04-30",
        "2027-01-01",
        "2028-12-31",
        "2028-01-03",
    ]
    assert [day for day in active_days + inactive_days if is_on_duty(f"{day}T12:00")] == active_days


def test_single_date_covers_whole_local_day(domain_harness, is_on_duty):
    domain_harness.update_entity("Nights", weekly=[], dated=[{"start": "2027-05-05"}])

    timestamps = [
        "2027-05-04T23:59:59",
        "2027-05-05T00:00",
        "2027-05-05T23:59:59",
        "2027-05-06T00:00",
    ]
    assert [is_on_duty(timestamp) for timestamp in timestamps] == [False, True, True, False]


def test_hours_use_timetable_zone_across_dst_transition(domain_harness, is_on_duty):
    assert is_on_duty(datetime(2027, 3, 3, 9, tzinfo=UTC))
    assert not is_on_duty(datetime(2027, 3, 3, 8, 59, tzinfo=UTC))

    domain_harness.update_entity("Nights", time_zone="America/New_York")
    before, after = (datetime(2027, 11, day, 22, 30, tzinfo=UTC) for day in (5, 8))
    assert (is_on_duty(before), is_on_duty(after)) == (True, False)


def test_unknown_time_zone_is_refused(domain_harness):
    with pytest.raises(InvalidInputError, match="time zone's name"):
        domain_harness.update_entity("Nights", time_zone="Asia/Atlantis")


def test_override_bound_without_offset_uses_site_zone(domain_harness):
    start = "2027-03-05T15:00+00:00"

    domain_harness.update_entity("North", overrides=[{"start": start, "end": "2027-03-06T01:00"}])

    (override,) = domain_harness["North"].overrides
    assert (override.end - override.start).total_seconds() == 3600
    with pytest.raises(InvalidInputError, match="must come after"):
        domain_harness.update_entity(
            "North", overrides=[{"start": start, "end": "2027-03-05T23:00"}]
        )


def test_override_expires_automatically(domain_harness, is_on_duty):
    weekend = {"start": "2027-03-05T15:00", "end": "2027-03-08T07:00", "partner": "NightWatch"}
    domain_harness.update_entity("North", timetable=None, overrides=[weekend])

    timestamps = [
        "2027-03-05T14:59:59",
        "2027-03-05T15:00",
        "2027-03-08T06:59:59",
        "2027-03-08T07:00",
    ]
    assert [is_on_duty(timestamp) for timestamp in timestamps] == [False, True, True, False]


def test_precedence_is_override_then_dated_period_then_weekly_hours(domain_harness, is_on_duty):
    night = "2027-03-03T23:00"
    domain_harness.update_entity("Nights", dated=[{"start": "2027-03-03", "active": False}])
    assert not is_on_duty(night)

    domain_harness.update_entity(
        "Nights", dated=[{"start": "2027-03-03", "active": False}, {"start": "2027-03-03"}]
    )
    assert is_on_duty(night)

    domain_harness.update_entity(
        "North", overrides=[{"start": "2027-03-03T22:00", "end": "2027-03-04T00:00"}]
    )
    assert not is_on_duty(night)


@pytest.mark.parametrize(
    "fields",
    [
        {"weekly": [{"days": ["mon"], "start": "09:00", "end": "09:00"}]},
        {"weekly": [{"days": ["mon"], "start": "24:00", "end": "09:00"}]},
        {"weekly": [{"days": [], "start": "09:00", "end": "10:00"}]},
        {"dated": [{"start": "2027-05-05T10:00", "end": "2027-05-05T09:00"}]},
        {"dated": [{"start": "2027-05-05T10:00Z", "end": "2027-05-06T09:00"}]},
        {"dated": [{"start": "9999-12-31"}]},
    ],
)
def test_invalid_period_is_refused(domain_harness, fields):
    with pytest.raises(InvalidInputError):
        domain_harness.update_entity("Nights", **fields)
