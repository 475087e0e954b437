"""The transitions that no person makes: a request commits, goes stale, is overdue or expires."""

import logging
from functools import partial
from uuid import UUID

from application.plans.trial_checks import find_trial_refusal
from application.undo.service import UndoService
from domain.access.approval_policy import ApprovalRequiredError
from domain.access.permissions import SYSTEM_ACTOR, Actor
from domain.changes.change import Change
from domain.changes.decision import Decision
from domain.errors import (
    ConflictError,
    InvalidInputError,
    LimitExceededError,
    SwitchbookError,
    UnauthenticatedError,
)
from domain.model.accounts import Account
from domain.plans.change_request import ChangeRequest, RequestAction
from domain.plans.request_checks import find_timeout, reassess_request
from projections.plans.requests import RequestProjection
from store.committer import CommitRequest
from store.request_repository import RequestStream
from store.state import StoreState
from store.store import Store
from store.trial_enforcement import check_request_leaves_trials_revertible

logger = logging.getLogger(__name__)

_STALE_ERRORS = (ApprovalRequiredError, ConflictError, InvalidInputError, LimitExceededError)


class RequestScheduler:
    """Any number of processes may run it: a request's stream accepts each transition once."""

    def __init__(self, store: Store, projection: RequestProjection, undo: UndoService) -> None:
        self._store = store
        self._projection = projection
        self._undo = undo
        self._checked_versions: dict[UUID, tuple[str, int]] = {}
        """The state's digest and the action count at which each open request was last valid."""

    def commit_due_requests(self) -> None:
        """Commit every request that is due, earliest first. A failure does not block the others."""
        now = self._store.clock()
        due_requests = sorted(
            (request.due_at, index, request)
            for index, request in enumerate(self._projection.list_open_requests())
            if request.due_at and request.due_at <= now
        )
        errors = []
        for _, _, request in due_requests:
            try:
                self.commit_request(request)
            except SwitchbookError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def commit_request(self, request: ChangeRequest) -> ChangeRequest:
        """Commit `request` as its author if it is due and valid. Return it in its new state."""
        try:
            build_commit_request = partial(self._build_commit_request, request.id)
            if change := self._store.committer.commit_change(request.author, build_commit_request):
                self._clear_sign_in_attempts(change)
        except UnauthenticatedError:
            pass  # The author was deleted or disabled, which the refresh below records.
        except _STALE_ERRORS as error:
            stream = self._store.requests.load_stream(request.id)
            if stream.request.is_open:
                self._store.requests.append_action(
                    stream.events[-1], self._build_stale_action(error)
                )
        return self.refresh_request(request.id)

    def refresh_open_requests(self) -> list[ChangeRequest]:
        """Record the transitions of all open requests, and return those that are still open."""
        listed_requests = self._projection.list_open_requests()
        state = self._store.state_cache.get_current_state() if listed_requests else None
        requests = [
            self.refresh_request(request.id)
            if state and self._find_transition(request, state)
            else request
            for request in listed_requests
        ]
        open_requests = {request.id: request for request in requests if request.is_open}
        self._checked_versions = {
            id: version
            for id, version in self._checked_versions.copy().items()
            if id in open_requests
        }
        return list(open_requests.values())

    def refresh_request(self, id: UUID) -> ChangeRequest:
        """Return request `id`, after recording that it is stale, overdue or expired, if it is.

        Raises:
            NotFoundError: there is no such request.
        """
        return self.refresh_stream(id).request

    def refresh_stream(self, id: UUID) -> RequestStream:
        """Return the stream of `refresh_request`, to append an action to.

        A request with a bad signature goes stale here, so nobody reviews a card that was tampered
        with.
        """
        while True:
            # The stream is read first. If the state already includes this request's own change,
            # the append conflicts with its `applied` event.
            stream = self._store.requests.load_stream(id)
            state = self._store.state_cache.get_current_state()
            action = self._find_tampering(stream) or self._find_transition(stream.request, state)
            if action is None:
                return stream
            if self._store.requests.append_action(stream.events[-1], action):
                logger.warning("Change request %s is %s. %s", id, action.type, action.why)

    def reassess_request(self, request: ChangeRequest, state: StoreState) -> Decision:
        """Return the decision that applies `request` to `state`.

        Raises:
            ConflictError: it differs from the card, or it could not be reverted as scheduled.
            ApprovalRequiredError: it has no second person, and would stop a trial from reverting.
        """
        decision = reassess_request(request, state.configuration)
        self._undo.check_scope(request.plan, state)
        check_request_leaves_trials_revertible(self._store.event_store, state, request, decision)
        if request.schedule.trial_minutes or request.schedule.ends_at:
            proposal = request.plan.proposal
            if refusal := find_trial_refusal(proposal, decision, state, self._store.secret_store):
                raise ConflictError(refusal)
        return decision

    def _clear_sign_in_attempts(self, change: Change) -> None:
        """Lift the rate limit of an account whose password `change` set, as a direct reset does."""
        for edit in change.edits:
            if edit.kind == Account.kind and "credential" in edit.after:
                self._store.sessions.clear_attempts(edit.name)

    def _find_tampering(self, stream: RequestStream) -> RequestAction | None:
        if stream.request.is_open:
            try:
                stream.check_signatures(self._store.keys.public_key)
            except ConflictError as error:
                return self._build_stale_action(error)
        return None

    def _find_transition(self, request: ChangeRequest, state: StoreState) -> RequestAction | None:
        if not request.is_open:
            return None
        now = self._store.clock()
        if timeout := find_timeout(request, now):
            return RequestAction(type=timeout.state, at=now, actor=SYSTEM_ACTOR, why=timeout.why)
        version = state.digest, len(request.actions)
        if self._checked_versions.get(request.id) != version:
            try:
                self.reassess_request(request, state)
            except _STALE_ERRORS as error:
                return self._build_stale_action(error)
            self._checked_versions[request.id] = version
        return None

    def _build_stale_action(self, error: SwitchbookError) -> RequestAction:
        return RequestAction(
            type="stale", at=self._store.clock(), actor=SYSTEM_ACTOR, why=error.message
        )

    def _build_commit_request(self, id: UUID, state: StoreState, _: Actor) -> CommitRequest:
        """The result is a no-op unless the request is due, as when another server committed it."""
        stream = self._store.requests.load_stream(id)
        request = stream.request
        now = self._store.clock()
        metadata = request.build_metadata(now)
        if request.due_at is None or now < request.due_at or find_timeout(request, now):
            return CommitRequest(Decision.make_noop(state.configuration), metadata)
        consent = request.find_action("scheduled", "approved", "overridden")
        return CommitRequest(
            self.reassess_request(request, state),
            metadata,
            confirmation=consent.typed if consent else None,
            request_stream=stream,
        )
