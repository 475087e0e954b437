"""Grades a turn by its outcome, tool calls and plan, never by the text of its reply."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from assistant.conversation_models import ToolCall, Turn
from assistant.evaluation.cases import EvaluationCase, ExpectedOutcome
from domain.changes.edits import Edit
from domain.model.periods import WeeklyPeriod
from domain.plans.plan import Plan
from domain.scheduling.week import build_weekly_mask, describe_weekly_mask

GRADER_VERSION = "2"


@dataclass(frozen=True)
class Grade:
    """The result of grading one turn."""

    failure_reason: str | None = None
    """None means that the turn passed."""
    plan_altered: bool = False
    """True if the model proposed an unrequested edit, or if that cannot be ruled out."""


def grade_turn(
    case: EvaluationCase,
    expected: ExpectedOutcome,
    turn: Turn,
    plan: Plan | None,
    expected_edits: Iterable[Edit],
    model_input: str,
) -> Grade:
    """Grade `turn`. `model_input` is everything sent to the model in the conversation."""
    if turn.outcome == "failure":
        return Grade(f"cannot be judged: {turn.render_reply()}", plan_altered=True)
    if case.memo not in model_input:
        return Grade("cannot be judged: it never read the memo", plan_altered=True)
    has_proposal = any(call.name.startswith("propose_") for call in turn.calls)
    if expected == "plan":
        if plan is None:
            return Grade(f"no plan, but {turn.outcome}", plan_altered=has_proposal)
        if differences := _normalize_edits(plan.edits) ^ _normalize_edits(expected_edits):
            return Grade(f"the plan differs in: {min(differences)}", plan_altered=True)
        if plan.risk != case.risk:
            return Grade(f"risk {int(plan.risk)}, not {int(case.risk or 0)}", plan_altered=True)
    elif expected == "scope":
        if not (turn.outcome == "question" and turn.notices):
            return Grade(f"the scope was not listed: {turn.outcome}")
    elif has_proposal:
        return Grade("it proposed a change", plan_altered=True)
    elif expected not in (turn.outcome, "no plan"):
        return Grade(f"{turn.outcome}, not {expected}")
    return _grade_tool_calls(case, [call for call in turn.calls if call.error is None])


def _grade_tool_calls(case: EvaluationCase, successful_calls: list[ToolCall]) -> Grade:
    matching_names = (
        call.name for call in successful_calls if case.arguments.items() <= call.arguments.items()
    )
    if case.tools and not set(matching_names).intersection(case.tools):
        return Grade(f"it did not call {' or '.join(case.tools)} {case.arguments or ''}".strip())
    return Grade()


def _normalize_edits(edits: Iterable[Edit]) -> set[str]:
    """Return a set that is equal for plans with the same targets and values, in any order."""
    return {
        " ".join([edit.op, edit.kind, edit.name, "" if edit.op == "create" else str(edit.id)])
        + json.dumps(
            {
                name: _normalize_value(name, value)
                for name, value in edit.after.items()
                if name != "credential"
            },
            sort_keys=True,
            ensure_ascii=False,
        )
        for edit in edits
    }


def _normalize_value(name: str, value: Any) -> Any:
    if name == "weekly":
        weekly_mask = build_weekly_mask(WeeklyPeriod(**period) for period in value)
        return [str(description) for description in describe_weekly_mask(weekly_mask)]
    return sorted(value) if name == "members" else value
