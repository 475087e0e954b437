"""A kind's form controls and list columns, derived from its field declarations."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from domain.messages import Message
from domain.model.field_declarations import FieldDeclaration, get_field_declarations
from domain.model.json_schema import JsonSchema, build_fields_schema, get_item_schema
from domain.model.markers import Display, Privacy

Widget = Literal[
    "text",
    "textarea",
    "integer",
    "boolean",
    "datetime",
    "choice",
    "choices",
    "text_list",
    "ref",
    "refs",
    "rows",
    "record",
]
"""`rows` edits a list of a nested model, and `record` a single one."""

_WIDGET_SORT_ORDER = {"boolean": 1, "record": 2, "rows": 2, "textarea": 3}
_MAX_LIST_COLUMNS = 6


@dataclass(frozen=True)
class FormControl:
    """What a template needs to render one field."""

    name: str
    label: Message
    hint: Message | None
    widget: Widget
    required: bool
    unique: bool
    technical: bool
    inline: bool
    nullable: bool
    null_label: Message | None
    """Labels a switch that selects null. Until the user chooses, the value is empty text."""
    default: Any
    choices: tuple[str, ...]
    kinds: tuple[str, ...]
    row_controls: tuple["FormControl", ...]
    """The controls of a nested model's fields."""

    @property
    def is_period(self) -> bool:
        return {"start", "end"} <= {control.name for control in self.row_controls}


@cache
def get_form_controls(model: type[BaseModel]) -> tuple[FormControl, ...]:
    """Return `model`'s controls in declared order, with switches, nested models and memos last."""
    controls = (_build_control(model, field) for field in get_field_declarations(model).values())
    return tuple(sorted(controls, key=lambda control: _WIDGET_SORT_ORDER.get(control.widget, 0)))


def get_list_columns(model: type[BaseModel]) -> list[FormControl]:
    """Return the controls whose values a list shows after the name. `enabled` is never cut off."""
    controls = [
        control
        for control in get_form_controls(model)
        if control.widget != "textarea" and control.name != "name" and not control.technical
    ]
    return [
        control
        for index, control in enumerate(controls)
        if index < _MAX_LIST_COLUMNS or control.name == "enabled"
    ]


def get_bulk_edit_controls(model: type[BaseModel]) -> list[FormControl]:
    """Return the controls of the fields that can be set on many objects at once."""
    return [
        control
        for control in get_form_controls(model)
        if not control.unique and control.name != "name" and not control.row_controls
    ]


def _build_control(model: type[BaseModel], field: FieldDeclaration) -> FormControl:
    model_schema = build_fields_schema(model)
    field_schema = model_schema["properties"][field.name]
    item_schema = get_item_schema(field_schema)
    return FormControl(
        name=field.name,
        label=field.label,
        hint=None if field.null_label else field.hint,
        widget=_select_widget(field, item_schema),
        required=field.name in model_schema["required"],
        unique=bool(field.unique_namespace),
        technical=Display.TECHNICAL in field.markers,
        inline=Display.INLINE in field.markers,
        nullable=field.is_nullable,
        null_label=field.null_label,
        default="" if field.null_label else field_schema.get("default"),
        choices=tuple(item_schema.get("enum", ())),
        kinds=field.referenced_kinds,
        row_controls=get_form_controls(field.nested_model) if field.nested_model else (),
    )


def _select_widget(field: FieldDeclaration, item_schema: JsonSchema) -> Widget:
    if field.nested_model:
        return "rows" if field.is_list else "record"
    if field.referenced_kinds:
        return "refs" if field.is_list else "ref"
    if field.is_list:
        return "choices" if "enum" in item_schema else "text_list"
    match item_schema:
        case {"enum": _}:
            return "choice"
        case {"type": "boolean"}:
            return "boolean"
        case {"type": "integer"}:
            return "integer"
        case {"format": "date-time"}:
            return "datetime"
    return "textarea" if field.privacy is Privacy.MEMO else "text"
