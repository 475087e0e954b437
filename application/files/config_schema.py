"""The schema of the configuration file, derived from the kinds' declarations."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import BaseModel

from domain.model.entity import Entity
from domain.model.field_declarations import (
    FieldDeclaration,
    FieldValues,
    get_field_declarations,
    iter_leaf_fields,
    map_leaf_values,
    select_fields,
)
from domain.model.kinds import PBX_KINDS, Agent, Device, Settings
from domain.model.markers import Ref

# Settings come first, since other objects take defaults from them; the long lists come last.
SECTIONS: dict[str, type[Entity]] = {
    model.plural_noun.replace(" ", "_"): model
    for model in sorted(
        PBX_KINDS.values(), key=lambda model: {Settings: 0, Agent: 2, Device: 3}.get(model, 1)
    )
}

ReferenceMapper = Callable[[str, tuple[str, ...], str], object]
"""Maps (top-level field name, allowed kinds, reference) to the reference's replacement."""


def map_references(
    model: type[BaseModel], fields: FieldValues, mapper: ReferenceMapper
) -> FieldValues:
    """Apply `mapper` to each reference in `fields`. Malformed values are left for validation."""

    def map_reference(field: FieldDeclaration, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return mapper(field.root_name, field.referenced_kinds, value)

    return map_leaf_values(fields, select_fields(model, Ref), map_reference)


@cache
def get_field_defaults(model: type[Entity]) -> FieldValues:
    """Return the default of each optional field of `model`, by name."""
    return {
        name: field.default
        for attribute, field in model.model_fields.items()
        if (name := field.alias or attribute) in get_field_declarations(model)
        and not field.is_required()
    }


@cache
def get_referenced_kinds() -> frozenset[str]:
    """Return the kinds that any field in the file may refer to."""
    return frozenset(
        kind
        for model in SECTIONS.values()
        for field in iter_leaf_fields(select_fields(model, Ref))
        for kind in field.referenced_kinds
    )
