"""The query parameters of the system log."""

from pydantic import Field

from api.http.parameters import QueryModel
from projections.pagination import DEFAULT_PAGE_SIZE, MAX_CURSOR, MAX_PAGE_SIZE
from store.system_log import LogFilter


class SystemLogQuery(QueryModel, LogFilter):
    """A filter and a page of the system log."""

    after: int | None = Field(None, ge=0, le=MAX_CURSOR)
    limit: int = Field(DEFAULT_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)
