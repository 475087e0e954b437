"""Call statistics by period, group, queue, agent or PBX."""

from typing import Literal
from uuid import UUID

from pydantic import Field, computed_field

from domain.frozen_model import FrozenModel
from domain.model.configuration import Configuration
from projections.calls.queries.aggregates import MEASURE_NAMES, narrow_time_range, query_aggregates
from projections.calls.queries.filters import (
    CallFilter,
    ResolvedCallFilter,
)
from projections.calls.queries.models import get_entity_name
from projections.calls.queries.time_buckets import (
    BUCKET_UNITS,
    TimeBucket,
    format_week_hour_key,
    iter_time_buckets,
)
from store.database import Connection

GroupBy = Literal["hour", "day", "month", "week_hour", "group", "queue", "agent", "pbx"]

_WEEK_HOUR_KEYS = dict.fromkeys(
    format_week_hour_key(day, hour) for day in range(7) for hour in range(24)
)


class CallAggregate(FrozenModel):
    """The counts and summed durations of a set of calls."""

    calls: int = 0
    answered: int = Field(0, description="By a person.")
    missed: int = Field(0, description="Not outbound, and nobody answered.")
    offered: int = Field(0, description="Not outbound.")
    answered_promptly: int = Field(0, description="Offered, and answered within 20 seconds.")
    wait_seconds: int = 0
    talk_seconds: int = 0
    billed_seconds: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def service_level(self) -> float | None:
        """The share of offered calls that were answered promptly."""
        return round(self.answered_promptly / self.offered, 4) if self.offered else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def mean_wait_seconds(self) -> float | None:
        """Until the answer, or until the caller gave up."""
        return round(self.wait_seconds / self.calls, 1) if self.calls else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def mean_talk_seconds(self) -> float | None:
        return round(self.talk_seconds / self.answered, 1) if self.answered else None


class KeyedCallAggregate(CallAggregate):
    """The aggregate of one period, group, queue, agent or PBX."""

    key: str = Field(description="2027-03-01T09:00+09:00, 2027-03-01, 2027-03, mon 09, or an id.")
    name: str | None = Field(None, description="Of a group, queue or agent.")


class CallStatistics(FrozenModel):
    """Call aggregates grouped by `by`, and their sum."""

    by: GroupBy
    time_zone: str
    items: list[KeyedCallAggregate] = Field(description="Periods in order; others, busiest first.")
    overall: CallAggregate = Field(description="The items, added up.")


def compute_statistics(
    connection: Connection,
    configuration: Configuration,
    call_filter: CallFilter,
    by: GroupBy,
    include_empty: bool,
) -> CallStatistics:
    """Aggregate the matching calls by `by`. `include_empty` also lists periods without calls."""
    zone = configuration.settings.time_zone
    resolved_filter = ResolvedCallFilter.from_filter(call_filter, zone)
    if not (include_empty and call_filter.since and call_filter.until):
        resolved_filter = narrow_time_range(connection, resolved_filter)
    since, until = resolved_filter.since, resolved_filter.until
    facet = None if by in BUCKET_UNITS else by
    # `call_totals` does not split wait and talk seconds by outcome.
    totals_condition = (
        None if call_filter.outcome else resolved_filter.build_totals_condition(facet)
    )
    if facet:
        rows = query_aggregates(
            connection, resolved_filter, [TimeBucket("", since, until)], totals_condition, facet
        )
        for row in rows if facet != "pbx" else ():
            row["name"] = get_entity_name(configuration, UUID(row["key"]))
        rows.sort(key=lambda row: (-row["calls"], row["key"]))
    else:
        buckets = list(iter_time_buckets(by, since, until, zone))
        rows_by_key = {
            row["key"]: row
            for row in query_aggregates(connection, resolved_filter, buckets, totals_condition)
        }
        keys = _WEEK_HOUR_KEYS if by == "week_hour" else dict.fromkeys(key for key, _, _ in buckets)
        rows = [
            rows_by_key.get(key) or {"key": key}
            for key in keys
            if include_empty or key in rows_by_key
        ]
    overall = {name: sum(row.get(name, 0) for row in rows) for name in MEASURE_NAMES}
    return CallStatistics(by=by, time_zone=zone, items=rows, overall=overall)
