"""Calendar views of a timetable or group: the weekly grid, and the actual hours by date."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

from domain.model.configuration import Configuration
from domain.model.kinds import Group, Timetable
from domain.model.periods import MINUTES_PER_DAY
from domain.scheduling import week
from domain.scheduling.timeline import (
    DutySchedule,
    build_group_schedule,
    build_timetable_schedule,
    split_timeline,
)

_FULL_DAY_MASK = (1 << MINUTES_PER_DAY) - 1


@dataclass(frozen=True)
class CalendarInterval:
    """A range of wall-clock minutes in a day when a timetable is active or `partner` is on duty."""

    start: int
    end: int
    partner: UUID | None = None

    @property
    def hours(self) -> str:
        return f"{week.format_time_of_day(self.start)}-{week.format_time_of_day(self.end)}"


@dataclass(frozen=True)
class CalendarDay:
    """The active intervals of one date."""

    date: date
    spans: list[CalendarInterval]
    names: list[str]
    """The names of the dated periods that overlap the date."""


def build_week_grid(timetable: Timetable) -> list[list[CalendarInterval]]:
    """Return the weekly intervals for Monday to Sunday, ignoring dated periods."""
    weekly_mask = week.build_weekly_mask(timetable.weekly)
    return [_list_day_intervals(weekly_mask, weekday, None) for weekday in range(7)]


def build_timetable_calendar(timetable: Timetable, first: date, days: int) -> list[CalendarDay]:
    """Return the active intervals of `timetable` for `days` days from `first`."""
    # A timetable has no partner of its own, so its ID serves as the assignee.
    schedule = build_timetable_schedule(timetable, timetable.id)
    return [
        _build_calendar_day(schedule, timetable.time_zone, timetable, first + timedelta(offset))
        for offset in range(days)
    ]


def build_group_calendar(
    configuration: Configuration, group: Group, first: date, days: int
) -> list[CalendarDay]:
    """Return the partner intervals of `group`, with overrides, for `days` days from `first`.

    Outside these intervals, calls go to the group's queue.
    """
    schedule = build_group_schedule(configuration, group)
    zone = get_group_time_zone(configuration, group)
    timetable = configuration.find(Timetable, group.timetable)
    return [
        _build_calendar_day(schedule, zone, timetable, first + timedelta(offset))
        for offset in range(days)
    ]


def get_group_time_zone(configuration: Configuration, group: Group) -> str:
    """Return the time zone of the group's timetable, or else that of the settings."""
    return (configuration.find(Timetable, group.timetable) or configuration.settings).time_zone


def _build_calendar_day(
    schedule: DutySchedule, zone: str, timetable: Timetable | None, day: date
) -> CalendarDay:
    midnights = [datetime.combine(day + timedelta(offset), time()) for offset in (0, 1)]
    start, end = (midnight.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for midnight in midnights)
    masks_by_assignee: dict[UUID | None, int] = {}
    for segment in split_timeline([schedule], zone, start, end):
        for (assignee,), minute_mask in segment.duties.items():
            masks_by_assignee[assignee] = masks_by_assignee.get(assignee, 0) | minute_mask
    intervals = [
        interval
        for assignee, weekly_mask in masks_by_assignee.items()
        if assignee
        for interval in _list_day_intervals(
            weekly_mask, day.weekday(), None if timetable and assignee == timetable.id else assignee
        )
    ]
    dated_periods = timetable.dated if timetable else ()
    names = [
        period.name
        for period in dated_periods
        if period.name and period.start < midnights[1] and period.end > midnights[0]
    ]
    return CalendarDay(day, sorted(intervals, key=lambda interval: interval.start), names)


def _list_day_intervals(
    weekly_mask: int, weekday: int, partner: UUID | None
) -> list[CalendarInterval]:
    minute_mask = weekly_mask >> weekday * MINUTES_PER_DAY & _FULL_DAY_MASK
    return [
        CalendarInterval(start, end, partner) for start, end in week.iter_mask_ranges(minute_mask)
    ]
