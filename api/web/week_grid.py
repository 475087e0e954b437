"""Converts between a timetable's weekly periods and the form's editable week grid."""

from collections import defaultdict
from collections.abc import Iterable

from pydantic import Field

from domain.frozen_model import FrozenModel
from domain.model.periods import MINUTES_PER_DAY, WEEKDAYS, Weekday, WeeklyPeriod
from domain.scheduling.week import (
    build_weekly_mask,
    format_time_of_day,
    iter_mask_ranges,
    make_range_mask,
)

MinuteRange = tuple[int, int]


class GridSelection(FrozenModel):
    """A rectangle of the grid, which sets its minutes to `active`."""

    days: tuple[Weekday, ...] = Field(max_length=7)
    start: int = Field(ge=0, lt=MINUTES_PER_DAY)
    minutes: int = Field(gt=0, le=MINUTES_PER_DAY)
    active: bool

    def apply_to_mask(self, week_mask: int) -> int:
        for day in self.days:
            selected_mask = make_range_mask(
                WEEKDAYS.index(day) * MINUTES_PER_DAY + self.start, self.minutes
            )
            week_mask = week_mask | selected_mask if self.active else week_mask & ~selected_mask
        return week_mask


def get_daily_ranges(week_mask: int) -> dict[Weekday, list[MinuteRange]]:
    """Return each weekday's active ranges, in minutes from midnight."""
    day_mask = make_range_mask(0, MINUTES_PER_DAY)
    return {
        day: list(iter_mask_ranges(week_mask >> day_index * MINUTES_PER_DAY & day_mask))
        for day_index, day in enumerate(WEEKDAYS)
    }


def apply_grid_selection(
    weekly: Iterable[WeeklyPeriod], selection: GridSelection
) -> list[WeeklyPeriod]:
    """Return `weekly` with `selection` applied, as normalized periods.

    A range across midnight is one period, and days with the same range share a period.
    """
    ranges_by_day = get_daily_ranges(selection.apply_to_mask(build_weekly_mask(weekly)))
    for day, next_day in zip(WEEKDAYS, (*WEEKDAYS[1:], WEEKDAYS[0]), strict=True):
        if ranges_by_day[day] and ranges_by_day[next_day]:
            evening_start, evening_end = ranges_by_day[day][-1]
            morning_start, morning_end = ranges_by_day[next_day][0]
            if (
                evening_end == MINUTES_PER_DAY
                and morning_start == 0
                and morning_end < evening_start
            ):
                ranges_by_day[day][-1] = evening_start, morning_end
                del ranges_by_day[next_day][0]
    days_by_range: dict[MinuteRange, list[Weekday]] = defaultdict(list)
    for day, ranges in ranges_by_day.items():
        for minute_range in ranges:
            days_by_range[minute_range].append(day)
    return [
        WeeklyPeriod(
            days=tuple(weekdays), start=format_time_of_day(start), end=format_time_of_day(end)
        )
        for (start, end), weekdays in days_by_range.items()
    ]
