"""Sets of wall-clock minutes in a week, represented as integer bitmasks.

Bit 0 is Monday 00:00 and bit 10079 is Sunday 23:59. Union and intersection are bitwise operations,
and a time zone shift is a rotation.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from domain.messages import Message, make_message
from domain.model.periods import (
    MINUTES_PER_DAY,
    WEEKDAY_LABELS,
    WEEKDAYS,
    WeeklyPeriod,
    format_weekdays,
)

MINUTES_PER_WEEK = 7 * MINUTES_PER_DAY
FULL_WEEK_MASK = (1 << MINUTES_PER_WEEK) - 1


def get_minute_of_week(local_time: datetime) -> int:
    return local_time.weekday() * MINUTES_PER_DAY + local_time.hour * 60 + local_time.minute


def rotate_mask(minutes: int, mask: int) -> int:
    """Return `mask` shifted later by `minutes`, wrapping around the end of the week."""
    minutes %= MINUTES_PER_WEEK
    return (mask << minutes | mask >> (MINUTES_PER_WEEK - minutes)) & FULL_WEEK_MASK


def make_range_mask(first: int, length: int) -> int:
    """Return the mask of `length` minutes from minute `first`, wrapping around the week."""
    return rotate_mask(first, (1 << min(length, MINUTES_PER_WEEK)) - 1)


def build_weekly_mask(weekly: Iterable[WeeklyPeriod]) -> int:
    mask = 0
    for period in weekly:
        for day, start, end in period.iter_day_intervals():
            mask |= ((1 << (end - start)) - 1) << (day * MINUTES_PER_DAY + start)
    return mask


def iter_mask_ranges(mask: int) -> Iterator[tuple[int, int]]:
    """Yield the start and exclusive end of each run of set bits in `mask`, in order."""
    while mask:
        lowest_bit = mask & -mask
        # Adding the lowest set bit clears its run and carries into the bit after it.
        mask_after_carry = mask + lowest_bit
        yield lowest_bit.bit_length() - 1, (mask_after_carry & -mask_after_carry).bit_length() - 1
        mask &= mask_after_carry


def format_time_of_day(minute_of_day: int) -> str:
    return f"{minute_of_day // 60:02}:{minute_of_day % 60:02}"


def describe_weekly_mask(mask: int) -> tuple[Message, ...]:
    """Return descriptions such as "Mon-Fri 18:00-09:00", grouping days with equal hours."""
    ranges = list(iter_mask_ranges(mask))
    # Join a range that wraps from Sunday into Monday.
    if len(ranges) > 1 and ranges[0][0] == 0 and ranges[-1][1] == MINUTES_PER_WEEK:
        ranges[-1] = ranges[-1][0], MINUTES_PER_WEEK + ranges[0][1]
        del ranges[0]
    days: dict[tuple[int, int], list[int]] = defaultdict(list)
    for start, end in ranges:
        day, first = divmod(start, MINUTES_PER_DAY)
        if first == 0 and end % MINUTES_PER_DAY == 0:
            days[0, MINUTES_PER_DAY] += range(day, end // MINUTES_PER_DAY)
        else:
            days[first, end - start].append(day)
    return tuple(
        text
        for day_range, weekdays in days.items()
        for text in _describe_range(*day_range, weekdays)
    )


def _describe_range(first: int, length: int, days: list[int]) -> Iterator[Message]:
    days_later, last = divmod(first + length - 1, MINUTES_PER_DAY)
    if length < MINUTES_PER_DAY or not days_later:
        names = format_weekdays([WEEKDAYS[day] for day in sorted(day % 7 for day in days)])
        yield make_message(
            "{days} {hours}",
            days=names,
            hours=f"{format_time_of_day(first)}-{format_time_of_day(last + 1)}",
        )
        return
    for day in days:
        yield make_message(
            "{first_day} {start} to {last_day} {end}",
            first_day=make_message(WEEKDAY_LABELS[day]),
            start=format_time_of_day(first),
            last_day=make_message(WEEKDAY_LABELS[(day + days_later) % 7]),
            end=format_time_of_day(last + 1),
        )
