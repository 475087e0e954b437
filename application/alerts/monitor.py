"""Evaluates every source of alert conditions, on one process at a time."""

from collections.abc import Callable, Sequence

from domain.errors import UnavailableError
from store.alerts.repository import AlertRepository
from store.database import Database

EVALUATION_INTERVAL_SECONDS = 2
_EVALUATION_LOCK_ID = 0x5B0A1F

AlertCheck = Callable[[], None]
"""Reads the current state of something, and reports its conditions to the `AlertRepository`."""


class AlertMonitor:
    """Runs the checks under a lock, so that an older reading never overwrites a newer one."""

    def __init__(
        self, database: Database, alerts: AlertRepository, checks: Sequence[AlertCheck]
    ) -> None:
        self._database = database
        self._checks = (*checks, alerts.process_timers)

    def run_checks(self) -> None:
        """Run every check, unless another process is doing so.

        Unless the database is unavailable, a failure is raised only after the other checks.
        """
        with self._database.transaction() as connection:
            (lock,) = connection.execute(
                "SELECT pg_try_advisory_xact_lock(%s) AS is_acquired", [_EVALUATION_LOCK_ID]
            )
            errors = []
            for check in self._checks if lock["is_acquired"] else ():
                try:
                    check()
                except UnavailableError:
                    raise
                except Exception as error:
                    errors.append(error)
            if errors:
                raise errors[0]
