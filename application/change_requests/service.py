"""What people do with change requests: submit, comment, approve, reject, withdraw and override."""

from collections.abc import Callable
from gettext import NullTranslations
from uuid import UUID

from application.access_change import AccessChange
from application.authorization import authorize
from application.change_requests import reviewers
from application.change_requests.notifications import RequestNotifier
from application.change_requests.queries import redact_assistant_request
from application.change_requests.scheduler import RequestScheduler
from application.change_requests.submission import (
    SubmitOptions,
    build_schedule,
    build_submission,
    can_apply_alone,
)
from application.plans.ownership import is_drafting_session, is_plan_owner
from application.plans.service import PlanService
from application.plans.trial_checks import find_trial_refusal
from application.redraft import RedraftService
from domain.access.permissions import Actor, Permission
from domain.changes.change import ChangeSource
from domain.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    LimitExceededError,
    PlanExpiredError,
)
from domain.messages import ENGLISH_TRANSLATIONS, make_message
from domain.model.values import MultilineText
from domain.plans.change_request import ActionType, ChangeRequest, RequestAction
from domain.plans.plan import (
    Plan,
    check_confirmation_phrase,
    check_plan_open,
    make_plan_not_found_error,
    reassess_plan,
)
from domain.plans.request_checks import check_request_open, check_revisions_unchanged
from domain.validation import parse_value
from store.principals import list_linked_accounts, refresh_actor_role
from store.session_passwords import include_session_password
from store.store import Store

MAX_OPEN_REQUESTS_PER_AUTHOR = 100
MAX_COMMENTS_PER_REQUEST = 200

ActionBuilder = Callable[[ChangeRequest, Actor], RequestAction]


