"""Authorized queries of plans: the list of all plans, and the state of one plan's card."""

from dataclasses import dataclass
from functools import lru_cache, partial
from uuid import UUID

from application.authorization import authorize, is_authorized
from application.history.queries import HistoryQueries
from application.plans.ownership import can_read_plan, is_drafting_session, is_plan_owner
from domain.access.permissions import Actor, Permission
from domain.changes.edits import Edit
from domain.model.configuration import Configuration
from domain.plans.plan import Plan, PlanState, make_plan_not_found_error
from domain.plans.plan_dependencies import PlanDependencies
from projections.history.changes import ListedChange
from projections.history.search import ChangeFilter
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from projections.plans.projection import ListedPlan, PlanProjection
from projections.plans.search import PlanFilter, search_plans
from store.store import Store

_MAX_CONFLICTING_CHANGES = 5


@dataclass(frozen=True)
class PlanCard:
    """A plan with its current state, and what one actor may do with it."""

    plan: Plan
    state: PlanState
    is_owner: bool
    """True if the actor drafted the plan, in any session."""
    is_same_session: bool
    can_apply_risk: bool
    conflicting_changes: list[tuple[ListedChange, Edit | None]]
    """For a stale plan: the latest change to each object that was edited after drafting."""


class PlanQueries:
    """Reads plans in every state."""

    def __init__(self, store: Store, projection: PlanProjection, history: HistoryQueries) -> None:
        self._store = store
        self._projection = projection
        self._history = history
        self._load_dependencies = lru_cache(64)(self._load_dependencies_uncached)

    def list_plans(
        self,
        actor: Actor,
        plan_filter: PlanFilter,
        after: int | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> Page[ListedPlan]:
        """Return a page of plans, newest first. Without `Permission.AUDIT`, only `actor`'s own."""
        authorize(actor, Permission.READ_HISTORY)
        # The state is read first, so that a plan that it has applied is not reported as stale.
        state = self._store.state_cache.get_current_state()
        now = self._store.clock()
        self._projection.process_new_events()
        return search_plans(
            self._store.database,
            state,
            plan_filter,
            after,
            limit,
            owner_key=None if is_authorized(actor, Permission.AUDIT) else actor.user_key,
            now=now,
            get_open_state=partial(self._get_open_state, state.configuration),
        )

    def build_card(self, actor: Actor, plan: Plan) -> PlanCard:
        """Return the card of `plan`, or raise `NotFoundError` unless `actor` may read it."""
        if not can_read_plan(actor, plan):
            raise make_plan_not_found_error()
        configuration = self._store.state_cache.cached_state.configuration
        state = plan.get_state(configuration, self._store.clock())
        stale_entities = (
            plan.list_stale_entities(configuration) if state in ("stale", "refused") else []
        )
        return PlanCard(
            plan=plan,
            state=state,
            is_owner=is_plan_owner(actor, plan),
            is_same_session=is_drafting_session(actor, plan),
            can_apply_risk=is_authorized(actor, Permission.DRAFT, plan.risk),
            conflicting_changes=[
                (change, next((edit for edit in change.edits if edit.id == entity.id), None))
                for entity in stale_entities[:_MAX_CONFLICTING_CHANGES]
                for change in self._history.list_changes(
                    actor, ChangeFilter(object=entity.id), limit=1
                ).items
            ],
        )

    def _get_open_state(self, configuration: Configuration, plan_id: UUID) -> PlanState:
        """Return the state of a plan that has neither ended nor expired."""
        return "stale" if self._load_dependencies(plan_id).is_stale(configuration) else "waiting"

    def _load_dependencies_uncached(self, plan_id: UUID) -> PlanDependencies:
        plan, _ = self._store.plans.load_plan(plan_id)
        return plan.get_dependencies()
