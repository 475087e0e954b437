"""Builds the entity commands that direct mode and the model's tools share."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from pydantic import BaseModel, Field

from application.configuration import EntityIdentifier
from application.scheduling import DEFAULT_HOLIDAY_YEARS, HolidayFill
from assistant.tools.definition import ToolArguments
from domain.changes.edits import Command
from domain.model.configuration import Configuration
from domain.model.entity import Entity
from domain.model.field_declarations import (
    FieldDeclaration,
    FieldValues,
    map_leaf_values,
    select_fields,
)
from domain.model.kinds import Group, Queue
from domain.model.markers import Ref
from domain.model.values import SingleLineText, remove_duplicates


class HolidayOptions(ToolArguments):
    """The options of a holiday fill, as direct mode and the tool accept them."""

    country: SingleLineText | None = Field(
        None, description="Such as KR. The site's, unless given."
    )
    subdivision: SingleLineText | None = None
    years: int = Field(DEFAULT_HOLIDAY_YEARS, ge=1, le=10)

    def to_holiday_fill(self, timetable: EntityIdentifier, language: str) -> HolidayFill:
        return HolidayFill(timetable, self.country, self.subdivision, self.years, language)


def build_create_command(
    configuration: Configuration, model: type[Entity], fields: FieldValues
) -> Command:
    fields = resolve_references(configuration, model, fields)
    return Command(op="create", kind=model.kind, id=uuid4(), fields=fields)


def build_update_command(
    configuration: Configuration, entity: Entity, fields: FieldValues
) -> Command:
    return _make_update_command(entity, resolve_references(configuration, type(entity), fields))


def build_move_commands(devices: Iterable[Entity], group: Group) -> list[Command]:
    sorted_devices = sorted(devices, key=lambda device: str(device.title))
    return [_make_update_command(device, {"group": str(group.id)}) for device in sorted_devices]


def build_membership_command(queue: Queue, agents: Iterable[Entity], add: bool) -> Command:
    """Return the command that adds `agents` to `queue`, or removes them if `add` is False."""
    agent_ids = tuple(agent.id for agent in agents)
    members = (
        remove_duplicates(queue.members + agent_ids)
        if add
        else [member for member in queue.members if member not in agent_ids]
    )
    return _make_update_command(queue, {"members": [str(member) for member in members]})


def _make_update_command(entity: Entity, fields: FieldValues) -> Command:
    return Command(op="update", kind=entity.kind, id=entity.id, fields=fields)


def resolve_references(
    configuration: Configuration, model: type[BaseModel], fields: FieldValues
) -> FieldValues:
    """Replace names and numbers in references with ids. `decide_commands` validates the rest."""

    def resolve_reference(field: FieldDeclaration, value: Any) -> Any:
        if type(value) not in (str, int):
            return value
        if value == "":
            return None
        return str(configuration.resolve_identifier(field.referenced_kinds, str(value)).id)

    return map_leaf_values(fields, select_fields(model, Ref), resolve_reference)
