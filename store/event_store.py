"""The `eventsourcing` application, which appends events to the log and reads them back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.persistence import (
    InfrastructureFactory,
    IntegrityError,
    Mapper,
    Notification,
    PersistenceError,
)
from eventsourcing.utils import Environment, EnvType
from psycopg.rows import args_row

from domain.changes.change import Change, ChangeHeader
from domain.changes.edits import Edit
from domain.errors import UnavailableError
from domain.messages import make_message
from store.database import Database, translate_disk_error
from store.events import (
    LEDGER_ID,
    ChangeCommitted,
    Event,
    ObjectEdited,
    TopicMapper,
    compute_digest,
    deserialize_event,
    serialize_event,
)
from store.postgres_recorder import RecorderFactory
from store.storage_quota import StorageQuota

NOTIFY_CHANNEL = "switchbook_events"
_LAST_CHANGE_SQL = f"""FROM switchbook_events
    WHERE originator_id = '{LEDGER_ID}' ORDER BY originator_version DESC LIMIT 1"""
HEAD_DIGEST_SQL = f"coalesce((SELECT encode(digest, 'hex') {_LAST_CHANGE_SQL}), '') AS head"
"""A select-list item for the last change's digest, which saves a `get_head` round trip."""
_READ_BATCH_SIZE = 5000
_COLUMNS = "originator_id, originator_version, topic, state, notification_id"


@dataclass(frozen=True)
class LogEntry:
    """A change, with the position and digest of its ledger event."""

    change: Change
    position: int
    digest: str
    previous_digest: str


class EventStore(Application[UUID]):
    """The append-only event log."""

    name = "switchbook"

    def __init__(self, database: Database) -> None:
        self.database = database
        self.quota = StorageQuota(database)
        super().__init__()

    def construct_env(self, name: str, env: EnvType | None = None) -> Environment:
        """Ignore environment variables: `PERSISTENCE_MODULE` could move the log into memory."""
        return Environment(name)

    def construct_factory(self, env: Environment) -> InfrastructureFactory[Any]:
        return RecorderFactory(self.database.parameters)

    def construct_mapper(self) -> Mapper[UUID]:
        return TopicMapper()

    def append_events(self, *events: Event) -> int | None:
        """Append `events` atomically. Return the last one's position, or None on a conflict.

        If the acknowledgement of a COMMIT is lost, the recorder retries and conflicts with its own
        insert. After any error this method therefore looks up the last event, which is unique.

        Raises:
            UnavailableError: the disk is full, or the outcome is unknown after an outage.
        """
        try:
            # `save` would first test each event against a protocol, which is slow.
            return self.events.put(events)[-1].notification.id
        except PersistenceError as error:
            last_event = serialize_event(events[-1])
            unknown_outcome_error = UnavailableError(
                make_message(
                    "The database was lost while saving. Check the history before trying again."
                ),
                outcome="unknown",
            )
            try:
                stored_events = self.read_stream(
                    events[-1].originator_id, last_event.originator_version
                )
            except UnavailableError:
                raise unknown_outcome_error from error
            if stored_events and stored_events[0].state == last_event.state:
                return stored_events[0].id
            if isinstance(error, IntegrityError):
                return None
            raise translate_disk_error(error.__cause__) or unknown_outcome_error from error

    def get_head(self) -> tuple[int, str]:
        """Return the number and digest of the last change, or `(0, "")` for an empty log."""
        row = self.database.fetch_one(f"SELECT originator_version, digest {_LAST_CHANGE_SQL}")
        return (row["originator_version"], row["digest"].hex()) if row else (0, "")

    def read_stream(self, originator_id: UUID, version: int | None = None) -> list[Notification]:
        """Return the stored events of `originator_id`: all of them, or only `version`."""
        rows = self.database.fetch_all(
            f"""SELECT {_COLUMNS} FROM switchbook_events
                WHERE originator_id = %s AND originator_version BETWEEN %s AND %s
                ORDER BY originator_version""",
            [originator_id, version or 1, version or 2**62],
            binary=True,
        )
        return [Notification(*row.values()) for row in rows]

    def read_header(self, number: int) -> ChangeHeader:
        """Return the header of change `number`, which must exist."""
        (stored,) = self.read_stream(LEDGER_ID, number)
        return ChangeCommitted.model_validate_json(stored.state).heading

    def read_edits(self, number: int) -> tuple[Edit, ...]:
        """Return the edits of change `number`, which must exist."""
        previous_position = self.read_stream(LEDGER_ID, number - 1)[0].id if number > 1 else 0
        return next(self.iter_entries(previous_position)).change.edits

    def iter_events(self, after: int = 0, topics: Sequence[str] = ()) -> Iterator[Notification]:
        """Yield the events of `topics`, or of all topics, after position `after`.

        Events are in commit order. Positions have gaps.
        """
        while True:
            with self.database.connection() as connection:
                cursor = connection.cursor(binary=True, row_factory=args_row(Notification))
                page = cursor.execute(
                    f"""SELECT {_COLUMNS} FROM switchbook_events
                        WHERE notification_id > %s AND (topic = ANY(%s) OR %s)
                        ORDER BY notification_id LIMIT {_READ_BATCH_SIZE}""",
                    [after, list(topics), not topics],
                    prepare=False,
                ).fetchall()
            yield from page
            if len(page) < _READ_BATCH_SIZE:
                return
            after = page[-1].id

    def iter_entries(self, after: int = 0) -> Iterator[LogEntry]:
        """Yield the changes after position `after`, with only the edits that the ledger lists."""
        edits = {}
        for stored in self.iter_events(after, [ObjectEdited.TOPIC, ChangeCommitted.TOPIC]):
            event = deserialize_event(stored)
            if isinstance(event, ObjectEdited):
                edits[event.originator_id, event.originator_version] = event.edit
            elif isinstance(event, ChangeCommitted):
                member_edits = (edits.get((id, version)) for id, version, _ in event.members)
                change = Change(**vars(event.heading), edits=tuple(filter(None, member_edits)))
                yield LogEntry(change, stored.id, compute_digest(stored), event.previous)
                edits = {}
