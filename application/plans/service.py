"""Drafting, reading and dismissing plans. Nothing here can commit a change."""

from collections.abc import Mapping
from functools import lru_cache
from uuid import UUID, uuid4

from application.authorization import authorize
from application.plans.ownership import can_read_plan, is_plan_owner
from application.plans.sanitization import sanitize_proposal
from application.plans.trial_checks import find_trial_refusal
from domain.access.permissions import Actor, Permission
from domain.changes.edits import Edit
from domain.effects import compute_effects
from domain.errors import ForbiddenError
from domain.messages import make_message
from domain.model.markers import Risk
from domain.plans.change_request import ChangeRequest
from domain.plans.plan import (
    Plan,
    PlanOutcome,
    check_plan_open,
    make_plan,
    make_plan_not_found_error,
)
from domain.plans.plan_differences import list_plan_differences
from domain.plans.proposal import Proposal, assess_proposal
from domain.plans.request_checks import replace_request_warnings
from domain.revert.trial_warnings import replace_trial_warnings
from projections.plans.requests import RequestProjection
from store.events import LEDGER_ID, PlanDrafted, compute_digest, serialize_event
from store.principals import refresh_actor_role
from store.store import Store


class PlanService:
    """Assesses proposals and stores them as plans."""

    def __init__(self, store: Store, requests: RequestProjection, max_assistant_risk: Risk) -> None:
        self._requests = requests
        self._event_store = store.event_store
        self._state_cache = store.state_cache
        self._secret_store = store.secret_store
        self._plans = store.plans
        self._clock = store.clock
        self._max_assistant_risk = max_assistant_risk
        self._read_edits = lru_cache(64)(self._read_edits_uncached)

    def preview_plan(self, actor: Actor, proposal: Proposal) -> Plan:
        """Return the plan that `draft_plan` would, without storing it. It cannot be applied."""
        return self._build_plan(actor, proposal, {})[0]

    def draft_plan(
        self,
        actor: Actor,
        proposal: Proposal,
        passwords: Mapping[UUID, str] | None = None,
        replaces: ChangeRequest | None = None,
    ) -> Plan:
        """Store `proposal` as a plan. `passwords` are new SIP passwords by object id.

        The card lists its differences from that of `replaces`.

        Raises:
            ForbiddenError: `actor` may not draft or set passwords, or the source is an AI and the
                risk is above `max_assistant_risk`.
            InvalidInputError: a command is invalid, or breaks a rule.
        """
        return self._save_plan(*self._build_plan(actor, proposal, passwords or {}, replaces))

    def draft_access_plan(
        self, actor: Actor, proposal: Proposal, credentials: Mapping[UUID, str]
    ) -> Plan:
        """Store a change of accounts or tokens as a plan. `credentials` are hashes by reference.

        `proposal` must come from `AccessChange`: unlike a client's, it is not sanitized.
        """
        configuration = self._state_cache.get_current_state().configuration
        now = self._clock()
        actor = refresh_actor_role(actor, configuration)
        authorize(actor, Permission.ADMINISTER)
        assessment = assess_proposal(configuration, proposal, now)
        open_requests = self._requests.list_open_requests()
        warnings = replace_request_warnings((), assessment.decision, open_requests)
        proposal = proposal.model_copy(update={"warnings": warnings})
        return self._save_plan(make_plan(uuid4(), actor, proposal, assessment, now), credentials)

    def has_pending_changes(self) -> bool:
        """Return True if a card could warn about an open trial or change request."""
        return bool(
            self._state_cache.cached_state.open_trials or self._requests.list_open_requests()
        )

    def get_plan(self, actor: Actor, id: UUID) -> Plan:
        """Return the plan. Raise `NotFoundError` unless `actor` owns it or may audit."""
        plan, _ = self._plans.load_plan(id)
        if not can_read_plan(actor, plan):
            raise make_plan_not_found_error()
        return plan

    def dismiss_plan(self, actor: Actor, id: UUID) -> Plan:
        """End the plan without applying it.

        Raises:
            NotFoundError: `actor` does not own the plan.
            ConflictError: the plan has already ended.
        """
        plan, _ = self._plans.load_plan(id)
        if not is_plan_owner(actor, plan):
            raise make_plan_not_found_error()
        authorize(actor, Permission.DRAFT)
        check_plan_open(plan)
        self._plans.end_plan(id, PlanOutcome(state="dismissed", at=self._clock(), actor=actor))
        return self._plans.load_plan(id)[0]

    def _save_plan(self, plan: Plan, secrets: Mapping[UUID, str]) -> Plan:
        event = PlanDrafted(originator_id=plan.id, originator_version=1, plan=plan)
        self._event_store.quota.charge_bytes(
            plan.owner.id, len(serialize_event(event).state), plan.drafted_at
        )
        self._secret_store.save_secrets(secrets)
        self._event_store.append_events(event)
        return plan

    def _build_plan(
        self,
        actor: Actor,
        proposal: Proposal,
        passwords: Mapping[UUID, str],
        replaces: ChangeRequest | None = None,
    ) -> tuple[Plan, dict[UUID, str]]:
        state = self._state_cache.get_current_state()
        now = self._clock()
        configuration = state.configuration
        actor = refresh_actor_role(actor, configuration)
        authorize(actor, Permission.ADMINISTER if passwords else Permission.DRAFT)
        sanitized = sanitize_proposal(proposal, passwords, configuration, self._secret_store, actor)
        assessment = assess_proposal(configuration, sanitized.proposal, now)
        if proposal.source.is_ai and assessment.risk > self._max_assistant_risk:
            raise ForbiddenError(
                make_message(
                    "This change is risk {risk}, and the assistant may draft only up to {ceiling}. "
                    "Make it in direct mode or with a form.",
                    risk=int(assessment.risk),
                    ceiling=int(self._max_assistant_risk),
                )
            )
        decision = assessment.decision
        open_trials = state.open_trials.difference(proposal.reverts)
        trial_edits = {number: self._load_edits(number) for number in open_trials}
        warnings = replace_trial_warnings(sanitized.proposal.warnings, decision, trial_edits)
        warnings = replace_request_warnings(warnings, decision, self._requests.list_open_requests())
        final_proposal = sanitized.proposal.model_copy(update={"warnings": warnings})
        plan = make_plan(uuid4(), actor, final_proposal, assessment, now)
        if replaces:
            effects = compute_effects(decision, replaces.effective_at)
            differences = list_plan_differences(replaces.plan, plan, effects)
            plan = plan.model_copy(update={"redraft_of": replaces.id, "differences": differences})
        trial_refusal = find_trial_refusal(
            final_proposal, decision, state, self._secret_store, is_draft=True
        )
        return plan.model_copy(update={"trial_refusal": trial_refusal}), sanitized.secrets

    def _load_edits(self, number: int) -> tuple[Edit, ...]:
        """Return a change's edits, cached by digest: a failover can reassign `number`."""
        return self._read_edits(
            number, compute_digest(self._event_store.read_stream(LEDGER_ID, number)[0])
        )

    def _read_edits_uncached(self, number: int, _digest: str) -> tuple[Edit, ...]:
        return self._event_store.read_edits(number)
