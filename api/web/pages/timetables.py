"""Console actions for the week grid, public holidays and tonight's override."""

from uuid import UUID

from fastapi import Response
from pydantic import Field

from api.http.policy import DraftContext
from api.http.request_context import get_language_code
from api.http.schemas.scheduling import HolidaysRequest, TonightRequest
from api.web.form_controls import get_form_controls
from api.web.plan_card import render_plan_card
from api.web.rendering import render_template
from api.web.routing import create_page_router
from api.web.week_grid import GridSelection, apply_grid_selection, get_daily_ranges
from domain.frozen_model import FrozenModel
from domain.model.kinds import Timetable
from domain.model.periods import WeeklyPeriod
from domain.scheduling.week import build_weekly_mask

router = create_page_router()


class WeekGridRequest(FrozenModel):
    """The weekly periods in the form, and a grid selection to apply to them."""

    weekly: tuple[WeeklyPeriod, ...] = Field(max_length=100)
    stroke: GridSelection | None = None


@router.post("/timetables/week")
def render_week_grid(context: DraftContext, body: WeekGridRequest) -> Response:
    """Render the form's grid and period rows after the selection. Nothing is stored."""
    weekly = apply_grid_selection(body.weekly, body.stroke) if body.stroke else body.weekly
    control = next(control for control in get_form_controls(Timetable) if control.name == "weekly")
    rows = [period.model_dump(mode="json") for period in weekly]
    return render_template(
        context,
        "partials/weekly_periods.html",
        control=control,
        rows=rows,
        week=get_daily_ranges(build_weekly_mask(weekly)),
    )


@router.post("/timetables/{id:uuid}/holidays")
def draft_holidays_card(context: DraftContext, id: UUID, body: HolidaysRequest) -> Response:
    fill = body.to_holiday_fill(id, get_language_code(context.request))
    plan = context.container.scheduling.draft_holidays(
        context.actor, context.source, fill, body.reason
    )
    return render_plan_card(context, plan)


@router.post("/groups/{id:uuid}/tonight")
def draft_tonight_card(context: DraftContext, id: UUID, body: TonightRequest) -> Response:
    plan = context.container.scheduling.draft_tonight(
        context.actor, context.source, body.to_override(id), body.reason
    )
    return render_plan_card(context, plan)
