"""Formats the JSON value of a declared field as a message, with names for references."""

from collections.abc import Callable
from datetime import datetime, time, timedelta
from typing import Any
from uuid import UUID

from domain.messages import Message, make_literal_message, make_message
from domain.model.field_declarations import FieldDeclaration, FieldValues
from domain.model.periods import DatedPeriod, Override, WeeklyPeriod, format_weekdays

NameResolver = Callable[[UUID], str | Message | None]

EMPTY_VALUES: tuple[object, ...] = (None, "", [])


def format_field_value(field: FieldDeclaration, value: Any, resolve_name: NameResolver) -> Message:
    """Format the JSON `value` of `field`, or one item of it, with names for references."""
    if value in EMPTY_VALUES:
        return make_message("(none)")
    if isinstance(value, bool):
        return make_message("on") if value else make_message("off")
    if isinstance(value, list):
        return make_message(
            "{words}", words=tuple(format_field_value(field, item, resolve_name) for item in value)
        )
    if field.nested_model:
        if format_compactly := _COMPACT_FORMATTERS.get(field.nested_model):
            return format_compactly(value, resolve_name)
        return _format_nested_value(field, value, resolve_name)
    if field.referenced_kinds:
        return make_message("{words}", words=resolve_name(UUID(value)) or value)
    return make_literal_message(str(value))


def _format_nested_value(
    field: FieldDeclaration, values: FieldValues, resolve_name: NameResolver
) -> Message:
    """Format any nested model, as in "(Digit: 1, Destination: Support)"."""
    labelled_values = tuple(
        make_message(
            "{field}: {message}",
            field=child.label,
            message=format_field_value(child, values[child.name], resolve_name),
        )
        for child in field.children
        if values.get(child.name) not in EMPTY_VALUES
    )
    return make_message("({values})", values=labelled_values)


def _format_weekly_period(period: FieldValues, resolve_name: NameResolver) -> Message:
    hours = f"{period['start']}-{period['end']}"
    return make_message("{days} {hours}", days=format_weekdays(period["days"]), hours=hours)


def _format_dated_period(period: FieldValues, resolve_name: NameResolver) -> Message:
    start, end = _parse_bounds(period)
    is_whole_day = start.time() == time() and end - start == timedelta(days=1)
    span = start.date().isoformat() if is_whole_day else _format_span(start, end)
    span = f"{period['name']} {span}".strip()
    if period["active"]:
        return make_literal_message(span)
    return make_message("{span} (not active)", span=span)


def _format_override(period: FieldValues, resolve_name: NameResolver) -> Message:
    partner = period["partner"] and (resolve_name(UUID(period["partner"])) or period["partner"])
    span = _format_span(*_parse_bounds(period))
    return make_message("{span} to {who}", span=span, who=partner or make_message("the queue"))


def _parse_bounds(period: FieldValues) -> tuple[datetime, datetime]:
    return datetime.fromisoformat(period["start"]), datetime.fromisoformat(period["end"])


def _format_span(start: datetime, end: datetime) -> str:
    # An override keeps the offsets of its input, which need not be the site's.
    start_zone = "" if start.tzname() == end.tzname() else f" {start:%Z}"
    return f"{start:%Y-%m-%d %H:%M}{start_zone} – {end:%Y-%m-%d %H:%M %Z}".rstrip()


_COMPACT_FORMATTERS: dict[type, Callable[[FieldValues, NameResolver], Message]] = {
    WeeklyPeriod: _format_weekly_period,
    DatedPeriod: _format_dated_period,
    Override: _format_override,
}
"""Optional notations that are shorter than `_format_nested_value`, by nested model."""
