"""Searches the system log."""

from application.authorization import authorize
from domain.access.permissions import Actor, Permission
from projections.pagination import DEFAULT_PAGE_SIZE, MAX_CURSOR, Page
from store.database import Database
from store.system_log import LogFilter, StoredLogRecord, search_log_records


class SystemLogQueries:
    """Only admins may read the records, which contain addresses and telephone numbers."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def list_records(
        self,
        actor: Actor,
        log_filter: LogFilter,
        after: int | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> Page[StoredLogRecord]:
        """Return a page of the matching records, the last stored first."""
        authorize(actor, Permission.ADMINISTER)
        before_id = MAX_CURSOR if after is None else after
        records, total = search_log_records(self._database, log_filter, before_id, limit + 1)
        return Page(records[:limit], total, str(records[limit - 1].id) if records[limit:] else None)
