"""Builds the warnings for a plan that overrides an open trial or blocks its revert."""

from collections.abc import Iterable, Mapping, Sequence

from domain.changes.decision import Decision
from domain.changes.edits import Edit
from domain.messages import Message, format_truncated_list, make_message
from domain.revert.trial_interference import iter_blocked_objects, iter_overridden_fields


def replace_trial_warnings(
    warnings: Iterable[Message], decision: Decision, trials: Mapping[int, Sequence[Edit]]
) -> tuple[Message, ...]:
    """Return `warnings` with current ones about `trials`, the edits of each open trial.

    A proposal that is drafted a second time still has the warnings of its first draft.
    """
    templates = {_describe_override(0, ()).template, _describe_block(0, ()).template}
    result = [warning for warning in warnings if warning.template not in templates]
    for number, trial_edits in sorted(trials.items()):
        if overridden := list(iter_overridden_fields(decision, trial_edits)):
            result.append(_describe_override(number, overridden))
        if blocked := list(iter_blocked_objects(decision, trial_edits)):
            result.append(_describe_block(number, blocked))
    return tuple(result)


def _describe_override(number: int, parts: Sequence[Message]) -> Message:
    return make_message(
        "This overrides change {number}, which is on trial. "
        "The end of that trial will not revert: {parts}.",
        number=number,
        parts=format_truncated_list(parts, 5),
    )


def _describe_block(number: int, objects: Sequence[Message]) -> Message:
    return make_message(
        "Change {number} is on trial, and this will make its revert fail for: {objects}.",
        number=number,
        objects=format_truncated_list(objects, 5),
    )
