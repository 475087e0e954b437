"""Routes for the running PBX: node status, change liveness, registrations and queues."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

from fastapi import Query

from api.http.parameters import ChangeNumberPath, LimitQuery
from api.http.policy import (
    AdminContext,
    PauseAgentsContext,
    ReadCallsContext,
    ReadDirectoryContext,
    ReadHistoryContext,
)
from api.http.routing import create_router
from api.http.schemas.pbx import AgentPauseState
from api.views.common import PageView
from api.views.pbx import PbxStatusView, build_pbx_status_view
from application.calls.active import ActiveCallList
from domain.frozen_model import FrozenModel
from projections.asterisk.board import RegisteredPhone, SiteStatus, Wallboard
from projections.pagination import DEFAULT_PAGE_SIZE

router = create_router("pbx")


class LivenessView(FrozenModel):
    """Whether a change is live on every node, and since when."""

    number: int
    live: bool
    live_at: datetime | None
    reason: str | None
    """Why it is only stored."""


@router.get("/pbx", name="pbx_status")
def get_pbx_status(context: ReadDirectoryContext) -> PbxStatusView:
    """Each node's live change, lag and last error, repaired drift, and who is registered."""
    return build_pbx_status_view(
        context.container.pbx.get_status(context.actor), context.translations
    )


@router.get("/pbx/phones", name="registered_phones")
def list_registered_phones(
    context: ReadDirectoryContext,
    after: Annotated[str, Query(max_length=40, pattern=r"^[\w.-]*$")] = "",
    limit: LimitQuery = DEFAULT_PAGE_SIZE,
) -> PageView[RegisteredPhone]:
    page = context.container.pbx.list_registered_phones(context.actor, after, limit)
    return PageView(items=page.items, total=page.total, next=page.next)


@router.get("/pbx/sites", name="phones_offline_by_site")
def list_offline_phones_by_site(context: ReadDirectoryContext) -> list[SiteStatus]:
    return context.container.pbx.list_site_statuses(context.actor)


@router.get("/pbx/board", name="wall_board")
def get_wallboard(context: ReadCallsContext) -> Wallboard:
    """Queues and agents, at most a second old."""
    return context.container.pbx.get_wallboard(context.actor)


@router.get("/pbx/calls")
def list_active_calls(context: ReadCallsContext) -> ActiveCallList:
    """The calls in progress, at most a second old."""
    return context.container.active_calls.list_calls(context.actor)


@router.delete("/pbx/calls/{id}", status_code=204)
def hang_up_call(context: AdminContext, id: str) -> None:
    """Logs the request, and returns once the call has ended."""
    context.container.active_calls.hang_up_call(context.actor, context.source, id)


@router.get("/pbx/changes/{number}", name="change_liveness")
def get_change_liveness(context: ReadHistoryContext, number: ChangeNumberPath) -> LivenessView:
    """When a change went live, or why it has not."""
    liveness = context.container.pbx.get_change_liveness(context.actor, number)
    return LivenessView(
        number=number,
        live=liveness.not_live_reason is None,
        live_at=liveness.live_at,
        reason=context.views.render_message(liveness.not_live_reason),
    )


@router.put("/agents/{id}/pause")
def pause_agent(context: PauseAgentsContext, id: UUID, pause: AgentPauseState) -> AgentPauseState:
    """A pause is the PBX's state, so it makes no change in the log."""
    context.container.pbx.set_agent_paused(context.actor, id, pause.paused)
    return pause


@router.delete("/pbx/nodes/{name}", status_code=204)
def forget_node(context: AdminContext, name: str) -> None:
    """For a retired node, which would otherwise keep every change from being live."""
    context.container.pbx.forget_node(context.actor, name)
