"""PostgreSQL connections. An outage raises `UnavailableError` within seconds and never hangs."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.abc import Params, QueryNoTemplate
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row
from psycopg_pool import ConnectionPool, PoolTimeout

from domain.errors import InvalidInputError, UnavailableError
from domain.messages import make_message
from migrations.schema import apply_migrations

Connection = psycopg.Connection[DictRow]
CONNECTION_TIMEOUT_SECONDS = 5

_DEFAULT_CONNECTION_PARAMETERS = {
    "connect_timeout": CONNECTION_TIMEOUT_SECONDS,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
    "target_session_attrs": "read-write",
    # Without these, a client whose host has crashed would hold its locks for two hours.
    "options": "-c tcp_keepalives_idle=5 -c tcp_keepalives_interval=2 -c tcp_keepalives_count=3",
    "client_encoding": "UTF8",
    "application_name": "switchbook",
}
_UNCLASSIFIED_DISK_ERRORS = (os.strerror(errno.EDQUOT), os.strerror(errno.EFBIG))
"""PostgreSQL has no SQLSTATE for these. It reports an internal error that ends with the text."""
_DISK_PROBE_INTERVAL_SECONDS = 1
_DISK_PROBE_SQL = "SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[256]))"
"""Under the smallest `work_mem`, this spills 256 KB to a temporary file and writes no WAL."""


def make_unreachable_error() -> UnavailableError:
    return UnavailableError(
        make_message("The database cannot be reached. Nothing was changed; try again.")
    )


def translate_disk_error(error: BaseException | None) -> UnavailableError | None:
    """Return an `UnavailableError` if `error` is a failed file write in PostgreSQL, else None."""
    if not isinstance(error, psycopg.Error):
        return None
    cause = error.diag.message_primary or ""
    if not (
        isinstance(error, psycopg.errors.DiskFull | psycopg.errors.IoError)
        or (error.sqlstate == "XX000" and cause.endswith(_UNCLASSIFIED_DISK_ERRORS))
    ):
        return None
    return UnavailableError(
        make_message(
            "The database's disk is full or cannot be written: {cause}. "
            "Nothing was changed; free some space and try again.",
            cause=cause,
        )
    )


def translate_database_error(error: BaseException) -> UnavailableError | None:
    """Return an `UnavailableError` if `error` is a disk error or an outage, else None."""
    is_outage = isinstance(error, psycopg.OperationalError)
    return translate_disk_error(error) or (make_unreachable_error() if is_outage else None)


def parse_database_url(url: str) -> dict[str, Any]:
    """Return the libpq parameters of `url`, merged over Switchbook's defaults."""
    try:
        return _DEFAULT_CONNECTION_PARAMETERS | conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # The library's message would quote the URL, including its password.
        message = make_message(
            "Write the database's URL as postgresql://user:password@host/name, "
            "with special characters percent-encoded."
        )
        raise InvalidInputError(message) from None


def open_connection(parameters: dict[str, Any]) -> Connection:
    """Return an autocommit connection with dict rows. Unlike `Database`, apply no migration."""
    try:
        return psycopg.connect(**parameters, autocommit=True, row_factory=dict_row)
    except psycopg.OperationalError as error:
        cause = str(error).splitlines()[0]
        raise UnavailableError(
            make_message("The database cannot be reached: {cause}", cause=cause)
        ) from error


def _apply_migrations(connection: Connection) -> None:
    try:
        apply_migrations(connection)
    except psycopg.OperationalError as error:
        raise translate_disk_error(error) or make_unreachable_error() from error
    except psycopg.ProgrammingError as error:
        raise UnavailableError(
            make_message(
                "The database cannot be set up: {cause}. Give Switchbook a database that it owns.",
                cause=error.diag.message_primary or "",
            )
        ) from error


class Database:
    """A pool of autocommit connections that return rows as dicts.

    The constructor applies pending migrations.
    """

    def __init__(self, url: str) -> None:
        self.url = url
        self.parameters = parse_database_url(url)
        self._next_disk_probe = 0.0
        with self.connect() as connection:
            _apply_migrations(connection)
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            kwargs=self.parameters | {"autocommit": True, "row_factory": dict_row},
            min_size=1,
            max_size=12,
            timeout=CONNECTION_TIMEOUT_SECONDS,
            reconnect_timeout=2,
            open=True,
        )

    def connect(self) -> Connection:
        """Open a connection outside the pool, for long-running work. The caller closes it."""
        return open_connection(self.parameters)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Yield a pooled connection. An outage or a disk error raises `UnavailableError`."""
        try:
            with self._pool.connection() as connection:
                yield connection
        except psycopg.Error as error:
            if disk_error := translate_disk_error(error):
                raise disk_error from error
            if not isinstance(error, psycopg.OperationalError):
                raise
            self._pool.check()
            raise make_unreachable_error() from error

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.connection() as connection, connection.transaction():
            yield connection

    def fetch_all(
        self, query: QueryNoTemplate, parameters: Params | None = None, *, binary: bool = False
    ) -> list[DictRow]:
        """Execute the idempotent `query` and return its rows. Retry once on a stale connection."""

        def execute_query() -> list[DictRow]:
            with self.connection() as connection:
                cursor = connection.execute(query, parameters, binary=binary)
                return cursor.fetchall() if cursor.rownumber is not None else []

        try:
            return execute_query()
        except UnavailableError as error:
            if isinstance(error.__cause__, PoolTimeout):
                raise
            return execute_query()

    def fetch_one(self, query: QueryNoTemplate, parameters: Params | None = None) -> DictRow | None:
        return next(iter(self.fetch_all(query, parameters)), None)

    def check_disk_space(self) -> None:
        """Raise `UnavailableError` if PostgreSQL, local or remote, cannot allocate disk space.

        A success is reused for `_DISK_PROBE_INTERVAL_SECONDS`, as anyone may call `/healthz`.
        """
        if time.monotonic() < self._next_disk_probe:
            return
        with self.transaction() as connection:
            connection.execute("SET LOCAL work_mem = '64kB'")
            connection.execute(_DISK_PROBE_SQL)
        self._next_disk_probe = time.monotonic() + _DISK_PROBE_INTERVAL_SECONDS

    def close(self) -> None:
        self._pool.close()


@contextmanager
def open_snapshot(database: Database) -> Iterator[Connection]:
    """Yield a REPEATABLE READ transaction, so that all its queries see the same data.

    JIT is off: over many partitions, compiling a query takes longer than executing it.
    """
    with database.transaction() as connection:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL jit = off")
        yield connection
