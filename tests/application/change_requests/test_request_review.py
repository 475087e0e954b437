"""Submitting, reviewing and redrafting change requests."""

from uuid import uuid4

import pytest

from application.change_requests import service
from domain.changes.change import ChangeSource
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    LimitExceededError,
    NotFoundError,
    PlanExpiredError,
)
from domain.model.kinds import Agent
from projections.plans.search import PlanFilter
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, PASSWORD


def test_admin_approves_operators_high_risk_plan(container, operator, alice):
    plan = operator.draft_plan(make_delete_command(operator.gate))
    request = operator.submit_plan(plan)
    queries = container.request_queries

    assert (request.state, request.plan.effects) == ("pending", plan.effects)
    assert [queries.count_inbox(user.actor) for user in (operator, alice)] == [0, 1]
    with pytest.raises(InvalidInputError, match="delete device Gate"):
        container.change_requests.approve_request(alice.actor, request.id)
    assert alice.approve_request(request).state == "applied"

    change = alice.get_last_change()
    assert (change.edits, change.source.plan) == (plan.edits, plan.id)
    assert (change.actor.name, change.review.approved_by.name) == ("olga", "admin")
    assert container.plans.get_plan(operator.actor, plan.id).ending.change == change.number
    (listed_plan,) = container.plan_queries.list_plans(operator.actor, PlanFilter()).items
    assert listed_plan.state == "applied"
    assert queries.count_inbox(alice.actor) == 0
    with pytest.raises(ConflictError, match=f"already applied, as change {change.number}"):
        alice.approve_request(request)


def test_author_token_and_lower_role_cannot_approve(host, alice, operator):
    request = alice.submit_commands(make_delete_command(alice.gate))
    token = host.create_token_user("admin", "script")

    for reviewer in (alice, alice.sign_in("admin"), token, operator):
        with pytest.raises(ForbiddenError):
            reviewer.approve_request(request)

    assert alice.get_request(request).state == "pending"


def test_plan_is_submitted_once_by_its_own_session(container, clock, alice, bob):
    plan, late_plan = (alice.draft_plan(make_update_command(alice.gate, name=n)) for n in "AB")
    for other_session in (bob, alice.sign_in("admin")):
        with pytest.raises(NotFoundError):
            other_session.submit_plan(plan)
    request = alice.submit_plan(plan)

    for repeat in (alice.submit_plan, alice.apply_plan):
        with pytest.raises(ConflictError, match="was submitted"):
            repeat(plan)
    with pytest.raises(ConflictError, match="changes nothing"):
        alice.submit_commands(make_update_command(alice.gate, name="Gate"))
    clock.advance(minutes=11)
    with pytest.raises(PlanExpiredError):
        alice.submit_plan(late_plan)
    assert bob.approve_request(request).state == "applied"


def test_rejected_and_withdrawn_requests_cannot_be_approved(container, alice, operator):
    requests = container.change_requests
    rejected, withdrawn = (
        operator.submit_commands(make_update_command(operator.gate, name=name)) for name in "AB"
    )
    with pytest.raises(ForbiddenError, match="Only its author"):
        requests.withdraw_request(alice.actor, withdrawn.id)

    requests.reject_request(alice.actor, rejected.id, "Not this week")
    requests.withdraw_request(operator.actor, withdrawn.id)

    for request, state in ((rejected, "rejected"), (withdrawn, "withdrawn")):
        with pytest.raises(ConflictError, match=state):
            alice.approve_request(request)
        page = container.request_queries.list_requests(alice.actor, state)
        assert ([item.id for item in page.items], page.total) == ([request.id], 1)
    assert alice.gate.name == "Gate"


def test_comments_are_redacted_and_limited(container, monkeypatch, alice, operator):
    monkeypatch.setattr(service, "MAX_COMMENTS_PER_REQUEST", 1)
    requests = container.change_requests
    request = operator.submit_commands(make_update_command(operator.gate, name="East"))
    sip_password = alice.store.secret_store.get_secret(alice.gate.credential)
    with pytest.raises(InvalidInputError):
        requests.add_comment(alice.actor, request.id, "  ")

    requests.add_comment(alice.actor, request.id, f"Try {sip_password} or {PASSWORD}")

    comment = operator.get_request(request).actions[-1].comment
    assert comment.startswith("Try ") and sip_password not in comment and PASSWORD not in comment
    with pytest.raises(LimitExceededError):
        requests.add_comment(alice.actor, request.id, "Another")


def test_reviewer_does_not_see_what_author_asked_assistant(alice, operator):
    source = ChangeSource(kind="assistant", model="a-model", request="a private question")
    plan = alice.draft_plan(make_update_command(alice.gate, name="East"), source=source)
    request = alice.submit_plan(plan)

    assert alice.get_request(request).plan.proposal.source.request == "a private question"
    assert operator.get_request(request).plan.proposal.source.request is None
    assert operator.approve_request(request).plan.proposal.source.request is None
    assert alice.get_last_change().source.request == "a private question"


def test_redraft_of_stale_request_shows_differences_and_needs_approval(container, alice, operator):
    requests = container.change_requests
    request = operator.submit_commands(make_update_command(operator.gate, location="B2"))
    with pytest.raises(ConflictError, match="still open"):
        requests.redraft_request(operator.actor, request.id)
    alice.update_entity(alice.gate, location="Roof")

    with pytest.raises(ConflictError, match="has since edited device Gate"):
        alice.approve_request(request)
    with pytest.raises(ForbiddenError):
        requests.redraft_request(alice.actor, request.id)
    redrafted = operator.submit_plan(requests.redraft_request(operator.actor, request.id))

    assert (alice.get_request(request).state, redrafted.state) == ("stale", "pending")
    assert [str(difference) for difference in alice.get_request(redrafted).plan.differences] == [
        "Location of device Gate: was B1 → B2; is now Roof → B2"
    ]
    assert alice.approve_request(redrafted).state == "applied"


def test_request_is_stale_when_only_its_effects_change(container, alice, operator):
    lee = alice.create_entity(Agent, name="Lee", number="2002")
    alice.update_entity(alice.support, members=[alice.kim.id, lee.id])
    request = operator.submit_commands(make_update_command(operator.kim, enabled=False))

    alice.update_entity(lee, enabled=False)

    assert alice.get_request(request).state == "stale"
    plan = container.change_requests.redraft_request(operator.actor, request.id)
    assert any(str(difference).startswith("New effect") for difference in plan.differences)


def test_list_edit_is_not_merged_into_request(alice, operator):
    lee, park = (alice.create_entity(Agent, name=n, number=n) for n in ("2002", "2003"))
    members = [alice.kim.id]
    request = operator.submit_commands(
        make_update_command(alice.support, members=[*members, lee.id])
    )

    alice.update_entity(alice.support, members=[*members, park.id])

    assert alice.get_request(request).state == "stale"


@pytest.mark.parametrize("fields", [{"role": "auditor"}, {"enabled": False}])
def test_request_of_demoted_author_is_stale(container, alice, operator, fields):
    request = operator.submit_commands(make_create_command(Agent, uuid4(), name="L", number="2002"))

    container.accounts.update_account(HOST_ACTOR, API_SOURCE, operator.account, fields)

    with pytest.raises(ConflictError, match="olga no longer has the operator role"):
        alice.approve_request(request)


def test_unreviewed_request_expires(clock, host, operator):
    request = operator.submit_commands(make_update_command(operator.gate, name="East"))

    clock.advance(days=29)
    assert host.get_request(request).state == "pending"
    clock.advance(days=1)
    assert host.get_request(request).state == "expired"
