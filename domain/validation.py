"""Converts pydantic's errors to translatable field errors that never quote a secret."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import islice
from typing import Any

from pydantic import AfterValidator, TypeAdapter, ValidationError, ValidationInfo

from domain.errors import MAX_FIELD_ERRORS, FieldError, InvalidInputError
from domain.messages import Message, make_literal_message, make_message

STORED_CONTEXT = object()
"""The validation context for values that are loaded from the log."""

_MAX_QUOTED_NUMBER = 10**15
_SHORT_NUMBER_PATTERN = re.compile(r"-?[0-9]{1,6}(\.[0-9]{1,3})?")


class InvalidValueError(ValueError):
    """Raised by a validator, with a translatable message."""

    def __init__(self, message: Message) -> None:
        super().__init__(message.render())
        self.message = message


def make_input_only_validator(check: Callable[[str], str]) -> AfterValidator:
    """Return a validator that runs `check` on new input, but not on stored values.

    Use it for a check against a library's data, which can change after a value is stored.
    """

    def validate_input(value: str, info: ValidationInfo) -> str:
        return value if info.context is STORED_CONTEXT else check(value)

    return AfterValidator(validate_input)


def convert_validation_errors(
    errors: Iterable[Mapping[str, Any]], index: int | None = None, value_type: Any = None
) -> list[FieldError]:
    """Convert pydantic's `errors`, which belong to the command or row at `index`.

    With `value_type`, the type that was validated, a range error states both of its bounds.
    """
    field_errors = []
    for error in islice(errors, MAX_FIELD_ERRORS + 1):
        field = ".".join(map(str, error["loc"])) or None
        message = _describe_error(error, field or "value", value_type)
        field_errors.append(FieldError(message=message, field=field, index=index))
    return field_errors


def parse_value(value_type: Any, value: object, field: str) -> Any:
    """Validate a `value` that belongs to no model, and return it as `value_type`.

    Raises:
        InvalidInputError: `value` is invalid. The error is attributed to `field`.
    """
    try:
        return _get_type_adapter(value_type).validate_python(value)
    except ValidationError as validation_error:
        field_errors = [
            FieldError(message=_describe_error(error, field, value_type), field=field)
            for error in validation_error.errors()
        ]
        raise InvalidInputError.from_field_errors(field_errors) from None


@cache
def _get_type_adapter(value_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(value_type)


@cache
def _get_json_schema(value_type: Any) -> dict[str, Any]:
    return _get_type_adapter(value_type).json_schema()


def _describe_error(error: Mapping[str, Any], field: str, value_type: Any) -> Message:
    constraint = _describe_scalar_constraint(error, value_type)
    if constraint is None:
        return _describe_without_input(error)
    if (value := _format_safe_input(error.get("input"))) is None:
        return make_message("{field} must be {constraint}.", field=field, constraint=constraint)
    return make_message(
        "{field} must be {constraint}, got {value}.",
        field=field,
        constraint=constraint,
        value=value,
    )


def _describe_scalar_constraint(error: Mapping[str, Any], value_type: Any) -> Message | None:
    """Return the violated constraint of a numeric or boolean field, or None for other fields."""
    match error["type"]:
        case "greater_than_equal" | "less_than_equal":
            schema = _find_field_schema(value_type, error["loc"]) if value_type else {}
            minimum = error["ctx"].get("ge", schema.get("minimum"))
            maximum = error["ctx"].get("le", schema.get("maximum"))
            if maximum is None:
                return make_message("at least {min}", min=str(minimum))
            if minimum is None:
                return make_message("at most {max}", max=str(maximum))
            return make_message("between {min} and {max}", min=str(minimum), max=str(maximum))
        case "bool_parsing" | "bool_type":
            return make_message("true or false")
        case "int_parsing" | "int_type" | "int_from_float":
            return make_message("an integer")
    return None


def _find_field_schema(value_type: Any, location: Iterable[str | int]) -> dict[str, Any]:
    """Return the JSON Schema at pydantic's error `location` in `value_type`, or {}."""
    root = _get_json_schema(value_type)

    def resolve_schema(schema: dict[str, Any]) -> dict[str, Any]:
        variant: dict[str, Any] = schema.get("anyOf", [schema])[0]
        if "$ref" in variant:
            variant = root["$defs"][variant["$ref"].rpartition("/")[2]]
        return variant

    schema = resolve_schema(root)
    for key in location:
        child = (
            schema.get("items") if isinstance(key, int) else schema.get("properties", {}).get(key)
        )
        schema = resolve_schema(child or {})
    return schema


def _format_safe_input(value: object) -> str | None:
    """Return `value` as text, or None if it could be a misplaced password or phone number."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value) if abs(value) < _MAX_QUOTED_NUMBER else None
    return value if isinstance(value, str) and _SHORT_NUMBER_PATTERN.fullmatch(value) else None


def _describe_without_input(error: Mapping[str, Any]) -> Message:
    context = error.get("ctx", {})
    match error["type"]:
        case "value_error" if isinstance(context["error"], InvalidValueError):
            return context["error"].message
        case "missing":
            return make_message("This is required.")
        case "extra_forbidden":
            return make_message("There is no such field. Check the spelling.")
        case "string_type":
            return make_message("Give this as text, in quotes.")
        case "string_too_short":
            return make_message("This cannot be empty.")
        case "string_too_long":
            return make_message("Use at most {most} characters.", most=context["max_length"])
        case "too_long":
            return make_message("Give at most {most} items.", most=context["max_length"])
        case "too_short":
            return make_message("Give at least {least}.", least=context["min_length"])
        case "literal_error" | "enum":
            return make_message(
                "Use one of {choices}.", choices=context["expected"].replace(" or ", ", ")
            )
        case "uuid_parsing" | "uuid_type":
            return make_message("Use the id of an existing object.")
        case "tuple_type" | "list_type":
            return make_message("Give a list.")
        case "dict_type" | "model_type" | "model_attributes_type":
            return make_message("Give an object with named fields.")
        case error_type if error_type.startswith("datetime"):
            return make_message("Use a date and time such as 2027-03-01T18:00.")
    return make_literal_message(error["msg"])
