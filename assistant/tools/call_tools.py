"""Tools that count and list calls. Caller names are untrusted text, so they are never sent."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from pydantic import Field

from assistant.privacy.number_detection import extract_digits
from assistant.tools.definition import ToolArguments, ToolContext, define_tool
from assistant.tools.read_tools import TOOL_PAGE_SIZE, Offset, build_pagination
from domain.access.permissions import Permission
from domain.model.entity import Entity
from domain.model.field_declarations import FieldValues
from domain.model.periods import QueryDatetime
from domain.model.values import SingleLineText
from projections.calls.queries.filters import CallFilter, CallOutcome
from projections.calls.queries.models import PARTY_KINDS, Call
from projections.calls.queries.statistics import CallAggregate, GroupBy
from projections.pagination import MAX_PAGE_SIZE

_STATISTICS_PAGE_SIZE = 62
_METRIC_FIELDS = {
    "calls",
    "answered",
    "missed",
    "mean_wait_seconds",
    "mean_talk_seconds",
    "service_level",
}


class CallFilterArguments(ToolArguments):
    """A call filter whose parties are given by id, number or name."""

    since: QueryDatetime | None = None
    until: QueryDatetime | None = None
    number: SingleLineText | None = None
    device: SingleLineText | None = None
    group: SingleLineText | None = None
    queue: SingleLineText | None = None
    agent: SingleLineText | None = None
    outcome: CallOutcome | None = None

    def to_call_filter(self, lookup: Callable[[str, str], Entity]) -> CallFilter:
        """Return the filter, resolving each party with `lookup(kind, identifier)`."""
        party_ids = {
            kind: lookup(kind, identifier).id
            for kind in PARTY_KINDS
            if (identifier := getattr(self, kind))
        }
        return CallFilter(
            **self.model_dump(include={"since", "until", "number", "outcome"}) | party_ids
        )


class _ListCallsArguments(CallFilterArguments):
    """The arguments of the tool that lists calls."""

    offset: Annotated[Offset, Field(le=MAX_PAGE_SIZE)] = 0


class CallStatisticsArguments(CallFilterArguments):
    """A call filter, and the dimension by which its calls are grouped."""

    by: GroupBy = "day"
    offset: Offset = 0


def extract_metrics(aggregate: CallAggregate) -> FieldValues:
    """Return the metrics that tools and direct mode report, with floats rounded."""
    return {
        name: round(value, 2) if isinstance(value, float) else value
        for name, value in aggregate.model_dump().items()
        if name in _METRIC_FIELDS
    }


def _build_call_filter(context: ToolContext, arguments: CallFilterArguments) -> CallFilter:
    lookup_entity = partial(context.ports.configuration_queries.lookup_entity, context.actor)
    return arguments.to_call_filter(lookup_entity)


def _count_calls(context: ToolContext, arguments: CallFilterArguments) -> FieldValues:
    calls = context.ports.calls
    call_filter = _build_call_filter(context, arguments)
    if (page := calls.list_calls(context.actor, call_filter, limit=1)).exact:
        return {"count": page.total}
    return {"count": calls.get_statistics(context.actor, call_filter, "pbx").overall.calls}


def _list_calls(context: ToolContext, arguments: _ListCallsArguments) -> FieldValues:
    page = context.ports.calls.list_calls(
        context.actor,
        _build_call_filter(context, arguments),
        None,
        arguments.offset + TOOL_PAGE_SIZE,
    )
    items = [_serialize_call(context, call) for call in page.items[arguments.offset :]]
    pagination = build_pagination(arguments.offset, TOOL_PAGE_SIZE, page.total)
    return {"items": items, "total_is_exact": page.exact} | pagination


def _serialize_call(context: ToolContext, call: Call) -> FieldValues:
    def mask_party(number: str | None) -> str | None:
        if not number or context.mask.is_internal(number):
            return number
        return context.mask.get_placeholder(number) if extract_digits(number) else "(no number)"

    return {
        "at": call.started_at.strftime("%Y-%m-%dT%H:%M:%S"),
        **{side: mask_party(getattr(call, side)) for side in ("caller", "dialled", "answered_by")},
        **{kind: party.name for kind in PARTY_KINDS if (party := getattr(call, kind))},
        **call.model_dump(include={"direction", "outcome", "wait_seconds", "talk_seconds"}),
    }


def _get_call_statistics(context: ToolContext, arguments: CallStatisticsArguments) -> FieldValues:
    statistics = context.ports.calls.get_statistics(
        context.actor, _build_call_filter(context, arguments), arguments.by
    )
    page_items = statistics.items[arguments.offset : arguments.offset + _STATISTICS_PAGE_SIZE]
    items = [{arguments.by: item.name or item.key} | extract_metrics(item) for item in page_items]
    pagination = build_pagination(arguments.offset, _STATISTICS_PAGE_SIZE, len(statistics.items))
    return {"overall": extract_metrics(statistics.overall), "items": items} | pagination


CALL_TOOLS = (
    define_tool(
        "count_calls",
        "How many calls match. `until` is excluded.",
        Permission.READ_CALLS,
        CallFilterArguments,
        _count_calls,
    ),
    define_tool(
        "list_calls",
        "Calls, newest first.",
        Permission.READ_CALLS,
        _ListCallsArguments,
        _list_calls,
    ),
    define_tool(
        "get_call_stats",
        "Volume, waits and service level.",
        Permission.READ_CALLS,
        CallStatisticsArguments,
        _get_call_statistics,
    ),
)
