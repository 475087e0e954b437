"""Sets of future instants, represented as weekly hours plus dated exceptions.

`DutyTimeline` splits the future of several schedules into segments (see `timeline`) and lists each
distinct assignment, a tuple of who is on duty in each schedule. Routing depends on time only
through the assignment, so one sample instant for each covers all future time. `build_time_set`
converts chosen assignments back into a `TimeSet`: undated segments contribute to the weekly mask,
and a dated segment becomes an exception only if it deviates from that mask.

Invariants: exceptions are disjoint and in order. The set of all instants is always `ALL_TIMES`.
`TimeSet.key` is hashed into stored plans, so its format must not change.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import islice
from uuid import UUID
from zoneinfo import ZoneInfo

from domain.messages import Message, make_literal_message, make_message, make_plural_message
from domain.scheduling import week
from domain.scheduling.timeline import (
    DutySchedule,
    TimelineSegment,
    compute_horizon,
    compute_zone_lag,
    split_timeline,
)

DutyAssignment = tuple[UUID | None, ...]
"""The assignee on duty in each schedule, or None where there is none."""
_MAX_LISTED_PERIODS = 3
_MAX_COUNTED_PERIODS = 1000


@dataclass(frozen=True)
class TimeSet:
    """A set of future instants. Its minute-of-week masks are local to `zone`."""

    zone: str
    other_zones: tuple[str | None, ...]
    """The time zone of each schedule, or empty if all weekly hours are in `zone`."""
    weekly: tuple[tuple[tuple[int, ...], int], ...]
    """The weekly mask for each combination of lags of `other_zones`, which vary with DST."""
    exceptions: tuple[tuple[datetime, datetime, int], ...]
    """The start, the end, and the mask that replaces the weekly one between them."""
    segments: tuple[TimelineSegment, ...] = field(default=(), compare=False)
    """The timeline segment of each exception."""

    def __contains__(self, timestamp: datetime) -> bool:
        lags = tuple(compute_zone_lag(other, self.zone, timestamp) for other in self.other_zones)
        exception_masks = (mask for start, end, mask in self.exceptions if start <= timestamp < end)
        mask = next(exception_masks, dict(self.weekly).get(lags, 0))
        return bool(mask >> week.get_minute_of_week(timestamp.astimezone(ZoneInfo(self.zone))) & 1)

    @property
    def key(self) -> object:
        """A value with a stable `repr` that identifies the set."""
        # The masks exceed Python's limit on decimal conversion of integers, so use hexadecimal.
        weekly = [(lags, hex(mask)) for lags, mask in self.weekly]
        return (
            self.zone,
            weekly,
            [(str(start), str(end), hex(mask)) for start, end, mask in self.exceptions],
        )

    def describe_times(self, home_zone: str) -> Message:
        """Return a description of the set, which names `zone` if it is not `home_zone`."""
        added = []
        removed_count = 0
        for segment, (_, _, mask) in zip(self.segments, self.exceptions, strict=True):
            weekly_mask = dict(self.weekly).get(segment.zone_lags if self.other_zones else (), 0)
            removed_count += bool(weekly_mask & segment.minute_mask & ~mask)
            if mask & ~weekly_mask:
                added.append(segment.iter_intervals(mask & ~weekly_mask))
        parts = [*self._describe_weekly_hours(removed_count), *self._describe_dates(added)]
        if self.zone == home_zone:
            return make_message("{words}", words=tuple(parts))
        return make_message("{times} ({zone} time)", times=tuple(parts), zone=self.zone)

    def _describe_weekly_hours(self, exception_count: int) -> list[Message]:
        descriptions = [
            make_message("at any time")
            if mask == week.FULL_WEEK_MASK
            else make_message("{words}", words=week.describe_weekly_mask(mask))
            for mask in dict.fromkeys(mask for _, mask in self.weekly if mask)
        ]
        if not descriptions:
            return []
        description = descriptions[0]
        if len({mask for _, mask in self.weekly}) > 1:
            description = make_message("{hours} (shifting as the clocks change)", hours=description)
        if exception_count:
            description = make_plural_message(
                "{hours} except in {count} dated period",
                "{hours} except in {count} dated periods",
                exception_count,
                hours=description,
            )
        return [description]

    def _describe_dates(
        self, added: Sequence[Iterable[tuple[datetime, datetime]]]
    ) -> list[Message]:
        intervals = list(
            islice(
                _merge_adjacent_intervals(
                    interval for segment_intervals in added for interval in segment_intervals
                ),
                _MAX_COUNTED_PERIODS,
            )
        )
        zone = ZoneInfo(self.zone)
        descriptions = [
            _format_interval(start.astimezone(zone), end.astimezone(zone))
            for start, end in intervals[:_MAX_LISTED_PERIODS]
        ]
        if len(intervals) == _MAX_COUNTED_PERIODS:
            descriptions.append(make_message("and so on"))
        elif (remaining_count := len(intervals) - _MAX_LISTED_PERIODS) > 0:
            descriptions.append(
                make_plural_message(
                    "and {count} more period", "and {count} more periods", remaining_count
                )
            )
        return descriptions


ALL_TIMES = TimeSet("UTC", (), (((), week.FULL_WEEK_MASK),), ())


def _merge_adjacent_intervals(
    intervals: Iterable[tuple[datetime, datetime]],
) -> Iterable[tuple[datetime, datetime]]:
    """Yield the sorted `intervals`, merging each that starts where the previous one ends."""
    pending = None
    for start, end in intervals:
        if pending and pending[1] != start:
            yield pending
            pending = None
        pending = (pending[0] if pending else start, end)
    if pending:
        yield pending


def _format_interval(start: datetime, end: datetime) -> Message:
    last_day = (end - timedelta(microseconds=1)).date()
    if start.time() == end.time() == time():
        days = dict.fromkeys([start.date(), last_day])
        return make_literal_message(" – ".join(day.isoformat() for day in days))
    if start.date() == last_day:
        until = "24:00" if end.time() == time() else f"{end:%H:%M}"
        return make_literal_message(f"{start:%Y-%m-%d %H:%M}-{until}")
    return make_literal_message(f"{start:%Y-%m-%d %H:%M} – {end:%Y-%m-%d %H:%M}")


class DutyTimeline:
    """All duty assignments that `schedules` produce from `now` on, and when each occurs."""

    def __init__(self, schedules: Sequence[DutySchedule], home_zone: str, now: datetime) -> None:
        self._zone = next(
            (
                schedule.zone
                for schedule in reversed(schedules)
                if schedule.zone and schedule.weekly_mask
            ),
            None,
        ) or next((schedule.zone for schedule in reversed(schedules) if schedule.zone), home_zone)
        zones = tuple(schedule.zone if schedule.weekly_mask else None for schedule in schedules)
        self._other_zones = zones if set(zones) - {None, self._zone} else ()
        self._segments = list(
            split_timeline(schedules, self._zone, now, compute_horizon(schedules, now))
        )
        self.first_occurrences: dict[DutyAssignment, datetime] = {}
        """The first instant of each assignment, in chronological order of segment."""
        for segment in self._segments:
            for duty, minutes in segment.duties.items():
                if duty not in self.first_occurrences:
                    start, _ = next(segment.iter_intervals(minutes))
                    self.first_occurrences[duty] = start.astimezone(ZoneInfo(self._zone))

    def build_time_set(self, duties: Container[DutyAssignment]) -> TimeSet:
        """Return the instants at which the assignment is one of `duties`."""
        if all(duty in duties for duty in self.first_occurrences):
            return ALL_TIMES
        weekly: dict[tuple[int, ...], int] = defaultdict(int)
        exception_masks = []
        for segment in self._segments:
            mask = sum(minutes for duty, minutes in segment.duties.items() if duty in duties)
            lags = segment.zone_lags if self._other_zones else ()
            if segment.is_dated:
                exception_masks.append((segment, lags, mask))
            else:
                weekly[lags] |= mask
        deviating_segments = [
            (segment, mask)
            for segment, lags, mask in exception_masks
            if mask != weekly.get(lags, 0) & segment.minute_mask
        ]
        exceptions = tuple(
            (segment.start, segment.end, mask) for segment, mask in deviating_segments
        )
        segments = tuple(segment for segment, _ in deviating_segments)
        return TimeSet(self._zone, self._other_zones, tuple(weekly.items()), exceptions, segments)
