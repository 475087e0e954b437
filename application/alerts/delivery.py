"""Delivers the outbox to one destination, and retries with exponential backoff."""

import time
from collections.abc import Sequence
from typing import Protocol
from uuid import uuid4

from domain.alerts.notification import Notification
from domain.errors import UnavailableError
from domain.messages import Message, make_message
from store.alerts.outbox import HEARTBEAT_INTERVAL_SECONDS, NotificationOutbox

MAX_BACKOFF_SECONDS = 30
MIN_DIGEST_SIZE = 10
"""A backlog of this many notifications is sent as one message, where the destination allows it."""


class NotificationSender(Protocol):
    """One destination."""

    id: str
    """The same on every process that has this destination."""
    name: str
    """Shown to users, so it contains no secret."""
    max_batch_size: int

    def send_notifications(self, notifications: Sequence[Notification]) -> None:
        """Send `notifications` as one message, or raise `UnavailableError`."""


class OutboxDispatcher:
    """Any number may run for a destination. Only a kill during a send repeats a notification."""

    def __init__(self, outbox: NotificationOutbox, sender: NotificationSender) -> None:
        self._outbox = outbox
        self._sender = sender
        self._lease_id = uuid4()
        self._unrecorded_result: tuple[list[int], Message | None] | None = None
        self._backoff_seconds = 0.0
        self._next_attempt_at = 0.0
        self._next_heartbeat_at = 0.0
        self._send_heartbeat()

    def dispatch_next(self) -> bool:
        """Send the next message that is due, and return True if there was one.

        Raises:
            UnavailableError: the destination or the database failed.
        """
        self._record_result()
        self._send_heartbeat()
        if time.monotonic() < self._next_attempt_at:
            return False
        sender = self._sender
        deliveries = self._outbox.lease_deliveries(sender.id, self._lease_id, sender.max_batch_size)
        if not deliveries:
            return False
        # After a failure one is sent alone, since the receiver may be rejecting only one of them.
        if len(deliveries) < MIN_DIGEST_SIZE or self._backoff_seconds:
            del deliveries[1:]
        numbers = [delivery.number for delivery in deliveries]
        try:
            sender.send_notifications([delivery.notification for delivery in deliveries])
        except UnavailableError as error:
            self._backoff_seconds = min(2 * self._backoff_seconds + 0.25, MAX_BACKOFF_SECONDS)
            self._next_attempt_at = time.monotonic() + self._backoff_seconds
            self._unrecorded_result = (numbers, error.message)
            self._record_result()
            message = make_message("{name}: {reason}", name=sender.name, reason=error.message)
            raise UnavailableError(message) from None
        self._backoff_seconds = 0
        self._unrecorded_result = (numbers, None)
        self._record_result()
        return True

    def _record_result(self) -> None:
        """The result is kept until the database has it, so an outage does not repeat a send."""
        if self._unrecorded_result:
            self._outbox.record_result(self._sender.id, self._lease_id, *self._unrecorded_result)
            self._unrecorded_result = None

    def _send_heartbeat(self) -> None:
        if time.monotonic() >= self._next_heartbeat_at:
            self._outbox.register_destination(self._sender.id, self._sender.name)
            self._next_heartbeat_at = time.monotonic() + HEARTBEAT_INTERVAL_SECONDS
