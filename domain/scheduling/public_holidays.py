"""Fills a timetable with a country's public holidays.

They are stored as ordinary dated periods, so that upgrading the `holidays` library never reroutes a
call. The library is slow to import, so it is imported only where it is used.
"""

import re
from collections import Counter
from datetime import date, datetime
from functools import cache
from zoneinfo import ZoneInfo

from domain.changes.edits import Command, make_update_command
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Timetable
from domain.model.periods import DatedPeriod
from domain.scheduling.timeline import MAX_DATETIME

MAX_HOLIDAY_YEARS = 10
NATIONAL_SUBDIVISION = "national"
"""The `subdivision` that selects only the holidays of the whole country."""
_MAX_HOLIDAY_NAME_LENGTH = 150
_REGION_SUFFIX_PATTERN = re.compile(r" \[([A-Z]{2})(?:-([^]]+))?\]$")
"""The region code that ends a holiday's name: "Chuseok [KR]", "Epiphany [DE-BY]"."""


def is_holiday(period: DatedPeriod) -> bool:
    """Return True if the name of `period` ends in a region code."""
    return bool(_REGION_SUFFIX_PATTERN.search(period.name))


def get_holiday_region(timetable: Timetable) -> tuple[str | None, str | None]:
    """Return the country and subdivision of the latest fill, each None if there is none."""
    matches = [
        match for period in timetable.dated if (match := _REGION_SUFFIX_PATTERN.search(period.name))
    ]
    country = matches[0][1] if matches else None
    return country, next((match[2] for match in matches if match[1] == country and match[2]), None)


@cache
def is_subdivision_required(country: str, year: int) -> bool:
    """Return whether the national holidays of `year` and the next misrepresent `country`.

    They do if every subdivision has a day that they lack, or most subdivisions share such a day.
    """
    from holidays import country_holidays
    from holidays.registry import EntityLoader

    if country not in EntityLoader.get_country_codes(include_aliases=False):
        return False
    years = (year, year + 1)
    national = country_holidays(country, years=years)
    extra_days = [
        country_holidays(country, code, years).keys() - national.keys()
        for code in national.subdivisions
    ]
    counts = Counter(day for days in extra_days for day in days)
    return bool(counts) and (all(extra_days) or 2 * max(counts.values()) > len(extra_days))


def make_fill_holidays_command(
    configuration: Configuration,
    timetable: Timetable,
    now: datetime,
    country: str | None = None,
    subdivision: str | None = None,
    years: int = 2,
    language: str = "en",
) -> Command:
    """Return a command that adds the remaining holidays of `years` years and drops past ones.

    Other periods are unchanged and take precedence. `country` defaults to that of the latest fill,
    or else that of the settings.

    Raises:
        InvalidInputError: `years` is out of range, `country` or `subdivision` is unknown, or
            `subdivision` is missing where `is_subdivision_required` is true.
    """
    if not 1 <= years <= MAX_HOLIDAY_YEARS:
        raise InvalidInputError(
            make_message(
                "years must be between 1 and {maximum}, got {value}.",
                maximum=MAX_HOLIDAY_YEARS,
                value=years,
            ),
            field="years",
        )
    filled_country, filled_subdivision = get_holiday_region(timetable)
    country = (country or filled_country or configuration.settings.country).upper()
    if country == filled_country:
        subdivision = subdivision or filled_subdivision
    today = now.astimezone(ZoneInfo(timetable.time_zone)).date()
    year_range = range(today.year, min(today.year + years, MAX_DATETIME.year))
    region, names = _load_holidays(country, subdivision, year_range, language)
    retained_periods = [
        period
        for period in timetable.dated
        if not is_holiday(period) or period.get_utc_bounds(timetable.time_zone)[1] > now
    ]
    filled_dates = {period.start.date() for period in retained_periods if is_holiday(period)}
    added = [
        DatedPeriod.model_validate(
            {"name": f"{name[:_MAX_HOLIDAY_NAME_LENGTH]} [{region}]", "start": day}
        )
        for day, name in sorted(names.items())
        if day >= today and day not in filled_dates
    ]
    # The last of overlapping periods takes precedence, so the new ones go first.
    return make_update_command(
        timetable, dated=[period.model_dump(mode="json") for period in added + retained_periods]
    )


def _load_holidays(
    country: str, subdivision: str | None, years: range, language: str
) -> tuple[str, dict[date, str]]:
    """Return the region code, and the holidays' names by date."""
    from holidays import country_holidays
    from holidays.registry import EntityLoader

    if country not in EntityLoader.get_country_codes(include_aliases=False):
        message = make_message(
            "No holidays are known for country {country}. Use a two-letter code, such as KR.",
            country=repr(country),
        )
        raise InvalidInputError(message, field="country")
    calendar = country_holidays(country)
    codes = {code.casefold(): code for code in calendar.subdivisions}
    codes |= {name.casefold(): code for name, code in calendar.subdivisions_aliases.items()}
    code = (codes | {NATIONAL_SUBDIVISION: NATIONAL_SUBDIVISION}).get(
        (subdivision or "").casefold()
    )
    if not code and (subdivision or is_subdivision_required(country, years.start)):
        if not calendar.subdivisions:
            raise InvalidInputError(
                make_message(
                    "Country {country} has no subdivisions. Omit subdivision {subdivision}.",
                    country=country,
                    subdivision=repr(subdivision),
                ),
                field="subdivision",
            )
        names = {code: name for name, code in reversed(calendar.subdivisions_aliases.items())}
        message = make_message(
            "Public holidays in {country} depend on the subdivision. Set subdivision to one of: "
            "{choices}. For only the countrywide days, use {national}.",
            country=country,
            choices=tuple(
                f"{code} ({names[code]})" if code in names else code
                for code in calendar.subdivisions
            ),
            national=NATIONAL_SUBDIVISION,
        )
        raise InvalidInputError(message, field="subdivision")
    # For an unsupported language, the library would fall back to environment variables.
    preferred_languages = [language, "en_US", calendar.default_language]
    selected_language = next(
        (name for name in preferred_languages if name in calendar.supported_languages), None
    )
    names_by_date = country_holidays(
        country, None if code == NATIONAL_SUBDIVISION else code, years, language=selected_language
    )
    return f"{country}-{code}" if code else country, dict(names_by_date)
