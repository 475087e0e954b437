"""Query models and parameter types that the call routes and pages share."""

from typing import Annotated

from fastapi import Path
from pydantic import Field

from api.http.parameters import QueryModel
from projections.calls.queries.filters import CallFilter
from projections.calls.queries.statistics import GroupBy
from projections.pagination import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE

IntegerIdPath = Annotated[int, Path(ge=1, lt=2**63)]


class CallFilterQuery(CallFilter, QueryModel):
    """A call filter in which a blank parameter counts as absent."""


class CallPageQuery(CallFilterQuery):
    """A call filter with a page's cursor and size."""

    after: str | None = Field(None, max_length=40)
    limit: int = Field(DEFAULT_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)


class StatisticsQuery(CallFilterQuery):
    """A call filter with the statistics' grouping."""

    by: GroupBy = "day"
    zeros: bool = Field(False, description="List periods without calls too.")
