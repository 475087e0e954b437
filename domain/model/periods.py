"""Time periods and timestamp types. A period includes its start and excludes its end."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self, get_args
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from domain.frozen_model import FrozenModel
from domain.messages import Message, gettext_noop, make_message
from domain.model.markers import Ref
from domain.model.values import SingleLineText, make_regex_validator
from domain.validation import InvalidValueError

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
WEEKDAY_LABELS = (
    gettext_noop("Mon"),
    gettext_noop("Tue"),
    gettext_noop("Wed"),
    gettext_noop("Thu"),
    gettext_noop("Fri"),
    gettext_noop("Sat"),
    gettext_noop("Sun"),
)
MINUTES_PER_DAY = 24 * 60
MIN_YEAR = 1971
MAX_YEAR = 2099

_YEAR_PATTERN = re.compile(r"(\d{4})-\d\d-\d\d")
_UNESCAPED_PLUS_PATTERN = re.compile(r"(?<=[:.\d]{5}) (?=\d\d:?\d\d$)")
_TIME_OF_DAY_PATTERN = r"([01]\d|2[0-3]):[0-5]\d"
StartTime = Annotated[
    str, make_regex_validator(_TIME_OF_DAY_PATTERN, make_message("Use a time from 00:00 to 23:59."))
]
EndTime = Annotated[
    str,
    make_regex_validator(
        _TIME_OF_DAY_PATTERN + "|24:00", make_message("Use a time from 00:00 to 24:00.")
    ),
]


def format_weekdays(days: Sequence[Weekday]) -> Message:
    """Format `days` as in "Mon-Fri" or "Mon, Wed"."""
    indexes = [WEEKDAYS.index(day) for day in days]
    names = tuple(make_message(WEEKDAY_LABELS[index]) for index in indexes)
    if len(indexes) > 2 and indexes == list(range(indexes[0], indexes[-1] + 1)):
        return make_message("{first}-{last}", first=names[0], last=names[-1])
    return make_message("{words}", words=names)


def _validate_year(timestamp: datetime) -> datetime:
    if not MIN_YEAR <= timestamp.year <= MAX_YEAR:
        raise InvalidValueError(
            make_message("Use a year from {first} to {last}.", first=MIN_YEAR, last=MAX_YEAR)
        )
    return timestamp


def restore_offset_plus(value: object) -> object:
    """Restore the + of a UTC offset, which a URL decodes as a space unless it is escaped."""
    return _UNESCAPED_PLUS_PATTERN.sub("+", value) if isinstance(value, str) else value


def _clamp_year(value: object) -> object:
    """Clamp the years, such as 1970 or 9999, that clients use for an open-ended range.

    A bare number is returned unchanged, for validation to reject.
    """
    if isinstance(value, str) and (match := _YEAR_PATTERN.match(value)):
        year = int(match[1])
        if not MIN_YEAR <= year <= MAX_YEAR:
            return datetime(MIN_YEAR, 1, 1) if year < MIN_YEAR else datetime(MAX_YEAR, 12, 31)
    return value


_BoundedDatetime = Annotated[datetime, AfterValidator(_validate_year)]
StoredDatetime = Annotated[
    _BoundedDatetime, AfterValidator(lambda timestamp: timestamp.replace(microsecond=0))
]
"""A timestamp in a field, truncated to seconds."""
QueryDatetime = Annotated[_BoundedDatetime, BeforeValidator(restore_offset_plus)]
"""A timestamp in a query."""
DatetimeBound = Annotated[QueryDatetime, BeforeValidator(_clamp_year)]
"""One end of a time range in a query."""


def localize_datetime(timestamp: datetime, zone: str) -> datetime:
    """Return `timestamp` unchanged if it is aware, or else with `zone`'s fixed offset."""
    if timestamp.tzinfo:
        return timestamp
    return datetime.fromisoformat(timestamp.replace(tzinfo=ZoneInfo(zone)).isoformat())


def _validate_order(start: datetime, end: datetime) -> None:
    if (start.tzinfo is None) != (end.tzinfo is None):
        raise InvalidValueError(
            make_message("Give both the start and the end a UTC offset, or neither.")
        )
    if end <= start:
        raise InvalidValueError(make_message("The end must come after the start."))


