"""Plans: immutable drafts that belong to one session, expire, and are applied at most once."""

from datetime import datetime, timedelta
from gettext import NullTranslations
from typing import Literal
from uuid import UUID

from pydantic import Field

from domain.access.permissions import Actor
from domain.changes.cards import count_operations, describe_counts, describe_edit, qualify_name
from domain.changes.edits import Edit
from domain.effects import Effect
from domain.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
)
from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.kinds import Phone
from domain.model.markers import Risk
from domain.model.values import normalize_text
from domain.plans.plan_dependencies import PlanDependencies, rebase_command
from domain.plans.proposal import Assessment, Proposal, assess_proposal
from domain.plans.risk import build_confirmation_phrase

PLAN_LIFETIME = timedelta(minutes=10)

PlanState = Literal["waiting", "stale", "expired", "submitted", "applied", "dismissed", "refused"]


class PlanOutcome(FrozenModel):
    """How a plan ended. `typed` is the confirmation phrase; `why` is the reason for rejection."""

    state: Literal["submitted", "applied", "dismissed", "refused"]
    at: datetime
    actor: Actor
    change: int | None = None
    typed: str | None = None
    why: Message | None = None


class Plan(FrozenModel):
    """A drafted proposal. `edits`, `names`, `effects`, `risk` and `confirmation` form its card."""

    id: UUID
    owner: Actor
    drafted_at: datetime
    expires_at: datetime
    proposal: Proposal
    edits: tuple[Edit, ...]
    names: dict[UUID, str]
    """The names of referenced objects, and the qualified names of edited phones."""
    effects: tuple[Effect, ...]
    risk: Risk
    confirmation: Message | None
    ending: PlanOutcome | None = None
    trial_refusal: Message | None = Field(None, exclude_if=lambda message: message is None)
    """The reason that the plan cannot be applied on trial, or None if it can."""
    redraft_of: UUID | None = Field(None, exclude_if=lambda id: id is None)
    differences: tuple[Message, ...] = Field((), exclude_if=lambda differences: not differences)
    """How this card differs from that of change request `redraft_of`."""

    def get_state(self, configuration: Configuration, now: datetime) -> PlanState:
        if self.ending:
            return self.ending.state
        if now >= self.expires_at:
            return "expired"
        is_stale = self._is_unscoped_restore or self.get_dependencies().is_stale(configuration)
        return "stale" if is_stale else "waiting"

    def is_scope_stale(self, configuration: Configuration) -> bool:
        """Return True if an entity in the plan's scope has changed since drafting."""
        return self._is_unscoped_restore or self.get_dependencies().is_scope_stale(configuration)

    def list_stale_entities(self, configuration: Configuration) -> list[Entity]:
        """Return the plan's entities that have changed since, whether or not the edits merge."""
        return self.get_dependencies().list_changed_entities(configuration)

    def get_dependencies(self) -> PlanDependencies:
        return PlanDependencies.from_proposal(self.proposal, self.edits)

    def rebase_proposal(self, configuration: Configuration) -> Proposal:
        """Return the proposal, with its list edits merged with later changes where possible."""
        edits = self.get_dependencies().rebase_edits(configuration)
        commands = tuple(rebase_command(command, edits) for command in self.proposal.commands)
        return self.proposal.model_copy(update={"commands": commands})

    @property
    def _is_unscoped_restore(self) -> bool:
        """A restore drafted by an earlier release has no scope to check, so it is always stale."""
        return self.proposal.scope is None and self.proposal.restore_target is not None


def summarize_plan(plan: Plan) -> Message:
    if len(plan.edits) > 1:
        return describe_counts(count_operations(plan.edits))
    if plan.edits:
        return describe_edit(plan.edits[0], plan.names)
    return make_message("Nothing changes.")


def make_plan_not_found_error() -> NotFoundError:
    return NotFoundError(
        make_message("There is no such plan in this sign-in. Draft the change again.")
    )


