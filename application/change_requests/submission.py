"""Validates a submission, and computes its card from the scheduled time."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from pydantic import Field

from application.authorization import is_authorized
from application.changes import MAX_TRIAL_MINUTES
from domain.access.approval_policy import is_approval_required
from domain.access.permissions import Actor, Permission
from domain.errors import InvalidInputError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.markers import Risk
from domain.model.periods import QueryDatetime, localize_datetime
from domain.model.values import MultilineText
from domain.plans.change_request import Schedule, Submission
from domain.plans.plan import Plan
from domain.plans.proposal import assess_proposal
from domain.plans.risk import build_confirmation_phrase

MAX_SCHEDULE_HORIZON = timedelta(days=366)


class SubmitOptions(FrozenModel):
    """How to submit a plan. A time without an offset is in the site's time zone."""

    scheduled_at: QueryDatetime | None = Field(
        None, description="When to apply it. Without a time, it is applied on approval."
    )
    confirmation: str | None = Field(
        None, max_length=500, description="The phrase, to schedule risk 3 without a review."
    )
    trial_minutes: int | None = Field(
        None, ge=1, le=MAX_TRIAL_MINUTES, description="Revert after this long unless it is kept."
    )
    ends_at: QueryDatetime | None = Field(None, description="Revert at this time unless kept.")
    review: bool = Field(False, description="Wait for an approval even if none is required.")
    comment: MultilineText = ""


def build_schedule(options: SubmitOptions, time_zone: str, now: datetime) -> Schedule:
    """Return the schedule that `options` ask for.

    Raises:
        InvalidInputError: a time is past or too distant, or the end is given in two ways.
    """
    if options.trial_minutes and options.ends_at:
        raise InvalidInputError(
            make_message("Give either trial_minutes or ends_at, not both."), field="ends_at"
        )
    scheduled_at = _parse_future_time(options.scheduled_at, "scheduled_at", time_zone, now)
    ends_at = _parse_future_time(options.ends_at, "ends_at", time_zone, scheduled_at or now)
    return Schedule(scheduled_at=scheduled_at, trial_minutes=options.trial_minutes, ends_at=ends_at)


def build_submission(
    plan: Plan, schedule: Schedule, configuration: Configuration, linked_accounts: Collection[UUID]
) -> Submission:
    """Return the submission of `plan`, whose effects and risk are those from its scheduled time."""
    effects, risk = plan.effects, plan.risk
    if schedule.scheduled_at:
        assessment = assess_proposal(configuration, plan.proposal, schedule.scheduled_at)
        effects, risk = assessment.effects, assessment.risk
    phrase = build_confirmation_phrase(plan.edits, plan.proposal.reverts)
    return Submission(
        schedule=schedule,
        effects=effects,
        risk=risk,
        confirmation=phrase if risk is Risk.HIGH else None,
        linked_accounts=tuple(linked_accounts),
    )


def can_apply_alone(actor: Actor, plan: Plan, risk: Risk, configuration: Configuration) -> bool:
    """Return True if `actor` needs nobody's approval to apply `plan` at `risk`."""
    return (
        is_authorized(actor, Permission.DRAFT, risk)
        and not is_approval_required(configuration, risk)
        and (actor.via in ("session", "host") or not plan.proposal.source.is_ai)
    )


def _parse_future_time(
    timestamp: datetime | None, field: str, time_zone: str, earliest: datetime
) -> datetime | None:
    if timestamp is None:
        return None
    timestamp = localize_datetime(timestamp, time_zone)
    if not earliest < timestamp <= earliest + MAX_SCHEDULE_HORIZON:
        message = make_message(
            "{field} must be after {earliest} and at most {days} days later, got {value}.",
            field=field,
            earliest=earliest.astimezone(timestamp.tzinfo).isoformat(timespec="seconds"),
            days=MAX_SCHEDULE_HORIZON.days,
            value=timestamp.isoformat(timespec="seconds"),
        )
        raise InvalidInputError(message, field=field)
    return timestamp
