"""Queries of each Asterisk node's progress through the log, available to any process."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from domain.errors import ConflictError, NotFoundError, UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message
from projections.asterisk.notifications import PBX_CHANNEL, NotificationListener
from store.database import Database
from store.event_store import EventStore
from store.events import LEDGER_ID, ChangeCommitted, deserialize_event

NODE_LOCK_CLASS_ID = 0x5B0C5
HAS_FOLLOWER_SQL = f"""EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND classid = {NODE_LOCK_CLASS_ID}
      AND objid = pbx_nodes.id AND granted
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"""
CONNECTED_NODES_SQL = f"(SELECT name FROM pbx_nodes WHERE connected AND {HAS_FOLLOWER_SQL})"
ANNOUNCE_PROGRESS_SQL = f"""
    WITH noted AS (
        INSERT INTO pbx_live SELECT min(live_change), clock_timestamp() FROM pbx_nodes
        HAVING min(live_change) > 0 ON CONFLICT DO NOTHING)
    SELECT pg_notify('{PBX_CHANNEL}', '')"""


class Node(FrozenModel):
    """The status of one PBX: its connection, its last live change and its errors."""

    name: str
    connected: bool
    adoption_required: bool
    """The PBX holds a configuration that this store's log lacks, and is left untouched."""
    live_change: int | None
    """None for a node that has no PBX to wait for."""
    live_at: datetime | None
    lag: int
    """Changes that are stored and not live here."""
    lag_seconds: float
    error: Message | None
    """Why the node is not following the log, or else its degradation warning."""
    last_error: Message | None
    last_error_at: datetime | None


class DriftRecord(FrozenModel):
    """A difference between a PBX and the log that a follower found."""

    node: str
    at: datetime
    finding: Message


class NodeRegistry:
    """Reads the status that followers record, and waits for changes to become live."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.notifications = NotificationListener(database)

    def get_last_live_change(self) -> int:
        """Return the last change that every PBX has confirmed, or 0 if there is no PBX."""
        return self._get_min_live_change() or 0

    def wait_until_live(self, number: int, timeout: float) -> bool:
        """Return True if change `number` is live on every PBX within `timeout` seconds.

        The change is already stored, so a database outage returns False instead of raising.
        """
        min_live_change = None

        def should_stop_waiting() -> bool:
            nonlocal min_live_change
            min_live_change = self._get_min_live_change()
            return min_live_change is None or min_live_change >= number

        with suppress(UnavailableError):
            if not should_stop_waiting():
                self.notifications.wait_until(should_stop_waiting, timeout)
        return min_live_change is not None and min_live_change >= number

    def get_live_timestamps(self, numbers: Iterable[int]) -> dict[int, datetime]:
        """Return when each change became live on every PBX, omitting those not yet live."""
        rows = self._database.fetch_all(
            """SELECT number, at FROM unnest(%s::bigint[]) AS number, LATERAL (
                   SELECT at FROM pbx_live WHERE through >= number ORDER BY through LIMIT 1
               ) earliest""",
            [list(numbers)],
        )
        return {row["number"]: row["at"] for row in rows}

    def list_nodes(self, event_store: EventStore, now: datetime) -> list[Node]:
        """Return every node by name, with its lag behind `event_store` at `now`."""
        rows = self._database.fetch_all(
            f"""SELECT name, connected, live_change, live_at, error, last_error, last_error_at,
                       adoption_required, {HAS_FOLLOWER_SQL} AS followed
                FROM pbx_nodes ORDER BY name"""
        )
        head_number = event_store.get_head()[0]
        nodes: list[Node] = []
        for row in rows:
            if not row.pop("followed"):
                error = make_message("No follower is running. Start it, or forget this node.")
                row |= {"connected": False, "error": error}
            lag = max(0, head_number - (row["live_change"] or 0))
            lag_seconds = (
                (now - _get_commit_time(event_store, head_number - lag + 1)).total_seconds()
                if lag
                else 0
            )
            nodes.append(Node(**row, lag=lag, lag_seconds=max(0, round(lag_seconds, 3))))
        return nodes

    def explain_not_live(
        self, event_store: EventStore, now: datetime, number: int
    ) -> Message | None:
        """Return why change `number` is not live, or None if it is."""
        nodes = [node for node in self.list_nodes(event_store, now) if node.live_change is not None]
        for node in nodes:
            if (node.live_change or 0) < number:
                reason = node.error or make_message("Asterisk is still loading it.")
                return make_message("{node}: {reason}", node=node.name, reason=reason)
        return None if nodes else make_message("No PBX is connected.")

    def list_drift(self, limit: int = 20) -> list[DriftRecord]:
        """Return the latest `limit` drift records, newest first. Drift is repaired on detection."""
        query = "SELECT node, at, finding FROM pbx_drift ORDER BY id DESC LIMIT %s"
        return [DriftRecord(**row) for row in self._database.fetch_all(query, [limit])]

    def forget_node(self, name: str) -> None:
        """Delete the retired node `name`, so that changes stop waiting for it.

        Raises:
            NotFoundError: there is no such node.
            ConflictError: the node has a running follower.
        """
        rows = self._database.fetch_all(
            f"SELECT name, {HAS_FOLLOWER_SQL} AS followed FROM pbx_nodes"
        )
        has_follower_by_name = {row["name"]: row["followed"] for row in rows}
        if name not in has_follower_by_name:
            raise NotFoundError(make_message("There is no node called {name}.", name=name))
        if has_follower_by_name[name]:
            raise ConflictError(
                make_message("The node {name} has a follower. Stop that first.", name=name)
            )
        self._database.fetch_all("DELETE FROM pbx_nodes WHERE name = %s", [name])
        self._database.fetch_all(ANNOUNCE_PROGRESS_SQL)

    def _get_min_live_change(self) -> int | None:
        (row,) = self._database.fetch_all("SELECT min(live_change) AS slowest FROM pbx_nodes")
        min_live_change: int | None = row["slowest"]
        return min_live_change


def _get_commit_time(event_store: EventStore, number: int) -> datetime:
    event = deserialize_event(event_store.read_stream(LEDGER_ID, number)[0])
    assert isinstance(event, ChangeCommitted)
    return event.heading.at
