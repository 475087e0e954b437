from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given, settings

from domain.model.kinds import Group
from domain.scheduling.calendars import (
    build_group_calendar,
    build_timetable_calendar,
    build_week_grid,
    get_group_time_zone,
)
from domain.scheduling.on_duty import find_partner_on_duty
from tests.support import strategies


def test_week_grid_shows_monday_morning_gap(domain_harness):
    hours = [[span.hours for span in day] for day in build_week_grid(domain_harness["Nights"])]

    assert hours == [["18:00-24:00"], *[["00:00-09:00", "18:00-24:00"]] * 4, ["00:00-09:00"], []]


def test_calendar_shows_dated_period_names(domain_harness):
    domain_harness.update_entity(
        "Nights", dated=[{"name": "Children's Day", "start": "2027-05-05"}]
    )

    days = build_timetable_calendar(domain_harness["Nights"], date(2027, 5, 5), 2)

    assert [(day.names, [span.hours for span in day.spans]) for day in days] == [
        (["Children's Day"], ["00:00-24:00"]),
        ([], ["00:00-09:00", "18:00-24:00"]),
    ]


@settings(max_examples=40)
@given(strategies.configurations)
def test_group_calendar_matches_routing(configuration):
    for group in configuration.all(Group):
        zone = ZoneInfo(get_group_time_zone(configuration, group))
        for day in build_group_calendar(configuration, group, date(2027, 3, 9), 7):
            for minute in range(15, 24 * 60, 30):
                local_time = datetime.combine(day.date, time()) + timedelta(minutes=minute)
                timestamp = local_time.replace(tzinfo=zone)
                if (
                    datetime.fromtimestamp(timestamp.timestamp(), zone).replace(tzinfo=None)
                    == local_time
                ):
                    partner, _ = find_partner_on_duty(configuration, group, timestamp)
                    partner_ids = [
                        span.partner for span in day.spans if span.start <= minute < span.end
                    ]
                    assert partner_ids == ([partner.id] if partner else [])
