"""`approval_min_risk`: every way to commit needs a second person, or an emergency override."""

from datetime import timedelta
from functools import partial

import pytest

from application.access_change import AccessChange
from domain.access.approval_policy import ApprovalRequiredError
from domain.access.permissions import SYSTEM_ACTOR
from domain.changes.change import ChangeMetadata
from domain.changes.decision import decide_commands
from domain.changes.edits import make_delete_command, make_update_command
from domain.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    RateLimitError,
    UnauthenticatedError,
)
from domain.model.markers import Risk
from store.committer import CommitRequest
from tests.support.request_harness import RequestHarness
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, PASSWORD


@pytest.fixture
def enable_policy(host, bob):
    return lambda min_risk=2: host.update_entity(host.settings, approval_min_risk=min_risk)


def test_every_direct_write_is_refused(container, host, alice, bob, enable_policy):
    token = host.create_token_user("admin", "script")
    earlier_change = host.update_entity(host.north, recording=False)
    enable_policy()
    head, accounts = host.head, container.accounts
    command = make_update_command(host.kim, enabled=False)

    for user in (alice, token, host):
        writes = [
            partial(user.commit_commands, command),
            partial(user.apply_plan, user.draft_plan(command)),
            partial(user.apply_plan, user.draft_plan(command), timedelta(minutes=5)),
            partial(user.revert_changes, earlier_change),
            partial(user.import_passwords, {host.gate.id: "another;password"}),
            partial(user.update_entity, host.settings, approval_min_risk=None),
            partial(
                accounts.create_account,
                user.actor,
                API_SOURCE,
                {"name": "x", "role": "admin"},
                PASSWORD,
            ),
            partial(accounts.create_token, user.actor, API_SOURCE, {"name": "x", "role": "admin"}),
            partial(accounts.update_account, user.actor, API_SOURCE, bob.account, {"name": "x"}),
            partial(
                accounts.reset_password, user.actor, API_SOURCE, bob.account, "new " + PASSWORD
            ),
            partial(accounts.delete_principal, user.actor, API_SOURCE, token.account),
        ]
        for write in writes:
            with pytest.raises(ApprovalRequiredError):
                write()

    assert host.head == head


def test_committer_refuses_what_no_service_checked(container, host, alice, bob, enable_policy):
    enable_policy()
    request = alice.submit_commands(make_update_command(host.kim, enabled=False), delay_hours=1)
    load_stream = partial(container.store.requests.load_stream, request.id)
    approved_decision = decide_commands(host.configuration, request.plan.proposal.commands)
    other_decision = decide_commands(host.configuration, [make_delete_command(host.gate)])

    def commit(actor, decision, stream):
        metadata = stream.request.build_metadata(host.store.clock())
        commit_request = CommitRequest(decision, metadata, request_stream=stream)
        container.store.committer.commit_change(actor, lambda *_: commit_request)

    with pytest.raises(ApprovalRequiredError):
        unreviewed = CommitRequest(
            other_decision, ChangeMetadata(source=API_SOURCE, risk=Risk.HIGH)
        )
        container.store.committer.commit_change(SYSTEM_ACTOR, lambda *_: unreviewed)
    with pytest.raises(ConflictError, match="not approved"):
        commit(alice.actor, approved_decision, load_stream())
    bob.approve_request(request)
    with pytest.raises(ConflictError, match="not approved"):
        commit(alice.actor, approved_decision, load_stream())
    container.store.clock.advance(hours=1)
    with pytest.raises(ConflictError, match="not approved"):
        commit(alice.actor, other_decision, load_stream())
    commit(alice.actor, approved_decision, load_stream())
    assert not host.kim.enabled


def test_lower_risk_and_own_password_need_no_approval(container, alice, enable_policy):
    enable_policy(3)

    assert alice.update_entity(alice.kim, name="Kim Lee", outbound=True)
    container.sessions.change_password(alice.actor, API_SOURCE, PASSWORD, "new " + PASSWORD, "")

    assert container.sessions.sign_in("admin", "new " + PASSWORD, "")


def test_refused_plan_can_still_be_submitted(alice, bob, enable_policy):
    enable_policy()
    plan = alice.draft_plan(make_update_command(alice.settings, approval_min_risk=None))
    with pytest.raises(ApprovalRequiredError):
        alice.apply_plan(plan)

    bob.approve_request(alice.submit_plan(plan))

    assert alice.settings.approval_min_risk is None


