"""Routes that read calendars, and that draft public holidays and overrides as plans."""

from datetime import date
from typing import Annotated
from uuid import UUID

from fastapi import Query
from pydantic import BaseModel

from api.http.policy import DraftContext, ReadConfigurationContext
from api.http.request_context import get_language_code
from api.http.routing import create_router
from api.http.schemas.scheduling import HolidaysRequest, TonightRequest
from api.views.common import PlanView
from application.scheduling import Calendar
from domain.model.periods import WEEKDAYS, QueryDatetime, Weekday

router = create_router("timetables")

FirstDayQuery = Annotated[
    QueryDatetime | None, Query(description="The first day. Today, unless given.")
]
DayCountQuery = Annotated[int, Query(ge=1, le=366)]


class CalendarIntervalView(BaseModel):
    """A range of hours within one day, and the partner on duty, if any."""

    hours: str
    partner: UUID | None


class CalendarDayView(BaseModel):
    """One day's active intervals, and the names of its dated periods."""

    date: date
    spans: list[CalendarIntervalView]
    names: list[str]


class CalendarView(BaseModel):
    """Consecutive days, in the wall-clock time of `time_zone`."""

    time_zone: str
    items: list[CalendarDayView]


@router.post("/timetables/{id:uuid}/holidays", status_code=201)
def draft_holidays(
    context: DraftContext, id: UUID, body: HolidaysRequest | None = None
) -> PlanView:
    body = body or HolidaysRequest()
    fill = body.to_holiday_fill(id, get_language_code(context.request))
    plan = context.container.scheduling.draft_holidays(
        context.actor, context.source, fill, body.reason
    )
    return context.views.build_plan_view(plan)


@router.post("/groups/{id:uuid}/tonight", status_code=201)
def draft_tonight(context: DraftContext, id: UUID, body: TonightRequest) -> PlanView:
    plan = context.container.scheduling.draft_tonight(
        context.actor, context.source, body.to_override(id), body.reason
    )
    return context.views.build_plan_view(plan)


@router.get("/timetables/{id:uuid}/week")
def get_week(context: ReadConfigurationContext, id: UUID) -> dict[Weekday, list[str]]:
    """The active hours of each day, without the dated periods."""
    grid = context.container.scheduling.get_week_grid(context.actor, id)
    return {
        day: [interval.hours for interval in intervals]
        for day, intervals in zip(WEEKDAYS, grid, strict=True)
    }


@router.get("/timetables/{id:uuid}/calendar")
def get_timetable_calendar(
    context: ReadConfigurationContext,
    id: UUID,
    since: FirstDayQuery = None,
    days: DayCountQuery = 14,
) -> CalendarView:
    """When it is active, day by day."""
    first_day = since.date() if since else None
    calendar = context.container.scheduling.get_timetable_calendar(
        context.actor, id, first_day, days
    )
    return _build_calendar_view(calendar)


@router.get("/groups/{id:uuid}/calendar")
def get_group_calendar(
    context: ReadConfigurationContext,
    id: UUID,
    since: FirstDayQuery = None,
    days: DayCountQuery = 14,
) -> CalendarView:
    """When a partner answers, day by day, overrides included."""
    first_day = since.date() if since else None
    calendar = context.container.scheduling.get_group_calendar(context.actor, id, first_day, days)
    return _build_calendar_view(calendar)


def _build_calendar_view(calendar: Calendar) -> CalendarView:
    fields = {"time_zone": calendar.time_zone, "items": calendar.days}
    return CalendarView.model_validate(fields, from_attributes=True)
