"""Request models for plans, shared by routes and pages."""

from pydantic import Field

from api.http.schemas.history import PaginationQuery
from application.changes import MAX_TRIAL_MINUTES
from domain.frozen_model import FrozenModel
from projections.plans.search import PlanFilter


class ApplyPlanRequest(FrozenModel):
    """The confirmation phrase and the trial length with which a plan is applied."""

    confirmation: str | None = Field(None, max_length=500, description="The phrase, for risk 3.")
    trial_minutes: int | None = Field(
        None,
        ge=1,
        le=MAX_TRIAL_MINUTES,
        description="Revert after this long unless someone keeps it.",
    )


class PlanQuery(PlanFilter, PaginationQuery):
    """The filter and the page of a list of plans."""