class ChangeRequestService:
    """Submits plans for review, and commits them once approved and due.

    Each action on an existing request raises `NotFoundError` if there is no such request,
    `ForbiddenError` if the actor may not take it, and `ConflictError` if the request has ended.
    """

    def __init__(
        self,
        store: Store,
        plans: PlanService,
        redrafts: RedraftService,
        scheduler: RequestScheduler,
        notifier: RequestNotifier,
    ) -> None:
        self._store = store
        self._plans = plans
        self._redrafts = redrafts
        self._scheduler = scheduler
        self._notifier = notifier

    def submit_plan(
        self,
        actor: Actor,
        plan_id: UUID,
        options: SubmitOptions | None = None,
        translations: NullTranslations = ENGLISH_TRANSLATIONS,
    ) -> ChangeRequest:
        """Turn the plan into a change request with the same id.

        It is `approved` if it is scheduled by someone who could apply it alone, else `pending`.

        Raises:
            NotFoundError: `actor` did not draft the plan in this session.
            PlanExpiredError: the plan is past its expiry.
            ConflictError: the plan has ended, is stale, or changes nothing.
            ApprovalRequiredError: it is scheduled alone, and would stop a trial from reverting.
            InvalidInputError: a time or the confirmation is wrong, or it cannot go on trial.
            LimitExceededError: `actor` has `MAX_OPEN_REQUESTS_PER_AUTHOR` open requests.
        """
        options = options or SubmitOptions()
        plan, draft_event = self._store.plans.load_plan(plan_id)
        state = self._store.state_cache.get_current_state()
        configuration = state.configuration
        actor = refresh_actor_role(actor, configuration)
        now = self._store.clock()
        self._check_can_submit(actor, plan)
        schedule = build_schedule(options, configuration.settings.time_zone, now)
        check_revisions_unchanged(plan, configuration)
        decision = reassess_plan(plan, configuration).decision
        if (schedule.trial_minutes or schedule.ends_at) and (
            refusal := find_trial_refusal(plan.proposal, decision, state, self._store.secret_store)
        ):
            field = "trial_minutes" if schedule.trial_minutes else "ends_at"
            raise InvalidInputError(refusal, field=field)
        linked_accounts = list_linked_accounts(self._store.event_store, configuration, actor)
        submission = build_submission(plan, schedule, configuration, linked_accounts)
        is_self_scheduled = (
            schedule.scheduled_at
            and not options.review
            and can_apply_alone(actor, plan, submission.risk, configuration)
        )
        action = RequestAction(
            type="scheduled" if is_self_scheduled else "submitted",
            at=now,
            actor=actor,
            comment=self._sanitize_text(actor, options.comment, "comment"),
            typed=options.confirmation if is_self_scheduled and submission.confirmation else None,
            submission=submission,
        )
        request = ChangeRequest.from_plan(plan, action)
        if is_self_scheduled:
            check_confirmation_phrase(request.plan, options.confirmation, translations)
        self._scheduler.reassess_request(request, state)
        if not self._store.requests.append_action(draft_event, action):
            check_plan_open(self._store.plans.load_plan(plan_id)[0])
        return request

    def submit_access_change(
        self, actor: Actor, source: ChangeSource, change: AccessChange
    ) -> ChangeRequest:
        """Submit a change of an account or token, which is otherwise committed without a plan."""
        change.reject_secrets(actor)
        plan = self._plans.draft_access_plan(
            actor, change.build_proposal(source), change.credentials
        )
        return self.submit_plan(actor, plan.id)

    def approve_request(
        self,
        actor: Actor,
        id: UUID,
        confirmation: str | None = None,
        comment: str = "",
        translations: NullTranslations = ENGLISH_TRANSLATIONS,
    ) -> ChangeRequest:
        """Record `actor`'s approval, and commit the request unless its time is still to come.

        Approving an overdue request commits it now.

        Raises:
            ForbiddenError: `actor` is the author or a token, or may not apply the risk level.
            ConflictError: the request is already approved, or is stale.
            InvalidInputError: `confirmation` is wrong.
        """

        def build_approval(request: ChangeRequest, actor: Actor) -> RequestAction:
            if request.state == "approved":
                raise ConflictError(make_message("This request is already approved."))
            typed = _accept_phrase(request, confirmation, translations)
            action_type: ActionType = "released" if request.state == "overdue" else "approved"
            return self._build_action(action_type, actor, comment, typed)

        request = self._append_action(actor, id, reviewers.authorize_approval, build_approval)
        return redact_assistant_request(self._commit_if_due(request), actor)

    def override_approval(
        self,
        actor: Actor,
        id: UUID,
        reason: str,
        confirmation: str | None = None,
        translations: NullTranslations = ENGLISH_TRANSLATIONS,
    ) -> ChangeRequest:
        """Commit a pending request without a second person, raise an alert, and mark the change.

        Raises:
            ForbiddenError: `actor` is not an admin, or is a token.
            ConflictError: the request is scheduled, or is stale.
            InvalidInputError: `reason` is empty, or `confirmation` is wrong.
        """

        def build_override(request: ChangeRequest, actor: Actor) -> RequestAction:
            if request.schedule.scheduled_at or request.state != "pending":
                raise ConflictError(
                    make_message(
                        "Only a pending request without a scheduled time can be overridden. "
                        "Withdraw this one, and draft it again."
                    )
                )
            if not (text := self._sanitize_text(actor, reason, "reason")):
                raise InvalidInputError(make_message("This is required."), field="reason")
            typed = _accept_phrase(request, confirmation, translations)
            return self._build_action("overridden", actor, text, typed)

        request = self._append_action(actor, id, reviewers.authorize_override, build_override)
        request = self._commit_if_due(request)
        self._notifier.process_new_events()
        return request

    def reject_request(self, actor: Actor, id: UUID, comment: str = "") -> ChangeRequest:
        """End the request. Any person who may apply its risk can, even after its approval."""
        return self._append_action(
            actor,
            id,
            reviewers.authorize_rejection,
            lambda _, actor: self._build_action("rejected", actor, comment),
        )

    def withdraw_request(self, actor: Actor, id: UUID, comment: str = "") -> ChangeRequest:
        """End `actor`'s own request."""
        return self._append_action(
            actor,
            id,
            reviewers.authorize_withdrawal,
            lambda _, actor: self._build_action("withdrawn", actor, comment),
        )

    def add_comment(self, actor: Actor, id: UUID, comment: str) -> ChangeRequest:
        """Add `comment` to an open request. Known secrets in it are redacted."""

        def build_comment(request: ChangeRequest, actor: Actor) -> RequestAction:
            comment_count = sum(action.type == "commented" for action in request.actions)
            if comment_count >= MAX_COMMENTS_PER_REQUEST:
                raise LimitExceededError(
                    make_message(
                        "A request can have at most {limit} comments.",
                        limit=MAX_COMMENTS_PER_REQUEST,
                    )
                )
            action = self._build_action("commented", actor, comment)
            if not action.comment:
                raise InvalidInputError(make_message("This is required."), field="comment")
            return action

        return self._append_action(actor, id, reviewers.authorize_comment, build_comment)

    def redraft_request(self, actor: Actor, id: UUID) -> Plan:
        """Return a new plan for `actor`'s unapplied request, with its differences from that one.

        Raises:
            ConflictError: the request is open or applied, or a later change prevents a redraft.
        """
        authorize(actor, Permission.DRAFT)
        if not is_plan_owner(actor, self._scheduler.refresh_request(id).plan):
            raise ForbiddenError(make_message("Only its author can draft a request again."))
        return self._redrafts.redraft_plan(actor, id)

    def _check_can_submit(self, actor: Actor, plan: Plan) -> None:
        if not is_drafting_session(actor, plan):
            raise make_plan_not_found_error()
        authorize(actor, Permission.DRAFT)
        if actor.role != plan.owner.role:
            raise ConflictError(make_message("Your role has changed since. Draft this plan again."))
        check_plan_open(plan)
        if self._store.clock() >= plan.expires_at:
            raise PlanExpiredError(make_message("This plan has expired. Draft it again."))
        if not plan.edits:
            raise ConflictError(make_message("This plan changes nothing, so it needs no review."))
        open_requests = self._scheduler.refresh_open_requests()
        own_count = sum(request.author.is_same_user(actor) for request in open_requests)
        if own_count >= MAX_OPEN_REQUESTS_PER_AUTHOR:
            raise LimitExceededError(
                make_message(
                    "You already have {limit} open change requests. Withdraw some.",
                    limit=MAX_OPEN_REQUESTS_PER_AUTHOR,
                )
            )

    def _append_action(
        self,
        actor: Actor,
        id: UUID,
        authorizer: reviewers.RequestAuthorizer,
        build_action: ActionBuilder,
    ) -> ChangeRequest:
        """Append the result of `build_action`, which is called again after a concurrent action."""
        authorize(actor, Permission.DRAFT)
        while True:
            stream = self._scheduler.refresh_stream(id)
            configuration = self._store.state_cache.get_current_state().configuration
            actor = refresh_actor_role(actor, configuration)
            authorizer(actor, stream.request, configuration)
            check_request_open(stream.request)
            action = build_action(stream.request, actor)
            if self._store.requests.append_action(stream.events[-1], action):
                return redact_assistant_request(stream.request.with_action(action), actor)

    def _commit_if_due(self, request: ChangeRequest) -> ChangeRequest:
        if request.due_at is None or self._store.clock() < request.due_at:
            return request
        request = self._scheduler.commit_request(request)
        if request.state != "applied":
            check_request_open(request)
        return request

    def _build_action(
        self, action_type: ActionType, actor: Actor, comment: str, typed: str | None = None
    ) -> RequestAction:
        return RequestAction(
            type=action_type,
            at=self._store.clock(),
            actor=actor,
            comment=self._sanitize_text(actor, comment, "comment"),
            typed=typed,
        )

    def _sanitize_text(self, actor: Actor, text: str, field: str) -> str:
        text = parse_value(MultilineText, text, field)
        search = include_session_password(self._store.secret_store.get_search(), actor)
        return search.redact_text(text)


def _accept_phrase(
    request: ChangeRequest, confirmation: str | None, translations: NullTranslations
) -> str | None:
    """Check `confirmation`, and return it for the log unless the request has no phrase."""
    check_confirmation_phrase(request.plan, confirmation, translations)
    return confirmation if request.plan.confirmation else None
