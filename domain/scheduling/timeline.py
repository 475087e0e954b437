"""Splits a time range into segments within which duty depends only on the minute of the week.

The boundaries are the starts and ends of dated periods and overrides, and the UTC offset
transitions of every zone involved. Within a segment each schedule is therefore either constant or
weekly with a fixed offset, and schedules combine by bitwise AND of their masks (see `week`).

Invariants: the segments are contiguous and in order, and the masks in a segment's `duties`
partition its `minute_mask`.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from uuid import UUID
from zoneinfo import ZoneInfo

from domain.model.configuration import Configuration
from domain.model.kinds import Group, Timetable
from domain.scheduling import week

MINUTE = timedelta(minutes=1)
WEEK = timedelta(weeks=1)
MAX_DATETIME = datetime(2099, 12, 31, tzinfo=UTC)
"""The latest instant that is valid input in every time zone."""
_HORIZON_MARGIN = 3 * WEEK

DutyPeriod = tuple[datetime, datetime, UUID | None]
"""The start and end in UTC, and the assignee (None if nobody is on duty)."""


@dataclass(frozen=True)
class DutySchedule:
    """`assignee` is on duty in `weekly_mask`, local to `zone`, except during `periods`."""

    assignee: UUID | None = None
    zone: str | None = None
    weekly_mask: int = 0
    periods: tuple[DutyPeriod, ...] = ()
    """Where periods overlap, the last takes precedence."""


def build_timetable_schedule(
    timetable: Timetable, assignee: UUID, overrides: Sequence[DutyPeriod] = ()
) -> DutySchedule:
    zone = timetable.time_zone
    dated = [
        (*period.get_utc_bounds(zone), assignee if period.active else None)
        for period in timetable.dated
    ]
    return DutySchedule(
        assignee, zone, week.build_weekly_mask(timetable.weekly), (*dated, *overrides)
    )


def build_group_schedule(configuration: Configuration, group: Group | None) -> DutySchedule:
    if group is None:
        return DutySchedule()
    overrides = [
        (override.start.astimezone(UTC), override.end.astimezone(UTC), override.partner)
        for override in group.overrides
    ]
    timetable = configuration.find(Timetable, group.timetable)
    if timetable and group.partner:
        return build_timetable_schedule(timetable, group.partner, overrides)
    return DutySchedule(periods=tuple(overrides))


@dataclass(frozen=True)
class TimelineSegment:
    """One segment. Its minutes of the week are local to the `zone` given to `split_timeline`."""

    start: datetime
    end: datetime
    first_minute: int
    minute_mask: int
    """The minutes of the week that occur in the segment."""
    zone_lags: tuple[int, ...]
    """For each schedule, the minutes by which its local time is behind that zone's."""
    is_dated: bool
    """Whether a period of any schedule covers the segment."""
    duties: dict[tuple[UUID | None, ...], int]
    """Maps each tuple of assignees, one for each schedule, to its minutes of the week."""

    def iter_intervals(self, minutes: int) -> Iterator[tuple[datetime, datetime]]:
        """Yield, in order, the UTC intervals of the segment that the mask `minutes` selects."""
        origin = self.start.replace(second=0, microsecond=0)
        offsets = list(week.iter_mask_ranges(week.rotate_mask(-self.first_minute, minutes)))
        while origin < self.end:
            for first, last in offsets:
                if (start := origin + first * MINUTE) < self.end:
                    yield max(start, self.start), min(origin + last * MINUTE, self.end)
            origin += WEEK


def compute_horizon(schedules: Sequence[DutySchedule], now: datetime) -> datetime:
    """Return an instant after which `schedules` produce no new combination of assignees.

    Weekly hours in different zones shift against each other with DST, so they are followed up to
    `MAX_DATETIME`.
    """
    if len({schedule.zone for schedule in schedules if schedule.weekly_mask}) > 1:
        return max(MAX_DATETIME, now + _HORIZON_MARGIN)
    last = max((end for schedule in schedules for _, end, _ in schedule.periods), default=now)
    return max(min(last + _HORIZON_MARGIN, MAX_DATETIME), now + _HORIZON_MARGIN)


