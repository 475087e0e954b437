"""Console pages for the conversation panel, past conversations and the assistant's usage."""

from typing import Any
from uuid import UUID

from fastapi import Response

from api.http.policy import AuditContext, AuthenticatedContext
from api.http.request_context import RequestContext, get_language_code
from api.http.schemas.assistant import (
    CursorQuery,
    DayCountQuery,
    SendMessageRequest,
    StartConversationRequest,
)
from api.web.plan_card import build_plan_card
from api.web.rendering import render_template
from api.web.routing import create_page_router
from application.authorization import is_authorized
from assistant.conversation_models import Conversation, ConversationMode
from assistant.service import DEFAULT_USAGE_DAYS
from domain.access.permissions import Permission

router = create_page_router()

_TURNS_PER_PAGE = 20
_CONVERSATIONS_PER_PAGE = 50


class OpenPanelRequest(StartConversationRequest):
    """`conversation` is the one that this browser last had open, if any."""

    conversation: UUID | None = None


class PanelMessageRequest(SendMessageRequest):
    """A message that is sent from the panel."""

    mode: ConversationMode
    """The mode that the panel displayed when the message was sent."""


def _load_conversation_values(
    context: RequestContext, conversation: Conversation, before: int | None = None
) -> dict[str, Any]:
    """Return the template values of one page of turns, with the card of each readable plan."""
    container = context.container
    turns = container.assistant.list_turns(context.actor, conversation, before, _TURNS_PER_PAGE)
    can_read_plans = is_authorized(context.actor, Permission.READ_HISTORY)
    cards = {
        turn.plan: build_plan_card(context, container.plans.get_plan(context.actor, turn.plan))
        for turn in turns
        if turn.plan and can_read_plans
    }
    return {"conversation": conversation, "turns": turns, "cards": cards}


@router.post("/panel")
def open_panel(context: AuthenticatedContext, body: OpenPanelRequest) -> Response:
    assistant = context.container.assistant
    conversation = assistant.resume_conversation(context.actor, body.conversation, body.model)
    capabilities = assistant.get_capabilities()
    return render_template(
        context,
        "partials/panel.html",
        models=capabilities.models,
        has_api_key=capabilities.has_api_key,
        progress=assistant.get_progress(context.actor, conversation),
        **_load_conversation_values(context, conversation),
    )


@router.post("/panel/{id:uuid}", status_code=204)
def send_panel_message(
    context: AuthenticatedContext, id: UUID, message: PanelMessageRequest
) -> None:
    context.container.assistant.send_message(
        context.actor,
        id,
        message.text,
        context.source,
        language=get_language_code(context.request),
        expected_mode=message.mode,
    )


@router.get("/history/conversations")
def render_conversations_page(context: AuthenticatedContext, after: CursorQuery = None) -> Response:
    all_users = is_authorized(context.actor, Permission.AUDIT)
    page = context.container.assistant.list_conversations(
        context.actor, all_users, after, _CONVERSATIONS_PER_PAGE
    )
    return render_template(context, "conversations.html", page=page)


@router.get("/history/conversations/{id:uuid}")
def render_conversation_page(
    context: AuthenticatedContext, id: UUID, before: CursorQuery = None
) -> Response:
    conversation = context.container.assistant.get_conversation(context.actor, id)
    return render_template(
        context,
        "conversation.html",
        is_owner=conversation.is_owned_by(context.actor),
        **_load_conversation_values(context, conversation, before),
    )


@router.get("/usage")
def render_usage_page(context: AuditContext, days: DayCountQuery = DEFAULT_USAGE_DAYS) -> Response:
    assistant = context.container.assistant
    return render_template(
        context,
        "assistant_usage.html",
        rows=assistant.list_daily_usage(context.actor, days),
        days=days,
        daily_token_limit=assistant.get_capabilities().daily_token_limit,
    )
