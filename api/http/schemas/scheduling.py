"""Request bodies for public holidays and tonight's override."""

from uuid import UUID

from pydantic import Field

from application.scheduling import DEFAULT_HOLIDAY_YEARS, HolidayFill, TonightOverride
from domain.frozen_model import FrozenModel
from domain.model.periods import EndTime, StartTime
from domain.scheduling.overrides import DEFAULT_NIGHT_END, DEFAULT_NIGHT_START
from domain.scheduling.public_holidays import MAX_HOLIDAY_YEARS


class HolidaysRequest(FrozenModel):
    """The public holidays to add to a timetable."""

    country: str | None = Field(
        None, max_length=100, description="As last filled, or else the site's, unless given."
    )
    subdivision: str | None = Field(
        None,
        max_length=100,
        description="A state or province, or `national`. Required where holidays depend on it.",
    )
    years: int = Field(
        DEFAULT_HOLIDAY_YEARS,
        ge=1,
        le=MAX_HOLIDAY_YEARS,
        description="Calendar years, this one included.",
    )
    reason: str = ""

    def to_holiday_fill(self, timetable_id: UUID, language: str) -> HolidayFill:
        return HolidayFill(timetable_id, self.country, self.subdivision, self.years, language)


class TonightRequest(FrozenModel):
    """An override of a group's partner for the current or next night."""

    partner: UUID | None = Field(description="With null, the group's queue answers.")
    start: StartTime = DEFAULT_NIGHT_START
    end: EndTime = DEFAULT_NIGHT_END
    reason: str = ""

    def to_override(self, group_id: UUID) -> TonightOverride:
        return TonightOverride((group_id,), self.partner, self.start, self.end)
