"""The durable outbox: one row for each notification that a destination has yet to accept."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from domain.alerts.notification import Notification
from domain.frozen_model import FrozenModel
from domain.messages import Message
from store.database import Connection, Database

OUTBOX_LOCK_ID = 0x5B0A1E
LEASE_DURATION = timedelta(seconds=45)
"""Longer than any send. If a sender is killed during one, the others take over after this."""
HEARTBEAT_INTERVAL_SECONDS = 60
_ACTIVE_DESTINATION_AGE = timedelta(seconds=3 * HEARTBEAT_INTERVAL_SECONDS)
_REMOVED_DESTINATION_AGE = timedelta(days=7)
_NOTIFICATION_RETENTION = timedelta(days=90)
_PENDING_DELIVERIES_SQL = """
    SELECT number, payload FROM (
        SELECT DISTINCT ON (ordering_key) number, failure_count, notification
        FROM notification_deliveries JOIN notifications ON id = notification
        WHERE destination = %s ORDER BY ordering_key, number
    ) eligible JOIN notifications ON id = notification
    ORDER BY failure_count, number LIMIT %s"""
"""A notification that is rejected goes last, so it blocks only those with its ordering key."""


@dataclass(frozen=True)
class Delivery:
    """A notification that one destination has not accepted."""

    number: int
    notification: Notification


class DestinationStatus(FrozenModel):
    """A destination's backlog, and why its last attempt failed. `name` contains no secret."""

    name: str
    pending_count: int
    error: Message | None


def insert_notification(connection: Connection, notification: Notification) -> None:
    """Queue `notification` for every destination, unless it was queued before."""
    connection.execute(
        """WITH inserted AS (
               INSERT INTO notifications VALUES (%s, %s, %s, %s, %s)
               ON CONFLICT DO NOTHING RETURNING id)
           INSERT INTO notification_deliveries (destination, notification)
           SELECT target.id, inserted.id FROM notification_destinations target, inserted""",
        [
            notification.id,
            notification.at,
            notification.ordering_key,
            notification.alert and notification.alert.number,
            notification.model_dump_json(),
        ],
    )


class NotificationOutbox:
    """Any process may enqueue. Those that are configured with a destination deliver to it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def enqueue_notification(self, notification: Notification) -> None:
        """Queue `notification` for every destination. A repeat within 90 days is ignored."""
        with self._database.connection() as connection:
            insert_notification(connection, notification)

    def register_destination(self, id: str, name: str) -> None:
        """Record that a process delivers to `id`. A new destination is sent the open alerts.

        An expired event, which is still open just after a restore, is not sent.
        """
        with self._database.transaction() as connection:
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [OUTBOX_LOCK_ID])
            if connection.execute(
                "UPDATE notification_destinations SET name = %s, seen_at = now() WHERE id = %s",
                [name, id],
            ).rowcount:
                return
            connection.execute("INSERT INTO notification_destinations VALUES (%s, %s)", [id, name])
            connection.execute(
                """INSERT INTO notification_deliveries (destination, notification)
                   SELECT %s, id FROM notifications JOIN alerts ON alerts.number = alert
                   WHERE cleared_at IS NULL AND (expires_at IS NULL OR expires_at > now())
                   ORDER BY at, alert""",
                [id],
            )

    def lease_deliveries(self, destination: str, sender: UUID, limit: int) -> list[Delivery]:
        """Return the next deliveries, or none if another sender holds the destination's lease.

        A lease, unlike a lock, outlasts a lost connection, so that causes no duplicate.
        """
        is_leased = self._database.fetch_all(
            """UPDATE notification_destinations SET leased_by = %(sender)s,
                      leased_until = now() + %(duration)s
               WHERE id = %(id)s
                 AND (leased_by IS NULL OR leased_by = %(sender)s OR leased_until < now())
                 AND EXISTS (SELECT FROM notification_deliveries WHERE destination = %(id)s)
               RETURNING id""",
            {"id": destination, "sender": sender, "duration": LEASE_DURATION},
        )
        if not is_leased:
            return []
        rows = self._database.fetch_all(_PENDING_DELIVERIES_SQL, [destination, limit])
        if not rows:
            self.record_result(destination, sender, [], None)
        return [Delivery(row["number"], Notification(**row["payload"])) for row in rows]

    def record_result(
        self, destination: str, sender: UUID, numbers: Collection[int], error: Message | None
    ) -> None:
        """Record that the deliveries `numbers` succeeded or failed, and release the lease."""
        with self._database.transaction() as connection:
            if error:
                connection.execute(
                    """UPDATE notification_deliveries SET failure_count = failure_count + 1
                       WHERE number = ANY(%s)""",
                    [[*numbers]],
                )
            else:
                connection.execute(
                    "DELETE FROM notification_deliveries WHERE number = ANY(%s)", [[*numbers]]
                )
                # The receiver is up again, so the backlog returns to its original order.
                connection.execute(
                    """UPDATE notification_deliveries SET failure_count = 0
                       WHERE destination = %s AND failure_count > 0""",
                    [destination],
                )
            connection.execute(
                """UPDATE notification_destinations SET leased_by = NULL, error = %s
                   WHERE id = %s AND leased_by = %s""",
                [error and error.model_dump_json(), destination, sender],
            )

    def list_destinations(self) -> list[DestinationStatus]:
        """Return the destinations that a running process delivers to."""
        rows = self._database.fetch_all(
            """SELECT name, error, (SELECT count(*) FROM notification_deliveries
                                    WHERE destination = id) AS pending_count
               FROM notification_destinations WHERE seen_at > now() - %s ORDER BY name""",
            [_ACTIVE_DESTINATION_AGE],
        )
        return [DestinationStatus(**row) for row in rows]

    def delete_expired_records(self) -> None:
        """Delete destinations that no process has any more, and old delivered notifications."""
        self._database.fetch_all(
            "DELETE FROM notification_destinations WHERE seen_at < now() - %s",
            [_REMOVED_DESTINATION_AGE],
        )
        self._database.fetch_all(
            """DELETE FROM notifications WHERE at < now() - %s
               AND id NOT IN (SELECT notification FROM notification_deliveries)
               AND NOT EXISTS (SELECT FROM alerts WHERE number = alert AND cleared_at IS NULL)""",
            [_NOTIFICATION_RETENTION],
        )
