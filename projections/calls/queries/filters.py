"""Call filters, and their SQL conditions on `calls` and, where possible, on `call_totals`."""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from domain.errors import InvalidInputError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.model.periods import DatetimeBound, localize_datetime
from domain.model.values import SingleLineText

CallOutcome = Literal["answered", "missed", "unanswered"]

FACET_COLUMNS = {"pbx": "pbx", "group": "group_id", "queue": "queue_id", "agent": "agent_id"}
"""The facets of `call_totals`, and the column of `calls` that each groups by."""

_FILTER_COLUMNS = FACET_COLUMNS | {"device": "device_id", "outcome": "outcome"}
_NUMBER_COLUMN_CONDITIONS = {
    "caller": "",
    "dialled": "",
    "answered_by": " AND answered_by IS DISTINCT FROM dialled",
}
_PUNCTUATION_PATTERN = re.compile(r"[ ().-]")
_MAX_EPOCH_SECONDS = 253_402_128_000


class CallFilter(FrozenModel):
    """Times without an offset are in the site's zone. A date is the midnight that begins it."""

    since: DatetimeBound | None = None
    until: DatetimeBound | None = Field(None, description="Not included.")
    number: SingleLineText | None = Field(None, description="Who called, was dialled or answered.")
    device: UUID | None = None
    group: UUID | None = None
    queue: UUID | None = None
    agent: UUID | None = None
    outcome: CallOutcome | None = None
    pbx: SingleLineText | None = Field(None, description='"live", or the name given to an import.')


@dataclass(frozen=True)
class ResolvedCallFilter:
    """A `CallFilter` resolved in one zone. Times are seconds since the Unix epoch."""

    since: float
    until: float
    equality_filters: dict[str, str]
    number_variants: tuple[str, ...]

    @classmethod
    def from_filter(cls, call_filter: CallFilter, zone: str) -> "ResolvedCallFilter":
        since = localize_datetime(call_filter.since, zone).timestamp() if call_filter.since else 0
        until = (
            localize_datetime(call_filter.until, zone).timestamp()
            if call_filter.until
            else _MAX_EPOCH_SECONDS
        )
        if until < since:
            raise InvalidInputError(
                make_message("The end must come after the start."), field="until"
            )
        equality_filters = {
            name: str(value) for name in _FILTER_COLUMNS if (value := getattr(call_filter, name))
        }
        number = call_filter.number or ""
        number_variants = dict.fromkeys(
            filter(None, (number, _PUNCTUATION_PATTERN.sub("", number)))
        )
        return cls(since, until, equality_filters, tuple(number_variants))

    @property
    def parameters(self) -> dict[str, Any]:
        numbers = {f"number{index}": variant for index, variant in enumerate(self.number_variants)}
        # A parameter has one type, and the totals hold an id as text.
        members = {f"{name}_member": value for name, value in self.equality_filters.items()}
        return {
            "since": self.since,
            "until": self.until,
            **self.equality_filters,
            **members,
            **numbers,
        }

    def build_indexed_conditions(self) -> list[str]:
        """Return alternative conditions on `calls`, each with an index. A call may meet several."""
        common_conditions = [
            "started_at >= to_timestamp(%(since)s) AND started_at < to_timestamp(%(until)s)",
            *(f"{_FILTER_COLUMNS[name]} = %({name})s" for name in self.equality_filters),
        ]
        number_conditions = [
            build_number_condition(column, f"%(number{index})s::text") + suffix
            for index in range(len(self.number_variants))
            for column, suffix in _NUMBER_COLUMN_CONDITIONS.items()
        ]
        return [
            " AND ".join([*common_conditions, number_condition])
            for number_condition in number_conditions or ["true"]
        ]

    @property
    def condition(self) -> str:
        return (
            "("
            + " OR ".join(f"({condition})" for condition in self.build_indexed_conditions())
            + ")"
        )

    def build_totals_condition(self, by: str | None = None) -> str | None:
        """Return the condition on `call_totals` without time and outcome, or None if none fits."""
        facets = {*self.equality_filters, by} - {"outcome", None}
        if self.number_variants or len(facets) > 1 or "device" in facets:
            return None
        facet = facets.pop() if facets else "pbx"
        member = f" AND member = %({facet}_member)s" if facet in self.equality_filters else ""
        return f"facet = '{facet}'{member}"


def build_number_condition(column: str, number: str) -> str:
    """Compare `column` with the SQL expression `number`, using the column's hash index.

    Given two plain comparisons, the planner would multiply their selectivities, expect less than a
    page of calls, and fetch them all. It does not look inside `coalesce`.
    """
    return f"hashtext({column}) = hashtext({number}) AND coalesce({column} = {number}, false)"


def align_range_inward(since: float, until: float, unit_seconds: int) -> tuple[int, int]:
    """Shrink a range to multiples of `unit_seconds`. If no unit fits, start >= end."""
    start = math.ceil(since / unit_seconds) * unit_seconds
    end = math.floor(until / unit_seconds) * unit_seconds
    return start, end
