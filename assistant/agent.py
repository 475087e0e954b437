"""Answers one question: runs the model's tool loop and saves the resulting plan."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from assistant.conversation_models import (
    PLAN_DRAFTED_MESSAGE,
    Answer,
    Conversation,
    ConversationMemory,
)
from assistant.conversation_status import build_conversation_status
from assistant.conversations import ConversationStore
from assistant.limits import QuestionCost, QuestionLimits
from assistant.llm.contents import (
    get_function_calls,
    load_history,
    make_function_responses,
    make_model_content,
    redact_content,
)
from assistant.llm.errors import make_empty_response_error
from assistant.llm.gemini import GeminiClient, ModelRequest
from assistant.ports import AssistantPorts
from assistant.privacy.masking import NumberMask
from assistant.privacy.message_sanitization import strip_unprintable
from assistant.prompts import PROMPT_VERSION, SYSTEM_PROMPT
from assistant.tools.executor import ToolExecutor
from assistant.tools.registry import TOOLS, get_tool_declarations
from assistant.tools.turn_draft import TurnDraft
from assistant.usage import UsageStore
from domain.access.permissions import Actor
from domain.changes.change import ChangeSource
from domain.errors import RateLimitError, SwitchbookError, UnavailableError
from domain.messages import Message, format_truncated_list, make_literal_message, make_message
from domain.model.field_declarations import FieldValues
from store.secret_search import SecretSearch


def run_tool_loop(
    gemini: GeminiClient,
    model: str,
    executor: ToolExecutor,
    contents: list[FieldValues],
    remaining_tokens: int,
    cost: QuestionCost,
    report_progress: Callable[[Message], None],
) -> str:
    """Call `model` and execute its tool calls until it replies; return the reply text.

    Every model response and tool result is appended to `contents`.

    Raises:
        RateLimitError: `cost` reached `remaining_tokens`.
        UnavailableError: a request failed, or the question exceeded a limit.
    """
    limits = executor.limits
    for _ in range(limits.max_steps):
        if cost.tokens >= remaining_tokens:
            raise RateLimitError(
                make_message("Your assistant budget for today is used up. Direct mode still works.")
            )
        request = ModelRequest(
            model, SYSTEM_PROMPT, get_tool_declarations(executor.actor), contents
        )
        parts = gemini.generate_content(request, executor.deadline, cost)
        content = redact_content({"role": "model", "parts": parts}, executor.mask.secrets)
        calls = get_function_calls(content)
        if not calls:
            reply_text = "".join(
                part.get("text", "") for part in content["parts"] if not part.get("thought")
            )
            if not (reply_text.strip() or executor.draft.edits):
                raise make_empty_response_error()
            contents.append(content if reply_text.strip() else make_model_content("Done."))
            return reply_text
        report_progress(_describe_progress([call.get("name", "") for call in calls]))
        results = executor.execute_calls(
            [(call.get("name", ""), call.get("args", {})) for call in calls]
        )
        contents += [content, make_function_responses(calls, results)]
        if executor.final_reply:
            contents.append(
                make_model_content(executor.mask.mask_value(executor.final_reply.message) or "?")
            )
            return executor.final_reply.message
    raise UnavailableError(
        make_message(
            "The model did not finish in {steps} steps. Ask for less.", steps=limits.max_steps
        )
    )


def _describe_progress(tool_names: list[str]) -> Message:
    known_names = [name for name in dict.fromkeys(tool_names) if name in TOOLS]
    if any(name.startswith("propose_") for name in known_names):
        return make_message("Drafting a plan…")
    return (
        make_message("Reading: {tools}…", tools=format_truncated_list(known_names))
        if known_names
        else make_message("Working…")
    )


@dataclass(frozen=True)
class AgentRunner:
    """Runs questions against the model and records their usage."""

    ports: AssistantPorts
    conversations: ConversationStore
    usage: UsageStore
    gemini: GeminiClient
    limits: QuestionLimits

    def answer_question(
        self,
        actor: Actor,
        conversation: Conversation,
        text: str,
        secrets: SecretSearch,
        report_progress: Callable[[Message], None],
    ) -> tuple[Answer, ConversationMemory | None, list[FieldValues] | None]:
        """Return the answer, and the memory and model contents to store with it.

        After a failure the last two are None, so a failed turn never enters the model's history.
        """
        ports = self.ports
        cost = QuestionCost()
        now = ports.to_local_time()
        memory, stored_turns = self.conversations.load_memory(conversation)
        mask = NumberMask(memory.numbers, ports.get_latest_configuration(), secrets)
        source = ChangeSource(
            kind="assistant",
            model=conversation.model,
            prompt_version=PROMPT_VERSION,
            conversation=conversation.id,
            request=f"{memory.scope_request}\n{text}".strip(),
        )
        draft = TurnDraft(ports, source, memory.scope)
        executor = ToolExecutor(ports, actor, mask, draft, self.limits)

        status = mask.mask_value(build_conversation_status(ports, actor, conversation))
        status_part = {"text": json.dumps(status, ensure_ascii=False)}
        question_part = {"text": mask.mask_value(text)}
        contents = [
            *load_history(stored_turns, secrets.shared_search, actor),
            {"role": "user", "parts": [status_part, question_part]},
        ]
        first_response_index = len(contents)
        failed = True
        try:
            remaining_tokens = self.usage.get_remaining_tokens(actor, now)
            report_progress(make_message("Asking {model}…", model=conversation.model))
            reply_text = run_tool_loop(
                self.gemini,
                conversation.model,
                executor,
                contents,
                remaining_tokens,
                cost,
                report_progress,
            )
            answer = self._build_answer(conversation, text, executor, reply_text)
            failed = False
        except SwitchbookError as error:
            calls = tuple(executor.calls)
            return Answer(outcome="failure", lines=(error.message,), calls=calls), None, None
        finally:
            if cost.requests:
                self.usage.record_question(conversation, now, PROMPT_VERSION, cost, failed)
        scope = draft.unconfirmed_scope if answer.outcome == "question" else frozenset()
        memory = ConversationMemory(
            numbers=mask.numbers, scope=scope, scope_request=text if scope else ""
        )
        # The status is not stored, because it is outdated by the next question.
        question = {"role": "user", "parts": [question_part]}
        return answer, memory, [question, *contents[first_response_index:]]

    def _build_answer(
        self, conversation: Conversation, text: str, executor: ToolExecutor, reply_text: str
    ) -> Answer:
        draft = executor.draft
        final_reply = executor.final_reply
        calls = tuple(executor.calls)
        reply_text = strip_unprintable(executor.mask.unmask_text(reply_text, keep_formatting=True))
        lines = (make_literal_message(reply_text),) if reply_text else ()
        if draft.forbidden_reason:
            return Answer(
                outcome="refusal", lines=lines, notices=(draft.forbidden_reason,), calls=calls
            )
        if draft.unconfirmed_scope and not (final_reply and final_reply.kind == "refusal"):
            notices = (draft.make_scope_notice(),)
            return Answer(outcome="question", lines=lines, notices=notices, calls=calls)
        if final_reply or not draft.edits:
            return Answer(
                outcome=final_reply.kind if final_reply else "answer", lines=lines, calls=calls
            )

        def list_user_messages() -> list[str]:
            return [text, *(turn.text for turn in self.conversations.list_turns(conversation))]

        tool_names = (call.name for call in calls if call.name in TOOLS)
        plan = draft.save_plan(
            self.ports.refresh_actor(executor.actor), tool_names, executor.mask, list_user_messages
        )
        return Answer(
            outcome="plan", lines=lines or (PLAN_DRAFTED_MESSAGE,), plan=plan.id, calls=calls
        )
