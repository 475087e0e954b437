"""Computes the risk level of a change and the confirmation phrase of a high-risk one."""

from collections.abc import Sequence

from domain.changes.decision import Decision
from domain.changes.edits import Edit
from domain.effects import Effect
from domain.messages import Message, make_message, make_plural_message
from domain.model.kinds import RouteAssertion, Timetable
from domain.model.markers import Risk

MIN_HIGH_RISK_EDITS = 6


def compute_risk(decision: Decision, effects: Sequence[Effect]) -> Risk:
    """Return the highest risk implied by the edit count, the effects and the edited fields."""
    edits = decision.edits
    if len(edits) >= MIN_HIGH_RISK_EDITS or any(effect.danger for effect in effects):
        return Risk.HIGH
    min_risk = Risk.MEDIUM if len(edits) > 1 or effects else Risk.LOW
    return max([min_risk, *(_get_declared_risk(decision, edit) for edit in edits)])


def _get_declared_risk(decision: Decision, edit: Edit) -> Risk:
    after = decision.after.objects.get(edit.id)
    if after is None:
        return Risk.HIGH
    risk = after.assess_risk(decision.before.objects.get(edit.id), edit.changed_fields)
    # A timetable's hours are part of each assertion that uses it, so editing them can weaken one.
    if isinstance(after, Timetable) and risk > Risk.LOW:
        return Risk.HIGH if any(decision.after.iter_referrers(edit.id, RouteAssertion)) else risk
    return risk


def build_confirmation_phrase(edits: Sequence[Edit], reverts: Sequence[int]) -> Message:
    """Return the phrase to type. It states the action, so that typing it implies reading it."""
    if len(reverts) == 1:
        return make_message("revert change {number}", number=reverts[0])
    if reverts:
        return make_plural_message("revert {count} change", "revert {count} changes", len(reverts))
    if len(edits) != 1:
        delete_count = sum(edit.op == "delete" for edit in edits)
        if delete_count == len(edits):
            return make_message("delete {count} objects", count=delete_count)
        if delete_count:
            return make_message(
                "change {count} objects, deleting {deletes}", count=len(edits), deletes=delete_count
            )
        return make_message("change {count} objects", count=len(edits))
    display_name = edits[0].display_name
    return {
        "create": make_message("create {object}", object=display_name),
        "update": make_message("change {object}", object=display_name),
        "delete": make_message("delete {object}", object=display_name),
    }[edits[0].op]
