"""Builds the commands that redirect a group's calls for a limited period."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from domain.changes.edits import Command, make_update_command
from domain.model.configuration import Configuration
from domain.model.kinds import Group, Partner
from domain.model.periods import Override, WeeklyPeriod, localize_datetime
from domain.scheduling.calendars import get_group_time_zone
from domain.validation import parse_value

DEFAULT_NIGHT_START = "18:00"
DEFAULT_NIGHT_END = "09:00"


def make_override_command(group: Group, override: Override, now: datetime) -> Command:
    """Return a command that appends `override` to `group`, where it takes precedence.

    Expired overrides are dropped, so that they never count towards the list's limit.
    """
    unexpired_overrides = [
        other for other in group.overrides if other.end > now and other != override
    ]
    return make_update_command(
        group,
        overrides=[entry.model_dump(mode="json") for entry in (*unexpired_overrides, override)],
    )


def make_tonight_override_command(
    configuration: Configuration,
    group: Group,
    partner: Partner | None,
    now: datetime,
    start: str = DEFAULT_NIGHT_START,
    end: str = DEFAULT_NIGHT_END,
) -> Command:
    """Return a command that overrides the current or next period from `start` to `end`.

    At 02:00, that is the night already in progress. If `partner` is None, calls go to the queue.
    """
    hours = parse_value(WeeklyPeriod, {"days": ["mon"], "start": start, "end": end}, "hours")
    intervals = list(hours.iter_day_intervals())
    start_offset = timedelta(minutes=intervals[0][1])
    duration = timedelta(minutes=sum(until - since for _, since, until in intervals))
    zone = get_group_time_zone(configuration, group)
    midnight = datetime.combine(now.astimezone(ZoneInfo(zone)).date(), time())
    evenings = (midnight + timedelta(days=days) + start_offset for days in (-1, 0, 1, 2))
    nights = (
        (localize_datetime(evening, zone), localize_datetime(evening + duration, zone))
        for evening in evenings
    )
    # A DST transition can make a short period empty.
    since, until = next(night for night in nights if night[1] > max(now, night[0]))
    partner_id = partner.id if partner else None
    return make_override_command(group, Override(start=since, end=until, partner=partner_id), now)
