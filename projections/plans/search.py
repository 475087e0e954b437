"""Searches the plans table."""

from collections.abc import Callable
from datetime import datetime
from typing import Any
from uuid import UUID

from domain.plans.plan import PlanOutcome, PlanState
from projections.history.search import ChangeFilter, build_equality_conditions
from projections.pagination import MAX_CURSOR, Page
from projections.plans.projection import ListedPlan
from store.database import Database
from store.state import StoreState

_FILTER_CONDITIONS_SQL = {
    "object": "%(object)s = ANY(objects)",
    "since": "drafted_at >= %(since)s",
    "until": "drafted_at < %(until)s",
    "ended": "ended = %(ended)s",
    "expired": "ended IS NULL AND expires_at <= %(expired)s",
    "ids": "id = ANY(%(ids)s)",
}

OpenStateResolver = Callable[[UUID], PlanState]
"""Returns `waiting` or `stale` for a plan that has neither ended nor expired."""


class PlanFilter(ChangeFilter):
    """`actor` is the plan's owner, and the times are those of drafting."""

    state: PlanState | None = None


def search_plans(
    database: Database,
    state: StoreState,
    plan_filter: PlanFilter,
    after: int | None,
    limit: int,
    *,
    owner_key: str | None,
    now: datetime,
    get_open_state: OpenStateResolver,
) -> Page[ListedPlan]:
    """Return a page of matching plans, newest first. `owner_key` restricts it to one user's."""
    parameters = plan_filter.to_query_parameters(state)
    parameters |= _build_state_parameters(database, plan_filter.state, now, get_open_state)
    if owner_key is not None:
        parameters["owner"] = owner_key
    equalities = build_equality_conditions(
        parameters, "source", "model", "conversation", "actor", "owner", "risk"
    )
    condition = " AND ".join(
        [equalities, *(sql for name, sql in _FILTER_CONDITIONS_SQL.items() if name in parameters)]
    )
    rows = database.fetch_all(
        f"""SELECT position, outline, ending FROM history_plans
            WHERE {condition} AND position < %(after)s ORDER BY position DESC LIMIT %(limit)s""",
        parameters | {"after": after or MAX_CURSOR, "limit": limit + 1},
    )
    (total,) = database.fetch_all(
        f"SELECT count(*) FROM history_plans WHERE {condition}", parameters
    )
    plans = [_parse_plan_row(row, now, get_open_state) for row in rows[:limit]]
    next_cursor = str(rows[limit - 1]["position"]) if len(rows) > limit else None
    return Page(plans, total["count"], next_cursor)


def _build_state_parameters(
    database: Database,
    plan_state: PlanState | None,
    now: datetime,
    get_open_state: OpenStateResolver,
) -> dict[str, Any]:
    if plan_state == "expired":
        return {"expired": now}
    if plan_state not in ("waiting", "stale"):
        return {"ended": plan_state} if plan_state else {}
    rows = database.fetch_all(
        "SELECT id FROM history_plans WHERE ended IS NULL AND expires_at > %s", [now]
    )
    return {"ids": [row["id"] for row in rows if get_open_state(row["id"]) == plan_state]}


def _parse_plan_row(
    row: dict[str, Any], now: datetime, get_open_state: OpenStateResolver
) -> ListedPlan:
    plan = ListedPlan.model_validate_json(row["outline"])
    if row["ending"]:
        outcome = PlanOutcome.model_validate_json(row["ending"])
        return plan.model_copy(update={"state": outcome.state, "ending": outcome})
    plan_state = "expired" if now >= plan.expires_at else get_open_state(plan.id)
    return plan.model_copy(update={"state": plan_state})
