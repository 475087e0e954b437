"""Commits configuration changes, from a plan or directly from a proposal."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from gettext import NullTranslations
from uuid import UUID

from application.authorization import authorize
from application.plans.ownership import is_drafting_session
from application.plans.sanitization import sanitize_proposal
from application.plans.trial_checks import find_trial_refusal
from application.undo.service import UndoService
from domain.access.approval_policy import ApprovalRequiredError, check_approval_not_required
from domain.access.permissions import Actor, Permission
from domain.changes.change import Change
from domain.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    PlanExpiredError,
    PreconditionRequiredError,
)
from domain.messages import ENGLISH_TRANSLATIONS, make_message
from domain.model.markers import Risk
from domain.plans.plan import (
    Plan,
    PlanOutcome,
    check_confirmation_phrase,
    check_plan_open,
    make_plan_not_found_error,
    reassess_plan,
)
from domain.plans.proposal import Proposal, assess_proposal
from store.committer import CommitRequest
from store.state import StoreState
from store.store import Store

MAX_TRIAL_MINUTES = 7 * 24 * 60


class ChangeService:
    """Authorizes and commits changes to the PBX configuration."""

    def __init__(self, store: Store, undo: UndoService) -> None:
        self._commit_change = store.committer.commit_change
        self._plans = store.plans
        self._config_baselines = store.config_baselines
        self._secret_store = store.secret_store
        self._clock = store.clock
        self._undo = undo

    def apply_plan(
        self,
        actor: Actor,
        plan_id: UUID,
        confirmation: str | None = None,
        translations: NullTranslations = ENGLISH_TRANSLATIONS,
        trial_minutes: int | None = None,
    ) -> Change | None:
        """Commit the plan, repeating every check under the write lock.

        With `trial_minutes`, the change is reverted after that time unless it is kept. Return None
        if the plan has no edits. A `ConflictError` or `ForbiddenError` ends the plan as refused,
        except that one which needs approval stays open, to be submitted.

        Raises:
            NotFoundError: `actor` did not draft the plan in this session.
            ForbiddenError: `actor` may not apply the plan's risk, or an AI's plan.
            PlanExpiredError: the plan is past its expiry.
            ConflictError: the plan has ended, or is stale.
            InvalidInputError: `confirmation` is wrong, or the change cannot go on trial.
        """
        plan, draft_event = self._plans.load_plan(plan_id)

        def build_commit_request(state: StoreState, actor: Actor) -> CommitRequest:
            now = self._clock()
            outcome = self._plans.get_outcome(plan_id)
            _check_can_apply(plan.model_copy(update={"ending": outcome}), actor, now)
            if plan.edits:
                check_approval_not_required(state.configuration, plan.risk)
            check_confirmation_phrase(plan, confirmation, translations)
            decision = reassess_plan(plan, state.configuration).decision
            self._undo.check_scope(plan, state)
            if trial_minutes and (
                trial_refusal := find_trial_refusal(
                    plan.proposal, decision, state, self._secret_store
                )
            ):
                raise InvalidInputError(trial_refusal, field="trial_minutes")
            trial_until = now + timedelta(minutes=trial_minutes) if trial_minutes else None
            return CommitRequest(
                decision,
                plan.proposal.build_metadata(plan.risk, trial_until),
                draft_event=draft_event,
                confirmation=confirmation if plan.confirmation else None,
            )

        try:
            change = self._commit_change(actor, build_commit_request)
        except (ConflictError, ForbiddenError) as error:
            if not (plan.ending or isinstance(error, ApprovalRequiredError)):
                refused_outcome = PlanOutcome(
                    state="refused", at=self._clock(), actor=actor, why=error.message
                )
                self._plans.end_plan(plan_id, refused_outcome)
            raise
        if change is None and (config_file := plan.proposal.source.config_file):
            self._config_baselines.save_baseline(config_file, is_applied=True)
        return change

    def commit_proposal(
        self,
        actor: Actor,
        proposal: Proposal,
        passwords: Mapping[UUID, str] | None = None,
        max_risk: Risk = Risk.MEDIUM,
    ) -> Change | None:
        """Commit `proposal` without a plan. Return None if it changes nothing.

        Raises:
            ForbiddenError: the source is an AI, or `actor` may not apply the assessed risk.
            PreconditionRequiredError: the assessed risk is above `max_risk`.
        """
        if proposal.source.is_ai:
            raise ForbiddenError(
                make_message("Only a signed-in person can apply the assistant's plan.")
            )

        def build_commit_request(state: StoreState, actor: Actor) -> CommitRequest:
            authorize(actor, Permission.ADMINISTER if passwords else Permission.DRAFT)
            sanitized = sanitize_proposal(
                proposal, passwords or {}, state.configuration, self._secret_store, actor
            )
            assessment = assess_proposal(state.configuration, sanitized.proposal, self._clock())
            authorize(actor, Permission.DRAFT, assessment.risk)
            if assessment.decision.edits:
                check_approval_not_required(state.configuration, assessment.risk)
            if assessment.risk > max_risk:
                raise PreconditionRequiredError(
                    make_message(
                        "This change is risk {risk}. Add ?confirm=true, or draft it as a plan.",
                        risk=int(assessment.risk),
                    ),
                    field="confirm",
                    risk=int(assessment.risk),
                )
            return CommitRequest(
                assessment.decision,
                sanitized.proposal.build_metadata(assessment.risk),
                sanitized.secrets,
            )

        return self._commit_change(actor, build_commit_request)


def _check_can_apply(plan: Plan, actor: Actor, now: datetime) -> None:
    if not is_drafting_session(actor, plan):
        raise make_plan_not_found_error()
    if plan.proposal.source.is_ai and actor.via not in ("session", "host"):
        raise ForbiddenError(
            make_message("Only a signed-in person can apply the assistant's plan.")
        )
    authorize(actor, Permission.DRAFT, plan.risk)
    check_plan_open(plan)
    if now >= plan.expires_at:
        raise PlanExpiredError(make_message("This plan has expired. Draft it again."))
