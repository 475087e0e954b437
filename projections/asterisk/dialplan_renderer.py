"""Renders the dialplan: the logic in `dialplan/`, then the lookup tables that it reads."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import starmap
from operator import attrgetter
from typing import TypeVar

from domain.model.configuration import Configuration
from domain.model.entity import NamedEntity
from domain.model.kinds import (
    Agent,
    Device,
    Group,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Queue,
    Timetable,
    Trunk,
)
from domain.model.number_patterns import parse_number_pattern
from domain.numbering.outbound import list_enabled_rules
from domain.routing.paths import (
    RoutePath,
    RouteStop,
    build_emergency_fallback_path,
    build_queue_path,
    list_enabled_trunks,
)
from projections.asterisk import trunk_stops
from projections.asterisk.dialplan_logic import LOGIC_BLOCKS, get_context_name
from projections.asterisk.generated_files import ConfigBlocks, render_comment
from projections.asterisk.inbound_tables import build_inbound_tables
from projections.asterisk.number_tables import build_number_tables, render_regex
from projections.asterisk.pjsip import get_trunk_name
from projections.asterisk.queue_renderer import (
    HINT_CONTEXT,
    get_queue_name,
    list_enabled_members,
    render_hints,
)
from projections.asterisk.trunk_accounts import iter_account_rows, iter_number_rows

NamedT = TypeVar("NamedT", bound=NamedEntity)


def render_dialplan(configuration: Configuration) -> ConfigBlocks:
    """Return one block for each context. Phones are in AstDB, so they do not add to its size."""

    def list_sorted_entities(model: type[NamedT]) -> list[NamedT]:
        return sorted(configuration.all(model), key=attrgetter("id.int"))

    groups = list_sorted_entities(Group)
    timetables = list_sorted_entities(Timetable)
    queues = list_sorted_entities(Queue)
    tables: dict[str, tuple[str, Iterable[str]]] = {
        "emergency": ("number: its trunk stops", _render_emergency_numbers(configuration)),
        "groups": (
            "queue, recording, calls between devices, partner, timetable",
            map(_render_group, groups),
        ),
        "overrides": ("from, until (Unix time), partner", map(_render_overrides, groups)),
        "dated": (
            "from, until (Unix time), whether the partner answers",
            map(_render_dated_periods, timetables),
        ),
        "weekly": (
            "from, until (day from Monday as 1, hour, minute)",
            map(_render_weekly_periods, timetables),
        ),
        "zones": (
            "timetable: zone",
            (_render_rows(timetable.id.hex, [timetable.time_zone]) for timetable in timetables),
        ),
        "numbers": (
            "number: queue",
            (_render_rows(queue.number, [queue.id.hex], queue) for queue in queues),
        ),
        "members": (
            "queue: its members' SIP usernames",
            (_render_members(configuration, queue) for queue in queues),
        ),
        "paths": (
            "the stops tried in turn; a queue's second row is for emergency calls",
            _render_paths(configuration, queues, list_sorted_entities(Partner)),
        ),
        "trunks": (
            "caller ID, login, whether an outside caller's number is forwarded",
            (
                _render_rows(trunk.id.hex, [trunk_stops.render_trunk_identity(trunk)], trunk)
                for trunk in list_sorted_entities(Trunk)
            ),
        ),
        "caller-ids": (
            "group: caller ID",
            (
                _render_rows(f"g{group.id.hex}", [group.caller_id], group)
                for group in groups
                if group.caller_id
            ),
        ),
        "timeouts": ("in seconds", _render_timeouts(configuration)),
        "prefixes": (
            "the longest decides",
            map(_render_outbound_prefix, list_sorted_entities(OutboundPrefix)),
        ),
        "rules": (
            "pattern, digits to strip, prepend, each enabled trunk/max_calls/number_format",
            [
                _render_rows(
                    "s",
                    [
                        _render_outbound_rule(configuration, rule)
                        for rule in list_enabled_rules(configuration)
                    ],
                )
            ],
        ),
        "trunk-accounts": (
            "trunk: the username of an account that shares its address, that account",
            starmap(_render_rows, iter_account_rows(configuration)),
        ),
        "trunk-numbers": (
            "trunk: a number that such an account routes, that account",
            starmap(_render_rows, iter_number_rows(configuration)),
        ),
    }
    keyed_tables = build_number_tables(configuration) | build_inbound_tables(configuration)
    for name, (legend, rows_by_key) in keyed_tables.items():
        tables[name] = legend, [_render_rows(key, rows) for key, rows in rows_by_key.items()]
    blocks = {**LOGIC_BLOCKS, HINT_CONTEXT: render_hints(configuration)}
    for name, (legend, rows) in tables.items():
        context = get_context_name(name)
        blocks[context] = "\n".join([f"[{context}]", f"; {legend}", *filter(None, rows)])
    return blocks


def _render_path(configuration: Configuration, path: RoutePath) -> str:
    stops = [stop for stop in path if not isinstance(stop, Agent | Device) or stop.enabled]
    return "&".join(filter(None, (_render_stop(configuration, stop) for stop in stops)))


def _render_stop(configuration: Configuration, stop: RouteStop) -> str:
    """Return `method/target/timeout/id/number/max_calls/confirm`, omitting unused last fields."""
    match stop:
        case Queue():
            return f"queue/{get_queue_name(stop)}/{stop.max_wait_seconds}"
        case Partner():
            return "&".join(trunk_stops.iter_partner_stops(configuration, stop))
    assert isinstance(stop, Agent | Device)
    return f"phone/{stop.sip_username}/30/{stop.id.hex}"


def _render_rows(key: str, rows: Iterable[str], entity: NamedEntity | None = None) -> str:
    lines = "\n same => n,".join([f"Return({row})" for row in rows])
    comment = f"{render_comment(entity.name)}\n" if entity else ""
    return lines and f"{comment}exten => {key},1,{lines}"


def _render_emergency_numbers(configuration: Configuration) -> Iterator[str]:
    for number in configuration.settings.emergency_numbers:
        stops = trunk_stops.render_emergency_stops(configuration, number)
        yield _render_rows(number, [stops or "none"])


def _render_timeouts(configuration: Configuration) -> Iterator[str]:
    yield _render_rows(
        "trunk", [f"{trunk_stops.RESPONSE_TIMEOUT_SECONDS},{trunk_stops.PROGRESS_TIMEOUT_SECONDS}"]
    )
    yield _render_rows("callback", [str(configuration.settings.emergency_callback_minutes * 60)])


def _render_members(configuration: Configuration, queue: Queue) -> str:
    usernames = (agent.sip_username for agent in list_enabled_members(configuration, queue))
    return _render_rows(get_queue_name(queue), usernames, queue)


def _render_group(group: Group) -> str:
    partner_fields = "none,none"
    if group.partner and group.timetable:
        partner_fields = f"{group.partner.hex},{group.timetable.hex}"
    row = f"q{group.queue.hex},{group.recording:d},{group.device_calls:d},{partner_fields}"
    return _render_rows(f"g{group.id.hex}", [row], group)


def _render_period(start: datetime, end: datetime, value: str) -> str:
    return f"{start.timestamp():.0f},{end.timestamp():.0f},{value}"


def _render_overrides(group: Group) -> str:
    if not group.overrides:
        return ""
    rows = [
        _render_period(
            override.start, override.end, override.partner.hex if override.partner else "none"
        )
        for override in group.overrides
    ]
    return _render_rows(f"g{group.id.hex}", reversed(rows), group)


def _render_dated_periods(timetable: Timetable) -> str:
    zone = timetable.time_zone
    rows = [
        _render_period(*period.get_utc_bounds(zone), "on" if period.active else "off")
        for period in timetable.dated
    ]
    return _render_rows(timetable.id.hex, reversed(rows), timetable)


def _render_weekly_periods(timetable: Timetable) -> str:
    """Render integers, because GotoIfTime includes its last minute and cannot express 24:00."""

    def format_week_time(day: int, minute: int) -> str:
        return f"{day + 1}{minute // 60:02}{minute % 60:02}"

    intervals = sorted(
        {interval for hours in timetable.weekly for interval in hours.iter_day_intervals()}
    )
    rows = [
        f"{format_week_time(day, start)},{format_week_time(day, end)},on"
        for day, start, end in intervals
    ]
    return _render_rows(timetable.id.hex, rows, timetable)


def _render_paths(
    configuration: Configuration, queues: list[Queue], partners: list[Partner]
) -> Iterator[str]:
    yield _render_rows(
        "fallback", [_render_path(configuration, build_emergency_fallback_path(configuration))]
    )
    for queue in queues:
        normal_path = build_queue_path(configuration, queue.id)
        paths = (normal_path, build_emergency_fallback_path(configuration, normal_path))
        yield _render_rows(
            f"q{queue.id.hex}", [_render_path(configuration, path) for path in paths], queue
        )
    for partner in partners:
        if stops := _render_stop(configuration, partner):
            yield _render_rows(partner.id.hex, [stops], partner)


def _render_outbound_prefix(prefix: OutboundPrefix) -> str:
    """Asterisk selects the most specific pattern, which here is the longest prefix."""
    return _render_rows(f"_{prefix.prefix or 'X'}!", [prefix.action], prefix)


def _render_outbound_rule(configuration: Configuration, rule: OutboundRule) -> str:
    """Render a regular expression: among extensions, specificity would override priority."""
    pattern = parse_number_pattern(rule.pattern)
    trunks = "&".join(
        f"{get_trunk_name(trunk)}/{trunk.max_calls}/{trunk.number_format}"
        for trunk in list_enabled_trunks(configuration, rule.trunk_ids)
    )
    return f"^{render_regex(pattern)}$,{rule.strip},{rule.prepend},{trunks}"
