"""The stored events. Topics and schemas are a storage format: a new schema needs a new topic."""

from hashlib import sha256
from typing import Any, ClassVar
from uuid import UUID

from eventsourcing.domain import DomainEventProtocol
from eventsourcing.persistence import Mapper, StoredEvent

from domain.changes.change import ChangeHeader
from domain.changes.edits import Edit
from domain.errors import UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import make_message
from domain.plans.change_request import RequestAction
from domain.plans.plan import Plan, PlanOutcome

LEDGER_ID = UUID("1ed9e400-0000-4000-8000-000000000001")


class Event(FrozenModel):
    """Base class of stored events. An originator id and version identify one event."""

    TOPIC: ClassVar[str]

    originator_id: UUID
    originator_version: int


class ObjectEdited(Event):
    """One edit of a configuration object. Its version is the object's new revision."""

    TOPIC = "object.edited.v1"

    edit: Edit


class PlanDrafted(Event):
    """A new plan. Always version 1 of its stream."""

    TOPIC = "plan.drafted.v1"

    plan: Plan


class PlanEnded(Event):
    """A plan's outcome. Always version 2 of its stream, so a plan cannot end twice."""

    TOPIC = "plan.ended.v1"

    ending: PlanOutcome


class RequestUpdated(Event):
    """One action on a change request, in its plan's stream.

    The submission is version 2, so a submitted plan cannot also be applied or dismissed. Each
    action is signed, so that write access to the database is not enough to approve a request.
    """

    TOPIC = "request.updated.v1"

    action: RequestAction
    previous: str
    """The hash of the preceding event of the stream."""
    signature: str


class ChangeCommitted(Event):
    """The ledger event, appended after its members. Its version is the change number."""

    TOPIC = "change.committed.v1"

    heading: ChangeHeader
    members: tuple[tuple[UUID, int, str], ...]
    """The id, version and hash of each event that belongs to the change."""
    previous: str
    signature: str


EVENT_TYPES_BY_TOPIC: dict[str, type[Event]] = {
    event.TOPIC: event
    for event in (ObjectEdited, PlanDrafted, PlanEnded, RequestUpdated, ChangeCommitted)
}


def serialize_event(event: Event) -> StoredEvent:
    state = event.model_dump_json().encode()
    return StoredEvent(event.originator_id, event.originator_version, event.TOPIC, state)


def deserialize_event(stored: StoredEvent) -> Event:
    """Return the event that `stored` encodes.

    Raises:
        UnavailableError: the topic is unknown, so a newer release wrote the event.
    """
    if stored.topic not in EVENT_TYPES_BY_TOPIC:
        raise UnavailableError(
            make_message(
                "The log has an event ({topic}) from a newer Switchbook. Upgrade this program.",
                topic=stored.topic,
            )
        )
    return EVENT_TYPES_BY_TOPIC[stored.topic].model_validate_json(stored.state)


def compute_digest(ledger_event: StoredEvent) -> str:
    """Return the digest of a ledger event: its `digest` column, and the next one's `previous`."""
    return sha256(ledger_event.state).hexdigest()


class TopicMapper(Mapper[UUID]):
    """Maps events to JSON under fixed topics.

    The library's default mapper stores Python import paths and cannot encode nested pydantic
    models.
    """

    def __init__(self) -> None:
        """Take no transcoder: pydantic encodes the events."""

    def to_stored_event(self, domain_event: DomainEventProtocol[UUID]) -> StoredEvent:
        assert isinstance(domain_event, Event)
        return serialize_event(domain_event)

    def to_domain_event(self, stored_event: StoredEvent) -> Any:
        return deserialize_event(stored_event)
