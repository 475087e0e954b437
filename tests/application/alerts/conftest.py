"""A node that is simulated in the database, so that hours of outages take no time."""

import pytest

from projections.asterisk.nodes import NODE_LOCK_CLASS_ID
from tests.support.store_harness import HOST_ACTOR


class SimulatedNode:
    def __init__(self, container, connection):
        self.container, self._connection = container, connection
        (row,) = connection.execute(
            "INSERT INTO pbx_nodes (name, connected) VALUES ('east', true) RETURNING id"
        )
        connection.execute("SELECT pg_advisory_lock(%s, %s)", [NODE_LOCK_CLASS_ID, row["id"]])

    def set_connected(self, is_connected):
        self._connection.execute("UPDATE pbx_nodes SET connected = %s", [is_connected])

    def report_phones(self, phones, status):
        """Report `phones` as "reachable", "unreachable", "pending" or "unregistered"."""
        usernames = [phone.sip_username for phone in phones]
        execute = self._connection.execute
        execute("DELETE FROM pbx_phones WHERE username = ANY(%s)", [usernames])
        if status != "unregistered":
            execute(
                """INSERT INTO pbx_phones
                   SELECT 'east', unnest(%s::text[]), '127.0.0.1:5', '', %s, %s""",
                [usernames, status != "unreachable", status == "pending"],
            )
        execute("DELETE FROM pbx_phone_updates")
        execute("INSERT INTO pbx_phone_updates VALUES ('east', clock_timestamp())")
        self.container.alert_monitor.run_checks()

    def advance_clock(self, seconds):
        """Advance the clock, and run the checks at least every 50 s of it."""
        while seconds:
            step = min(seconds, 50)
            seconds -= step
            self.container.store.clock.advance(seconds=step)
            self.container.alert_monitor.run_checks()

    def list_alerts(self, code="device_offline", state="open"):
        page = self.container.alerts.list_alerts(HOST_ACTOR, state)
        return [listed.alert for listed in page.items if listed.alert.condition.code == code]

    def list_notification_types(self, code="device_offline"):
        rows = self._connection.execute(
            """SELECT payload ->> 'type' AS type FROM notifications
               WHERE ordering_key ^@ %s ORDER BY at""",
            [code],
        )
        return [row["type"].removeprefix("alert.") for row in rows]


@pytest.fixture
def node(container):
    with container.database.connect() as connection:
        yield SimulatedNode(container, connection)
