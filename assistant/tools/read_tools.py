"""Tools that read the configuration and its history."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse
from typing import Annotated

from pydantic import Field

from assistant.tools.definition import Tool, ToolArguments, ToolContext, define_tool
from assistant.tools.serialization import READABLE_KINDS, serialize_change, serialize_entity
from domain.access.permissions import Permission
from domain.changes.change import SourceKind
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues
from domain.model.kinds import Device, Group, OutboundPrefix, OutboundRule, Trunk
from domain.model.periods import QueryDatetime
from domain.model.values import SingleLineText, normalize_text
from domain.routing.paths import ExternalStop
from domain.routing.resolver import explain_route
from projections.history.search import ChangeFilter

TOOL_PAGE_SIZE = 25
Offset = Annotated[int, Field(ge=0, le=1_000_000)]
ChangeNumber = Annotated[int, Field(ge=1, le=2**62)]

_UNLIMITED_PAGE_SIZE = 2**31


class ListEntitiesArguments(ToolArguments):
    """The arguments of the tools that list the entities of one kind."""

    search: SingleLineText = ""
    offset: Offset = 0


class ListDevicesArguments(ListEntitiesArguments):
    """The arguments of the tool that lists devices."""

    group: SingleLineText = ""


class GetEntityArguments(ToolArguments):
    """The arguments of the tools that return one entity."""

    id: SingleLineText
    include_memo: bool = False


class GetRouteArguments(ToolArguments):
    """The arguments of the tool that resolves a call's route."""

    caller: SingleLineText = Field(description="A phone's number, or a trunk's name.")
    dialled: SingleLineText = ""
    caller_number: SingleLineText = ""
    at: QueryDatetime | None = None


class ListChangesArguments(ToolArguments):
    """The arguments of the tool that searches the history."""

    object: SingleLineText = Field("", description="An id, number or name.")
    source: SourceKind | None = None
    actor: SingleLineText | None = None
    since: QueryDatetime | None = None
    until: QueryDatetime | None = None
    before: ChangeNumber | None = None


class GetChangeArguments(ToolArguments):
    """The arguments of the tool that returns one change."""

    number: ChangeNumber
    include_memo: bool = False


def _list_entities(
    context: ToolContext, model: type[Entity], arguments: ListEntitiesArguments
) -> FieldValues:
    """Page by offset, because the query's cursor encodes an entity's number."""
    queries = context.ports.configuration_queries
    actor = context.actor
    group = getattr(arguments, "group", "")
    group_id = queries.lookup_entity(actor, Group.kind, group).id if group else None
    if any(char.isdecimal() for char in normalize_text(arguments.search)):
        # The search index would miss an external number that is formatted with dashes.
        unmasked_search = " ".join(filterfalse(context.mask.is_external, arguments.search.split()))
        entities = queries.list_entities(
            actor, model.kind, unmasked_search, group_id, limit=_UNLIMITED_PAGE_SIZE
        ).items
        entities = [
            entity for entity in entities if context.mask.matches_search(entity, arguments.search)
        ]
        total = len(entities)
    else:
        page = queries.list_entities(
            actor, model.kind, arguments.search, group_id, limit=arguments.offset + TOOL_PAGE_SIZE
        )
        entities = page.items
        total = page.total
    page_entities = entities[arguments.offset : arguments.offset + TOOL_PAGE_SIZE]
    items = [
        serialize_entity(context, entity, include_memo=False, brief=True)
        for entity in page_entities
    ]
    return {"items": items} | build_pagination(arguments.offset, TOOL_PAGE_SIZE, total)


def build_pagination(offset: int, page_size: int, total: int) -> FieldValues:
    """Return `total`, and `next_offset` if there is another page."""
    return {"total": total} | (
        {"next_offset": offset + page_size} if offset + page_size < total else {}
    )


