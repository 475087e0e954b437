"""JSON Schemas of the fields that users may set, derived from the kinds' declarations."""

from functools import cache
from typing import Any

from pydantic import BaseModel

from domain.model.field_declarations import get_field_declarations

JsonSchema = dict[str, Any]


@cache
def build_fields_schema(model: type[BaseModel]) -> JsonSchema:
    """Return `model`'s schema with nested models inlined. Do not modify the cached result."""
    model_schema = model.model_json_schema()

    def inline_definitions(node: Any) -> Any:
        if isinstance(node, list):
            return [inline_definitions(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inline_definitions(model_schema["$defs"][node["$ref"].rpartition("/")[2]])
        return {key: inline_definitions(value) for key, value in node.items()}

    names = get_field_declarations(model)
    properties = model_schema["properties"]
    return {
        "type": "object",
        "description": model_schema.get("description", ""),
        "properties": {name: inline_definitions(properties[name]) for name in names},
        "required": [name for name in model_schema.get("required", ()) if name in names],
        "additionalProperties": False,
    }


def get_item_schema(schema: JsonSchema) -> JsonSchema:
    """Return the schema of one non-null value of a field that may be optional, a list or both."""
    if "anyOf" in schema:
        return get_item_schema(schema["anyOf"][0])
    return get_item_schema(schema["items"]) if "items" in schema else schema
