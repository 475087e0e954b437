"""Delivers each change to the webhook, in order and at least once.

It follows the log like a projection, so no commit waits for it.
"""

from itertools import islice

import psycopg

from api.monitoring.webhook_client import WebhookClient
from api.views.common import ViewBuilder
from application.history.queries import MAX_LISTED_EDITS
from domain.changes.cards import count_operations
from domain.messages import ENGLISH_TRANSLATIONS
from projections.history.changes import ListedChange
from store.database import Connection, make_unreachable_error
from store.store import Store

_ADVISORY_LOCK_ID = 0x5B00D
_BATCH_SIZE = 100


class WebhookDispatcher:
    """Sends events while it holds an advisory lock, so only one server sends.

    The position is saved on the connection that holds the lock, so a sender that loses the lock
    stops.
    """

    def __init__(self, store: Store, client: WebhookClient) -> None:
        self._store = store
        self._client = client
        self._connection: Connection | None = None
        self._is_sender = False
        state = store.state_cache.get_current_state()
        store.database.fetch_all(
            "INSERT INTO webhook_position VALUES (true, %s, %s) ON CONFLICT DO NOTHING",
            [state.number, state.position],
        )

    def dispatch_batch(self) -> bool:
        """Send one batch of changes. Return True if more may be pending."""
        try:
            if self._connection is None or self._connection.closed:
                self._connection = self._store.database.connect()
                self._is_sender = False
            if not self._is_sender:
                (row,) = self._connection.execute(
                    "SELECT pg_try_advisory_lock(%s) AS is_acquired", [_ADVISORY_LOCK_ID]
                )
                self._is_sender = bool(row["is_acquired"])
                return self._is_sender
            return self._send_changes(self._connection) == _BATCH_SIZE
        except psycopg.OperationalError as error:
            raise make_unreachable_error() from error

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _send_changes(self, connection: Connection) -> int:
        store = self._store
        (checkpoint,) = connection.execute("SELECT position FROM webhook_position")
        entries = list(islice(store.event_store.iter_entries(checkpoint["position"]), _BATCH_SIZE))
        views = ViewBuilder(
            store.state_cache.cached_state.configuration, ENGLISH_TRANSLATIONS, store.clock()
        )
        for entry in entries:
            change = entry.change
            truncated_fields = {
                "edits": change.edits[:MAX_LISTED_EDITS],
                "edit_count": len(change.edits),
            }
            listed_change = ListedChange(
                **dict(change) | truncated_fields, truncated_counts=count_operations(change.edits)
            )
            data = views.build_change_view(listed_change, live=False).model_dump(
                mode="json", exclude={"live"}
            )
            self._client.send_event(change.id, "change.committed", change.at, data)
            connection.execute(
                "UPDATE webhook_position SET change = %s, position = %s",
                [change.number, entry.position],
            )
        return len(entries)