def _build_kind_tools(model: type[Entity]) -> Iterator[Tool]:
    """Yield the tools that list and get entities of type `model`."""

    def get_entity(context: ToolContext, arguments: GetEntityArguments) -> FieldValues:
        entity = context.ports.configuration_queries.lookup_entity(
            context.actor, model.kind, arguments.id
        )
        result = serialize_entity(context, entity, arguments.include_memo)
        return result | {
            "used_by": context.ports.get_latest_configuration().count_referrers(entity.id)
        }

    yield define_tool(
        "list_" + model.plural_noun.replace(" ", "_"),
        "Search them.",
        Permission.READ_CONFIGURATION,
        ListDevicesArguments if model is Device else ListEntitiesArguments,
        lambda context, arguments: _list_entities(context, model, arguments),
        model.kind,
    )
    yield define_tool(
        f"get_{model.kind}",
        (model.__doc__ or "").splitlines()[0],
        Permission.READ_CONFIGURATION,
        GetEntityArguments,
        get_entity,
        model.kind,
    )


def _get_outbound_policy(context: ToolContext, arguments: ToolArguments) -> FieldValues:
    configuration = context.ports.configuration_queries.get_configuration(context.actor)
    return {
        "rules": _list_entities(context, OutboundRule, ListEntitiesArguments()),
        "prefixes": _list_entities(context, OutboundPrefix, ListEntitiesArguments()),
        "trunk_names": sorted(trunk.name for trunk in configuration.all(Trunk)),
        "emergency_numbers": configuration.settings.emergency_numbers,
    }


def _get_route(context: ToolContext, arguments: GetRouteArguments) -> FieldValues:
    at = context.ports.to_local_time(arguments.at)
    call = context.ports.route_tester.simulate_call(
        context.actor,
        arguments.caller,
        arguments.dialled,
        at,
        caller_number=arguments.caller_number,
    )
    # A rule may strip so many digits that the mask would not detect an external number.
    path = tuple(
        replace(stop, number=context.mask.get_placeholder(stop.number))
        if isinstance(stop, ExternalStop) and not context.mask.is_internal(arguments.dialled)
        else stop
        for stop in call.route.path
    )
    steps = explain_route(call.configuration, replace(call.route, path=path))
    return {"steps": [str(step) for step in steps]}


def _list_changes(context: ToolContext, arguments: ListChangesArguments) -> FieldValues:
    configuration = context.ports.configuration_queries.get_configuration(context.actor)
    change_filter = ChangeFilter(
        object=configuration.resolve_identifier(READABLE_KINDS, arguments.object).id
        if arguments.object
        else None,
        **arguments.model_dump(exclude={"object", "before"}),
    )
    page = context.ports.history.list_changes(
        context.actor, change_filter, arguments.before, limit=10
    )
    items = [
        serialize_change(context, change, include_memo=False, max_edits=3) for change in page.items
    ]
    pagination = {"next_before": int(page.next)} if page.next else {}
    return {"items": items, "total": page.total} | pagination


def _get_change(context: ToolContext, arguments: GetChangeArguments) -> FieldValues:
    change = context.ports.history.get_change(context.actor, arguments.number)
    is_live = change.number <= context.ports.get_last_live_change()
    result = serialize_change(context, change, arguments.include_memo, max_edits=TOOL_PAGE_SIZE)
    return result | {"live": is_live}


READ_TOOLS = (
    *(tool for model in READABLE_KINDS.values() for tool in _build_kind_tools(model)),
    define_tool(
        "get_outbound_policy",
        "What agents may dial, and the trunks' names.",
        Permission.READ_CONFIGURATION,
        ToolArguments,
        _get_outbound_policy,
    ),
    define_tool(
        "get_route",
        "Where a call would go, and why.",
        Permission.READ_CONFIGURATION,
        GetRouteArguments,
        _get_route,
    ),
    define_tool(
        "list_changes",
        "The history, newest first.",
        Permission.READ_HISTORY,
        ListChangesArguments,
        _list_changes,
    ),
    define_tool(
        "get_change",
        "One change, and whether it is live.",
        Permission.READ_HISTORY,
        GetChangeArguments,
        _get_change,
    ),
)
