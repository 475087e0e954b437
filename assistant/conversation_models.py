"""The stored models of a conversation and its turns. A turn is one message and its answer."""

from datetime import datetime
from gettext import NullTranslations
from typing import Literal
from uuid import UUID

from application.authorization import OwnedRecord, is_authorized
from domain.access.permissions import Actor, Permission
from domain.frozen_model import FrozenModel
from domain.messages import ENGLISH_TRANSLATIONS, Message, make_message
from domain.model.field_declarations import FieldValues

ConversationMode = Literal["direct", "assistant"]
TurnOutcome = Literal["answer", "plan", "question", "refusal", "failure"]

MAX_MESSAGE_LENGTH = 4000
MODE_SWITCH_COMMANDS: dict[str, ConversationMode] = {
    "/assistant": "assistant",
    "/direct": "direct",
    "/runtime": "direct",
}
PLAN_DRAFTED_MESSAGE = make_message("Nothing has changed yet. Review the plan, then apply it.")


class Conversation(FrozenModel):
    """The model is fixed, because one model cannot read another's thought signatures."""

    id: UUID
    owner: str
    owner_name: str
    model: str
    mode: ConversationMode
    title: str
    turn_count: int
    started_at: datetime
    last_at: datetime

    def to_resource(self) -> OwnedRecord:
        return OwnedRecord(self.owner)

    def is_owned_by(self, actor: Actor) -> bool:
        return is_authorized(actor, Permission.DRAFT, self.to_resource())


class ConversationMemory(FrozenModel):
    """The state that the server, not the model, keeps between questions."""

    numbers: dict[str, str] = {}  # noqa: RUF012
    """The digits and original formatting of each masked number, in placeholder order."""
    scope: frozenset[str] = frozenset()
    """The scope keys of the large change that the last answer listed for confirmation."""
    scope_request: str = ""


class ToolCall(FrozenModel):
    """One tool call of the model, with its error if it failed."""

    name: str
    arguments: FieldValues
    error: Message | None = None


class Answer(FrozenModel):
    """The result of one message, in either mode."""

    outcome: TurnOutcome = "answer"
    lines: tuple[Message, ...] = ()
    notices: tuple[Message, ...] = ()
    """Messages from the server, shown beside the model's reply."""
    plan: UUID | None = None
    calls: tuple[ToolCall, ...] = ()

    def render_reply(self, translations: NullTranslations = ENGLISH_TRANSLATIONS) -> str:
        return "\n".join(line.render(translations) for line in self.lines)


class Turn(Answer):
    """`mode` is the conversation's after this turn; `by` is the mode that answered."""

    number: int
    at: datetime
    text: str
    mode: ConversationMode
    by: ConversationMode


def get_owner_key(actor: Actor) -> str:
    """Return the stored `owner` of `actor`'s conversations and usage rows."""
    return str(actor.id) if actor.id else f"{actor.via}:{actor.name}"
