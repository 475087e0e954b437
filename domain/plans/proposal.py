"""Proposals (requested commands) and their assessment (edits, effects and risk)."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from pydantic import Field

from domain.assertions.enforcement import check_route_assertions
from domain.changes.change import ChangeMetadata, ChangeSource
from domain.changes.decision import Decision, decide_commands
from domain.changes.edits import Command
from domain.effects import Effect, compute_effects
from domain.errors import ForbiddenError
from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.field_declarations import FieldValues
from domain.model.kinds import RouteAssertion
from domain.model.markers import Risk
from domain.plans.plan_scope import PlanScope
from domain.plans.risk import compute_risk

MAX_COMMANDS_PER_PLAN = 50_000


class Proposal(FrozenModel):
    """Commands to assess. Only `commands` and `reason` come from a client."""

    commands: tuple[Command, ...]
    source: ChangeSource
    reason: str = ""
    reverts: tuple[int, ...] = ()
    least_risk: Risk = Risk.LOW
    warnings: tuple[Message, ...] = ()
    internal: dict[UUID, FieldValues] = Field(default_factory=dict)
    """Values of fields that no client may set, such as a password reference, by entity ID."""
    scope: PlanScope | None = Field(None, exclude_if=lambda scope: scope is None)

    @property
    def restore_target(self) -> int | None:
        """The change that a restore returns to, read from the warning that every release stores."""
        template = describe_restore(0).template
        numbers = (
            warning.values["number"] for warning in self.warnings if warning.template == template
        )
        return next((number for number in numbers if isinstance(number, int)), None)

    def build_metadata(self, risk: Risk, trial_until: datetime | None = None) -> ChangeMetadata:
        return ChangeMetadata(
            source=self.source,
            risk=risk,
            reason=self.reason,
            reverts=self.reverts,
            trial_until=trial_until,
        )


def describe_restore(number: int) -> Message:
    return make_message(
        "This restores everything as of change {number}, but accounts and passwords.", number=number
    )


@dataclass(frozen=True)
class Assessment:
    """What committing a proposal would do."""

    decision: Decision
    effects: tuple[Effect, ...]
    risk: Risk


def assess_proposal(configuration: Configuration, proposal: Proposal, now: datetime) -> Assessment:
    """Validate `proposal` against `configuration`, and compute its effects from `now` on.

    Raises:
        ForbiddenError: the source is an AI, and a command is for a route assertion.
        InvalidInputError: a command is invalid, or breaks a rule or a route assertion.
    """
    if proposal.source.is_ai and any(
        command.kind == RouteAssertion.kind for command in proposal.commands
    ):
        raise ForbiddenError(
            make_message("The assistant cannot change route assertions. Use direct mode or a form.")
        )
    decision = decide_commands(configuration, proposal.commands, proposal.internal)
    check_route_assertions(decision, now)
    effects = compute_effects(decision, now)
    return Assessment(decision, effects, max(proposal.least_risk, compute_risk(decision, effects)))