def _parse_minute_of_day(time_of_day: str) -> int:
    return int(time_of_day[:2]) * 60 + int(time_of_day[3:])


class WeeklyPeriod(FrozenModel):
    """Wall-clock hours. An end before the start falls on the day after each of `days`."""

    days: Annotated[
        tuple[Weekday, ...],
        Field(min_length=1, max_length=14),
        AfterValidator(lambda days: tuple(day for day in WEEKDAYS if day in days)),
    ] = Field(title=gettext_noop("Days"))
    start: StartTime = Field(title=gettext_noop("Start"))
    end: EndTime = Field(title=gettext_noop("End"))

    @model_validator(mode="after")
    def _validate_duration(self) -> Self:
        if self.start == self.end:
            raise InvalidValueError(
                make_message("The start and the end are the same. A whole day is 00:00-24:00.")
            )
        return self

    def iter_day_intervals(self) -> Iterator[tuple[int, int, int]]:
        """Yield (weekday with Monday as 0, start minute, end minute), split at midnight."""
        start, end = _parse_minute_of_day(self.start), _parse_minute_of_day(self.end)
        for day in map(WEEKDAYS.index, self.days):
            yield day, start, end if start < end else MINUTES_PER_DAY
            if 0 < end < start:
                yield (day + 1) % 7, 0, end

    def contains_time(self, local_time: datetime) -> bool:
        weekday = local_time.weekday()
        minute = local_time.hour * 60 + local_time.minute
        return any(
            day == weekday and start <= minute < end
            for day, start, end in self.iter_day_intervals()
        )


class DatedPeriod(FrozenModel):
    """An exception to the weekly hours, in the timetable's zone. One date means that whole day."""

    name: SingleLineText = Field("", title=gettext_noop("Name"))
    start: StoredDatetime = Field(title=gettext_noop("Start"))
    end: StoredDatetime = Field(title=gettext_noop("End"))
    active: bool = Field(True, title=gettext_noop("Active"))

    @model_validator(mode="before")
    @classmethod
    def _expand_whole_day(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("end") in (None, value.get("start")):
            try:
                start = datetime.combine(date.fromisoformat(str(value.get("start"))), time())
            except ValueError:
                return value
            return value | {"start": start, "end": _validate_year(start) + timedelta(days=1)}
        return value

    @model_validator(mode="after")
    def _validate_duration(self) -> Self:
        _validate_order(self.start, self.end)
        return self

    def convert_to_zone(self, zone: str) -> Self:
        """Return this period with naive bounds in `zone`'s wall-clock time."""
        if self.start.tzinfo is None:
            return self
        start, end = (
            timestamp.astimezone(ZoneInfo(zone)).replace(tzinfo=None, fold=0)
            for timestamp in (self.start, self.end)
        )
        _validate_order(start, end)
        return self.model_copy(update={"start": start, "end": end})

    def get_utc_bounds(self, zone: str) -> tuple[datetime, datetime]:
        start, end = (
            timestamp.replace(tzinfo=ZoneInfo(zone)) for timestamp in (self.start, self.end)
        )
        return start.astimezone(UTC), end.astimezone(UTC)


class Override(FrozenModel):
    """Sends a group's calls to a partner, or with none to its queue, whatever the timetable."""

    start: StoredDatetime = Field(title=gettext_noop("Start"))
    end: StoredDatetime = Field(title=gettext_noop("End"))
    partner: Annotated[UUID | None, Ref("partner")] = Field(None, title=gettext_noop("Partner"))

    @model_validator(mode="after")
    def _validate_duration(self) -> Self:
        """Skip a naive and an aware bound, which `localize_to_zone` compares later."""
        if bool(self.start.tzinfo) == bool(self.end.tzinfo):
            _validate_order(self.start, self.end)
        return self

    def localize_to_zone(self, zone: str) -> Self:
        """Return this override with `zone`'s offset on each naive bound."""
        start, end = localize_datetime(self.start, zone), localize_datetime(self.end, zone)
        _validate_order(start, end)
        return self.model_copy(update={"start": start, "end": end})
