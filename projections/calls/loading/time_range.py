"""Time ranges, and the UTC months into which calls are partitioned."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl

SEARCH_MARGIN = timedelta(days=1)
"""How far from a leg to look for the rest of its call, and for a copy of itself."""


class TimeRange(NamedTuple):
    """A half-open interval: it includes `since` and excludes `until`."""

    since: datetime
    until: datetime

    @classmethod
    def from_inclusive_bounds(cls, first: datetime, last: datetime) -> "TimeRange":
        return cls(first, last + timedelta(seconds=1))

    @classmethod
    def from_timestamps(cls, timestamps: pl.Series) -> "TimeRange":
        """Return the smallest range that contains `timestamps`, which are read as UTC."""
        first, last = timestamps.min(), timestamps.max()
        assert isinstance(first, datetime) and isinstance(last, datetime)
        return cls.from_inclusive_bounds(first.replace(tzinfo=UTC), last.replace(tzinfo=UTC))

    @classmethod
    def from_ranges(cls, ranges: Sequence["TimeRange"]) -> "TimeRange":
        return cls(
            min(time_range.since for time_range in ranges),
            max(time_range.until for time_range in ranges),
        )

    @property
    def with_margin(self) -> "TimeRange":
        return TimeRange(self.since - SEARCH_MARGIN, self.until + SEARCH_MARGIN)

    @property
    def filter_expression(self) -> pl.Expr:
        since, until = (bound.astimezone(UTC) for bound in self)
        return pl.col("started_at").is_between(since, until, closed="left")

    def overlaps(self, other: "TimeRange") -> bool:
        return self.since < other.until and other.since < self.until

    def intersect(self, other: "TimeRange") -> "TimeRange":
        return TimeRange(max(self.since, other.since), min(self.until, other.until))

    def iter_months(self) -> Iterator["TimeRange"]:
        """Yield each whole UTC month that this range overlaps."""
        since = self.since.astimezone(UTC)
        start = datetime(since.year, since.month, 1, tzinfo=UTC)
        while start < self.until:
            end = (start + timedelta(days=31)).replace(day=1)
            yield TimeRange(start, end)
            start = end
