"""Field declarations, and the walker over the values of declared fields.

A field is declared once, with its type, label, risk and markers. Events, REST schemas, forms,
files, direct mode, the assistant's tools and number masking follow from that, at any depth.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from domain.messages import Message, make_message
from domain.model.markers import Display, NullChoice, Privacy, Ref, Risk, Unique

FieldValues = dict[str, Any]
"""Field values as JSON."""

Marker = type[Ref] | type[Unique] | Privacy | Display


@dataclass(frozen=True, slots=True)
class FieldDeclaration:
    """One field of a kind or of a nested model. For a list, the markers describe each item."""

    name: str
    """The key in JSON."""
    attribute: str
    root_name: str
    """The name of the top-level field that contains this one, or its own."""
    label: Message
    hint: Message | None
    risk: Risk
    referenced_kinds: tuple[str, ...]
    unique_namespace: str | None
    privacy: Privacy
    markers: frozenset[Marker]
    is_list: bool
    is_nullable: bool
    null_label: Message | None
    """The label of the field's `NullChoice`."""
    nested_model: type[BaseModel] | None
    children: tuple["FieldDeclaration", ...]
    """The fields of `nested_model`. A field without children is a leaf."""


@cache
def get_field_declarations(model: type[BaseModel]) -> dict[str, FieldDeclaration]:
    """Return the fields that users can set, which are those with a title, in order, by name.

    Raises:
        TypeError: a field has a shape in which the walker would miss values.
    """
    return {field.name: field for field in _declare_fields(model)}


@cache
def select_fields(model: type[BaseModel], *markers: Marker) -> tuple[FieldDeclaration, ...]:
    """Return `model`'s tree of declarations, pruned to the leaves that have one of `markers`."""

    def prune_fields(fields: Iterable[FieldDeclaration]) -> Iterator[FieldDeclaration]:
        for field in fields:
            if children := tuple(prune_fields(field.children)):
                yield replace(field, children=children)
            elif not field.children and not field.markers.isdisjoint(markers):
                yield field

    return tuple(prune_fields(get_field_declarations(model).values()))


def iter_leaf_fields(fields: Iterable[FieldDeclaration]) -> Iterator[FieldDeclaration]:
    """Yield the leaves of the trees `fields`, depth first."""
    for field in fields:
        yield from iter_leaf_fields(field.children) if field.children else (field,)


def list_leaf_values(
    source: BaseModel | FieldValues, fields: Iterable[FieldDeclaration]
) -> list[tuple[FieldDeclaration, Any]]:
    """Return each non-null value that `source` has for a leaf of `fields`, with that leaf.

    `source` is a model instance, or JSON that may be partial or malformed.
    """
    leaves: list[tuple[FieldDeclaration, Any]] = []
    values = source if isinstance(source, dict) else source.__dict__
    is_json = values is source
    for field in fields:
        value = values.get(field.name if is_json else field.attribute)
        if value is None:
            continue
        if field.children:
            for item in value if isinstance(value, (tuple, list)) else (value,):
                if isinstance(item, (dict, BaseModel)):
                    leaves += list_leaf_values(item, field.children)
        elif field.is_list and isinstance(value, (tuple, list)):
            leaves += [(field, item) for item in value if item is not None]
        else:
            leaves.append((field, value))
    return leaves


def map_leaf_values(
    values: FieldValues,
    fields: Iterable[FieldDeclaration],
    transform: Callable[[FieldDeclaration, Any], object],
) -> FieldValues:
    """Return a copy of `values` with `transform` applied to each non-null leaf of `fields`.

    Unknown keys and nested values of the wrong shape are preserved, for validation to report.
    """
    return values | {
        field.name: _map_value(values[field.name], field, transform)
        for field in fields
        if field.name in values
    }


def _map_value(
    value: Any, field: FieldDeclaration, transform: Callable[[FieldDeclaration, Any], object]
) -> object:
    if isinstance(value, list):
        return [_map_value(item, field, transform) for item in value]
    if not field.children:
        return None if value is None else transform(field, value)
    return map_leaf_values(value, field.children, transform) if isinstance(value, dict) else value


def _declare_fields(model: type[BaseModel], root_name: str = "") -> Iterator[FieldDeclaration]:
    for attribute, info in model.model_fields.items():
        field = _declare_field(attribute, info, root_name)
        if info.title:
            yield field
        elif field.referenced_kinds or field.children or field.privacy is not Privacy.PLAIN:
            raise TypeError(f"{model.__name__}.{attribute} has markers, so it needs a title.")


def _declare_field(attribute: str, info: FieldInfo, root_name: str) -> FieldDeclaration:
    name = info.alias or attribute
    item_type: Any = info.annotation
    metadata = list(info.metadata)
    is_list = is_nullable = False
    while arguments := get_args(item_type):
        origin = get_origin(item_type)
        if origin is Annotated:
            item_type = arguments[0]
            metadata[:0] = arguments[1:]  # The last marker of a type wins: the outermost.
        elif origin in (Union, UnionType) and arguments[1:] == (NoneType,):
            item_type = arguments[0]
            is_nullable = is_nullable or not is_list
        elif origin is tuple and arguments[1:] == (...,) and not is_list:
            item_type = arguments[0]
            is_list = True
        elif origin is Literal:
            break
        else:
            raise TypeError(f"{name} must be X, X | None or tuple[X, ...], got {info.annotation}.")
    markers = {type(marker): marker for marker in metadata}
    privacy = markers.get(Privacy, Privacy.PLAIN)
    is_nested = isinstance(item_type, type) and issubclass(item_type, BaseModel)
    return FieldDeclaration(
        name=name,
        attribute=attribute,
        root_name=root_name or name,
        label=make_message(info.title or name),
        hint=make_message(info.description) if info.description else None,
        risk=markers.get(Risk, Risk.MEDIUM),
        referenced_kinds=markers[Ref].kinds if Ref in markers else (),
        unique_namespace=markers[Unique].namespace if Unique in markers else None,
        privacy=privacy,
        markers=frozenset(
            [privacy, *markers.keys() & {Ref, Unique}]
            + [marker for marker in metadata if isinstance(marker, Display)]
        ),
        is_list=is_list,
        is_nullable=is_nullable,
        null_label=make_message(markers[NullChoice].label) if NullChoice in markers else None,
        nested_model=item_type if is_nested else None,
        children=tuple(_declare_fields(item_type, root_name or name)) if is_nested else (),
    )
