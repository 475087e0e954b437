"""The readiness check of a server."""

from store.database import Database
from store.state_cache import StateCache


class HealthService:
    """Checks the server's dependencies. It takes no actor, since load balancers have none."""

    def __init__(self, database: Database, state_cache: StateCache) -> None:
        self._database = database
        self._state_cache = state_cache

    def check_readiness(self) -> None:
        """Catch up with the log, and probe the database's disk.

        Raises:
            UnavailableError: the database is unreachable, its disk is full, or the log is corrupt.
        """
        self._state_cache.get_current_state()
        self._database.check_disk_space()