def split_timeline(
    schedules: Sequence[DutySchedule], zone: str, start: datetime, end: datetime
) -> Iterator[TimelineSegment]:
    """Yield the segments from `start` to `end`, with masks local to `zone`."""
    start, end = start.astimezone(UTC), end.astimezone(UTC)
    candidates = {
        boundary for schedule in schedules for period in schedule.periods for boundary in period[:2]
    }
    for zone_name in {
        zone,
        *(schedule.zone for schedule in schedules if schedule.zone and schedule.weekly_mask),
    }:
        for year in range(start.year, end.year + 1):
            candidates.update(_find_offset_transitions(zone_name, year))
    boundaries = sorted(
        {start, end, *(candidate for candidate in candidates if start < candidate < end)}
    )
    active_periods = [_list_active_periods(schedule, boundaries) for schedule in schedules]
    for index, (segment_start, segment_end) in enumerate(pairwise(boundaries)):
        first_minute = week.get_minute_of_week(segment_start.astimezone(ZoneInfo(zone)))
        minute_count = -((segment_start.replace(second=0, microsecond=0) - segment_end) // MINUTE)
        minute_mask = week.make_range_mask(first_minute, minute_count)
        lags = tuple(
            compute_zone_lag(schedule.zone if schedule.weekly_mask else None, zone, segment_start)
            for schedule in schedules
        )
        periods = [schedule_periods[index] for schedule_periods in active_periods]
        duties: dict[tuple[UUID | None, ...], int] = {(): minute_mask}
        for schedule, period, lag in zip(schedules, periods, lags, strict=True):
            weekly_mask = (
                week.rotate_mask(lag, schedule.weekly_mask) if lag else schedule.weekly_mask
            )
            assignee_masks = (
                [(period[2], -1)]
                if period
                else [(schedule.assignee, weekly_mask), (None, ~weekly_mask)]
            )
            duties = {
                (*duty, assignee): intersection
                for duty, duty_mask in duties.items()
                for assignee, assignee_mask in assignee_masks
                if (intersection := duty_mask & assignee_mask)
            }
        yield TimelineSegment(
            segment_start, segment_end, first_minute, minute_mask, lags, any(periods), duties
        )


def compute_zone_lag(zone: str | None, reference: str, timestamp: datetime) -> int:
    """Return the minutes by which `zone` is behind `reference` at `timestamp`; 0 for None."""
    if zone is None or zone == reference:
        return 0
    return (_get_utc_offset(reference, timestamp) - _get_utc_offset(zone, timestamp)) // MINUTE


def _list_active_periods(
    schedule: DutySchedule, boundaries: list[datetime]
) -> list[DutyPeriod | None]:
    """Return the period that takes precedence at each of the sorted `boundaries`, or None."""
    active: list[DutyPeriod | None] = [None] * len(boundaries)
    for period in schedule.periods:
        first, last = bisect_left(boundaries, period[0]), bisect_left(boundaries, period[1])
        active[first:last] = [period] * (last - first)
    return active


def _get_utc_offset(zone: str, timestamp: datetime) -> timedelta:
    return timestamp.astimezone(ZoneInfo(zone)).utcoffset() or timedelta()


@lru_cache(maxsize=4096)
def _find_offset_transitions(zone: str, year: int) -> tuple[datetime, ...]:
    """Return the instants in `year` at which the UTC offset of `zone` changes.

    `zoneinfo` cannot list them, so this samples weekly and bisects. No zone has two transitions in
    one week.
    """

    def find_transition(start: datetime) -> datetime:
        initial_offset = _get_utc_offset(zone, start)
        minutes = range(week.MINUTES_PER_WEEK + 1)
        transition_minute = bisect_left(
            minutes,
            True,
            key=lambda minute: _get_utc_offset(zone, start + minute * MINUTE) != initial_offset,
        )
        return start + transition_minute * MINUTE

    weeks = [datetime(year, 1, 1, tzinfo=UTC) + number * WEEK for number in range(54)]
    return tuple(
        find_transition(week_start)
        for week_start, week_end in pairwise(weeks)
        if _get_utc_offset(zone, week_start) != _get_utc_offset(zone, week_end)
    )
