"""Finds the partner on duty at one instant. Precedence: overrides, dated periods, weekly hours."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Group, Partner, Timetable
from domain.model.periods import DatedPeriod

_MAX_UTC_OFFSET = timedelta(days=1)


def find_dated_period(timetable: Timetable, timestamp: datetime) -> DatedPeriod | None:
    """Return the last dated period of `timetable` that contains `timestamp`, or None."""
    # Time zone conversion is slow, so only periods within a day of `timestamp` are converted.
    naive_utc = timestamp.astimezone(UTC).replace(tzinfo=None)
    earliest, latest = naive_utc - _MAX_UTC_OFFSET, naive_utc + _MAX_UTC_OFFSET
    for period in reversed(timetable.dated):
        if period.start < latest and earliest < period.end:
            start, end = period.get_utc_bounds(timetable.time_zone)
            if start <= timestamp < end:
                return period
    return None


def _is_in_weekly_hours(timetable: Timetable, timestamp: datetime) -> bool:
    local_time = timestamp.astimezone(ZoneInfo(timetable.time_zone))
    return any(hours.contains_time(local_time) for hours in timetable.weekly)


def find_partner_on_duty(
    configuration: Configuration, group: Group, timestamp: datetime
) -> tuple[Partner | None, Message]:
    """Return the partner on duty for `group` at `timestamp` (or None), and the reason."""
    for override in reversed(group.overrides):
        if override.start <= timestamp < override.end:
            until = override.end.isoformat(" ", "minutes")
            reason = make_message("An override is in force until {until}.", until=until)
            return configuration.find(Partner, override.partner), reason
    partner = configuration.find(Partner, group.partner)
    timetable = configuration.find(Timetable, group.timetable)
    if not (partner and timetable):
        return None, make_message("The group has no hours in which a partner answers.")
    period = find_dated_period(timetable, timestamp)
    is_active = period.active if period else _is_in_weekly_hours(timetable, timestamp)
    name = f"{timetable.name} ({period.name})" if period and period.name else timetable.name
    if is_active:
        return partner, make_message("The timetable {name} is active.", name=name)
    return None, make_message("The timetable {name} is not active.", name=name)
