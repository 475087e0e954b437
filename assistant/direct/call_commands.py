"""The direct commands that query call records."""

from collections.abc import Iterable

from assistant.direct.parser import LineParser
from assistant.direct.query_commands import ROWS_PER_PAGE
from assistant.direct.tables import format_table
from assistant.tools.call_tools import CallFilterArguments, CallStatisticsArguments, extract_metrics
from assistant.tools.definition import validate_arguments
from domain.errors import LimitExceededError
from domain.messages import Message, make_message
from projections.calls.queries.filters import CallFilter

_COLUMNS = ("caller", "dialled", "answered_by", "outcome", "wait_seconds", "talk_seconds")
_MAX_STATISTICS_ROWS = 400


def list_calls(parser: LineParser) -> list[Message]:
    call_filter, _ = _parse_call_filter(parser, CallFilterArguments.model_fields)
    page = parser.ports.calls.list_calls(parser.actor, call_filter, limit=ROWS_PER_PAGE)
    rows = [
        (f"{call.started_at:%Y-%m-%d %H:%M:%S}", *(getattr(call, name) for name in _COLUMNS))
        for call in page.items
    ]
    total = (
        make_message("{count} in all.", count=page.total)
        if page.exact
        else make_message("More than {count}.", count=page.total)
    )
    return [*format_table([("at", *_COLUMNS), *rows] if rows else []), total]


def show_statistics(parser: LineParser) -> list[Message]:
    call_filter, arguments = _parse_call_filter(parser, ["by", *CallFilterArguments.model_fields])
    statistics = parser.ports.calls.get_statistics(parser.actor, call_filter, arguments.by)
    if len(statistics.items) > _MAX_STATISTICS_ROWS:
        raise LimitExceededError(
            make_message(
                "That is {count} rows. Narrow it with since and until.", count=len(statistics.items)
            )
        )
    rows = [(item.name or item.key, *extract_metrics(item).values()) for item in statistics.items]
    overall = extract_metrics(statistics.overall)
    return format_table([(arguments.by, *overall), *rows, ("=", *overall.values())])


def _parse_call_filter(
    parser: LineParser, names: Iterable[str]
) -> tuple[CallFilter, CallStatisticsArguments]:
    arguments = validate_arguments(CallStatisticsArguments, parser.parse_options(list(names)))
    return arguments.to_call_filter(
        lambda kind, identifier: parser.find_in_kinds([kind], identifier)
    ), arguments
