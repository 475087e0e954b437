"""Query models for the history, shared by routes and pages."""

from pydantic import Field

from api.http.parameters import QueryModel
from projections.history.search import ChangeFilter
from projections.pagination import DEFAULT_PAGE_SIZE, MAX_CURSOR, MAX_PAGE_SIZE


class PaginationQuery(QueryModel):
    """The cursor and the size of a page."""

    after: int | None = Field(None, ge=1, le=MAX_CURSOR)
    limit: int = Field(DEFAULT_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)


class ChangeQuery(ChangeFilter, PaginationQuery):
    """The filter and the page of a list of changes."""
