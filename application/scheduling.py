"""Scheduling use cases: public holidays, overrides, dated periods and calendars.

The `build_*` functions return commands for any configuration, such as the assistant's draft, and
store nothing. `SchedulingService` drafts the same commands as a plan on the current configuration.
"""

import calendar
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

from application.configuration import ConfigurationQueries, EntityIdentifier, resolve_entity
from domain.access.permissions import Actor
from domain.changes.change import ChangeSource
from domain.changes.edits import Command, make_update_command
from domain.model.configuration import Configuration
from domain.model.kinds import Group, Partner, Timetable
from domain.model.periods import DatedPeriod, Override
from domain.plans.plan import Plan
from domain.plans.proposal import Proposal
from domain.scheduling.calendars import (
    CalendarDay,
    CalendarInterval,
    build_group_calendar,
    build_timetable_calendar,
    build_week_grid,
    get_group_time_zone,
)
from domain.scheduling.overrides import (
    DEFAULT_NIGHT_END,
    DEFAULT_NIGHT_START,
    make_override_command,
    make_tonight_override_command,
)
from domain.scheduling.public_holidays import make_fill_holidays_command

DEFAULT_HOLIDAY_YEARS = 2


@dataclass(frozen=True)
class HolidayFill:
    """The public holidays to add to a timetable."""

    timetable: EntityIdentifier
    country: str | None = None
    """Defaults to the country of the latest fill, then to the site's."""
    subdivision: str | None = None
    years: int = DEFAULT_HOLIDAY_YEARS
    language: str = "en"
    """The language of the holiday names that the timetable stores."""


@dataclass(frozen=True)
class TonightOverride:
    """An override of `groups` for the current or next period from `start` to `end`."""

    groups: tuple[EntityIdentifier, ...]
    partner: EntityIdentifier | None
    """None routes each group's calls to its own queue."""
    start: str = DEFAULT_NIGHT_START
    end: str = DEFAULT_NIGHT_END


@dataclass(frozen=True)
class Calendar:
    """Consecutive days of a timetable or group, in the wall-clock time of `time_zone`."""

    time_zone: str
    days: list[CalendarDay]


@dataclass(frozen=True)
class MonthGrid:
    """One month of a timetable or group, padded to whole weeks that start on Monday."""

    first_day: date
    previous_month: date
    next_month: date
    today: date
    zone: str
    days: list[CalendarDay]


def build_holidays_command(
    configuration: Configuration, fill: HolidayFill, now: datetime
) -> Command:
    """Return the command that adds the holidays of `fill` and removes the expired ones."""
    timetable = resolve_entity(configuration, Timetable, fill.timetable)
    return make_fill_holidays_command(
        configuration, timetable, now, fill.country, fill.subdivision, fill.years, fill.language
    )


def build_tonight_commands(
    configuration: Configuration, override: TonightOverride, now: datetime
) -> list[Command]:
    """Return one command for each distinct group of `override`."""
    groups = [resolve_entity(configuration, Group, identifier) for identifier in override.groups]
    partner = (
        None
        if override.partner is None
        else resolve_entity(configuration, Partner, override.partner)
    )
    return [
        make_tonight_override_command(
            configuration, group, partner, now, override.start, override.end
        )
        for group in {group.id: group for group in groups}.values()
    ]


def build_override_command(
    configuration: Configuration, group: Group, override: Override, now: datetime
) -> Command:
    """Return the command that adds `override` to `group`. Naive times are in the site's zone."""
    return make_override_command(
        group, override.localize_to_zone(configuration.settings.time_zone), now
    )


def build_dated_period_command(timetable: Timetable, period: DatedPeriod) -> Command:
    """Return the command that appends `period`, which takes precedence over those it overlaps."""
    periods = (*timetable.dated, period)
    return make_update_command(timetable, dated=[item.model_dump(mode="json") for item in periods])


class SchedulingService:
    """Drafts holidays and overrides as plans, and reads calendars. It commits nothing."""

    def __init__(
        self,
        configuration_queries: ConfigurationQueries,
        draft_plan: Callable[[Actor, Proposal], Plan],
        clock: Callable[[], datetime],
    ) -> None:
        self._configuration_queries = configuration_queries
        self._draft_plan = draft_plan
        self._clock = clock

    def draft_holidays(
        self, actor: Actor, source: ChangeSource, fill: HolidayFill, reason: str = ""
    ) -> Plan:
        configuration = self._configuration_queries.get_configuration(actor)
        command = build_holidays_command(configuration, fill, self._clock())
        return self._draft_commands(actor, source, [command], reason)

    def draft_tonight(
        self, actor: Actor, source: ChangeSource, override: TonightOverride, reason: str = ""
    ) -> Plan:
        configuration = self._configuration_queries.get_configuration(actor)
        commands = build_tonight_commands(configuration, override, self._clock())
        return self._draft_commands(actor, source, commands, reason)

    def get_week_grid(self, actor: Actor, timetable_id: UUID) -> list[list[CalendarInterval]]:
        """Return the active hours from Monday to Sunday, ignoring dated periods."""
        configuration = self._configuration_queries.get_configuration(actor)
        return build_week_grid(configuration.get(Timetable, timetable_id))

    def get_timetable_calendar(
        self, actor: Actor, timetable_id: UUID, first_day: date | None, day_count: int
    ) -> Calendar:
        """Return the timetable's active hours, starting on `first_day` or today."""
        configuration = self._configuration_queries.get_configuration(actor)
        timetable = configuration.get(Timetable, timetable_id)
        zone = timetable.time_zone
        first_day = first_day or self._get_today(zone)
        return Calendar(zone, build_timetable_calendar(timetable, first_day, day_count))

    def get_group_calendar(
        self, actor: Actor, group_id: UUID, first_day: date | None, day_count: int
    ) -> Calendar:
        """Return the group's partner hours and overrides, starting on `first_day` or today."""
        configuration = self._configuration_queries.get_configuration(actor)
        group = configuration.get(Group, group_id)
        zone = get_group_time_zone(configuration, group)
        first_day = first_day or self._get_today(zone)
        return Calendar(zone, build_group_calendar(configuration, group, first_day, day_count))

    def get_month_grid(
        self, actor: Actor, subject: Group | Timetable, day: date | None
    ) -> MonthGrid:
        """Return the month of `subject` that contains `day`, or the current month."""
        configuration = self._configuration_queries.get_configuration(actor)
        zone = (
            get_group_time_zone(configuration, subject)
            if isinstance(subject, Group)
            else subject.time_zone
        )
        today = self._get_today(zone)
        first_day = (day or today).replace(day=1)
        dates = list(calendar.Calendar().itermonthdates(first_day.year, first_day.month))
        if isinstance(subject, Group):
            days = build_group_calendar(configuration, subject, dates[0], len(dates))
        else:
            days = build_timetable_calendar(subject, dates[0], len(dates))
        previous_month = first_day - timedelta(days=1)
        next_month = first_day + timedelta(days=31)
        return MonthGrid(first_day, previous_month, next_month, today, zone, days)

    def _get_today(self, zone: str) -> date:
        return self._clock().astimezone(ZoneInfo(zone)).date()

    def _draft_commands(
        self, actor: Actor, source: ChangeSource, commands: Iterable[Command], reason: str
    ) -> Plan:
        proposal = Proposal(commands=tuple(commands), source=source, reason=reason)
        return self._draft_plan(actor, proposal)