def test_author_cannot_approve_through_token_or_command_line(
    container, host, alice, bob, enable_policy
):
    nested_token = alice.create_token_user("admin", "ci").create_token_user("admin", "nested")
    alice_at_shell = RequestHarness(
        container, HOST_ACTOR.model_copy(update={"name": "admin as pbx"})
    )
    enable_policy()
    command = make_update_command(host.kim, enabled=False)

    for author in (nested_token, alice_at_shell):
        request = author.submit_commands(command)
        with pytest.raises(ForbiddenError, match="counts as your own"):
            alice.approve_request(request)
    with pytest.raises(ForbiddenError, match="--account"):
        host.approve_request(alice.submit_commands(command))

    assert bob.approve_request(request).state == "applied"


def test_account_and_token_work_only_after_approval(container, alice, bob, enable_policy):
    enable_policy()
    token_change = AccessChange.create_token({"name": "ci", "role": "operator"})
    account_change = AccessChange.create_account({"name": "cho", "role": "admin"}, PASSWORD)
    authentications = {
        token_change.principal_id: partial(
            container.sessions.authenticate_token, token_change.token
        ),
        account_change.principal_id: partial(container.sessions.sign_in, "cho", PASSWORD, ""),
    }

    for change in (token_change, account_change):
        request = alice.submit_access_change(change)
        with pytest.raises(UnauthenticatedError):
            authentications[change.principal_id]()
        bob.approve_request(request)
        assert authentications[change.principal_id]()

    assert alice.configuration.objects[account_change.principal_id].must_change_password


def test_approved_password_reset_lifts_rate_limit(
    container, monkeypatch, alice, bob, operator, enable_policy
):
    enable_policy()
    monkeypatch.setattr("store.sessions.MAX_ATTEMPTS_PER_NAME", 1)
    for error in (UnauthenticatedError, RateLimitError):
        with pytest.raises(error):
            container.sessions.sign_in("olga", "forgotten", "")

    reset = AccessChange.set_password(operator.account, "new " + PASSWORD)
    bob.approve_request(alice.submit_access_change(reset))

    assert container.sessions.sign_in("olga", "new " + PASSWORD, "")


def test_unsatisfiable_policy_is_refused(container, host, alice, operator):
    host.create_token_user("admin", "script")
    with pytest.raises(InvalidInputError, match="Add a second admin"):
        host.update_entity(host.settings, approval_min_risk=2)
    bob = host.create_user("admin", "bob")
    with pytest.raises(InvalidInputError, match="cannot be applied on trial"):
        plan = host.draft_plan(make_update_command(host.settings, approval_min_risk=3))
        host.apply_plan(plan, timedelta(minutes=5))
    host.apply_plan(plan)

    for change in (
        AccessChange.delete_principal(bob.account),
        AccessChange.update_account(bob.account, {"role": "operator"}),
        AccessChange.update_account(bob.account, {"enabled": False}),
    ):
        with pytest.raises(InvalidInputError, match="needs two enabled admins"):
            alice.submit_access_change(change)


def test_trial_reverts_by_itself_and_only_second_person_keeps_it(
    container, clock, host, alice, bob, enable_policy
):
    enable_policy()

    def start_trial():
        command = make_update_command(host.north, recording=False)
        bob.approve_request(alice.submit_commands(command, trial_minutes=5))
        return host.head

    number = start_trial()
    for user in (alice, host):
        with pytest.raises(ApprovalRequiredError, match="other than its author"):
            container.trials.keep_change(user.actor, API_SOURCE, number)
    clock.advance(minutes=6)
    container.trials.revert_due_trials()
    assert host.north.recording

    container.trials.keep_change(bob.actor, API_SOURCE, start_trial())
    assert not host.north.recording and not container.state.trials


def test_enabling_policy_stops_what_was_scheduled_alone(clock, host, alice, enable_policy):
    request = alice.submit_commands(make_update_command(host.kim, enabled=False), delay_hours=1)
    enable_policy()

    clock.advance(hours=1)
    host.run_scheduler()

    assert "now requires a second person" in str(host.get_request(request).last_transition.why)
    assert host.kim.enabled


def test_emergency_override_needs_admin_and_reason(container, host, alice, operator, enable_policy):
    token = host.create_token_user("admin", "script")
    enable_policy()
    command = make_update_command(host.north, recording=False)
    request = alice.submit_commands(command)
    for user in (operator, token):
        with pytest.raises(ForbiddenError):
            user.override_approval(request)
    with pytest.raises(InvalidInputError):
        alice.override_approval(request, " ")
    with pytest.raises(ConflictError, match="without a scheduled time"):
        alice.override_approval(alice.submit_commands(command, delay_hours=1))

    alice.override_approval(request, "A court order")

    assert host.get_last_change().review.override_reason == "A court order"
    (listed,) = container.alerts.list_alerts(alice.actor).items
    assert listed.alert.condition.code == "approval_overridden"
    assert f"admin applied change {host.head}" in str(listed.alert.condition.text)
