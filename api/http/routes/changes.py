"""Routes for the change history, undo and trials."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from api.http.parameters import ChangeNumberPath, LimitQuery
from api.http.policy import DraftContext, ReadHistoryContext
from api.http.request_context import RequestContext
from api.http.routing import create_router
from api.http.schemas.history import ChangeQuery
from api.views.common import ChangeView, PageView, PlanView, build_page_view
from api.views.history import EditStatusView, HistoryViewBuilder, TraceView, TrialView
from application.history.past import AsOf
from application.undo.service import MAX_CHANGES_PER_UNDO
from domain.changes.change import TrialState
from domain.errors import InvalidInputError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from projections.history.search import ChangeFilter
from projections.pagination import DEFAULT_PAGE_SIZE, MAX_CURSOR

router = create_router("history")

CursorQuery = Annotated[int | None, Query(ge=1, le=MAX_CURSOR)]


class RevertOptions(FrozenModel):
    """How a revert treats conflicting later changes, and the reason for it."""

    with_later: bool = Field(False, description="Revert the later changes in the way too.")
    skip_conflicts: bool = Field(False, description="Leave what later changes have set.")
    reason: str = ""


class RevertSelectionRequest(RevertOptions):
    """Give either `numbers` or `filter`."""

    numbers: tuple[int, ...] = Field((), max_length=MAX_CHANGES_PER_UNDO)
    filter: ChangeFilter | None = None


class RestoreRequest(FrozenModel):
    """The change or time to restore, and the reason for it."""

    as_of: AsOf
    reason: str = ""


@router.get("/changes")
def list_changes(
    context: ReadHistoryContext, query: Annotated[ChangeQuery, Query()]
) -> PageView[ChangeView]:
    """Newest first. Each shows its first 20 objects; `change_count` says how many there are."""
    page = context.container.history.list_changes(context.actor, query, query.after, query.limit)
    last_live_number = context.container.pbx.get_last_live_change(context.actor)
    views = context.views
    return build_page_view(
        page, lambda change: views.build_change_view(change, change.number <= last_live_number)
    )


@router.get("/changes/{number:int}")
def get_change(context: ReadHistoryContext, number: ChangeNumberPath) -> TraceView:
    """The change with its plan's card, the phrase typed, its trial and when it went live."""
    trace = context.container.audit.trace_change(context.actor, number)
    return HistoryViewBuilder(context.views).build_trace_view(trace)


@router.get("/changes/{number:int}/standing", name="get_standing")
def get_edit_statuses(
    context: ReadHistoryContext,
    number: ChangeNumberPath,
    after: Annotated[int, Query(ge=0, le=2**30)] = 0,
    limit: LimitQuery = DEFAULT_PAGE_SIZE,
) -> PageView[EditStatusView]:
    """For each field that the change edited: in effect, superseded, or reverted."""
    page = context.container.history.list_edit_statuses(context.actor, number, after, limit)
    return build_page_view(page, HistoryViewBuilder(context.views).build_edit_status_view)


@router.post("/changes/{number:int}/revert", status_code=201)
def revert_change(
    context: DraftContext, number: ChangeNumberPath, options: RevertOptions | None = None
) -> PlanView:
    """A plan that undoes the change, or 409 naming the conflicting later change."""
    return _draft_revert(context, (number,), options or RevertOptions())


@router.post("/changes/revert", status_code=201)
def revert_selection(context: DraftContext, body: RevertSelectionRequest) -> PlanView:
    """One plan that undoes several changes, or 409 naming the conflicting later changes."""
    if body.numbers and body.filter:
        raise InvalidInputError(
            make_message("Give either numbers or a filter, not both."), field="filter"
        )
    return _draft_revert(context, body.filter or body.numbers, body)


def _draft_revert(
    context: RequestContext, selection: tuple[int, ...] | ChangeFilter, options: RevertOptions
) -> PlanView:
    plan = context.container.undo.draft_revert(
        context.actor,
        context.source,
        selection,
        skip_conflicts=options.skip_conflicts,
        with_later=options.with_later,
        reason=options.reason,
    )
    return context.views.build_plan_view(plan)


@router.post("/changes/restore", status_code=201)
def restore_configuration(context: DraftContext, body: RestoreRequest) -> PlanView:
    """A plan that restores the whole configuration, except accounts and passwords."""
    plan = context.container.undo.draft_restore(
        context.actor, context.source, body.as_of, body.reason
    )
    return context.views.build_plan_view(plan)


@router.get("/trials")
def list_trials(
    context: ReadHistoryContext,
    state: TrialState | None = None,
    after: CursorQuery = None,
    limit: LimitQuery = DEFAULT_PAGE_SIZE,
) -> PageView[TrialView]:
    """Newest first. A `failed` one could not be reverted, and waits for a person."""
    page = context.container.trials.list_trials(context.actor, state, after, limit)
    return build_page_view(page, HistoryViewBuilder(context.views).build_trial_view)


@router.post("/changes/{number:int}/keep")
def keep_change(context: DraftContext, number: ChangeNumberPath) -> ChangeView:
    """Ends the change's trial. Returns the change that records this."""
    change = context.container.trials.keep_change(context.actor, context.source, number)
    return context.views.build_change_view(change, live=False)
