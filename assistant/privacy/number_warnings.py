"""Warns of each external number in a model's plan that the user did not type."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from assistant.privacy.masking import NumberMask
from assistant.privacy.number_detection import extract_digits, find_numbers
from domain.changes.edits import Edit
from domain.messages import Message, make_message
from domain.model.configuration import KINDS
from domain.model.field_declarations import list_leaf_values, select_fields
from domain.model.markers import MASKED_NUMBER_CLASSES, Privacy, Unique

_DIALLED_CLASSES = (*MASKED_NUMBER_CLASSES, Privacy.DIAL_PREFIX)
_CHECKED_MARKERS = (Unique, *(privacy for privacy in Privacy if privacy is not Privacy.PLAIN))


def build_untyped_number_warnings(
    edits: Sequence[Edit], mask: NumberMask, get_user_messages: Callable[[], Iterable[str]]
) -> list[Message]:
    """Return a warning for each new external number in `edits` that no user message contains."""
    untyped_numbers = {
        extract_digits(number): number
        for edit in edits
        for number in _iter_new_external_numbers(edit, mask)
    }
    for text in get_user_messages() if untyped_numbers else ():
        for number in find_numbers(text):
            untyped_numbers.pop(extract_digits(number), None)
    return [
        make_message(
            "You did not type the outside number {number}. Check it before applying.", number=number
        )
        for number in untyped_numbers.values()
    ]


def _iter_new_external_numbers(edit: Edit, mask: NumberMask) -> Iterator[str]:
    fields = select_fields(KINDS[edit.kind], *_CHECKED_MARKERS)
    for field, value in list_leaf_values(edit.after, fields):
        previous = str(edit.before.get(field.root_name, ""))
        if field.privacy in _DIALLED_CLASSES:
            if repr(value) not in previous:  # A list repeats its unchanged items.
                yield from find_numbers(value)
        # A phone's own number may be long, but not one that is known to be external.
        elif value != edit.after.get("number") or mask.is_known_external(value):
            yield from (
                number
                for number in find_numbers(value)
                if mask.is_external(number) and number not in previous
            )
