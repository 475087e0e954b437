"""The only code path that appends a change to the event log."""

import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from eventsourcing.persistence import StoredEvent

from domain.access.permissions import Actor
from domain.assertions.enforcement import check_route_assertions
from domain.changes.change import Change, ChangeHeader, ChangeMetadata, ChangeNote, ChangeSource
from domain.changes.decision import Decision, make_duplicate_id_error
from domain.errors import UnavailableError
from domain.messages import make_message
from domain.model.markers import Risk
from domain.plans.change_request import RequestAction
from domain.plans.plan import PlanOutcome
from store.approval_enforcement import check_reviewed_change, check_unreviewed_change
from store.clock import Clock
from store.event_store import EventStore, LogEntry
from store.events import Event, ObjectEdited, PlanEnded, compute_digest, serialize_event
from store.hash_chain.signing import sign_change
from store.keys import StoreKeys
from store.principals import refresh_actor_role
from store.request_repository import RequestStream, build_request_event
from store.secret_store import SecretStore
from store.state import StoreState
from store.state_cache import StateCache
from store.writer_priority_lock import WriterPriorityLock

COMMIT_TIMEOUT_SECONDS = 30
_PRIORITY_LOCK_DELAY_SECONDS = 0.2
"""A writer that still has version conflicts after this long acquires the priority lock."""


@dataclass(frozen=True)
class CommitRequest:
    """The edits, metadata and secrets to commit, decided against one state."""

    decision: Decision
    metadata: ChangeMetadata
    secrets: Mapping[UUID, str] = field(default_factory=dict)
    draft_event: StoredEvent | None = None
    """The stored draft of the plan that is being applied."""
    confirmation: str | None = None
    request_stream: RequestStream | None = None
    """The approved change request that is being applied. It replaces `draft_event`."""


CommitRequestBuilder = Callable[[StoreState, Actor], CommitRequest]


class Committer:
    """Signs and appends changes, with optimistic concurrency on the ledger's version."""

    def __init__(
        self,
        event_store: EventStore,
        state_cache: StateCache,
        secret_store: SecretStore,
        keys: StoreKeys,
        clock: Clock,
    ) -> None:
        self._event_store = event_store
        self._state_cache = state_cache
        self._secret_store = secret_store
        self._keys = keys
        self._clock = clock
        self._commit_lock = threading.Lock()
        self.duration_observers: list[Callable[[float], object]] = []
        """Callbacks that receive the duration of each commit, in seconds."""

    def commit_change(self, actor: Actor, build_request: CommitRequestBuilder) -> Change | None:
        """Commit the result of `build_request`, and return the change, or None for a no-op.

        `build_request` receives the current state and `actor` with its current role. Two writers
        cannot both append the next ledger version: after a conflict, `build_request` is called
        again on the new state, so its checks hold for the state that the change follows.

        Raises:
            ApprovalRequiredError: the approval policy requires a change request.
            AssertionViolationError: the change breaks a route assertion.
            ConflictError: the change request is not approved for exactly this change.
            UnavailableError: conflicts continued for `COMMIT_TIMEOUT_SECONDS`, or the database
                failed.
        """
        start_time = time.monotonic()
        conflicted_version = None
        with closing(
            WriterPriorityLock(self._event_store.database, COMMIT_TIMEOUT_SECONDS)
        ) as priority_lock:
            while time.monotonic() < start_time + COMMIT_TIMEOUT_SECONDS:
                self._state_cache.get_state_at_head(priority_lock.wait_until_available())
                with self._commit_lock:
                    state = self._state_cache.cached_state
                    current_actor = refresh_actor_role(actor, state.configuration)
                    request = build_request(state, current_actor)
                    if not (request.decision.edits or request.metadata.note):
                        return None
                    self._enforce_approval_policy(state, current_actor, request)
                    check_route_assertions(request.decision, self._clock())
                    if change := self._append_change(state, current_actor, request):
                        for observer in self.duration_observers:
                            observer(time.monotonic() - start_time)
                        return change
                    stream = request.request_stream
                    version = state.digest, len(stream.events) if stream else 0
                    if version == conflicted_version:
                        # The head did not move, so a new object's id is a plan's or the ledger's.
                        raise make_duplicate_id_error()
                    conflicted_version = version
                if time.monotonic() > start_time + _PRIORITY_LOCK_DELAY_SECONDS:
                    priority_lock.acquire()
                time.sleep(random.uniform(0, 0.005))
        raise UnavailableError(
            make_message(
                "The commit timed out on concurrent changes. Nothing was changed; try again."
            )
        )

    def commit_note(self, actor: Actor, source: ChangeSource, note: ChangeNote) -> Change:
        """Commit a change that holds `note` and no edits. The caller has authorized `actor`."""
        metadata = ChangeMetadata(source=source, risk=Risk.LOW, note=note)
        change = self.commit_change(
            actor, lambda state, _: CommitRequest(Decision.make_noop(state.configuration), metadata)
        )
        assert change is not None
        return change

    def _enforce_approval_policy(
        self, state: StoreState, actor: Actor, request: CommitRequest
    ) -> None:
        decision, metadata = request.decision, request.metadata
        if stream := request.request_stream:
            public_key, now = self._keys.public_key, self._clock()
            check_reviewed_change(
                self._event_store, state, stream, decision, metadata, public_key, now
            )
        else:
            check_unreviewed_change(self._event_store, state, actor, decision, metadata)

    def _append_change(
        self, state: StoreState, actor: Actor, request: CommitRequest
    ) -> Change | None:
        """Return the appended change, or None on a version conflict."""
        header = ChangeHeader(
            number=state.number + 1,
            id=uuid4(),
            at=self._clock(),
            actor=actor,
            **vars(request.metadata),
        )
        edits = request.decision.edits
        events: list[Event] = [
            ObjectEdited(originator_id=edit.id, originator_version=edit.revision, edit=edit)
            for edit in edits
        ]
        draft_events = []
        if stream := request.request_stream:
            draft_events = list(stream.events)
            action = RequestAction(
                type="applied",
                at=header.at,
                actor=actor,
                change=header.number,
                typed=request.confirmation,
            )
            events.append(build_request_event(stream.events[-1], action, self._keys))
        elif request.draft_event and (plan_id := header.source.plan):
            draft_events = [request.draft_event]
            outcome = PlanOutcome(
                state="applied",
                at=header.at,
                actor=actor,
                change=header.number,
                typed=request.confirmation,
            )
            events.append(PlanEnded(originator_id=plan_id, originator_version=2, ending=outcome))
        member_events = [serialize_event(event) for event in events]
        ledger_event = sign_change(
            header, [*draft_events, *member_events], state.digest, self._keys
        )
        stored_ledger_event = serialize_event(ledger_event)
        byte_count = sum(len(stored.state) for stored in (*member_events, stored_ledger_event))
        self._event_store.quota.charge_bytes(actor.id, byte_count, header.at)

        def append_entry() -> LogEntry | None:
            if (position := self._event_store.append_events(*events, ledger_event)) is None:
                return None
            change = Change(**vars(header), edits=edits)
            return LogEntry(change, position, compute_digest(stored_ledger_event), state.digest)

        self._secret_store.save_secrets(request.secrets)
        entry = self._state_cache.apply_local_commit(append_entry, request.decision.after)
        return entry.change if entry else None
