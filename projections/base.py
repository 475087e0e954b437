"""The base class of read models that are SQL tables derived from the event log."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from store.database import Connection
from store.event_store import EventStore

EVENT_BATCH_SIZE = 4000
"""Events per transaction. A single larger change is never split."""


class Projection(ABC):
    """A set of tables, and the log position up to which they are current."""

    name: ClassVar[str]
    tables: ClassVar[dict[str, str]]
    """Maps each table to the column that identifies a row in a verification finding."""

    def __init__(self, event_store: EventStore) -> None:
        self._event_store = event_store
        self._update_lock = threading.Lock()

    @abstractmethod
    def _project_batch(self, connection: Connection, after: int, through: int) -> int:
        """Project one batch of the events in (`after`, `through`]. Return the position reached."""

    def process_new_events(self) -> None:
        """Project every event that was appended since the saved position."""
        position, head = self._get_position_and_head()
        while position < head:
            with self._update_lock, self._event_store.database.transaction() as connection:
                # Rows that a crash loses are projected again.
                connection.execute("SET LOCAL synchronous_commit = off")
                position = self._lock_position(connection)
                if position < head:
                    position = self._project_batch(connection, position, head)
                    self._save_position(connection, position)

    def rebuild_tables(self) -> None:
        """Truncate the tables and project the whole log.

        It is one transaction, so other servers block and never read or undo from partial tables.
        """
        with self._event_store.database.connect() as connection, connection.transaction():
            self._lock_position(connection)
            connection.execute(f"TRUNCATE {', '.join(self.tables)}")
            head = self._get_position_and_head()[1]
            self._project_from_start(connection, head)
            self._save_position(connection, head)

    def find_mismatches(self) -> list[tuple[str, object]]:
        """Return each table that differs from a fresh projection, and its first differing key."""
        with self._event_store.database.connect() as connection, connection.transaction():
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            (row,) = connection.execute(
                """SELECT current_schema() AS schema, coalesce(max(position), 0) AS position
                   FROM projection_positions WHERE name = %s""",
                [self.name],
            )
            # A temporary table shadows the real one of the same name in `_project_batch`.
            for table in self.tables:
                connection.execute(
                    f"CREATE TEMP TABLE {table} (LIKE {table} INCLUDING ALL) ON COMMIT DROP"
                )
            self._project_from_start(connection, row["position"])
            mismatches = []
            for table, key in self.tables.items():
                stored_sql = f'TABLE "{row["schema"]}".{table}'
                fresh_sql = f"TABLE pg_temp.{table}"
                differing_rows = connection.execute(
                    f"""SELECT {key} AS key FROM (
                            ({stored_sql} EXCEPT ALL {fresh_sql})
                            UNION ALL ({fresh_sql} EXCEPT ALL {stored_sql})
                        ) AS differences ORDER BY 1 LIMIT 1"""
                )
                mismatches += [(table, differing_row["key"]) for differing_row in differing_rows]
            return mismatches

    def is_ahead(self) -> bool:
        """Return True if the saved position is beyond the head of the log."""
        position, head = self._get_position_and_head()
        return position > head

    def _project_from_start(self, connection: Connection, through: int) -> None:
        position = 0
        while position < through:
            position = self._project_batch(connection, position, through)

    def _get_position_and_head(self) -> tuple[int, int]:
        (row,) = self._event_store.database.fetch_all(
            """SELECT (SELECT position FROM projection_positions WHERE name = %s),
                      (SELECT max(notification_id) FROM switchbook_events) AS last""",
            [self.name],
        )
        return row["position"] or 0, row["last"] or 0

    def _lock_position(self, connection: Connection) -> int:
        """Lock and return the saved position.

        Rows and position commit together, so a failover cannot leave them ahead of the log.
        """
        (row,) = connection.execute(
            """INSERT INTO projection_positions AS p VALUES (%s, 0)
               ON CONFLICT (name) DO UPDATE SET position = p.position RETURNING position""",
            [self.name],
        )
        return int(row["position"])

    def _save_position(self, connection: Connection, position: int) -> None:
        connection.execute(
            "UPDATE projection_positions SET position = %s WHERE name = %s", [position, self.name]
        )


def copy_rows(connection: Connection, table: str, rows: Iterable[Sequence[object]]) -> None:
    """Insert `rows` with COPY. Each has a value for every column of `table`, in order."""
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
