"""Conversation routes. A message can draft a plan; applying it takes a separate request."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

from fastapi import Query
from pydantic import BaseModel, Field

from api.http.parameters import LimitQuery
from api.http.policy import AuthenticatedContext
from api.http.request_context import RequestContext, get_language_code
from api.http.routing import create_router
from api.http.schemas.assistant import (
    CursorQuery,
    DayCountQuery,
    SendMessageRequest,
    StartConversationRequest,
)
from api.views.common import PageView, PlanView, build_single_page
from assistant.conversation_models import (
    MAX_MESSAGE_LENGTH,
    Conversation,
    ConversationMode,
    Turn,
    TurnOutcome,
)
from assistant.direct.completion import Completion
from assistant.service import DEFAULT_USAGE_DAYS
from assistant.usage import DailyUsage
from domain.model.field_declarations import FieldValues
from projections.pagination import DEFAULT_PAGE_SIZE

router = create_router("assistant", "/api/assistant")


class ToolCallView(BaseModel):
    """A tool call by the model, and its error, if any."""

    name: str
    arguments: FieldValues
    error: str | None


class TurnView(BaseModel):
    """`reply` is plain text and ends with the `notices`. Those and `plans` are the server's."""

    number: int
    at: datetime
    text: str
    mode: ConversationMode
    by: ConversationMode
    outcome: TurnOutcome
    reply: str
    notices: list[str]
    plans: list[PlanView]
    tools: list[ToolCallView]


class ConversationView(Conversation):
    """A conversation with its latest turns, oldest first."""

    turns: list[TurnView]


class ProgressView(BaseModel):
    """The progress of the pending message, or null if there is none."""

    progress: str | None


class AssistantView(BaseModel):
    """The assistant's availability, its models and the user's remaining token budget."""

    ready: bool = Field(description="Whether there is a key. Direct mode needs none.")
    models: tuple[str, ...]
    tokens_left_today: int


def _build_turn_view(context: RequestContext, turn: Turn) -> TurnView:
    views = context.views
    notices = [notice.render(context.translations) for notice in turn.notices]
    plan = context.container.plans.get_plan(context.actor, turn.plan) if turn.plan else None
    return TurnView(
        **turn.model_dump(include={"number", "at", "text", "mode", "by", "outcome"}),
        reply="\n\n".join([turn.render_reply(context.translations), *notices]),
        notices=notices,
        plans=[views.build_plan_view(plan)] if plan else [],
        tools=[
            ToolCallView(
                name=call.name, arguments=call.arguments, error=views.render_message(call.error)
            )
            for call in turn.calls
        ],
    )


@router.get("")
def describe_assistant(context: AuthenticatedContext) -> AssistantView:
    assistant = context.container.assistant
    capabilities = assistant.get_capabilities()
    return AssistantView(
        ready=capabilities.has_api_key,
        models=capabilities.models,
        tokens_left_today=assistant.get_remaining_tokens(context.actor),
    )


@router.post("/conversations", status_code=201)
def start_conversation(
    context: AuthenticatedContext, body: StartConversationRequest | None = None
) -> Conversation:
    """It starts in direct mode. Its model never changes."""
    return context.container.assistant.start_conversation(
        context.actor, body.model if body else None
    )


@router.get("/conversations")
def list_conversations(
    context: AuthenticatedContext,
    everyone: bool = False,
    after: CursorQuery = None,
    limit: LimitQuery = DEFAULT_PAGE_SIZE,
) -> PageView[Conversation]:
    """One's own, newest first. Auditors and admins may ask for everyone's."""
    page = context.container.assistant.list_conversations(context.actor, everyone, after, limit)
    return PageView(items=page.items, total=page.total, next=page.next)


@router.get("/conversations/{id:uuid}")
def get_conversation(
    context: AuthenticatedContext,
    id: UUID,
    before: CursorQuery = None,
    limit: LimitQuery = DEFAULT_PAGE_SIZE,
) -> ConversationView:
    """With its last turns, oldest first, and each plan's present state."""
    assistant = context.container.assistant
    conversation = assistant.get_conversation(context.actor, id)
    turns = [
        _build_turn_view(context, turn)
        for turn in assistant.list_turns(context.actor, conversation, before, limit)
    ]
    return ConversationView(**dict(conversation), turns=turns)


@router.post("/conversations/{id:uuid}/messages")
def send_message(context: AuthenticatedContext, id: UUID, message: SendMessageRequest) -> TurnView:
    """A command that does not parse, or a model that fails, is a turn with outcome `failure`."""
    language = get_language_code(context.request)
    turn = context.container.assistant.send_message(
        context.actor, id, message.text, context.source, language=language
    )
    return _build_turn_view(context, turn)


@router.get("/conversations/{id:uuid}/progress")
def get_progress(context: AuthenticatedContext, id: UUID) -> ProgressView:
    """What is being done for the message that is waiting, or null if none is."""
    assistant = context.container.assistant
    progress = assistant.get_progress(context.actor, assistant.get_conversation(context.actor, id))
    return ProgressView(progress=context.views.render_message(progress))


@router.get("/completions")
def list_completions(
    context: AuthenticatedContext, line: Annotated[str, Query(max_length=MAX_MESSAGE_LENGTH)] = ""
) -> Completion:
    """What could come next in a direct command."""
    return context.container.assistant.complete_line(context.actor, line)


@router.get("/usage")
def list_usage(
    context: AuthenticatedContext, days: DayCountQuery = DEFAULT_USAGE_DAYS
) -> PageView[DailyUsage]:
    """By day, user, model and prompt version: everyone's for auditors and admins."""
    return build_single_page(context.container.assistant.list_daily_usage(context.actor, days))
