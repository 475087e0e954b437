"""Stores change requests as signed events in their plan's stream. It checks no permission."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from uuid import UUID

from eventsourcing.persistence import StoredEvent

from domain.errors import ConflictError
from domain.messages import make_message
from domain.plans.change_request import ChangeRequest, RequestAction, make_request_not_found_error
from store.event_store import EventStore
from store.events import PlanDrafted, RequestUpdated, deserialize_event, serialize_event
from store.hash_chain.signing import compute_member_hash, is_signed_successor, sign_event
from store.keys import StoreKeys


@dataclass(frozen=True)
class RequestStream:
    """A change request and the events that it was read from, starting with the plan's draft."""

    request: ChangeRequest
    events: tuple[StoredEvent, ...]

    def check_signatures(self, public_key: bytes) -> None:
        """Raise `ConflictError` unless every action is signed, and covers the event before it."""
        if not all(
            is_signed_successor(event, compute_member_hash(previous), public_key)
            for previous, event in pairwise(self.events)
        ):
            raise ConflictError(make_message("The log is damaged. Run `switchbook audit verify`."))


def parse_request_stream(events: Sequence[StoredEvent]) -> RequestStream | None:
    """Return the request in a plan's stream of `events`, or None if it was not submitted."""
    if len(events) < 2 or events[1].topic != RequestUpdated.TOPIC:
        return None
    draft, *updates = map(deserialize_event, events)
    assert isinstance(draft, PlanDrafted)
    submit_action, *actions = (
        event.action for event in updates if isinstance(event, RequestUpdated)
    )
    request = ChangeRequest.from_plan(draft.plan, submit_action)
    for action in actions:
        request = request.with_action(action)
    return RequestStream(request, tuple(events))


def build_request_event(
    previous: StoredEvent, action: RequestAction, keys: StoreKeys
) -> RequestUpdated:
    """Return the signed event that records `action` directly after the `previous` event."""
    assert isinstance(previous.originator_id, UUID)
    unsigned = RequestUpdated(
        originator_id=previous.originator_id,
        originator_version=previous.originator_version + 1,
        action=action,
        previous=compute_member_hash(previous),
        signature="",
    )
    return sign_event(unsigned, keys)


class RequestRepository:
    """Reads requests and appends their actions, with optimistic concurrency on the stream."""

    def __init__(self, event_store: EventStore, keys: StoreKeys) -> None:
        self._event_store = event_store
        self._keys = keys

    def load_stream(self, id: UUID) -> RequestStream:
        """Return request `id`, or raise `NotFoundError`."""
        # The version 2 lookup avoids reading the whole stream of an object's id.
        is_request = any(
            event.topic == RequestUpdated.TOPIC for event in self._event_store.read_stream(id, 2)
        )
        stream = parse_request_stream(self._event_store.read_stream(id)) if is_request else None
        if stream is None:
            raise make_request_not_found_error()
        return stream

    def append_action(self, previous: StoredEvent, action: RequestAction) -> bool:
        """Append `action` after the `previous` event. Return False if another event is there."""
        event = build_request_event(previous, action, self._keys)
        byte_count = len(serialize_event(event).state)
        self._event_store.quota.charge_bytes(action.actor.id, byte_count, action.at)
        return self._event_store.append_events(event) is not None
