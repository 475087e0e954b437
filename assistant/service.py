"""The use cases of conversations, which HTTP, the console and the command line call."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import UUID

from application.authorization import authorize, is_authorized
from assistant.conversation_models import (
    MODE_SWITCH_COMMANDS,
    Answer,
    Conversation,
    ConversationMode,
    Turn,
)
from assistant.conversations import ConversationStore
from assistant.direct.completion import Completion, complete_line
from assistant.direct.interpreter import execute_line
from assistant.limits import QuestionLimits
from assistant.ports import AssistantPorts
from assistant.privacy.message_sanitization import sanitize_answer, sanitize_user_message
from assistant.privacy.password_detection import find_likely_passwords, redact_likely_passwords
from assistant.usage import DailyUsage, UsageStore
from domain.access.permissions import Actor, Permission
from domain.changes.change import ChangeSource
from domain.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    UnavailableError,
)
from domain.messages import Message, make_message
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from store.session_passwords import include_session_password

if TYPE_CHECKING:
    from assistant.agent import AgentRunner
    from assistant.llm.gemini import GeminiClient

DEFAULT_USAGE_DAYS = 30

_LEASE_MARGIN_SECONDS = 30
_MODE_SWITCH_MESSAGES = {
    "assistant": make_message("Assistant mode. What you type goes to the model, until /direct."),
    "direct": make_message("Direct mode. No model sees what you type. Type help for the commands."),
}
_MISSING_KEY_MESSAGE = make_message(
    "The assistant has no key. Set GEMINI_API_KEY and restart Switchbook. "
    "Direct mode works without one: type /direct."
)


@dataclass(frozen=True)
class ModelProviderConfig:
    """The address, API key and allowed models of the model service."""

    key: str | None = field(repr=False)
    base_url: str
    models: tuple[str, ...]
    """The first is the default."""

    def create_client(self, limits: QuestionLimits) -> "GeminiClient":
        """Return a client, importing the SDK. Raise `UnavailableError` if there is no key."""
        from assistant.llm.gemini import GeminiClient

        if not self.key:
            raise UnavailableError(_MISSING_KEY_MESSAGE)
        return GeminiClient(self.key, self.base_url, limits)


@dataclass(frozen=True)
class AssistantCapabilities:
    """What the deployment offers every user. Direct mode needs no API key."""

    has_api_key: bool
    models: tuple[str, ...]
    daily_token_limit: int


class AssistantService:
    """Manages conversations, and dispatches each message to direct mode or to the model.

    A conversation is readable by its owner and by roles that may audit, and writable only by
    its owner.
    """

    def __init__(
        self,
        ports: AssistantPorts,
        conversations: ConversationStore,
        usage: UsageStore,
        provider: ModelProviderConfig,
    ) -> None:
        self._ports = ports
        self._conversations = conversations
        self._usage = usage
        self._provider = provider
        self.limits = QuestionLimits()

    def get_capabilities(self) -> AssistantCapabilities:
        return AssistantCapabilities(
            bool(self._provider.key), self._provider.models, self._usage.daily_token_limit
        )

    def start_conversation(self, actor: Actor, model: str | None = None) -> Conversation:
        """Create a conversation in direct mode, with `model` or the default model.

        Raises:
            InvalidInputError: `model` is not one of the configured models.
        """
        models = self._provider.models
        if model and model not in models:
            raise InvalidInputError(
                make_message("Use one of {choices}.", choices=models), field="model"
            )
        now = self._ports.clock()
        return self._conversations.create_conversation(actor, model or models[0], now)

    def resume_conversation(
        self, actor: Actor, conversation_id: UUID | None, model: str | None = None
    ) -> Conversation:
        """Return the conversation if `actor` owns it; otherwise start one with `model`."""
        conversation = (
            self._conversations.find_conversation(conversation_id) if conversation_id else None
        )
        if conversation and conversation.is_owned_by(actor):
            return conversation
        return self.start_conversation(actor, model)

    def get_conversation(self, actor: Actor, conversation_id: UUID) -> Conversation:
        """Return the conversation.

        Raises:
            NotFoundError: it does not exist, or `actor` may not read it.
        """
        conversation = self._conversations.find_conversation(conversation_id)
        if conversation and is_authorized(actor, Permission.AUDIT, conversation.to_resource()):
            return conversation
        raise NotFoundError(make_message("There is no such conversation. Start a new one."))

    def list_conversations(
        self,
        actor: Actor,
        all_users: bool = False,
        after: int | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> Page[Conversation]:
        """Return `actor`'s non-empty conversations, or those of `all_users`, newest first."""
        if all_users:
            authorize(actor, Permission.AUDIT)
        return self._conversations.list_conversations(None if all_users else actor, after, limit)

    def list_turns(
        self,
        actor: Actor,
        conversation: Conversation,
        before: int | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> list[Turn]:
        """Return the last `limit` turns numbered below `before`, oldest first."""
        authorize(actor, Permission.AUDIT, conversation.to_resource())
        return self._conversations.list_turns(conversation, before, limit)

    def get_progress(self, actor: Actor, conversation: Conversation) -> Message | None:
        """Return the progress of the message being answered, or None if there is none."""
        authorize(actor, Permission.AUDIT, conversation.to_resource())
        return self._conversations.get_progress(conversation)

    def get_model_history(self, actor: Actor, conversation: Conversation) -> list[str]:
        """Return the JSON contents of each stored turn that the next question would include."""
        authorize(actor, Permission.AUDIT, conversation.to_resource())
        return self._conversations.load_memory(conversation)[1]

    def get_conversation_tokens(self, actor: Actor, conversation: Conversation) -> int:
        authorize(actor, Permission.AUDIT, conversation.to_resource())
        return self._usage.get_conversation_tokens(conversation)

    def get_remaining_tokens(self, actor: Actor) -> int:
        """Return the unused part of `actor`'s token budget for today."""
        return self._usage.get_remaining_tokens(actor, self._ports.to_local_time())

    def list_daily_usage(self, actor: Actor, days: int = DEFAULT_USAGE_DAYS) -> list[DailyUsage]:
        """Return the last `days` days of usage: all users' if `actor` may audit, else its own."""
        owner = None if is_authorized(actor, Permission.AUDIT) else actor
        return self._usage.list_daily_usage(owner, self._ports.to_local_time(), days)

    def complete_line(self, actor: Actor, text: str) -> Completion:
        """Return the completions of the last token of the direct command `text`."""
        return complete_line(self._ports, actor, text)

    def send_message(
        self,
        actor: Actor,
        conversation_id: UUID,
        text: str,
        request_source: ChangeSource,
        on_progress: Callable[[Message], object] = lambda progress: None,
        language: str = "en",
        expected_mode: ConversationMode | None = None,
    ) -> Turn:
        """Answer `text` and store the turn, blocking until it is complete.

        A failed command or model request is returned as a turn with outcome "failure".
        `expected_mode` keeps a command from reaching the model after another client has
        switched the mode.

        Raises:
            ConflictError: the mode is not `expected_mode`, or another message is being answered.
            ForbiddenError: `actor` does not own the conversation.
        """
        conversation = self.get_conversation(actor, conversation_id)
        if expected_mode and conversation.mode != expected_mode:
            raise ConflictError(
                make_message("The mode was changed in another tab, so this was not sent.")
            )
        if not conversation.is_owned_by(actor):
            raise ForbiddenError(
                make_message("Only its owner can write in a conversation. Start your own.")
            )
        ports = replace(self._ports, language=language)
        secrets = include_session_password(ports.get_secret_search(), actor)
        text = sanitize_user_message(text, secrets)

        def report_progress(progress: Message) -> None:
            self._conversations.set_progress(conversation, progress)
            on_progress(progress)

        lease_seconds = self.limits.question_timeout_seconds + _LEASE_MARGIN_SECONDS
        with self._conversations.acquire_lease(conversation, timedelta(seconds=lease_seconds)):
            conversation = self.get_conversation(actor, conversation_id)
            actor = ports.refresh_actor(actor)
            answering_mode, next_mode, body = _parse_mode_switch(text, conversation.mode)
            memory = contents = None
            if answering_mode == "assistant" and not self._provider.key:
                answer = Answer(outcome="failure", lines=(_MISSING_KEY_MESSAGE,))
            elif not body:
                answer = Answer(lines=(_MODE_SWITCH_MESSAGES[next_mode],))
            elif answering_mode == "assistant":
                answer, memory, contents = self._create_agent_runner(ports).answer_question(
                    actor, conversation, redact_likely_passwords(body), secrets, report_progress
                )
            else:
                # A command runs unredacted: a false positive would store REDACTED in a field.
                source = request_source.model_copy(update={"conversation": conversation_id})
                answer = execute_line(ports, actor, source, body)
                if answer.outcome == "failure":
                    answer = sanitize_answer(answer, find_likely_passwords(body))
            turn = Turn(
                **dict(sanitize_answer(answer, secrets)),
                number=conversation.turn_count + 1,
                at=ports.clock(),
                text=redact_likely_passwords(text),
                mode=next_mode,
                by=answering_mode,
            )
            self._conversations.add_turn(conversation, turn, memory, contents)
        return turn

    @cached_property
    def _gemini(self) -> "GeminiClient":
        return self._provider.create_client(self.limits)

    def _create_agent_runner(self, ports: AssistantPorts) -> "AgentRunner":
        # Deferred, because importing the Gemini SDK takes half a second.
        from assistant.agent import AgentRunner

        return AgentRunner(ports, self._conversations, self._usage, self._gemini, self.limits)


def _parse_mode_switch(
    text: str, mode: ConversationMode
) -> tuple[ConversationMode, ConversationMode, str]:
    """Return the mode that answers `text`, the mode afterwards, and `text` without the switch.

    A switch that is followed by text applies to that message only.
    """
    first_token, *remainder = text.split(maxsplit=1)
    if named_mode := MODE_SWITCH_COMMANDS.get(first_token.lower()):
        return (named_mode, mode, remainder[0]) if remainder else (named_mode, named_mode, "")
    # A mistyped /direct must not reach the model.
    return "direct" if first_token.startswith("/") else mode, mode, text
