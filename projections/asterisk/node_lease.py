"""The locks that make one follower active for a node, and the status that it records."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.abc import Params, QueryNoTemplate
from psycopg.rows import DictRow

from domain.messages import Message
from projections.asterisk.generated_files import make_write_error
from projections.asterisk.nodes import ANNOUNCE_PROGRESS_SQL, HAS_FOLLOWER_SQL, NODE_LOCK_CLASS_ID
from store.database import Connection, Database, make_unreachable_error

_MAX_DRIFT_RECORDS = 1000


def choose_node_name(database: Database, host: str, directory: Path) -> str:
    """Return the name last used for `directory`, or the first free of `host`, `host-2`, etc."""
    rows = database.fetch_all(f"SELECT name, folder, {HAS_FOLLOWER_SQL} AS followed FROM pbx_nodes")
    candidates = [host, *(f"{host}-{index + 2}" for index in range(len(rows)))]
    previous_names = [
        row["name"] for row in rows if row["name"] in candidates and row["folder"] == str(directory)
    ]
    active_names = {row["name"] for row in rows if row["followed"]}
    return (
        min(previous_names)
        if previous_names
        else next(name for name in candidates if name not in active_names)
    )


def register_node(database: Database, name: str, has_pbx: bool) -> None:
    """Insert the node `name`. Changes then wait for it, unless its PBX proves to be absent."""
    database.fetch_all(
        """INSERT INTO pbx_nodes (name, live_change) VALUES (%s, %s) ON CONFLICT (name)
           DO UPDATE SET live_change = coalesce(pbx_nodes.live_change, excluded.live_change)""",
        [name, 0 if has_pbx else None],
    )


@contextmanager
def try_lock_directory(directory: Path) -> Iterator[bool]:
    """Lock `directory` without blocking, and yield whether the lock was acquired.

    Unlike the advisory lock, this one survives a database outage.
    """
    try:
        directory.mkdir(mode=0o750, parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY)
    except OSError as error:
        raise make_write_error(directory, error) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True
    finally:
        os.close(descriptor)


class NodeLease:
    """A node's advisory lock, and the status updates that only its holder may make.

    Updates use the connection that holds the lock, so a follower that has lost it cannot write.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._last_failure: Message | None = None
        self._recorded_drift: list[Message] = []

    def try_acquire(self, directory: Path) -> bool:
        """Return True if the lock was acquired, and then record `directory` as the node's."""
        # The status is recomputed after a crash, so these commits need not be durable.
        self._execute_query("SET synchronous_commit = off")
        query = (
            f"SELECT pg_try_advisory_lock({NODE_LOCK_CLASS_ID}, id) AS taken "
            "FROM pbx_nodes WHERE name = %s"
        )
        is_acquired = any(row["taken"] for row in self._execute_query(query, [self._name]))
        if is_acquired:
            self._update_node(
                "folder = %s, connected = false, adoption_required = false", str(directory)
            )
        return is_acquired

    def get_live_change(self) -> int | None:
        """Return the node's last live change. The query also serves as the lease's heartbeat."""
        (row,) = self._execute_query(
            "SELECT live_change FROM pbx_nodes WHERE name = %s", [self._name]
        )
        number: int | None = row["live_change"]
        return number

    def record_connected(self) -> None:
        self._update_node(
            "connected = true, ever_connected = true, live_change = coalesce(live_change, 0)"
        )

    def record_live_change(self, number: int, warning: Message | None) -> None:
        """Record that change `number` is live, with a `warning` if the PBX is degraded."""
        self._update_node(
            """live_at = CASE WHEN live_change = %s THEN live_at ELSE now() END,
               live_change = %s, error = %s""",
            number,
            number,
            warning.model_dump_json() if warning else None,
        )
        self._execute_query(ANNOUNCE_PROGRESS_SQL)
        self._last_failure = None
        self._recorded_drift = []

    def record_no_pbx(self, reason: Message) -> None:
        """Record that the node has no PBX, so that changes do not wait for it."""
        self._update_node("ever_connected = false")
        self.record_failure(reason, connected=False)

    def record_failure(self, reason: Message, connected: bool) -> bool:
        """Record `reason`, and return True if it differs from the previous failure."""
        self._update_node(
            """connected = %s, error = %s, last_error = %s, last_error_at = now(),
               live_change = CASE WHEN ever_connected THEN live_change END""",
            connected,
            *[reason.model_dump_json()] * 2,
        )
        self._execute_query(ANNOUNCE_PROGRESS_SQL)
        previous_failure = self._last_failure
        self._last_failure = reason
        return previous_failure != reason

    def require_adoption(self, reason: Message, has_pbx: bool) -> None:
        """Record that none of this store's changes is live on the node, because of `reason`."""
        self._update_node(
            """adoption_required = true, connected = false, live_change = %s, live_at = NULL,
               error = %s, last_error = %s, last_error_at = now()""",
            0 if has_pbx else None,
            *[reason.model_dump_json()] * 2,
        )
        self._execute_query(ANNOUNCE_PROGRESS_SQL)

    def record_drift(self, finding: Message) -> bool:
        """Record `finding`, and return True unless it is a repeat, as after a failed repair."""
        if finding in self._recorded_drift:
            return False
        self._execute_query(
            f"""WITH new AS (INSERT INTO pbx_drift (node, finding) VALUES (%s, %s) RETURNING id)
                DELETE FROM pbx_drift WHERE id <= (SELECT id FROM new) - {_MAX_DRIFT_RECORDS}""",
            [self._name, finding.model_dump_json()],
        )
        self._recorded_drift.append(finding)
        return True

    def _update_node(self, assignments: str, *values: object) -> None:
        self._execute_query(
            f"UPDATE pbx_nodes SET {assignments} WHERE name = %s", [*values, self._name]
        )

    def _execute_query(
        self, query: QueryNoTemplate, parameters: Params | None = None
    ) -> list[DictRow]:
        try:
            cursor = self._connection.execute(query, parameters)
        except psycopg.OperationalError as error:
            raise make_unreachable_error() from error
        return cursor.fetchall() if cursor.rownumber is not None else []
