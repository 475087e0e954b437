"""Findings for unanswered hours, and for timetables that are unused, expired or incomplete."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from domain.findings.finding import Finding
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Device, Group, Partner, Timetable
from domain.routing.paths import build_queue_path, can_answer
from domain.scheduling.public_holidays import (
    get_holiday_region,
    is_holiday,
    is_subdivision_required,
)
from domain.scheduling.time_sets import ALL_TIMES, DutyTimeline
from domain.scheduling.timeline import build_group_schedule

HOLIDAY_WARNING_PERIOD = timedelta(days=60)


def check_duty_hours(configuration: Configuration, now: datetime) -> Iterator[Finding]:
    """Yield the findings for groups and referenced timetables, from `now` on."""
    for group in configuration.all(Group):
        yield from _check_unanswered_hours(configuration, group, now)
        if group.partner and not group.timetable:
            text = make_message(
                "The {group} has a partner, but no hours for it.", group=group.display_name
            )
            fix = make_message("Choose a timetable for the group, or remove its partner.")
            yield Finding("warning", "partner_without_timetable", group, text, fix)
        if group.timetable and not group.partner:
            text = make_message(
                "The {group} has a timetable, but no partner for it.", group=group.display_name
            )
            fix = make_message("Choose a partner for the group, or remove its timetable.")
            yield Finding("warning", "timetable_without_partner", group, text, fix)
    for timetable in configuration.all(Timetable):
        if configuration.count_referrers(timetable.id):
            yield from _check_timetable_expiry(timetable, now)
            yield from _check_holiday_subdivision(timetable, now)


def _check_unanswered_hours(
    configuration: Configuration, group: Group, now: datetime
) -> Iterator[Finding]:
    if any(
        can_answer(configuration, stop) for stop in build_queue_path(configuration, group.queue)
    ):
        return
    if not any(device.enabled for device in configuration.iter_referrers(group.id, Device)):
        return
    zone = configuration.settings.time_zone
    timeline = DutyTimeline([build_group_schedule(configuration, group)], zone, now)
    unanswered_duties = {
        duty
        for duty in timeline.first_occurrences
        if not (duty[0] and can_answer(configuration, configuration.get(Partner, duty[0])))
    }
    if unanswered_duties:
        time_set = timeline.build_time_set(unanswered_duties)
        hours = (
            make_message("at any time") if time_set == ALL_TIMES else time_set.describe_times(zone)
        )
        text = make_message(
            "Nobody answers the {group}: {hours}.", group=group.display_name, hours=hours
        )
        fix = make_message(
            "Give its queue a member or an overflow, or cover these hours with a partner."
        )
        yield Finding("error", "unanswered_hours", group, text, fix)


def _check_timetable_expiry(timetable: Timetable, now: datetime) -> Iterator[Finding]:
    ends = {period: period.get_utc_bounds(timetable.time_zone)[1] for period in timetable.dated}
    if not timetable.weekly and not any(
        period.active and end > now for period, end in ends.items()
    ):
        text = make_message(
            "The {timetable} is never active from now on.", timetable=timetable.display_name
        )
        fix = make_message("Add weekly hours or a dated period to it.")
        yield Finding("warning", "idle_timetable", timetable, text, fix)
    last_holiday = max(filter(is_holiday, ends), key=ends.__getitem__, default=None)
    if last_holiday and ends[last_holiday] < now + HOLIDAY_WARNING_PERIOD:
        text = make_message(
            "The {timetable} has no public holidays after {date}.",
            timetable=timetable.display_name,
            date=last_holiday.start.date().isoformat(),
        )
        fix = make_message(
            "Fill in the coming holidays, on its page or with `switchbook holidays`."
        )
        yield Finding("warning", "holidays_running_out", timetable, text, fix)


def _check_holiday_subdivision(timetable: Timetable, now: datetime) -> Iterator[Finding]:
    country, subdivision = get_holiday_region(timetable)
    if country and not subdivision and is_subdivision_required(country, now.year):
        text = make_message(
            "The {timetable} lacks the regional public holidays of {country}.",
            timetable=timetable.display_name,
            country=country,
        )
        fix = make_message("Add public holidays again, with a subdivision.")
        yield Finding("warning", "holidays_without_subdivision", timetable, text, fix)
