"""Describes how a redrafted plan differs from the card that it replaces."""

from collections.abc import Iterator, Sequence

from domain.changes.cards import build_card_rows, describe_edit
from domain.changes.edits import Edit
from domain.effects import Effect
from domain.messages import Message, make_message, make_plural_message
from domain.plans.plan import Plan

MAX_LISTED_DIFFERENCES = 50


def list_plan_differences(
    old: Plan, new: Plan, new_effects: Sequence[Effect]
) -> tuple[Message, ...]:
    """Return the first differences in risk, effects and edits, then a count of the rest.

    `new_effects` are those of `new`, computed from the same time as those of `old`.
    """
    differences = list(_iter_differences(old, new, new_effects))
    if (omitted_count := len(differences) - MAX_LISTED_DIFFERENCES) > 0:
        differences[MAX_LISTED_DIFFERENCES:] = [
            make_plural_message("and {count} more", "and {count} more", omitted_count)
        ]
    return tuple(differences)


def _iter_differences(old: Plan, new: Plan, new_effects: Sequence[Effect]) -> Iterator[Message]:
    old_effects_by_key = {effect.key: effect for effect in old.effects}
    new_effects_by_key = {effect.key: effect for effect in new_effects}
    if old.risk != new.risk:
        yield make_message(
            "The risk was {old}, and is now {new}.", old=int(old.risk), new=int(new.risk)
        )
    for key, effect in new_effects_by_key.items():
        if key not in old_effects_by_key:
            yield make_message("New effect: {effect}", effect=effect.text)
    for key, effect in old_effects_by_key.items():
        if key not in new_effects_by_key:
            yield make_message("No longer an effect: {effect}", effect=effect.text)
    old_edits = {edit.id: edit for edit in old.edits}
    for edit in new.edits:
        old_edit = old_edits.pop(edit.id, None)
        if old_edit is None or old_edit.op != edit.op:
            yield make_message("New edit: {edit}", edit=describe_edit(edit, new.names))
        elif (old_edit.before, old_edit.after) != (edit.before, edit.after):
            yield from _iter_field_differences(
                edit, _format_rows(old_edit, old), _format_rows(edit, new)
            )
    for edit in old_edits.values():
        yield make_message("No longer an edit: {edit}", edit=describe_edit(edit, old.names))


def _format_rows(edit: Edit, plan: Plan) -> dict[str, tuple[Message, Message]]:
    """Return the label and the "before → after" text of each of `edit`'s rows, by field name."""
    missing = make_message("(none)")
    return {
        row.field: (
            row.label,
            make_message(
                "{before} → {after}", before=row.before or missing, after=row.after or missing
            ),
        )
        for row in build_card_rows(edit, plan.names.get)
    }


def _iter_field_differences(
    edit: Edit,
    old_rows: dict[str, tuple[Message, Message]],
    new_rows: dict[str, tuple[Message, Message]],
) -> Iterator[Message]:
    for field, (label, _) in (old_rows | new_rows).items():
        old_text, new_text = (
            rows[field][1] if field in rows else make_message("not edited")
            for rows in (old_rows, new_rows)
        )
        if old_text != new_text:
            yield make_message(
                "{field} of {object}: was {old}; is now {new}",
                field=label,
                object=edit.display_name,
                old=old_text,
                new=new_text,
            )
