"""Stores plans and their outcomes as events. It checks no permission."""

from uuid import UUID

from eventsourcing.persistence import StoredEvent

from domain.plans.plan import Plan, PlanOutcome, make_plan_not_found_error
from store.event_store import EventStore
from store.events import PlanDrafted, PlanEnded, RequestUpdated, deserialize_event
from store.request_repository import parse_request_stream


class PlanRepository:
    """Reads and ends plans. Version 1 of a plan's stream is its draft, version 2 its outcome."""

    def __init__(self, event_store: EventStore) -> None:
        self._event_store = event_store

    def end_plan(self, id: UUID, outcome: PlanOutcome) -> None:
        """Record `outcome` for plan `id`, unless the plan has already ended."""
        self._event_store.append_events(
            PlanEnded(originator_id=id, originator_version=2, ending=outcome)
        )

    def load_plan(self, id: UUID) -> tuple[Plan, StoredEvent]:
        """Return plan `id` and its stored draft event, regardless of its owner.

        A submitted plan has the card of its change request.

        Raises:
            NotFoundError: there is no such plan.
        """
        stored_events = self._event_store.read_stream(id, 1)
        event = stored_events and deserialize_event(stored_events[0])
        if not isinstance(event, PlanDrafted):
            raise make_plan_not_found_error()
        outcome = self.get_outcome(id)
        if outcome and outcome.state == "submitted":
            stream = parse_request_stream(self._event_store.read_stream(id))
            assert stream is not None
            return stream.request.plan, stored_events[0]
        return event.plan.model_copy(update={"ending": outcome}), stored_events[0]

    def get_outcome(self, id: UUID) -> PlanOutcome | None:
        """Return how plan `id` ended. It is `submitted` even if its request has been applied."""
        stored_events = self._event_store.read_stream(id, 2)
        event = stored_events and deserialize_event(stored_events[0])
        if isinstance(event, RequestUpdated):
            return event.action.to_plan_outcome()
        return event.ending if isinstance(event, PlanEnded) else None
