"""The store's state machine, extended with requests, approvals, schedules and demotions.

The model records who consented to what, independently of the service. Every commit in the log is
then checked against it.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule, run_state_machine_as_test

from api.container import open_container
from api.settings import EnvironmentSettings
from application.access_change import AccessChange
from application.audit.verification import verify_store
from domain.changes.decision import Decision
from domain.changes.edits import apply_edits, make_update_command
from domain.effects import compute_effects
from domain.errors import ForbiddenError, UnauthenticatedError
from domain.model.accounts import Account
from domain.model.kinds import Agent, Device
from domain.plans.change_request import ChangeRequest
from tests.store.test_state_machine import EXPECTED_ERRORS, StoreStateMachine
from tests.support.request_harness import RequestHarness

REFUSALS = (*EXPECTED_ERRORS, ForbiddenError, UnauthenticatedError)
ROLES = {"admin": "admin", "bob": "admin", "cho": "admin", "olga": "operator"}
MAX_RISK_BY_ROLE = {"admin": 3, "operator": 2, "auditor": 0}
NAMES = [*ROLES, "token"]
USERS = st.sampled_from(NAMES)
DELAYS = st.sampled_from([1, None])
RANDOMS = st.randoms(use_true_random=True)
MARGIN = timedelta(minutes=15)


@dataclass
class ModelRequest:
    shown: ChangeRequest
    """The response to the submission."""
    author: str
    approvals: list = field(default_factory=list)
    """The name and time of each approval that the service accepted."""
    is_overridden: bool = False
    is_cancelled: bool = False
    commit_count: int = 0


class RequestStateMachine(StoreStateMachine):
    expected_errors = REFUSALS

    def __init__(self, settings, outcome_counts, actors):
        super().__init__(settings, outcome_counts)
        self.actors, self.requests = actors, []
        self.checked_state = self.harness.container.state
        self.checked_configuration = self.checked_state.configuration

    def teardown(self):
        store = self.harness.store
        assert verify_store(store.database, store.keys.public_key).findings == []
        super().teardown()

    def get_user(self, name):
        return RequestHarness(self.harness.container, self.actors[name])

    def submit_request(self, author, commands, delay_hours):
        with suppress(*REFUSALS):
            shown = self.get_user(author).submit_commands(*commands, delay_hours=delay_hours)
            self.requests.append(ModelRequest(shown, author))

    @initialize(random=RANDOMS)
    def start_with_requests(self, random):
        """Hypothesis disables some rules in each run, so every run starts with these."""
        min_risk = random.choice([2, 2, 3, None])
        self.harness.update_entity(self.harness.settings, approval_min_risk=min_risk)
        for _ in range(6):
            self.run_request_with_interference(random)
            self.check_new_commits_were_approved_as_shown()

    @rule(random=RANDOMS)
    def run_request_with_interference(self, random):
        """Submit, approve and wait for a request, with one other operation before it is due."""
        author, reviewer = random.choice(NAMES), random.choice(NAMES)
        self.submit_toggle(random, author, random.choice([None, 1, 1]))
        self.approve_request(0, reviewer)
        match random.randrange(8):
            case 0 | 1:
                self.change_role_by_override(random.choice([author, reviewer]), {"role": "auditor"})
            case 2:
                self.cancel_request(0, author, "withdraw")
            case 3:
                self.submit_toggle(random, "olga", None)
                self.approve_request(0, "cho")
            case 4:
                self.approve_request(0, random.choice(NAMES))
        self.advance_time_and_run_scheduler(random.choice([61, 61, 61, 90]), random.random() < 0.2)
        for name, role in ROLES.items():
            if self.get_user(name).account.role != role:
                self.change_role_by_override(name, {"role": role})

    @rule(random=RANDOMS, author=USERS, delay_hours=DELAYS)
    def submit_toggle(self, random, author, delay_hours):
        """Unlike most generated commands these are valid, and they alter each other's effects."""
        configuration = self.harness.configuration
        phones = [*configuration.all(Agent), *configuration.all(Device)]
        if phones:
            phone = random.choice(sorted(phones, key=lambda phone: phone.number))
            command = make_update_command(phone, enabled=not phone.enabled)
            self.submit_request(author, [command], delay_hours)

    @rule(data=st.data(), author=USERS, delay_hours=DELAYS)
    def submit_commands(self, data, author, delay_hours):
        self.submit_request(author, self.draw_commands(data), delay_hours)

    @rule(min_risk=st.sampled_from([None, 2, 3]), author=USERS, delay_hours=DELAYS)
    def submit_policy(self, min_risk, author, delay_hours):
        command = make_update_command(self.harness.settings, approval_min_risk=min_risk)
        self.submit_request(author, [command], delay_hours)

    @rule(age=st.integers(0, 2), reviewer=USERS)
    def approve_request(self, age, reviewer):
        for request in self.requests[::-1][age : age + 1]:
            with suppress(*REFUSALS):
                self.get_user(reviewer).approve_request(request.shown)
                request.approvals.append((reviewer, self.clock()))

    @rule(age=st.integers(0, 2), name=USERS, action=st.sampled_from(["reject", "withdraw"]))
    def cancel_request(self, age, name, action):
        service = self.harness.container.change_requests
        for request in self.requests[::-1][age : age + 1]:
            with suppress(*REFUSALS):
                getattr(service, f"{action}_request")(self.actors[name], request.shown.id)
                request.is_cancelled = True

    @rule(name=USERS, fields=st.sampled_from([{"role": "operator"}, {"enabled": False}]))
    def change_role_by_override(self, name, fields):
        host = RequestHarness(self.harness.container)
        if name in ROLES:
            change = AccessChange.update_account(self.get_user(name).account, fields)
            with suppress(*REFUSALS):
                shown = host.submit_access_change(change)
                self.requests.insert(0, ModelRequest(shown, "host", is_overridden=True))
                host.override_approval(shown)

    @rule(minutes=st.sampled_from([61, 30, 90]), is_restart=st.booleans())
    def advance_time_and_run_scheduler(self, minutes, is_restart):
        self.clock.advance(minutes=minutes)
        if is_restart:
            self.restart_store(snapshot=False)
        RequestHarness(self.harness.container).run_scheduler()

    @precondition(lambda self: self.harness.settings.approval_min_risk is None)
    @rule(data=st.data())
    def check_revert_restores_entities(self, data):
        """Under a policy, the revert may need an approval that the change did not."""
        super().check_revert_restores_entities(data)

    @invariant()
    def check_new_commits_were_approved_as_shown(self):
        store = self.harness.store
        requests_by_id = {request.shown.id: request for request in self.requests}
        for entry in store.event_store.iter_entries(self.checked_state.position):
            change, before = entry.change, self.checked_configuration
            self.checked_configuration = apply_edits(before, change.edits)
            if request := requests_by_id.get(change.source.plan):
                self.check_request_commit(request, change, before)
            else:
                assert change.review is None and not is_covered_by_policy(before, change.risk)
        self.checked_state = store.state_cache.get_current_state()

    def check_request_commit(self, request, change, before):
        card, scheduled_at = request.shown.plan, request.shown.schedule.scheduled_at
        request.commit_count += 1
        assert request.commit_count == 1 and not request.is_cancelled
        assert (change.edits, change.risk) == (card.edits, card.risk)
        decision = Decision(before, self.checked_configuration, change.edits)
        effects = compute_effects(decision, scheduled_at or card.drafted_at)
        assert {effect.key for effect in effects} == {effect.key for effect in card.effects}
        assert bool(change.review.override_reason) == request.is_overridden
        if request.is_overridden:
            self.outcome_counts["overridden"] += 1
            return
        author_max_risk = self.get_max_risk(request.author, before)
        second_people = [
            name
            for name, _ in request.approvals
            if name not in (request.author, "token")
            and self.get_max_risk(name, before) >= card.risk
        ]
        could_apply_alone = author_max_risk >= card.risk and not is_covered_by_policy(
            before, card.risk
        )
        assert author_max_risk and (second_people or (scheduled_at and could_apply_alone))
        if scheduled_at:
            is_approved_late = any(at > scheduled_at + MARGIN for _, at in request.approvals)
            assert scheduled_at <= change.at
            assert change.at <= scheduled_at + MARGIN or is_approved_late
        self.outcome_counts["scheduled" if scheduled_at else "immediate"] += 1
        self.outcome_counts["required"] += is_covered_by_policy(before, card.risk)

    def get_max_risk(self, name, configuration):
        principal = configuration.objects[self.actors[name].id]
        is_disabled = isinstance(principal, Account) and not principal.enabled
        return 0 if is_disabled else MAX_RISK_BY_ROLE[principal.role]


def is_covered_by_policy(configuration, risk):
    return risk >= (configuration.settings.approval_min_risk or 4)


def test_only_what_was_approved_as_shown_is_committed_once(settings, databases):
    with open_container(settings) as container:
        host = RequestHarness(container)
        actors = {
            name: (host.sign_in(name) if name == "admin" else host.create_user(role, name)).actor
            for name, role in ROLES.items()
        }
        actors["token"] = host.create_token_user("admin", "token").actor
    outcome_counts = Counter()

    def create_machine():
        url = databases.copy(settings.database_url.get_secret_value())
        copy = EnvironmentSettings(data=settings.data, database_url=url)
        return RequestStateMachine(copy, outcome_counts, actors)

    # Shrinking a failure would copy the database for each attempt, and exceed the test's timeout.
    options = hypothesis.settings(
        max_examples=8, stateful_step_count=15, phases=[hypothesis.Phase.generate]
    )
    run_state_machine_as_test(create_machine, settings=options)

    for outcome in ("immediate", "scheduled", "required", "overridden"):
        assert outcome_counts[outcome] >= 3, outcome_counts
