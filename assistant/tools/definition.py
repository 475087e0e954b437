"""Tool definitions, and the subset of JSON Schema that Gemini accepts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from application.authorization import Resource
from assistant.ports import AssistantPorts
from assistant.privacy.masking import NumberMask
from domain.access.permissions import Actor, Permission
from domain.changes.edits import Command
from domain.errors import InvalidInputError
from domain.model.configuration import Configuration
from domain.model.field_declarations import FieldValues
from domain.model.json_schema import JsonSchema
from domain.validation import convert_validation_errors


@dataclass(frozen=True)
class ToolContext:
    """The dependencies of one tool call."""

    ports: AssistantPorts
    actor: Actor
    mask: NumberMask
    draft_configuration: Configuration
    """The configuration as it would be after this turn's proposals so far."""


@dataclass(frozen=True)
class ToolProposal:
    """The commands, or the changes to revert, that one tool call adds to the turn's plan."""

    commands: tuple[Command, ...] = ()
    reverts: tuple[int, ...] = ()


@dataclass(frozen=True)
class FinalReply:
    """A question or refusal that ends the turn without a plan."""

    kind: Literal["question", "refusal"]
    message: str


ToolResult = FieldValues | ToolProposal | FinalReply


@dataclass(frozen=True)
class Tool:
    """A function that the model may call if the actor has `permission` on `resource`."""

    name: str
    description: str
    parameters: JsonSchema
    permission: Permission | None
    run: Callable[[ToolContext, FieldValues], ToolResult]
    resource: Resource = None

    def to_declaration(self) -> FieldValues:
        declaration = {"name": self.name, "description": self.description}
        return declaration | {"parameters_json_schema": simplify_schema(self.parameters)}


class ToolArguments(BaseModel):
    """The base of tool argument models. A JSON number is accepted for a string."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


ArgumentsT = TypeVar("ArgumentsT", bound=BaseModel)


def define_tool(
    name: str,
    description: str,
    permission: Permission | None,
    arguments_model: type[ArgumentsT],
    run: Callable[[ToolContext, ArgumentsT], ToolResult],
    resource: Resource = None,
) -> Tool:
    """Return a tool whose schema and argument validation both come from `arguments_model`."""

    def validate_and_run(context: ToolContext, arguments: FieldValues) -> ToolResult:
        return run(context, validate_arguments(arguments_model, arguments))

    return Tool(
        name,
        description,
        arguments_model.model_json_schema(),
        permission,
        validate_and_run,
        resource,
    )


def validate_arguments(arguments_model: type[ArgumentsT], arguments: FieldValues) -> ArgumentsT:
    """Return `arguments` as an `arguments_model`, or raise `InvalidInputError`."""
    try:
        return arguments_model.model_validate(arguments)
    except ValidationError as error:
        raise InvalidInputError.from_field_errors(
            convert_validation_errors(error.errors(), value_type=arguments_model)
        ) from None


def simplify_schema(schema: JsonSchema) -> JsonSchema:
    """Reduce `schema` to types, choices and descriptions.

    Bounds and formats count towards a complexity limit, above which Gemini returns a bare 400.
    """
    if "anyOf" in schema:
        schema = schema["anyOf"][0] | schema
    simplified: dict[str, Any] = {key: schema[key] for key in ("type", "enum") if key in schema}
    if "items" in schema:
        simplified["items"] = simplify_schema(schema["items"])
    if "properties" in schema:
        simplified["properties"] = {
            name: simplify_schema(field) for name, field in schema["properties"].items()
        }
    elif schema.get("description"):
        simplified["description"] = schema["description"]
    if schema.get("required"):
        simplified["required"] = schema["required"]
    return simplified
