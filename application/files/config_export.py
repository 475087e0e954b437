"""Renders the whole configuration as one YAML file."""

from collections.abc import Iterator
from functools import cache
from typing import Any
from uuid import UUID

from application.files import yaml_text
from application.files.config_schema import (
    SECTIONS,
    ReferenceMapper,
    get_field_defaults,
    get_referenced_kinds,
    map_references,
)
from application.files.export_markers import add_export_markers
from application.files.reference_index import ReferenceIndex
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues, get_field_declarations
from domain.model.kinds import Settings

_FILE_HEADER = """\
# Switchbook's configuration, without passwords or accounts.
# `switchbook config plan FILE` drafts the plan that makes the store match this file.
# An id keeps its object through a rename. Leave it out of a new entry.
"""


def render_configuration_file(configuration: Configuration) -> str:
    """Return the file's text, which is identical for equal configurations."""
    references = ReferenceIndex().add_stored_entities(configuration, get_referenced_kinds())

    @cache
    def format_reference(field: str, kinds: tuple[str, ...], id: str) -> str:
        return references.format_reference(kinds, UUID(id))

    def serialize_entities(model: type[Entity]) -> Iterator[FieldValues]:
        return (
            _serialize_entity(entity, format_reference)
            for entity in sorted(configuration.all(model), key=_get_sort_key)
        )

    sections = (
        yaml_text.dump_yaml({section: next(serialize_entities(model))})
        if model is Settings
        else yaml_text.dump_yaml_list(section, serialize_entities(model))
        for section, model in SECTIONS.items()
    )
    return add_export_markers("\n".join([_FILE_HEADER, *sections]))


def _get_sort_key(entity: Entity) -> tuple[object, ...]:
    values = vars(entity)
    number = values.get("number", "")
    return values.get("priority"), len(number), number, values.get("name"), entity.id


def _serialize_entity(entity: Entity, format_reference: ReferenceMapper) -> FieldValues:
    model = type(entity)
    fields = map_references(model, entity.dump_fields(), format_reference)
    defaults = get_field_defaults(model)
    entry = {
        name: _use_flow_style(fields[name])
        for name in get_field_declarations(model)
        if not (name in defaults and fields[name] in ("", None) and not defaults[name])
    }
    return entry if model is Settings else entry | {"id": str(entity.id)}


def _use_flow_style(value: Any) -> Any:
    """Mark `value` so that a list of scalars, or each mapping in a list, is one line."""
    if not isinstance(value, list):
        return value
    if value and isinstance(value[0], dict):
        return [yaml_text.FlowMapping(item) for item in value]
    return tuple(value)