def make_plan(
    id: UUID, owner: Actor, proposal: Proposal, assessment: Assessment, now: datetime
) -> Plan:
    """Return a plan for `proposal`, with each command pinned to its entity's current revision."""
    before, after = assessment.decision.before, assessment.decision.after
    edits = assessment.decision.edits
    pinned_commands = tuple(
        command.model_copy(update={"revision": existing.revision if existing else 0})
        for command in proposal.commands
        for existing in [command.id and before.find_including_deleted(command.id)]
    )
    referenced_ids = {
        target
        for edit in edits
        for entity in (before.objects.get(edit.id), after.objects.get(edit.id))
        if entity
        for field, target, _ in entity.iter_references()
        if field in edit.before or field in edit.after
    }
    names = {
        id: str(existing.title)
        for id in referenced_ids
        if (existing := after.find_including_deleted(id))
    }
    edited = (after.find_including_deleted(edit.id) for edit in edits)
    names |= {phone.id: qualify_name(phone, after) for phone in edited if isinstance(phone, Phone)}
    source = proposal.source.model_copy(update={"plan": id})
    needs_confirmation = assessment.risk is Risk.HIGH and edits
    return Plan(
        id=id,
        owner=owner,
        drafted_at=now,
        expires_at=now + PLAN_LIFETIME,
        proposal=proposal.model_copy(update={"commands": pinned_commands, "source": source}),
        edits=edits,
        names=names,
        effects=assessment.effects,
        risk=assessment.risk,
        confirmation=build_confirmation_phrase(edits, proposal.reverts)
        if needs_confirmation
        else None,
    )


def check_plan_open(plan: Plan) -> None:
    """Raise `ConflictError` if `plan` was already applied, submitted, rejected or dismissed."""
    match plan.ending:
        case PlanOutcome(change=int(number)):
            message = make_message(
                "This plan was already applied, as change {number}.", number=number
            )
            raise ConflictError(message, change=number)
        case PlanOutcome(why=Message() as reason):
            raise ConflictError(make_message("This plan was refused. {why}", why=reason))
        case PlanOutcome(state="submitted"):
            raise ConflictError(make_message("This plan was submitted as a change request."))
        case PlanOutcome():
            raise ConflictError(make_message("This plan was dismissed. Draft it again."))


def check_confirmation_phrase(
    plan: Plan, confirmation: str | None, translations: NullTranslations
) -> None:
    """Check `confirmation` against the plan's phrase, in English or in `translations`.

    Raises:
        InvalidInputError: `plan` requires a phrase and `confirmation` does not match it.
    """
    if phrase := plan.confirmation:
        accepted_phrases = {
            normalize_text(phrase.render()),
            normalize_text(phrase.render(translations)),
        }
        if normalize_text(confirmation or "") not in accepted_phrases:
            raise InvalidInputError(
                make_message("To apply this, type: {phrase}", phrase=phrase), field="confirmation"
            )


def reassess_plan(
    plan: Plan, configuration: Configuration, effective_at: datetime | None = None
) -> Assessment:
    """Assess `plan` again on `configuration`, and check that its card is still accurate.

    `effective_at` is the time from which the card's effects hold, if not that of drafting.

    An edit of a list is first merged with later changes to its object.

    Raises:
        ConflictError: a command is no longer valid, the scope is stale, or the edits, effects or
            risk differ from the card.
    """
    proposal = plan.rebase_proposal(configuration)
    rebased_edits = plan.get_dependencies().rebase_edits(configuration)
    expected_edits = tuple(rebased_edits.get(edit.id, edit) for edit in plan.edits)
    try:
        assessment = assess_proposal(configuration, proposal, effective_at or plan.drafted_at)
    except (InvalidInputError, NotFoundError) as error:
        message = make_message("This plan no longer fits. {why}", why=error.message)
        raise ConflictError(message, field_errors=error.field_errors, **error.details) from error
    if plan.is_scope_stale(configuration):
        raise ConflictError(
            make_message("This plan also covers objects that have changed since. Draft it again.")
        )
    planned_keys = {effect.key for effect in plan.effects}
    has_same_effects = {effect.key for effect in assessment.effects} == planned_keys
    if (
        assessment.risk != plan.risk
        or not has_same_effects
        or assessment.decision.edits != expected_edits
    ):
        raise ConflictError(
            make_message(
                "Other changes have altered what this plan would do to calls. Draft it again."
            )
        )
    return assessment
