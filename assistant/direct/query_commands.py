"""The direct commands that read the configuration, its history and plans."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from application.authorization import authorize
from assistant.direct.parser import KINDS_BY_KEYWORD, KINDS_BY_PLURAL, LineParser
from assistant.direct.tables import format_table
from assistant.tools.definition import validate_arguments
from assistant.tools.read_tools import ChangeNumber
from domain.access.permissions import Permission
from domain.changes import cards
from domain.changes.field_formatting import format_field_value
from domain.messages import Message, make_message, make_plural_message
from domain.model.entity import Entity
from domain.model.field_declarations import get_field_declarations
from domain.model.kinds import SETTINGS_ID, OutboundPrefix, OutboundRule, Settings
from domain.model.markers import Display, Privacy
from domain.model.periods import QueryDatetime
from domain.plans.plan import PlanState
from domain.routing.resolver import explain_route
from domain.validation import parse_value
from projections.history.changes import ListedChange
from projections.history.search import ChangeFilter

ROWS_PER_PAGE = 30

_PageNumber = Annotated[int, Field(ge=1, le=100_000)]
_PLAN_STATE_LABELS: dict[PlanState, Message] = {
    "waiting": make_message("waiting"),
    "stale": make_message("stale"),
    "expired": make_message("expired"),
    "submitted": make_message("submitted"),
    "applied": make_message("applied"),
    "dismissed": make_message("dismissed"),
    "refused": make_message("refused"),
}


def show_objects(parser: LineParser) -> list[Message]:
    keyword = parser.peek_keyword()
    if parser.accept_keyword("change"):
        return _show_change(parser)
    if parser.accept_keyword("plans"):
        return _list_plans(parser)
    if parser.accept_keyword("outbound"):
        rule_parser = replace(parser, tokens=parser.tokens.copy())
        return [*_list_entities(parser, OutboundPrefix), *_list_entities(rule_parser, OutboundRule)]
    if keyword not in KINDS_BY_KEYWORD:
        return _describe_entity(parser, parser.find_any_entity(parser.take_remainder()))
    model = parser.parse_kind()
    if model is Settings:
        return _describe_entity(
            parser,
            parser.ports.configuration_queries.get_entity(parser.actor, model.kind, SETTINGS_ID),
        )
    if keyword in KINDS_BY_PLURAL or not parser.tokens:
        return _list_entities(parser, model)
    return _describe_entity(parser, parser.find_entity(model, parser.take_remainder()))


def _describe_entity(parser: LineParser, entity: Entity) -> list[Message]:
    values = entity.dump_fields()
    fields = get_field_declarations(type(entity))
    rows = [
        (name, format_field_value(field, values[name], parser.get_entity_name))
        for name, field in fields.items()
    ]
    return [entity.display_name, *format_table(rows)]


def _list_entities(parser: LineParser, model: type[Entity]) -> list[Message]:
    search = " ".join(parser.take_until("in", "page"))
    options = parser.parse_options(("in", "page"))
    referenced_id = parser.find_any_entity(options["in"]).id if "in" in options else None
    page_number = parse_value(_PageNumber, options.get("page", 1), "page")
    page = parser.ports.configuration_queries.list_entities(
        parser.actor, model.kind, search, referenced_id, limit=page_number * ROWS_PER_PAGE
    )
    fields = [
        field
        for field in get_field_declarations(model).values()
        if field.markers.isdisjoint((Privacy.MEMO, Display.TECHNICAL))
        and (not field.is_list or Display.INLINE in field.markers)
    ]
    page_values = [
        entity.dump_fields() for entity in page.items[(page_number - 1) * ROWS_PER_PAGE :]
    ]
    rows = [
        [format_field_value(field, values[field.name], parser.get_entity_name) for field in fields]
        for values in page_values
    ]
    footer = make_message("{count} in all.", count=page.total)
    if page.next:
        footer = make_message(
            "{count} For more, add: page {next}", count=footer, next=page_number + 1
        )
    return [*format_table([[field.name for field in fields], *rows] if rows else []), footer]


def show_route(parser: LineParser) -> list[Message]:
    caller = parser.take_token()
    dialled = "".join(parser.take_until("at", "caller"))
    options = parser.parse_options(["at", "caller"])
    at = options.get("at")
    timestamp = parser.ports.to_local_time(parse_value(QueryDatetime, at, "at") if at else None)
    call = parser.ports.route_tester.simulate_call(
        parser.actor, caller, dialled, timestamp, caller_number=options.get("caller", "")
    )
    return list(explain_route(call.configuration, call.route))


def list_changes(parser: LineParser) -> list[Message]:
    filters = ("source", "actor", "since", "until", "before")
    object_id = None
    if parser.accept_keyword("settings"):
        object_id = SETTINGS_ID
    elif parser.peek_keyword() in KINDS_BY_KEYWORD:
        object_id = parser.find_entity(parser.parse_kind(), parser.take_token()).id
    elif tokens := parser.take_until(*filters):
        object_id = parser.find_any_entity(" ".join(tokens)).id
    options = parser.parse_options(filters)
    before = (
        parse_value(ChangeNumber, options.pop("before"), "before") if "before" in options else None
    )
    change_filter = validate_arguments(ChangeFilter, options | {"object": object_id})
    page = parser.ports.history.list_changes(parser.actor, change_filter, before, ROWS_PER_PAGE)
    headers = format_table(_format_change_header(parser, change) for change in page.items)
    lines = [
        make_message("{heading}: {what}", heading=header, what=_summarize_change(change))
        for header, change in zip(headers, page.items, strict=True)
    ]
    if page.next:
        lines.append(make_message("For more, add: before {number}", number=page.next))
    return lines or [make_message("No change matches.")]


def _format_change_header(parser: LineParser, change: ListedChange) -> tuple[object, ...]:
    at = f"{parser.ports.to_local_time(change.at):%Y-%m-%d %H:%M}"
    return change.number, at, f"{change.actor.name} ({change.source.kind})"


def _summarize_change(change: ListedChange) -> Message:
    if change.note:
        return change.note.text
    return cards.summarize_change(change.edits[0], change.operation_counts)


def _show_change(parser: LineParser) -> list[Message]:
    change = parser.ports.history.get_change(
        parser.actor, parse_value(ChangeNumber, parser.take_remainder(), "change")
    )
    lines = format_table([(*_format_change_header(parser, change), change.reason)])
    for edit in cards.sort_destructive_first(change.edits)[:ROWS_PER_PAGE]:
        lines.append(cards.describe_edit(edit))
        for row in cards.build_card_rows(edit, parser.get_entity_name):
            sides = " → ".join(str(side) for side in (row.before, row.after) if side)
            lines.append(make_message("  {field}: {value}", field=row.label, value=sides))
    if (omitted_count := change.edit_count - ROWS_PER_PAGE) > 0:
        lines.append(make_plural_message("and {count} more", "and {count} more", omitted_count))
    return [*lines, change.note.text] if change.note else lines


def _list_plans(parser: LineParser) -> list[Message]:
    authorize(parser.actor, Permission.DRAFT)
    assert parser.source.conversation
    plans = parser.ports.list_conversation_plans(
        parser.actor, parser.source.conversation, ROWS_PER_PAGE
    )
    return [
        make_message(
            "{what}: {state}",
            what=cards.summarize_change(plan.first_edit, plan.operation_counts),
            state=_PLAN_STATE_LABELS[plan.state],
        )
        for plan in plans
        if plan.first_edit
    ] or [make_message("This conversation has no plans.")]
