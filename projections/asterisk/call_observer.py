"""Copies a PBX's calls into the database, and ends those that are revoked or hung up."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from uuid import UUID

from domain.alerts.fraud import build_outbound_limit_condition
from domain.errors import UnavailableError
from domain.model.configuration import Configuration
from domain.model.kinds import Agent
from projections.asterisk.active_calls import CallChannel, ObservedCall, read_active_calls
from projections.asterisk.ami import AmiClient, make_astdb_write_action
from projections.asterisk.desired_state import get_credential_id
from projections.asterisk.notifications import PBX_CHANNEL
from store.alerts.repository import AlertRepository
from store.background import run_periodically
from store.reader import StoreReader

logger = logging.getLogger(__name__)

LIMIT_REFUSALS_FAMILY = "switchbook-limit-refusals"
POLL_INTERVAL_SECONDS = 0.5

ConfigurationSource = Callable[[], Configuration | None]
"""Returns the follower's configuration, or None while it may not write to the PBX."""


@contextmanager
def run_call_observer(
    store: StoreReader, node: str, ami_url: str, get_configuration: ConfigurationSource
) -> Iterator[None]:
    """Run a `CallObserver` for `node` in a background thread until the context exits."""
    ami = AmiClient(ami_url)
    observer = CallObserver(store, node, ami, get_configuration)
    with run_periodically("pbx calls", observer.poll_pbx, POLL_INTERVAL_SECONDS):
        try:
            yield
        finally:
            ami.abort()


class CallObserver:
    """Compares states, not events, so a revocation during a follower's outage is not missed."""

    def __init__(
        self, store: StoreReader, node: str, ami: AmiClient, get_configuration: ConfigurationSource
    ) -> None:
        self._database = store.database
        self._alerts = AlertRepository(store.database, store.clock)
        self._node = node
        self._ami = ami
        self._get_configuration = get_configuration

    def poll_pbx(self) -> None:
        try:
            if not self._ami.is_open:
                self._ami.open()
            calls = read_active_calls(self._ami, self._node)
            self._hang_up_channels(
                channel for id in self._save_calls(calls) for channel in calls[id].channels
            )
            # Read after the calls, so that it is at least as new as their credentials.
            if (configuration := self._get_configuration()) is not None:
                self._hang_up_channels(_iter_revoked_channels(configuration, calls.values()))
                self._report_limit_refusals(configuration)
        except UnavailableError:
            # The follower reports a PBX or a database that is down.
            self._ami.close()

    def _save_calls(self, calls: dict[str, ObservedCall]) -> list[str]:
        """Store `calls`, and return the ids of those that an admin has asked to hang up."""
        rows = self._database.fetch_all("SELECT * FROM pbx_calls WHERE node = %s", [self._node])
        stored = {row["id"]: ObservedCall.model_validate(row["call"]) for row in rows}
        if stored != calls:
            with self._database.transaction() as connection, connection.cursor() as cursor:
                cursor.execute(
                    "DELETE FROM pbx_calls WHERE id = ANY(%s)", [[*stored - calls.keys()]]
                )
                cursor.executemany(
                    """INSERT INTO pbx_calls VALUES (%s, %s, %s)
                       ON CONFLICT (id) DO UPDATE SET call = excluded.call""",
                    [
                        (id, self._node, call.model_dump_json())
                        for id, call in calls.items()
                        if call != stored.get(id)
                    ],
                )
                cursor.execute(f"NOTIFY {PBX_CHANNEL}")
        return [row["id"] for row in rows if row["is_hangup_requested"] and row["id"] in calls]

    def _hang_up_channels(self, channels: Iterable[CallChannel]) -> None:
        # A channel that has already ended returns an error, which is ignored.
        self._ami.send_actions(
            [{"Action": "Hangup", "Channel": channel.name} for channel in channels]
        )

    def _report_limit_refusals(self, configuration: Configuration) -> None:
        for agent_id in self._ami.get_astdb_tree(LIMIT_REFUSALS_FAMILY):
            if agent := configuration.find(Agent, UUID(agent_id)):
                self._alerts.raise_condition(build_outbound_limit_condition(agent))
            key = f"{LIMIT_REFUSALS_FAMILY}/{agent_id}"
            self._ami.send_actions([make_astdb_write_action(key, None)])


def _iter_revoked_channels(
    configuration: Configuration, calls: Iterable[ObservedCall]
) -> Iterator[CallChannel]:
    """Yield the outside legs whose agent is disabled, deleted or has a new password.

    Emergency calls and calls that a device placed are exempt, even after an attended transfer.
    """
    for call in calls:
        for channel in call.channels:
            if call.is_emergency or call.is_from_device or not channel.dialled_by:
                continue
            agent = configuration.find(Agent, channel.dialled_by)
            if not (agent and agent.enabled and get_credential_id(agent) == channel.credential_id):
                logger.warning(
                    "Ending the outside call %s: agent %s is disabled, deleted or has a new "
                    "password.",
                    call.id,
                    agent.number if agent else channel.dialled_by,
                )
                yield channel
