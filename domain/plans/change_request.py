"""Change requests: submitted plans that wait for an approval, a scheduled time, or both.

A request is its plan and the actions taken on it. It has the plan's id and event stream.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, Self
from uuid import UUID

from domain.access.approval_policy import is_second_person
from domain.access.permissions import Actor
from domain.changes.change import ChangeMetadata, ChangeReview
from domain.effects import Effect
from domain.errors import NotFoundError
from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message
from domain.model.markers import Risk
from domain.plans.plan import Plan, PlanOutcome

SCHEDULE_MARGIN = timedelta(minutes=15)
"""How late a request may still commit without a person."""
REQUEST_LIFETIME = timedelta(days=30)
"""How long an unscheduled or overdue request waits for a person."""

RequestState = Literal[
    "pending", "approved", "overdue", "applied", "rejected", "withdrawn", "stale", "expired"
]
OPEN_STATES: tuple[RequestState, ...] = ("pending", "approved", "overdue")
ActionType = Literal[
    "submitted",
    "scheduled",
    "commented",
    "approved",
    "overridden",
    "overdue",
    "released",
    "applied",
    "rejected",
    "withdrawn",
    "stale",
    "expired",
]
"""`scheduled` submits without a review, and `released` lets an overdue request commit."""

_STATE_AFTER_ACTION: dict[ActionType, RequestState | None] = {
    "submitted": "pending",
    "scheduled": "approved",
    "commented": None,
    "approved": "approved",
    "overridden": "approved",
    "overdue": "overdue",
    "released": "approved",
    "applied": "applied",
    "rejected": "rejected",
    "withdrawn": "withdrawn",
    "stale": "stale",
    "expired": "expired",
}


class Schedule(FrozenModel):
    """When a request commits, and when its change reverts. Without a time it commits at once."""

    scheduled_at: datetime | None = None
    trial_minutes: int | None = None
    ends_at: datetime | None = None

    def compute_trial_end(self, committed_at: datetime) -> datetime | None:
        if self.trial_minutes:
            return committed_at + timedelta(minutes=self.trial_minutes)
        return self.ends_at


class Submission(FrozenModel):
    """The schedule, and the parts of the card that depend on the scheduled time."""

    schedule: Schedule
    effects: tuple[Effect, ...]
    risk: Risk
    confirmation: Message | None
    linked_accounts: tuple[UUID, ...] = ()
    """The accounts that can act as the author, such as the creator of its token."""


class RequestAction(FrozenModel):
    """One step in a request's history. Its field names are part of the stored format."""

    type: ActionType
    at: datetime
    actor: Actor
    comment: str = ""
    """The actor's text. For `overridden`, the reason."""
    typed: str | None = None
    """The confirmation phrase."""
    why: Message | None = None
    """For `stale`, `expired` and `overdue`: the cause."""
    change: int | None = None
    submission: Submission | None = None

    @property
    def next_state(self) -> RequestState | None:
        """The request's state after this action, or None if it is unchanged."""
        return _STATE_AFTER_ACTION[self.type]

    def to_plan_outcome(self) -> PlanOutcome:
        """Return the outcome of the request's plan after its submission or its commit."""
        return PlanOutcome(
            state="applied" if self.type == "applied" else "submitted",
            at=self.at,
            actor=self.actor,
            change=self.change,
            typed=self.typed,
        )


@dataclass(frozen=True)
class ChangeRequest:
    """A plan, with its card as submitted, and its actions in order. The first submitted it."""

    plan: Plan
    actions: tuple[RequestAction, ...]

    @classmethod
    def from_plan(cls, plan: Plan, submit_action: RequestAction) -> Self:
        submission = submit_action.submission
        assert submission is not None
        card_fields = {
            "effects": submission.effects,
            "risk": submission.risk,
            "confirmation": submission.confirmation,
            "ending": submit_action.to_plan_outcome(),
        }
        return cls(plan.model_copy(update=card_fields), (submit_action,))

    def with_action(self, action: RequestAction) -> Self:
        plan = self.plan
        if action.type == "applied":
            plan = plan.model_copy(update={"ending": action.to_plan_outcome()})
        return replace(self, plan=plan, actions=(*self.actions, action))

    @property
    def id(self) -> UUID:
        return self.plan.id

    @property
    def author(self) -> Actor:
        """Who submitted the request, in the role that they had then."""
        return self.actions[0].actor

    @property
    def submission(self) -> Submission:
        submission = self.actions[0].submission
        assert submission is not None
        return submission

    @property
    def schedule(self) -> Schedule:
        return self.submission.schedule

    @property
    def last_transition(self) -> RequestAction:
        """The action that set the current state."""
        return next(action for action in reversed(self.actions) if action.next_state)

    @property
    def state(self) -> RequestState:
        state = self.last_transition.next_state
        assert state is not None
        return state

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def approval(self) -> RequestAction | None:
        """The approval or the emergency override, if there is one."""
        return self.find_action("approved", "overridden")

    @property
    def consents(self) -> list[RequestAction]:
        """The actions by which a person allowed the request to commit."""
        return [action for action in self.actions if action.next_state == "approved"]

    @property
    def satisfies_policy(self) -> bool:
        """True if a second person has consented, or an admin made an emergency override."""
        return any(
            action.type == "overridden" or self.is_second_person(action.actor)
            for action in self.consents
        )

    @property
    def effective_at(self) -> datetime:
        """The time from which the card's effects are computed."""
        return self.schedule.scheduled_at or self.plan.drafted_at

    @property
    def due_at(self) -> datetime | None:
        """The earliest time at which the request commits. None unless it is approved."""
        if self.state != "approved":
            return None
        action = self.last_transition
        return action.at if action.type == "released" else self.schedule.scheduled_at or action.at

    def find_action(self, *types: ActionType) -> RequestAction | None:
        """Return the latest action of one of `types`."""
        return next((action for action in reversed(self.actions) if action.type in types), None)

    def is_second_person(self, reviewer: Actor) -> bool:
        return is_second_person(reviewer, self.author, self.submission.linked_accounts)

    def build_metadata(self, now: datetime) -> ChangeMetadata:
        """Return the metadata of the change that applies this request at `now`."""
        approval = self.approval
        is_override = approval is not None and approval.type == "overridden"
        review = ChangeReview(
            approved_by=approval.actor if approval else None,
            override_reason=approval.comment if approval and is_override else None,
            scheduled_at=self.schedule.scheduled_at,
        )
        trial_until = self.schedule.compute_trial_end(now)
        metadata = self.plan.proposal.build_metadata(self.plan.risk, trial_until)
        return metadata.model_copy(update={"review": review})


def make_request_not_found_error() -> NotFoundError:
    return NotFoundError(make_message("There is no such change request."))
