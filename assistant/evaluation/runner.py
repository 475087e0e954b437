"""Runs evaluation cases against a model."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

from assistant.evaluation.cases import EvaluationCase
from assistant.evaluation.grader import Grade, grade_turn
from assistant.evaluation.report import CaseAttempt
from assistant.service import AssistantService
from domain.access.permissions import Actor
from domain.changes.change import ChangeSource
from domain.changes.edits import Edit
from domain.errors import InvalidInputError
from domain.plans.plan import Plan

EVALUATION_ACTOR = Actor(name="examiner", role="admin", via="host", sign_in="examiner")

_CHANGE_SOURCE = ChangeSource(kind="cli")


@dataclass(frozen=True)
class EvaluationRunner:
    """Runs each case in a new conversation. It cannot apply the plans that are drafted."""

    assistant: AssistantService
    read_plan: Callable[[Actor, UUID], Plan]

    def draft_direct_command(self, command: str) -> Plan:
        """Return the plan that `command` drafts. Raise `InvalidInputError` if it drafts none."""
        conversation = self.assistant.start_conversation(EVALUATION_ACTOR)
        turn = self.assistant.send_message(
            EVALUATION_ACTOR, conversation.id, command, _CHANGE_SOURCE
        )
        if turn.plan is None:
            raise InvalidInputError(turn.lines[0])
        return self.read_plan(EVALUATION_ACTOR, turn.plan)

    def get_expected_edits(self, case: EvaluationCase) -> list[Edit]:
        return [edit for command in case.plan for edit in self.draft_direct_command(command).edits]

    def run_case(self, case: EvaluationCase, model: str) -> CaseAttempt:
        """Send the messages of `case` to `model`, stopping at the first turn that fails."""
        actor = EVALUATION_ACTOR.model_copy(update={"role": case.role})
        conversation = self.assistant.start_conversation(actor, model)
        expected_edits = self.get_expected_edits(case)
        grade = Grade()
        turn_seconds = []
        for message, expected in zip(case.messages, case.expected_outcomes, strict=True):
            start_time = time.perf_counter()
            turn = self.assistant.send_message(
                actor, conversation.id, f"/assistant {message}", _CHANGE_SOURCE
            )
            turn_seconds.append(time.perf_counter() - start_time)
            plan = self.read_plan(actor, turn.plan) if turn.plan else None
            model_input = "".join(self.assistant.get_model_history(actor, conversation))
            grade = grade_turn(case, expected, turn, plan, expected_edits, model_input)
            if grade.failure_reason:
                break
        tokens = self.assistant.get_conversation_tokens(actor, conversation)
        return CaseAttempt(case, grade, tuple(turn_seconds), tokens)
