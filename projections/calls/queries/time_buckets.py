"""Splits a time range into a zone's hours, days or months, across UTC offset changes."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.model.periods import WEEKDAYS

MAX_BUCKETS = 100_000


class TimeBucket(NamedTuple):
    """A range in seconds since the Unix epoch. Several buckets may share a `key`."""

    key: str
    since: float
    until: float


class _BucketUnit(NamedTuple):
    """How one unit of local time is keyed and delimited, and its nominal length."""

    key: Callable[[datetime], str]
    end: Callable[[datetime], datetime]
    """Returns the wall-clock start of the next unit."""
    seconds: int


def _get_next_hour(local_time: datetime) -> datetime:
    return local_time.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)


def _get_next_day(local_time: datetime) -> datetime:
    return datetime(
        local_time.year, local_time.month, local_time.day, tzinfo=local_time.tzinfo
    ) + timedelta(days=1)


def _get_next_month(local_time: datetime) -> datetime:
    year, month = divmod(local_time.year * 12 + local_time.month, 12)
    return datetime(year, month + 1, 1, tzinfo=local_time.tzinfo)


def _format_hour_key(local_time: datetime) -> str:
    """Include the offset, which distinguishes the repeated hour when the clocks go back."""
    text = local_time.isoformat("T", "minutes")
    return f"{text[:13]}:00{text[16:]}"


def format_week_hour_key(weekday: int, hour: int) -> str:
    return f"{WEEKDAYS[weekday]} {hour:02}"


BUCKET_UNITS = {
    "hour": _BucketUnit(_format_hour_key, _get_next_hour, 3600),
    "day": _BucketUnit(lambda local_time: local_time.date().isoformat(), _get_next_day, 86_400),
    "month": _BucketUnit(
        lambda local_time: local_time.date().isoformat()[:7], _get_next_month, 30 * 86_400
    ),
    "week_hour": _BucketUnit(
        lambda local_time: format_week_hour_key(local_time.weekday(), local_time.hour),
        _get_next_hour,
        3600,
    ),
}


def iter_time_buckets(by: str, since: float, until: float, zone_name: str) -> Iterator[TimeBucket]:
    """Yield consecutive buckets of the unit `by` that cover `since` to `until`.

    Raises:
        InvalidInputError: the range spans more than `MAX_BUCKETS` units.
    """
    unit = BUCKET_UNITS[by]
    zone = ZoneInfo(zone_name)
    if until - since > MAX_BUCKETS * unit.seconds:
        message = make_message(
            "That is more than {most} periods. Give since and until, or count by a longer period.",
            most=MAX_BUCKETS,
        )
        raise InvalidInputError(message, field="by")
    while since < until:
        local_time = datetime.fromtimestamp(since, zone)
        end = round(since + (unit.end(local_time) - local_time).total_seconds())
        end = _truncate_at_offset_change(int(since), end, zone)
        yield TimeBucket(unit.key(local_time), since, min(end, until))
        since = end


def _truncate_at_offset_change(since: int, until: int, zone: ZoneInfo) -> int:
    def get_offset(second: int) -> timedelta | None:
        return datetime.fromtimestamp(second, zone).utcoffset()

    first_offset = get_offset(since)
    if get_offset(until - 1) == first_offset:
        return until
    return since + bisect_left(
        range(since, until), True, key=lambda second: get_offset(second) != first_offset
    )
