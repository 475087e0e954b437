"""Adapts the PostgreSQL persistence of `eventsourcing` to Switchbook's database.

This is the only module that depends on the library's undocumented behaviour.
tests/store/test_postgres_recorder.py pins that behaviour, and pyproject.toml bounds the version.
"""

from collections.abc import Sequence
from typing import Any

from eventsourcing.persistence import InterfaceError, OperationalError, StoredEvent
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresFactory
from eventsourcing.utils import Environment, retry

_FACTORY_SETTINGS = {
    # Required by the library, and replaced by the connection parameters.
    **{f"POSTGRES_{key}": "" for key in ("DBNAME", "HOST", "USER", "PASSWORD")},
    "POSTGRES_POOL_SIZE": "1",
    # With the 10 attempts of `insert_events`, this bounds an insert in an outage to about 12 s.
    "POSTGRES_CONNECT_TIMEOUT": "1",
}
_INSERT_EVENTS_SQL = "SELECT id FROM es_insert_events_uuid(%b) AS id"


class BinaryRecorder(PostgresApplicationRecorder):
    """Inserts events as binary parameters, in one round trip.

    The base class sends them as text: hex-encoded, escaped twice and parsed three times.
    """

    @retry((InterfaceError, OperationalError), max_attempts=10, wait=0.2)
    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> list[int]:
        """Insert `stored_events` atomically, and return their notification ids."""
        records = [
            self.construct_pg_stored_event(
                event.originator_id, event.originator_version, event.topic, event.state
            )
            for event in stored_events
        ]
        with self.datastore.get_connection() as connection:
            rows = connection.execute(_INSERT_EVENTS_SQL, [records], prepare=True).fetchall()
        return [row["id"] for row in rows]


class RecorderFactory(PostgresFactory):
    """Builds a `BinaryRecorder` whose connections use all of `connection_parameters`.

    The library's settings cover only the host, port, database, user and password. TLS, failover
    and keepalive parameters can be set only on its pool, before the pool opens.
    """

    def __init__(self, connection_parameters: dict[str, Any]) -> None:
        super().__init__(Environment(env=_FACTORY_SETTINGS))
        pool = self.datastore.pool
        assert isinstance(pool.kwargs, dict)
        pool.kwargs = {"row_factory": pool.kwargs["row_factory"], **connection_parameters}
        pool.reconnect_timeout = 2

    def application_recorder(self) -> BinaryRecorder:
        return BinaryRecorder(self.datastore, events_table_name="switchbook_events")
