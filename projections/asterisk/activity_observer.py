"""Copies a PBX's activity into the database, and applies pause requests to the PBX.

The observer has its own database and AMI connections, so it and a slow reload never block each
other.
"""

import threading
import time
from collections.abc import Callable, Iterator, Set
from contextlib import closing, contextmanager

import psycopg

from domain.errors import UnavailableError
from projections.asterisk.ami import AmiClient
from projections.asterisk.notifications import PBX_CHANNEL
from projections.asterisk.queue_activity import (
    PAUSED_FAMILY,
    NodeActivity,
    read_activity,
    set_agent_paused,
)
from projections.asterisk.reachability import update_reachability
from projections.asterisk.registrations import Registration, build_registrations, read_contacts
from store.background import run_periodically
from store.database import Connection, Database, make_unreachable_error

PAUSE_REQUEST_CHANNEL = "switchbook_pauses"
_POLL_INTERVAL_SECONDS = 0.5
_REGISTRATION_POLL_FACTOR = 50
"""Listing AstDB is slow on a large PBX, so the interval is this multiple of a poll's duration."""
_MAX_REGISTRATION_POLL_SECONDS = 35
"""With the ping interval and the raise delay, this keeps `device_offline` within 2 minutes."""

AgentUsernameSource = Callable[[], Set[str] | None]
"""Returns the agents' SIP usernames, or None while the follower may not write to the PBX."""


@contextmanager
def run_activity_observer(
    database: Database, node: str, ami_url: str, get_agent_usernames: AgentUsernameSource
) -> Iterator[None]:
    """Run an `ActivityObserver` for `node` in a background thread until the context exits."""
    ami = AmiClient(ami_url)
    stop_event = threading.Event()

    def run_observer() -> None:
        try:
            with closing(database.connect()) as connection:
                ActivityObserver(connection, node, ami, get_agent_usernames).run(stop_event)
        except psycopg.OperationalError as error:
            raise make_unreachable_error() from error

    with run_periodically("pbx activity", run_observer, 0.01):
        try:
            yield
        finally:
            stop_event.set()
            ami.abort()


class ActivityObserver:
    """Polls one PBX for queue activity and registrations, and stores whatever has changed."""

    def __init__(
        self,
        connection: Connection,
        node: str,
        ami: AmiClient,
        get_agent_usernames: AgentUsernameSource,
    ) -> None:
        self._connection = connection
        self._node = node
        self._ami = ami
        self._get_agent_usernames = get_agent_usernames
        self._activity: NodeActivity | None = None
        self._registrations: dict[str, Registration] | None = None
        self._pauses: dict[str, str] = {}
        self._next_registration_poll = 0.0

    def run(self, stop_event: threading.Event) -> None:
        """Poll periodically, and after each pause request, until `stop_event` is set."""
        self._connection.execute(f"LISTEN {PAUSE_REQUEST_CHANNEL}; SET synchronous_commit = off")
        next_poll_at = 0.0
        while not stop_event.is_set():
            notifications = list(self._connection.notifies(timeout=0.05, stop_after=1))
            if notifications or time.monotonic() > next_poll_at:
                next_poll_at = time.monotonic() + _POLL_INTERVAL_SECONDS
                try:
                    self._poll_pbx()
                except UnavailableError:
                    # The follower reports a PBX that is down.
                    self._ami.close()

    def _poll_pbx(self) -> None:
        if not self._ami.is_open:
            self._ami.open()
        requests = self._connection.execute(
            "SELECT id, username, paused FROM pbx_pause_requests WHERE node = %s ORDER BY id",
            [self._node],
        ).fetchall()
        applied_ids = [
            request["id"]
            for request in requests
            if set_agent_paused(self._ami, request["username"], request["paused"])
        ]
        started_at = time.monotonic()
        if applied_ids or started_at > self._next_registration_poll:
            self._pauses = self._ami.get_astdb_tree(PAUSED_FAMILY)
        self._save_activity(read_activity(self._ami, self._pauses))
        if applied_ids:
            self._connection.execute(
                "DELETE FROM pbx_pause_requests WHERE id = ANY(%s)", [applied_ids]
            )
            self._connection.execute(f"NOTIFY {PBX_CHANNEL}")
        if started_at > self._next_registration_poll:
            contacts = read_contacts(self._ami)
            if (agent_usernames := self._get_agent_usernames()) is not None:
                contacts = update_reachability(self._ami, contacts, agent_usernames)
            self._save_registrations(build_registrations(contacts))
            self._next_registration_poll = started_at + min(
                (time.monotonic() - started_at) * _REGISTRATION_POLL_FACTOR,
                _MAX_REGISTRATION_POLL_SECONDS,
            )

    def _save_activity(self, activity: NodeActivity) -> None:
        if activity != self._activity:
            self._connection.execute(
                """INSERT INTO pbx_queues VALUES (%s, %s)
                   ON CONFLICT (node) DO UPDATE SET activity = excluded.activity""",
                [self._node, activity.model_dump_json()],
            )
            self._activity = activity

    def _save_registrations(self, registrations: dict[str, Registration]) -> None:
        if registrations == self._registrations:
            return
        previous = self._registrations or {}
        changed = [
            registration
            for username, registration in registrations.items()
            if previous.get(username) != registration
        ]
        unchanged_usernames = list(
            registrations.keys() - {registration.username for registration in changed}
        )
        with self._connection.transaction(), self._connection.cursor() as cursor:
            cursor.execute(
                """DELETE FROM pbx_phones WHERE node = %s
                   AND username NOT IN (SELECT unnest(%s::text[]))""",
                [self._node, unchanged_usernames],
            )
            with cursor.copy("COPY pbx_phones FROM STDIN") as copy:
                for registration in changed:
                    copy.write_row([self._node, *dict(registration).values()])
            cursor.execute(
                """INSERT INTO pbx_phone_updates VALUES (%s, clock_timestamp())
                   ON CONFLICT (node) DO UPDATE SET at = excluded.at""",
                [self._node],
            )
        self._registrations = registrations
