"""The wallboard page, and the console's actions on the running PBX."""

from uuid import UUID

from fastapi import Response

from api.http.policy import AdminContext, PauseAgentsContext, ReadCallsContext
from api.http.schemas.pbx import AgentPauseState
from api.web.rendering import render_template
from api.web.routing import create_page_router

router = create_page_router()


@router.get("/board")
def render_board_page(context: ReadCallsContext) -> Response:
    wallboard = context.container.pbx.get_wallboard(context.actor)
    return render_template(context, "board.html", wallboard=wallboard)


@router.get("/board/calls")
def render_active_calls_page(context: ReadCallsContext) -> Response:
    calls = context.container.active_calls.list_calls(context.actor)
    return render_template(context, "active_calls.html", calls=calls)


@router.delete("/board/calls/{id}", status_code=204)
def hang_up_call(context: AdminContext, id: str) -> None:
    context.container.active_calls.hang_up_call(context.actor, context.source, id)


@router.put("/agents/{id}/pause")
def pause_agent(context: PauseAgentsContext, id: UUID, pause: AgentPauseState) -> AgentPauseState:
    context.container.pbx.set_agent_paused(context.actor, id, pause.paused)
    return pause


@router.delete("/nodes/{name}", status_code=204)
def forget_node(context: AdminContext, name: str) -> None:
    context.container.pbx.forget_node(context.actor, name)
