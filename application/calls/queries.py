"""Authorized queries of calls: search, details, export and statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from application.authorization import authorize, is_authorized
from application.calls.rerouting import ReroutingEstimate, estimate_rerouting
from domain.access.permissions import Actor, Permission
from domain.model.configuration import Configuration
from domain.model.kinds import Trunk
from domain.plans.change_request import ChangeRequest
from domain.plans.plan import Plan
from migrations.spreadsheets.writer import CellValue, write_table
from projections.calls.queries import search
from projections.calls.queries.aggregates import narrow_time_range
from projections.calls.queries.filters import CallFilter, ResolvedCallFilter
from projections.calls.queries.models import (
    PARTY_KINDS,
    Call,
    CallDetail,
    build_call_leg,
    convert_call_row,
    get_entity_name,
)
from projections.calls.queries.search import CallCursor
from projections.calls.queries.statistics import (
    CallStatistics,
    GroupBy,
    KeyedCallAggregate,
    compute_statistics,
)
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from store.clock import Clock
from store.database import Database, open_snapshot
from store.state_cache import StateCache

_EXPORT_COLUMNS = (
    *("id", "started_at", "utc_offset", "direction", "outcome"),
    *("caller", "caller_name", "dialled", "answered_by"),
    *("wait_seconds", "talk_seconds", "billed_seconds", "duration"),
    *PARTY_KINDS,
    *("legs", "recordings", "pbx", "change"),
)
_EXPORT_BATCH_ROWS = 5000


@dataclass(frozen=True)
class CallPage(Page[Call]):
    """A page of calls, whose total may be a lower bound."""

    exact: bool
    """False if more than `total` calls match."""


class CallQueries:
    """Reads calls for an actor. Every method requires `Permission.READ_CALLS`."""

    def __init__(self, database: Database, state_cache: StateCache, clock: Clock) -> None:
        self._clock = clock
        self._database = database
        self._state_cache = state_cache

    def list_calls(
        self,
        actor: Actor,
        call_filter: CallFilter,
        after: str | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> CallPage:
        """Return the matching calls, newest first, continuing from the cursor `after`."""
        configuration = self._authorize_and_get_configuration(actor)
        cursor = CallCursor.from_string(after) if after else None
        with open_snapshot(self._database) as connection:
            resolved_filter = narrow_time_range(
                connection,
                ResolvedCallFilter.from_filter(call_filter, configuration.settings.time_zone),
            )
            rows = search.find_calls(connection, resolved_filter, cursor, limit + 1)
            has_more = len(rows) > limit
            total, is_exact = (
                search.count_calls(connection, resolved_filter)
                if cursor or has_more
                else (len(rows), True)
            )
        items = [Call(**convert_call_row(configuration, row)) for row in rows[:limit]]
        next_cursor = str(CallCursor.from_row(rows[limit - 1])) if has_more else None
        return CallPage(items, total, next_cursor, is_exact)

    def estimate_rerouting(
        self, actor: Actor, draft: Plan | ChangeRequest
    ) -> ReroutingEstimate | None:
        """Count the recent calls that `draft` would have routed differently."""
        configuration = self._authorize_and_get_configuration(actor)
        return estimate_rerouting(self._database, configuration, draft, self._clock())

    def get_call(self, actor: Actor, id: int) -> CallDetail:
        """Return call `id` with its legs and recordings, or raise `NotFoundError`."""
        configuration = self._authorize_and_get_configuration(actor)
        with open_snapshot(self._database) as connection:
            call, legs, recordings = search.fetch_call_details(connection, id)
        can_read_trunks = is_authorized(actor, Permission.READ_CONFIGURATION, Trunk.kind)
        timeline = [
            build_call_leg(configuration, call, leg, include_trunk_name=can_read_trunks)
            for leg in legs
        ]
        fields = convert_call_row(configuration, call)
        return CallDetail(**fields, timeline=timeline, recording_files=recordings)

    def export_csv(self, actor: Actor, call_filter: CallFilter) -> Iterator[bytes]:
        """Return the matching calls as CSV, newest first. No connection is held between batches."""
        configuration = self._authorize_and_get_configuration(actor)
        resolved_filter = ResolvedCallFilter.from_filter(
            call_filter, configuration.settings.time_zone
        )
        with open_snapshot(self._database) as connection:
            resolved_filter = narrow_time_range(connection, resolved_filter)
        return write_table(
            "csv", _EXPORT_COLUMNS, self._iter_export_rows(configuration, resolved_filter)
        )

    def get_statistics(
        self,
        actor: Actor,
        call_filter: CallFilter,
        by: GroupBy = "day",
        include_empty: bool = False,
    ) -> CallStatistics:
        configuration = self._authorize_and_get_configuration(actor)
        with open_snapshot(self._database) as connection:
            return compute_statistics(connection, configuration, call_filter, by, include_empty)

    def get_heat_map(self, actor: Actor, call_filter: CallFilter) -> list[list[KeyedCallAggregate]]:
        """Return the aggregates by weekday, Monday first, and by hour."""
        hours = self.get_statistics(actor, call_filter, "week_hour", include_empty=True).items
        return [hours[day * 24 : (day + 1) * 24] for day in range(7)]

    def _authorize_and_get_configuration(self, actor: Actor) -> Configuration:
        authorize(actor, Permission.READ_CALLS)
        return self._state_cache.get_current_state().configuration

    def _iter_export_rows(
        self, configuration: Configuration, resolved_filter: ResolvedCallFilter
    ) -> Iterator[list[CellValue]]:
        zone = ZoneInfo(configuration.settings.time_zone)
        cursor = None
        while True:
            with open_snapshot(self._database) as connection:
                rows = search.find_calls(connection, resolved_filter, cursor, _EXPORT_BATCH_ROWS)
            if not rows:
                return
            cursor = CallCursor.from_row(rows[-1])
            for row in rows:
                row["started_at"] = local_time = row["started_at"].astimezone(zone)
                row["utc_offset"] = f"UTC{local_time.isoformat()[-6:]}"
                for party in PARTY_KINDS:
                    party_id = row[f"{party}_id"]
                    row[party] = party_id and get_entity_name(configuration, party_id)
                yield [row[column] for column in _EXPORT_COLUMNS]
