"""Executes the model's tool calls, authorizing each whatever tools the model was offered."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic_core import to_json

from application.authorization import authorize
from assistant.conversation_models import ToolCall
from assistant.limits import QuestionLimits, make_timeout_error
from assistant.ports import AssistantPorts
from assistant.privacy.masking import NumberMask
from assistant.privacy.message_sanitization import strip_unprintable
from assistant.tools.definition import FinalReply, ToolContext, ToolProposal, ToolResult
from assistant.tools.registry import TOOLS
from assistant.tools.turn_draft import HiddenFromModelError, TurnDraft
from domain.access.permissions import Actor
from domain.errors import (
    InvalidInputError,
    LimitExceededError,
    NotFoundError,
    SwitchbookError,
    UnavailableError,
)
from domain.messages import make_message
from domain.model.field_declarations import FieldValues


@dataclass
class ToolExecutor:
    """Executes the tool calls of one turn, within `limits`, and records them in `calls`."""

    ports: AssistantPorts
    actor: Actor
    mask: NumberMask
    draft: TurnDraft
    limits: QuestionLimits
    calls: list[ToolCall] = field(default_factory=list)
    final_reply: FinalReply | None = None
    _start_time: float = field(default_factory=time.monotonic)
    _result_bytes: int = 0

    @property
    def deadline(self) -> float:
        return self._start_time + self.limits.question_timeout_seconds

    def execute_calls(self, calls: Sequence[tuple[str, FieldValues]]) -> list[FieldValues]:
        """Return one masked result or error for each `(name, arguments)` in `calls`.

        Raises:
            UnavailableError: the turn exceeded its deadline or `max_tool_calls`.
            HiddenFromModelError: a proposal failed for a reason that the model must not learn.
        """
        if len(self.calls) + len(calls) > self.limits.max_tool_calls:
            raise UnavailableError(
                make_message(
                    "The model made more than {most} tool calls. Ask for less, or import a file.",
                    most=self.limits.max_tool_calls,
                )
            )
        results: list[ToolResult | SwitchbookError] = []
        try:
            self._collect_results(calls, results)
        finally:
            for (name, arguments), result in zip(calls, results, strict=False):
                error = result.message if isinstance(result, SwitchbookError) else None
                self.calls.append(
                    ToolCall(name=strip_unprintable(name)[:80], arguments=arguments, error=error)
                )
        proposal_indexes = [
            index for index, result in enumerate(results) if isinstance(result, ToolProposal)
        ]
        return [
            self._format_result(result, [index] == proposal_indexes[-1:])
            for index, result in enumerate(results)
        ]

    def _collect_results(
        self, calls: Sequence[tuple[str, FieldValues]], results: list[ToolResult | SwitchbookError]
    ) -> None:
        """Append to `results` as calls finish, so that the caller has them after an exception."""
        invalid_proposals: dict[int, ToolProposal] = {}
        for index, (name, arguments) in enumerate(calls):
            if time.monotonic() > self.deadline:
                raise make_timeout_error()
            self.actor = self.ports.refresh_actor(self.actor)
            result = None
            try:
                result = self._execute_call(name, arguments)
                if isinstance(result, ToolProposal):
                    self.draft.add_proposals(self.actor, [result])
                results.append(result)
            except SwitchbookError as error:
                results.append(error)
                if isinstance(error, HiddenFromModelError):
                    raise
                if isinstance(result, ToolProposal) and isinstance(error, InvalidInputError):
                    invalid_proposals[index] = result
        if len(invalid_proposals) > 1 and self._try_add_combined_proposals(
            list(invalid_proposals.values())
        ):
            results[:] = [
                invalid_proposals.get(index, result) for index, result in enumerate(results)
            ]

    def _execute_call(self, name: str, arguments: FieldValues) -> ToolResult:
        tool = TOOLS.get(name)
        if tool is None:
            raise NotFoundError(make_message("There is no such tool."))
        if tool.permission:
            authorize(self.actor, tool.permission, tool.resource)
        unmasked_arguments = self.mask.unmask_arguments(arguments)
        context = ToolContext(self.ports, self.actor, self.mask, self.draft.configuration)
        result = tool.run(context, unmasked_arguments)
        if isinstance(result, FinalReply):
            self.final_reply = result
        elif isinstance(result, dict):
            result_bytes = len(to_json(result))
            if self._result_bytes + result_bytes > self.limits.max_result_bytes:
                raise LimitExceededError(
                    make_message("That is too much to read for one question. Search instead.")
                )
            self._result_bytes += result_bytes
        return result

    def _try_add_combined_proposals(self, proposals: list[ToolProposal]) -> bool:
        """Add `proposals` as one step, and return whether they were valid.

        Rules apply to the final state, so two numbers can be swapped though neither edit is valid
        alone.
        """
        try:
            self.draft.add_proposals(self.actor, proposals)
        except HiddenFromModelError:
            raise
        except SwitchbookError:
            return False
        return True

    def _format_result(
        self, result: ToolResult | SwitchbookError, is_last_proposal: bool
    ) -> FieldValues:
        match result:
            case SwitchbookError(field_errors=field_errors):
                other_errors = [
                    f"{field_error.field}: {field_error.message}"
                    for field_error in field_errors[1:5]
                ]
                response: FieldValues = {"error": " ".join([str(result.message), *other_errors])}
            case ToolProposal(commands=commands):
                response = {
                    f"new_{command.kind}": str(command.id)
                    for command in commands
                    if command.op == "create"
                }
                response |= (
                    self.draft.get_status()
                    if is_last_proposal
                    else {"status": "See the last result."}
                )
            case FinalReply():
                response = {"status": "Shown to the user."}
            case _:
                response = result
        masked_response: FieldValues = self.mask.mask_value(response)
        return masked_response
