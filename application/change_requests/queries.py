"""Authorized queries of change requests: the list, the inbox, and one request's card."""

from dataclasses import dataclass, replace
from uuid import UUID

from application.authorization import authorize
from application.change_requests import reviewers
from application.change_requests.scheduler import RequestScheduler
from application.plans.ownership import can_read_plan, is_plan_owner
from domain.access.approval_policy import is_approval_required
from domain.access.permissions import Actor, Permission
from domain.plans.change_request import ChangeRequest, RequestState
from projections.pagination import DEFAULT_PAGE_SIZE, Page
from projections.plans.requests import RequestProjection
from store.store import Store


@dataclass(frozen=True)
class RequestCard:
    """A request, and what one actor may do with it now."""

    request: ChangeRequest
    is_author: bool
    can_approve: bool
    can_reject: bool
    can_override: bool


def redact_assistant_request(request: ChangeRequest, reader: Actor) -> ChangeRequest:
    """Remove what the author asked the assistant, unless `reader` may read that conversation."""
    plan = request.plan
    if plan.proposal.source.request is None or can_read_plan(reader, plan):
        return request
    source = plan.proposal.source.model_copy(update={"request": None})
    proposal = plan.proposal.model_copy(update={"source": source})
    return replace(request, plan=plan.model_copy(update={"proposal": proposal}))


class ChangeRequestQueries:
    """Reads requests. Whoever may read the history may read all of them.

    An open request is checked against the current state first, so a stale one is never shown as
    pending or approved.
    """

    def __init__(
        self, store: Store, projection: RequestProjection, scheduler: RequestScheduler
    ) -> None:
        self._store = store
        self._projection = projection
        self._scheduler = scheduler

    def get_request(self, actor: Actor, id: UUID) -> ChangeRequest:
        """Return request `id`, or raise `NotFoundError`."""
        authorize(actor, Permission.READ_HISTORY)
        return redact_assistant_request(self._scheduler.refresh_request(id), actor)

    def list_requests(
        self,
        actor: Actor,
        state: RequestState | None = None,
        after: int | None = None,
        limit: int = DEFAULT_PAGE_SIZE,
    ) -> Page[ChangeRequest]:
        """Return a page of all requests, or of those in `state`, newest first."""
        authorize(actor, Permission.READ_HISTORY)
        open_requests = {request.id: request for request in self._scheduler.refresh_open_requests()}
        page = self._projection.search_requests(state, after, limit)
        requests = (
            open_requests.get(id) or self._store.requests.load_stream(id).request
            for id in page.items
        )
        redacted = [redact_assistant_request(request, actor) for request in requests]
        return Page(redacted, page.total, page.next)

    def list_inbox(self, actor: Actor) -> list[ChangeRequest]:
        """Return the requests that wait for an approval which `actor` can give, oldest first."""
        authorize(actor, Permission.READ_HISTORY)
        return [
            redact_assistant_request(request, actor)
            for request in self._scheduler.refresh_open_requests()
            if self._can_approve(actor, request)
        ]

    def count_inbox(self, actor: Actor) -> int:
        """Return the size of `list_inbox` without reassessing, for display on every page."""
        authorize(actor, Permission.READ_HISTORY)
        open_requests = self._projection.list_open_requests()
        return sum(self._can_approve(actor, request) for request in open_requests)

    def build_card(self, actor: Actor, request: ChangeRequest) -> RequestCard:
        authorize(actor, Permission.READ_HISTORY)
        configuration = self._store.state_cache.cached_state.configuration
        is_author = is_plan_owner(actor, request.plan)
        can_approve = self._can_approve(actor, request)
        return RequestCard(
            request=request,
            is_author=is_author,
            can_approve=can_approve,
            can_reject=request.is_open
            and not is_author
            and reviewers.is_permitted(
                reviewers.authorize_rejection, actor, request, configuration
            ),
            can_override=request.state == "pending"
            and not (can_approve or request.schedule.scheduled_at)
            and is_approval_required(configuration, request.plan.risk)
            and reviewers.is_permitted(reviewers.authorize_override, actor, request, configuration),
        )

    def _can_approve(self, actor: Actor, request: ChangeRequest) -> bool:
        configuration = self._store.state_cache.cached_state.configuration
        return request.state in ("pending", "overdue") and reviewers.is_permitted(
            reviewers.authorize_approval, actor, request, configuration
        )
