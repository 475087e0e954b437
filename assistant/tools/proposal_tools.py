"""Tools that propose changes. `TurnDraft` validates the proposals of a turn together."""

from collections.abc import Iterable, Iterator
from functools import partial

from pydantic import Field

from application.configuration import resolve_entity
from application.scheduling import (
    build_dated_period_command,
    build_holidays_command,
    build_override_command,
)
from assistant.tools.command_builders import (
    HolidayOptions,
    build_create_command,
    build_membership_command,
    build_move_commands,
    build_update_command,
    resolve_references,
)
from assistant.tools.definition import (
    Tool,
    ToolArguments,
    ToolContext,
    ToolProposal,
    define_tool,
    validate_arguments,
)
from assistant.tools.read_tools import ChangeNumber
from assistant.tools.serialization import EXPOSED_KINDS
from domain.access.permissions import Permission
from domain.changes.edits import make_delete_command
from domain.errors import InvalidInputError
from domain.messages import make_message
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues
from domain.model.json_schema import JsonSchema, build_fields_schema
from domain.model.kinds import Agent, Device, Group, Queue, Timetable
from domain.model.periods import DatedPeriod, Override
from domain.model.values import SingleLineText


class TargetArguments(ToolArguments):
    """The arguments of a tool that acts on one entity."""

    id: SingleLineText


class MoveDevicesArguments(ToolArguments):
    """The arguments of the tool that moves devices to a group."""

    group: SingleLineText = Field(description="Where they go.")
    devices: tuple[SingleLineText, ...] = Field((), max_length=1000)
    from_group: SingleLineText = Field("", description="Instead of devices: all of this group's.")


class QueueMembersArguments(ToolArguments):
    """The arguments of the tool that changes a queue's members."""

    queue: SingleLineText
    agents: tuple[SingleLineText, ...] = Field(min_length=1, max_length=1000)


class OverrideArguments(ToolArguments):
    """The arguments of the tool that adds an override to a group."""

    group: SingleLineText
    start: SingleLineText
    end: SingleLineText
    partner: SingleLineText | None = Field(
        None, description="Without one, the group's queue answers."
    )


class DatedPeriodArguments(ToolArguments):
    """The arguments of the tool that adds a dated period to a timetable."""

    timetable: SingleLineText
    start: SingleLineText
    end: SingleLineText | None = Field(None, description="Without one, `start` is a whole date.")
    name: SingleLineText = ""
    active: bool = True


class HolidaysArguments(HolidayOptions):
    """The arguments of the tool that fills a timetable with public holidays."""

    timetable: SingleLineText


class RevertArguments(ToolArguments):
    """The arguments of the tool that reverts changes."""

    number: ChangeNumber


def _build_kind_tools(model: type[Entity]) -> Iterator[Tool]:
    """Yield the tools that create, update and delete an entity of type `model`."""

    def propose_create(context: ToolContext, arguments: FieldValues) -> ToolProposal:
        return ToolProposal((build_create_command(context.draft_configuration, model, arguments),))

    def propose_update(context: ToolContext, arguments: FieldValues) -> ToolProposal:
        fields = dict(arguments)
        target = validate_arguments(
            TargetArguments, {"id": fields.pop("id")} if "id" in fields else {}
        )
        entity = resolve_entity(context.draft_configuration, model, target.id)
        return ToolProposal((build_update_command(context.draft_configuration, entity, fields),))

    def propose_delete(context: ToolContext, arguments: TargetArguments) -> ToolProposal:
        entity = resolve_entity(context.draft_configuration, model, arguments.id)
        return ToolProposal((make_delete_command(entity),))

    schema = build_fields_schema(model)
    create_schema = schema | {"properties": _select_create_properties(schema)}
    update_schema = schema | {
        "properties": {"id": {"type": "string"}} | schema["properties"],
        "required": ["id"],
    }
    kind = model.kind
    yield Tool(
        f"propose_create_{kind}",
        f"A new {model.noun}.",
        create_schema,
        Permission.DRAFT,
        propose_create,
    )
    yield Tool(
        f"propose_update_{kind}", "Set fields.", update_schema, Permission.DRAFT, propose_update
    )
    yield define_tool(
        f"propose_delete_{kind}", "Delete one.", Permission.DRAFT, TargetArguments, propose_delete
    )


