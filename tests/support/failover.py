"""Promotes a PostgreSQL standby, and retries operations until the store is available."""

from contextlib import suppress

from domain.errors import UnavailableError
from tests.support.postgres import kill_postgres, query_scalar
from tests.support.servers import wait_until


def fail_over(deployment):
    kill_postgres(deployment.primary.directory, with_children=True)
    assert query_scalar(deployment.standby, "SELECT pg_promote()")


def retry_until_available(operation):
    def try_operation():
        with suppress(UnavailableError):
            return operation()

    return wait_until(try_operation, 60)
