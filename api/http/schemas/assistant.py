"""Request models and parameter types of the assistant's routes and the console's panel."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from assistant.conversation_models import MAX_MESSAGE_LENGTH
from domain.frozen_model import FrozenModel

CursorQuery = Annotated[int | None, Query(ge=1, lt=2**31)]
DayCountQuery = Annotated[int, Query(ge=1, le=366)]


class StartConversationRequest(FrozenModel):
    """The model of a new conversation, or null for the default."""

    model: str | None = Field(None, max_length=200)


class SendMessageRequest(FrozenModel):
    """A direct command, or a request to the assistant."""

    text: str = Field(max_length=MAX_MESSAGE_LENGTH)