def _select_create_properties(schema: JsonSchema) -> JsonSchema:
    """Return the required and the short properties: Gemini limits the size of all declarations."""
    return {
        name: field | {"description": ""}
        for name, field in schema["properties"].items()
        if name in schema["required"]
        or not (name == "memo" or "items" in field or len(field.get("enum", ())) > 2)
    }


def _propose_move_devices(context: ToolContext, arguments: MoveDevicesArguments) -> ToolProposal:
    configuration = context.draft_configuration
    if bool(arguments.devices) == bool(arguments.from_group):
        raise InvalidInputError(make_message("Give either devices or from_group."))
    devices: Iterable[Entity]
    if arguments.from_group:
        source_group = resolve_entity(configuration, Group, arguments.from_group)
        devices = configuration.iter_referrers(source_group.id, Device)
    else:
        devices = (resolve_entity(configuration, Device, device) for device in arguments.devices)
    target_group = resolve_entity(configuration, Group, arguments.group)
    return ToolProposal(tuple(build_move_commands(devices, target_group)))


def _propose_queue_members(
    context: ToolContext, arguments: QueueMembersArguments, add: bool
) -> ToolProposal:
    configuration = context.draft_configuration
    queue = resolve_entity(configuration, Queue, arguments.queue)
    agents = [resolve_entity(configuration, Agent, agent) for agent in arguments.agents]
    return ToolProposal((build_membership_command(queue, agents, add),))


def _propose_override(context: ToolContext, arguments: OverrideArguments) -> ToolProposal:
    configuration = context.draft_configuration
    group = resolve_entity(configuration, Group, arguments.group)
    fields = resolve_references(configuration, Override, arguments.model_dump(exclude={"group"}))
    override = validate_arguments(Override, fields)
    now = context.ports.clock()
    return ToolProposal((build_override_command(configuration, group, override, now),))


def _propose_dated_period(context: ToolContext, arguments: DatedPeriodArguments) -> ToolProposal:
    timetable = resolve_entity(context.draft_configuration, Timetable, arguments.timetable)
    period = validate_arguments(DatedPeriod, arguments.model_dump(exclude={"timetable"}))
    return ToolProposal((build_dated_period_command(timetable, period),))


def _propose_holidays(context: ToolContext, arguments: HolidaysArguments) -> ToolProposal:
    holiday_fill = arguments.to_holiday_fill(arguments.timetable, context.ports.language)
    now = context.ports.clock()
    return ToolProposal((build_holidays_command(context.draft_configuration, holiday_fill, now),))


PROPOSAL_TOOLS = (
    *(tool for model in EXPOSED_KINDS.values() for tool in _build_kind_tools(model)),
    define_tool(
        "propose_move_devices",
        "Move devices to a group.",
        Permission.DRAFT,
        MoveDevicesArguments,
        _propose_move_devices,
    ),
    define_tool(
        "propose_add_queue_members",
        "The others stay.",
        Permission.DRAFT,
        QueueMembersArguments,
        partial(_propose_queue_members, add=True),
    ),
    define_tool(
        "propose_remove_queue_members",
        "The others stay.",
        Permission.DRAFT,
        QueueMembersArguments,
        partial(_propose_queue_members, add=False),
    ),
    define_tool(
        "propose_override",
        "Hand a group over for one period, such as tonight.",
        Permission.DRAFT,
        OverrideArguments,
        _propose_override,
    ),
    define_tool(
        "propose_dated_period",
        "Add a day or a period to a timetable.",
        Permission.DRAFT,
        DatedPeriodArguments,
        _propose_dated_period,
    ),
    define_tool(
        "propose_holidays",
        "Add public holidays to a timetable.",
        Permission.DRAFT,
        HolidaysArguments,
        _propose_holidays,
    ),
    define_tool(
        "propose_revert",
        "Undo a change. It cannot share a plan with other proposals.",
        Permission.DRAFT,
        RevertArguments,
        lambda context, arguments: ToolProposal(reverts=(arguments.number,)),
    ),
)
