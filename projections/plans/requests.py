"""Projects the state of each change request into a table, and keeps the open ones in memory."""

from uuid import UUID

from domain.plans.change_request import OPEN_STATES, ChangeRequest, RequestState
from projections.base import EVENT_BATCH_SIZE, Projection
from projections.pagination import MAX_CURSOR, Page
from store.database import Connection
from store.event_store import EventStore
from store.events import RequestUpdated
from store.hash_chain.signing import compute_member_hash
from store.request_repository import parse_request_stream

_UPSERT_SQL = """
    INSERT INTO change_requests AS request (position, id, state, digest)
    VALUES (%(position)s, %(id)s, coalesce(%(state)s, 'pending'), %(digest)s)
    ON CONFLICT (id) DO UPDATE
    SET state = coalesce(%(state)s, request.state), digest = %(digest)s"""
_OPEN_REQUESTS_SQL = f"""
    SELECT coalesce((
               SELECT max(notification_id) FROM switchbook_events
               WHERE topic = '{RequestUpdated.TOPIC}'
           ), 0) > coalesce((
               SELECT position FROM projection_positions WHERE name = 'requests'
           ), 0) AS is_behind,
           ARRAY(
               SELECT ARRAY[id::text, digest] FROM change_requests
               WHERE state IN {OPEN_STATES} ORDER BY position
           ) AS keys"""


class RequestProjection(Projection):
    """The `change_requests` table: one row per request, with the hash of its latest event."""

    name = "requests"
    tables = {"change_requests": "id"}  # noqa: RUF012

    def __init__(self, event_store: EventStore) -> None:
        super().__init__(event_store)
        self._open_requests_by_digest: dict[str, ChangeRequest | None] = {}

    def list_open_requests(self) -> list[ChangeRequest]:
        """Return the open requests, oldest first. It takes one query unless one has changed."""
        (row,) = self._event_store.database.fetch_all(_OPEN_REQUESTS_SQL)
        if row["is_behind"]:
            self.process_new_events()
            (row,) = self._event_store.database.fetch_all(_OPEN_REQUESTS_SQL)
        cached = self._open_requests_by_digest
        requests = {
            digest: cached.get(digest) or self._load_request(UUID(id)) for id, digest in row["keys"]
        }
        self._open_requests_by_digest = requests
        return [request for request in requests.values() if request and request.is_open]

    def search_requests(
        self, state: RequestState | None, after: int | None, limit: int
    ) -> Page[UUID]:
        """Return a page of the ids of all requests, or of those in `state`, newest first."""
        self.process_new_events()
        condition = "state = %(state)s" if state else "true"
        parameters = {"state": state}
        database = self._event_store.database
        rows = database.fetch_all(
            f"""SELECT position, id FROM change_requests
                WHERE {condition} AND position < %(after)s
                ORDER BY position DESC LIMIT %(limit)s""",
            parameters | {"after": after or MAX_CURSOR, "limit": limit + 1},
        )
        (total,) = database.fetch_all(
            f"SELECT count(*) FROM change_requests WHERE {condition}", parameters
        )
        next_cursor = str(rows[limit - 1]["position"]) if len(rows) > limit else None
        return Page([row["id"] for row in rows[:limit]], total["count"], next_cursor)

    def _load_request(self, id: UUID) -> ChangeRequest | None:
        stream = parse_request_stream(self._event_store.read_stream(id))
        return stream.request if stream else None

    def _project_batch(self, connection: Connection, after: int, through: int) -> int:
        rows = []
        position = through
        for notification in self._event_store.iter_events(after, [RequestUpdated.TOPIC]):
            if notification.id > through:
                break
            event = RequestUpdated.model_validate_json(notification.state)
            rows.append(
                {
                    "position": notification.id,
                    "id": event.originator_id,
                    "state": event.action.next_state,
                    "digest": compute_member_hash(notification),
                }
            )
            if len(rows) >= EVENT_BATCH_SIZE:
                position = notification.id
                break
        connection.cursor().executemany(_UPSERT_SQL, rows)
        return position
