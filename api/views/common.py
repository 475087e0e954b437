"""The JSON response models of objects, plans and changes, with messages translated."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from gettext import NullTranslations
from typing import Generic, TypeVar
from uuid import UUID

from pydantic import BaseModel

from domain.access.approval_policy import is_approval_required
from domain.access.permissions import Actor
from domain.changes import cards
from domain.changes.change import Change, ChangeSource
from domain.changes.edits import Edit, Operation
from domain.effects import Effect, ExampleCall
from domain.messages import Message, make_message
from domain.model.accounts import Role
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues
from domain.model.markers import Risk
from domain.plans.plan import Plan, PlanState, summarize_plan
from projections.pagination import Page

ItemT = TypeVar("ItemT")
ViewT = TypeVar("ViewT")


class PageView(BaseModel, Generic[ItemT]):
    """To get the next page, send `next` as `?after=`."""

    items: list[ItemT]
    total: int
    next: str | None


def build_page_view(page: Page[ItemT], build_view: Callable[[ItemT], ViewT]) -> PageView[ViewT]:
    return PageView(items=list(map(build_view, page.items)), total=page.total, next=page.next)


def build_single_page(items: list[ItemT]) -> PageView[ItemT]:
    return PageView(items=items, total=len(items), next=None)


class EditView(BaseModel):
    """The creation, update or deletion of one object."""

    op: Operation
    kind: str
    id: UUID
    revision: int
    name: str
    before: FieldValues
    after: FieldValues


class PlanEditView(EditView):
    """An edit, with the sentence that a plan's card shows for it."""

    headline: str


class EffectView(BaseModel):
    """A difference that a plan makes to calls."""

    text: str
    example: ExampleCall | None
    danger: str | None


class ActorView(BaseModel):
    """Who acted, in which role, and how they were authenticated."""

    name: str
    role: Role
    via: str


class PlanView(BaseModel):
    """`changes` lists deletions, then updates, then creations. `counts` has the total of each."""

    id: UUID
    state: PlanState
    risk: Risk
    confirmation: str | None
    expires_at: datetime
    summary: str
    counts: dict[Operation, int]
    changes: list[PlanEditView]
    effects: list[EffectView]
    warnings: list[str]
    trial_refusal: str | None
    source: ChangeSource
    owner: ActorView
    reason: str
    reverts: tuple[int, ...]
    change: int | None
    approval_required: bool
    redraft_of: UUID | None
    differences: list[str]
    """How this plan differs from change request `redraft_of`."""


class ReviewView(BaseModel):
    """How a change request was approved. `override_reason` marks an emergency override."""

    approved_by: ActorView | None
    override_reason: str | None
    scheduled_at: datetime | None


class ChangeView(BaseModel):
    """A committed change. `changes` may hold only the first of its `change_count` edits."""

    number: int
    at: datetime
    actor: ActorView
    source: ChangeSource
    risk: Risk
    summary: str
    reason: str
    reverts: tuple[int, ...]
    trial_until: datetime | None
    review: ReviewView | None
    details: FieldValues | None
    changes: list[EditView]
    change_count: int
    live: bool


class NoChangeView(BaseModel):
    """The configuration already matched the request, so nothing was committed."""

    number: None = None
    source: ChangeSource
    live: bool


def serialize_entity(entity: Entity) -> FieldValues:
    """Return the public JSON fields of `entity`, without its password reference."""
    return entity.model_dump(mode="json", by_alias=True, exclude={"credential"})


def summarize_change(change: Change) -> Message:
    if change.edits:
        counts = getattr(change, "operation_counts", None) or cards.count_operations(change.edits)
        return cards.summarize_change(change.edits[0], counts)
    return change.note.text if change.note else make_message("Nothing changes.")


@dataclass(frozen=True)
class ViewBuilder:
    """Builds response models from one configuration, language and time."""

    configuration: Configuration
    translations: NullTranslations
    now: datetime

    def build_plan_view(self, plan: Plan, max_edits: int | None = None) -> PlanView:
        return PlanView(
            id=plan.id,
            state=plan.get_state(self.configuration, self.now),
            risk=plan.risk,
            confirmation=self.render_message(plan.confirmation),
            expires_at=plan.expires_at,
            summary=summarize_plan(plan).render(self.translations),
            counts=cards.count_operations(plan.edits),
            changes=[
                PlanEditView(
                    **dict(edit),
                    headline=cards.describe_edit(edit, plan.names).render(self.translations),
                )
                for edit in cards.sort_destructive_first(plan.edits)[:max_edits]
            ],
            effects=[self.build_effect_view(effect) for effect in plan.effects],
            warnings=[warning.render(self.translations) for warning in plan.proposal.warnings],
            trial_refusal=self.render_message(plan.trial_refusal),
            source=plan.proposal.source,
            owner=build_actor_view(plan.owner),
            reason=plan.proposal.reason,
            reverts=plan.proposal.reverts,
            change=plan.ending.change if plan.ending else None,
            approval_required=is_approval_required(self.configuration, plan.risk),
            redraft_of=plan.redraft_of,
            differences=[difference.render(self.translations) for difference in plan.differences],
        )

    def build_effect_view(self, effect: Effect) -> EffectView:
        text = effect.text.render(self.translations)
        return EffectView(
            text=text, example=effect.example, danger=self.render_message(effect.danger)
        )

    def build_change_view(self, change: Change, live: bool) -> ChangeView:
        return ChangeView(
            number=change.number,
            at=change.at,
            actor=build_actor_view(change.actor),
            source=change.source,
            risk=change.risk,
            summary=summarize_change(change).render(self.translations),
            reason=change.reason,
            reverts=change.reverts,
            trial_until=change.trial_until,
            review=ReviewView.model_validate(change.review, from_attributes=True)
            if change.review
            else None,
            details=change.note.details if change.note else None,
            changes=build_edit_views(change.edits),
            change_count=getattr(change, "edit_count", len(change.edits)),
            live=live,
        )

    def render_message(self, message: Message | None) -> str | None:
        return message.render(self.translations) if message else None


def build_actor_view(actor: Actor) -> ActorView:
    return ActorView.model_validate(actor, from_attributes=True)


def build_edit_views(edits: Iterable[Edit]) -> list[EditView]:
    return [EditView.model_validate(edit, from_attributes=True) for edit in edits]


ViewModelT = TypeVar("ViewModelT", bound=BaseModel)


def build_translated_view(
    view_class: type[ViewModelT], model: BaseModel, translations: NullTranslations
) -> ViewModelT:
    """Convert `model` to `view_class`, rendering each `Message` at any depth."""

    def render_messages(value: object) -> object:
        if isinstance(value, Message):
            return value.render(translations)
        if isinstance(value, BaseModel):
            return {name: render_messages(field) for name, field in value}
        return tuple(map(render_messages, value)) if isinstance(value, tuple) else value

    return view_class.model_validate(render_messages(model))
