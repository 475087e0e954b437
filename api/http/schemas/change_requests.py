"""Request models for change requests, shared by routes and pages."""

from pydantic import Field

from api.http.schemas.history import PaginationQuery
from domain.frozen_model import FrozenModel
from domain.plans.change_request import RequestState


class CommentRequest(FrozenModel):
    """A comment on a change request."""

    comment: str = ""


class ApproveRequest(CommentRequest):
    """The confirmation phrase of an approval, and an optional comment."""

    confirmation: str | None = Field(None, max_length=500, description="The phrase, for risk 3.")


class OverrideRequest(FrozenModel):
    """The reason for an emergency override, and the confirmation phrase."""

    reason: str
    confirmation: str | None = Field(None, max_length=500, description="The phrase, for risk 3.")


class ChangeRequestQuery(PaginationQuery):
    """The state and the page of a list of change requests."""

    state: RequestState | None = None
