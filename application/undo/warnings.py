"""The warnings on a revert's card."""

from collections.abc import Set

from domain.messages import Message, make_message, make_plural_message
from domain.revert.inverse import EditsByObject, Inverse

_MAX_WARNINGS = 20


def build_revert_warnings(
    inverse: Inverse, change_numbers: Set[int], added_numbers: Set[int], logged_edits: EditsByObject
) -> list[Message]:
    """Describe where `inverse` differs from the request. `added_numbers` were not requested."""
    password_owners = (
        logged_edit.edit.name
        for object_edits in logged_edits.values()
        for logged_edit in object_edits
        if logged_edit.change in change_numbers
        and logged_edit.edit.op == "update"
        and "credential" in logged_edit.edit.after
    )
    return [
        *(make_message("Skipped: {why}", why=conflict.message) for conflict in inverse.conflicts),
        *(
            make_message("Change {number} is in the way, and is reverted too.", number=number)
            for number in sorted(added_numbers)
        ),
        *(
            make_message(
                "Change {number} was already reverted by change {by}.", number=number, by=by
            )
            for number, by in sorted(inverse.already_reverted.items())
        ),
        *(
            make_message(
                "Change {number} was on trial and not kept, so its value is not restored.",
                number=number,
            )
            for number in sorted(set().union(*inverse.undone.values()) - change_numbers)
        ),
        *(
            make_message("The replaced password of {name} does not come back.", name=name)
            for name in password_owners
        ),
    ]


def truncate_warnings(warnings: list[Message]) -> tuple[Message, ...]:
    """Return the first `_MAX_WARNINGS` of `warnings`, then a count of the rest."""
    if (omitted_count := len(warnings) - _MAX_WARNINGS) > 0:
        return (
            *warnings[:_MAX_WARNINGS],
            make_plural_message("and {count} more", "and {count} more", omitted_count),
        )
    return tuple(warnings)
