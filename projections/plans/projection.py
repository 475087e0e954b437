"""Projects an outline of each plan into a searchable table."""

from datetime import datetime
from uuid import UUID

from eventsourcing.persistence import Notification

from domain.access.permissions import Actor
from domain.changes.cards import count_operations
from domain.changes.change import ChangeSource
from domain.changes.edits import Edit, Operation
from domain.frozen_model import FrozenModel
from domain.model.markers import Risk
from domain.plans.plan import Plan, PlanOutcome, PlanState
from projections.base import EVENT_BATCH_SIZE, Projection, copy_rows
from store.database import Connection
from store.events import Event, PlanDrafted, PlanEnded, RequestUpdated, deserialize_event
from store.hash_chain.signing import compute_member_hash


class ListedPlan(FrozenModel):
    """A plan without its card, which can be large."""

    id: UUID
    owner: Actor
    source: ChangeSource
    drafted_at: datetime
    expires_at: datetime
    risk: Risk
    reason: str
    first_edit: Edit | None
    edit_count: int
    operation_counts: dict[Operation, int]
    state: PlanState = "waiting"
    ending: PlanOutcome | None = None


class PlanProjection(Projection):
    """The `history_plans` table: one row per drafted plan, updated when the plan ends."""

    name = "plans"
    tables = {"history_plans": "id"}  # noqa: RUF012

    def _project_batch(self, connection: Connection, after: int, through: int) -> int:
        plan_rows: list[tuple[object, ...]] = []
        outcomes: list[tuple[object, ...]] = []
        position = through
        for notification in self._event_store.iter_events(
            after, [PlanDrafted.TOPIC, PlanEnded.TOPIC, RequestUpdated.TOPIC]
        ):
            if notification.id > through:
                break
            event = deserialize_event(notification)
            if isinstance(event, PlanDrafted):
                plan_rows.append(_build_plan_row(event.plan, notification))
            elif outcome := _get_outcome(event):
                outcome_columns = (
                    outcome.state,
                    outcome.model_dump_json(),
                    compute_member_hash(notification),
                )
                outcomes.append((*outcome_columns, event.originator_id))
            if len(plan_rows) + len(outcomes) >= EVENT_BATCH_SIZE:
                position = notification.id
                break
        copy_rows(connection, "history_plans", plan_rows)
        connection.cursor().executemany(
            "UPDATE history_plans SET ended = %s, ending = %s, digest = digest || %s WHERE id = %s",
            outcomes,
        )
        return position


def _get_outcome(event: Event) -> PlanOutcome | None:
    if isinstance(event, RequestUpdated) and (event.action.submission or event.action.change):
        return event.action.to_plan_outcome()
    return event.ending if isinstance(event, PlanEnded) else None


def _build_plan_row(plan: Plan, notification: Notification) -> tuple[object, ...]:
    source = plan.proposal.source
    outline = ListedPlan(
        id=plan.id,
        owner=plan.owner,
        source=source,
        drafted_at=plan.drafted_at,
        expires_at=plan.expires_at,
        risk=plan.risk,
        reason=plan.proposal.reason,
        first_edit=next(iter(plan.edits), None),
        edit_count=len(plan.edits),
        operation_counts=count_operations(plan.edits),
    )
    return (
        *(notification.id, plan.id, plan.drafted_at, plan.expires_at),
        *(plan.owner.name.casefold(), plan.owner.user_key),
        *(source.kind, source.model, source.conversation, +plan.risk),
        [edit.id for edit in plan.edits],
        *(outline.model_dump_json(), None, None, compute_member_hash(notification)),
    )
