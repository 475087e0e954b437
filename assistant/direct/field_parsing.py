"""Parses the text of a field's value according to the field's declared type."""

import re
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from assistant.direct.parser import LineParser, parse_choice, tokenize_line
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.model.field_declarations import FieldDeclaration, FieldValues, get_field_declarations
from domain.model.json_schema import JsonSchema, build_fields_schema, get_item_schema
from domain.model.periods import WEEKDAYS, WeeklyPeriod

EMPTY_VALUE_KEYWORDS = ("", "none")

_BOOLEAN_CHOICES = ("on", "off")
# Items are separated by semicolons, except inside a quoted value.
_NESTED_ITEM_PATTERN = re.compile(r"(?:(?<![^\s=])'[^']*'|[^;])+")
_TIME_RANGE_PATTERN = re.compile(r"(\d\d?:\d\d) ?- ?(\d\d?:\d\d)")


def parse_fields(
    parser: LineParser, model: type[BaseModel], raw_values: dict[str, str]
) -> FieldValues:
    """Convert `raw_values`, the text typed for each field of `model`, to JSON values."""
    fields = get_field_declarations(model)
    schemas = build_fields_schema(model)["properties"]
    return {
        name: _parse_value(parser, fields[name], schemas[name], text)
        for name, text in raw_values.items()
    }


def _parse_value(parser: LineParser, field: FieldDeclaration, schema: JsonSchema, text: str) -> Any:
    if not field.is_list:
        return _parse_item(parser, field, schema, text)
    if text.lower() in EMPTY_VALUE_KEYWORDS:
        return []
    if field.nested_model is WeeklyPeriod:
        return _parse_weekly_periods(text)
    items = _NESTED_ITEM_PATTERN.findall(text) if field.nested_model else text.split(",")
    return [_parse_item(parser, field, schema, item.strip()) for item in items if item.strip()]


def _parse_item(parser: LineParser, field: FieldDeclaration, schema: JsonSchema, text: str) -> Any:
    """Leave booleans and integers as text: validation converts "off" and "30"."""
    if text.lower() in EMPTY_VALUE_KEYWORDS and (field.is_nullable or field.referenced_kinds):
        return None
    if field.nested_model:
        item_parser = replace(parser, tokens=tokenize_line(text, quote="'"))
        raw_values = item_parser.parse_options(get_field_declarations(field.nested_model))
        return parse_fields(item_parser, field.nested_model, raw_values)
    if field.referenced_kinds:
        return str(parser.find_in_kinds(field.referenced_kinds, text).id)
    choices = get_choices(schema)
    if not choices or (
        choices == _BOOLEAN_CHOICES and text.lower() in ("true", "false", "yes", "no")
    ):
        return text
    return parse_choice(text, choices)


def _parse_weekly_periods(text: str) -> list[FieldValues]:
    """Parse the display format, such as "Mon-Fri 18:00-09:00, Sat, Sun 00:00-24:00"."""
    *segments, trailing_text = _TIME_RANGE_PATTERN.split(text)
    if trailing_text.strip(" ,;") or not segments:
        raise InvalidInputError(
            make_message('Write weekly hours as "mon-fri 18:00-09:00, sat,sun 00:00-24:00".')
        )
    return [
        {"days": _parse_days(days), "start": start.zfill(5), "end": end.zfill(5)}
        for days, start, end in zip(segments[::3], segments[1::3], segments[2::3], strict=True)
    ]


def _parse_days(text: str) -> list[str]:
    """Expand days and day ranges. A range may wrap around the week, as in "fri-mon"."""
    two_weeks: list[str] = [*WEEKDAYS, *WEEKDAYS]
    days = []
    for day_range in re.findall(r"[^\s,;]+", text):
        first, _, last = day_range.partition("-")
        start = two_weeks.index(parse_choice(first, WEEKDAYS))
        days += two_weeks[start : two_weeks.index(parse_choice(last or first, WEEKDAYS), start) + 1]
    return days


def get_choices(schema: JsonSchema) -> tuple[str, ...]:
    """Return the keywords that a field with `schema` accepts, or () if it is not a choice."""
    item_schema = get_item_schema(schema)
    if item_schema.get("type") == "boolean":
        return _BOOLEAN_CHOICES
    return tuple(item_schema.get("enum", ()))
