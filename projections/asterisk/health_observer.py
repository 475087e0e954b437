"""Copies a PBX's trunk statuses and emergency calls into the database.

It has its own AMI connection, so that listing the contacts of a large PBX does not delay it.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple

from domain.errors import UnavailableError
from domain.model.kinds import Trunk
from projections.asterisk.ami import AmiClient, make_astdb_write_action
from projections.asterisk.trunk_status import TrunkStatusReader, load_trunk_statuses
from store.background import run_periodically
from store.reader import StoreReader

logger = logging.getLogger(__name__)

EMERGENCY_CALLS_FAMILY = "switchbook-emergency-calls"
"""The dialplan adds a key for each emergency call, so none is missed while no follower runs."""
POLL_INTERVAL_SECONDS = 2.0


@contextmanager
def run_health_observer(store: StoreReader, node: str, ami_url: str) -> Iterator[None]:
    """Run a `HealthObserver` for `node` in a background thread until the context exits."""
    ami = AmiClient(ami_url)
    observer = HealthObserver(store, node, ami)
    with run_periodically("pbx health", observer.poll_pbx, POLL_INTERVAL_SECONDS):
        try:
            yield
        finally:
            ami.abort()


class HealthObserver:
    """Polls one PBX, and writes to the database only what has changed."""

    def __init__(self, store: StoreReader, node: str, ami: AmiClient) -> None:
        self._store = store
        self._node = node
        self._ami = ami
        self._trunk_reader = TrunkStatusReader(ami)

    def poll_pbx(self) -> None:
        try:
            if not self._ami.is_open:
                self._ami.open()
            self._move_emergency_calls()
            self._save_trunk_statuses()
        except UnavailableError:
            # The follower reports a PBX or a database that is down.
            self._ami.close()
            self._trunk_reader = TrunkStatusReader(self._ami)

    def _move_emergency_calls(self) -> None:
        for call_id, value in self._ami.get_astdb_tree(EMERGENCY_CALLS_FAMILY).items():
            match value.split(",", 2):
                case [epoch, username, dialled] if epoch.isdecimal():
                    self._store.database.fetch_all(
                        """INSERT INTO pbx_emergency_calls VALUES (%s, %s, to_timestamp(%s), %s, %s)
                           ON CONFLICT DO NOTHING""",
                        [self._node, call_id, int(epoch), username, dialled],
                    )
                case _:
                    logger.warning("The emergency call record %r is malformed.", value)
            key = f"{EMERGENCY_CALLS_FAMILY}/{call_id}"
            self._ami.send_actions([make_astdb_write_action(key, None)])

    def _save_trunk_statuses(self) -> None:
        database = self._store.database
        configuration = self._store.state_cache.cached_state.configuration
        previous = {
            id: statuses[self._node]
            for id, statuses in load_trunk_statuses(database, self._node).items()
        }
        trunks = [trunk for trunk in configuration.all(Trunk) if trunk.enabled]
        current = self._trunk_reader.read_statuses(trunks, previous)
        if current == previous:
            return
        with database.transaction() as connection, connection.cursor() as cursor:
            cursor.execute("DELETE FROM pbx_trunks WHERE node = %s", [self._node])
            cursor.executemany(
                "INSERT INTO pbx_trunks VALUES (%s, %s, %s, %s, %s)",
                [(self._node, id, *astuple(status)) for id, status in current.items()],
            )
