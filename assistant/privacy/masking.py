"""Replaces external numbers with placeholders for the model, and restores them in its output."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from assistant.privacy.number_detection import (
    extract_digits,
    find_numbers,
    is_series,
    replace_numbers,
    split_digit_groups,
)
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.model.configuration import KINDS, Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import (
    FieldValues,
    iter_leaf_fields,
    list_leaf_values,
    select_fields,
)
from domain.model.markers import MASKED_NUMBER_CLASSES, Display, Privacy
from domain.model.values import normalize_text
from store.secret_search import SecretSearch

MIN_EXTERNAL_NUMBER_DIGITS = 7

_DIGIT_CLASSES = (
    *MASKED_NUMBER_CLASSES,
    Privacy.DIAL_PREFIX,
    Privacy.DIAL_PATTERN,
    Privacy.USERNAME,
)
_MIN_KNOWN_NUMBER_DIGITS = 3
_PLACEHOLDER_PATTERN = re.compile(r"\[number-(\d{1,6})\]")


def map_strings(value: Any, transform: Callable[[str], str]) -> Any:
    """Return a copy of the JSON `value` with `transform` applied to every string except keys."""
    transformed: dict[str, str] = {}  # The rows of a list repeat most of their strings.

    def copy_node(node: Any) -> Any:
        if isinstance(node, str):
            if node not in transformed:
                transformed[node] = transform(node)
            return transformed[node]
        if isinstance(node, dict):
            return {key: copy_node(item) for key, item in node.items()}
        return list(map(copy_node, node)) if isinstance(node, (list, tuple)) else node

    return copy_node(value)


def _list_digit_keys() -> set[str]:
    """Return the names of the declared fields and query parameters that take bare digits."""
    return {"caller_number", "dialled", "search"} | {
        field.name
        for model in KINDS.values()
        for field in iter_leaf_fields(select_fields(model, *_DIGIT_CLASSES))
    }


class NumberMask:
    """One conversation's placeholders. The same number always gets the same one."""

    def __init__(
        self, numbers: Mapping[str, str], configuration: Configuration, secrets: SecretSearch
    ) -> None:
        self.numbers = dict(numbers)
        self._placeholder_indexes = {digits: index for index, digits in enumerate(numbers, 1)}
        self._configuration = configuration
        self.secrets = secrets
        self._configured_numbers = {
            extract_digits(number)
            for model in KINDS.values()
            if (fields := select_fields(model, Privacy.EXTERNAL_NUMBER))
            for entity in configuration.all(model)
            for _, number in list_leaf_values(entity, fields)
        }

    def mask_value(self, value: Any) -> Any:
        """Return the text or JSON `value` with secrets redacted and external numbers masked."""
        return map_strings(
            value, lambda text: replace_numbers(self.secrets.redact_text(text), self._mask_match)
        )

    def get_placeholder(self, number_text: str) -> str:
        """Return the placeholder of `number_text`, however short, assigning one if needed."""
        digits = "+" * number_text.startswith("+") + extract_digits(number_text)
        if digits not in self.numbers:
            self.numbers[digits] = number_text
            self._placeholder_indexes[digits] = len(self.numbers)
        return f"[number-{self._placeholder_indexes[digits]}]"

    def unmask_text(self, text: str, keep_formatting: bool = False) -> str:
        """Replace placeholders with digits, or with `keep_formatting` with the original text."""

        def restore_number(match: re.Match[str]) -> str:
            numbers = list(self.numbers.values() if keep_formatting else self.numbers)
            return numbers[int(match[1]) - 1] if 0 < int(match[1]) <= len(numbers) else match[0]

        return _PLACEHOLDER_PATTERN.sub(restore_number, text)

    def unmask_arguments(self, arguments: FieldValues) -> FieldValues:
        """Restore the placeholders in a tool call's `arguments`, at any depth.

        A key that takes digits gets bare digits. Any other holds prose or a name, so it gets the
        number as it was first written.
        """
        digit_keys = _list_digit_keys()

        def unmask_value(key: str, value: Any) -> Any:
            if isinstance(value, dict):
                return {name: unmask_value(name, item) for name, item in value.items()}
            if isinstance(value, list):
                return [unmask_value(key, item) for item in value]
            if isinstance(value, str):
                return self.unmask_argument(value, keep_formatting=key not in digit_keys)
            return value

        return {key: unmask_value(key, value) for key, value in arguments.items()}

    def unmask_argument(self, argument: str, keep_formatting: bool) -> str:
        """Restore the placeholders in `argument`, provided that an echo would be masked again.

        Otherwise a model could embed one in an id or a date, and read the number in the error.

        Raises:
            InvalidInputError: a restored number would not be detected.
        """
        unmasked = self.unmask_text(argument, keep_formatting)
        if unmasked == argument or _PLACEHOLDER_PATTERN.fullmatch(argument):
            return unmasked
        if not Counter(_PLACEHOLDER_PATTERN.findall(argument)) <= Counter(
            _PLACEHOLDER_PATTERN.findall(self.mask_value(unmasked))
        ):
            raise InvalidInputError(make_message("Keep a placeholder apart from other digits."))
        return unmasked

    def matches_search(self, entity: Entity, search: str) -> bool:
        """Return True if `entity` matches every word of `search`.

        A masked number matches only in full, or searches could reconstruct it digit by digit.
        """
        masked_values: list[str] = []
        visible_values: list[str] = []
        for field, value in list_leaf_values(
            entity, select_fields(type(entity), Display.SEARCHABLE)
        ):
            (masked_values if field.privacy in MASKED_NUMBER_CLASSES else visible_values).append(
                value
            )
        text = "; ".join(visible_values)
        for number in filter(self.is_external, find_numbers(text)):
            masked_values.append(number)
            text = text.replace(number, ";")
        masked_digits = set(map(extract_digits, masked_values))
        text = normalize_text(text)
        return all(
            term in text or term.lstrip("+") in masked_digits
            for term in normalize_text(search).split()
        )

    def is_external(self, number_text: str) -> bool:
        if self.is_known_external(number_text):
            return True  # Even if a phone has been given it since.
        if len(extract_digits(number_text)) < MIN_EXTERNAL_NUMBER_DIGITS:
            return False
        # "1001-1050" and "2001 2002" are series of internal numbers, not one long number.
        groups = split_digit_groups(number_text)
        return groups != sorted(groups) or not all(map(self.is_internal, groups))

    def is_known_external(self, number_text: str) -> bool:
        """Return True if `number_text` contains a configured or already masked external number."""
        return len(number_text) >= _MIN_KNOWN_NUMBER_DIGITS and any(
            len(part) >= _MIN_KNOWN_NUMBER_DIGITS
            and (part in self._configured_numbers or part in self.numbers)
            for part in (extract_digits(number_text), *split_digit_groups(number_text))
        )

    def is_internal(self, number: str) -> bool:
        return self._configuration.find_by_unique_key("number", number) is not None

    def _mask_match(self, match: re.Match[str]) -> str:
        number_text = match[0]
        if self.is_external(number_text) and (
            self.is_known_external(number_text) or not is_series(match)
        ):
            return self.get_placeholder(number_text)
        return number_text
