"""A change that was approved as temporary reverts, unless a second person agrees otherwise."""

from functools import partial
from uuid import uuid4

import pytest

from domain.access.approval_policy import ApprovalRequiredError
from domain.changes.edits import make_create_command, make_update_command
from domain.model.kinds import Agent


@pytest.fixture
def agent_id():
    return uuid4()


@pytest.fixture
def trial(host, alice, bob, agent_id):
    """Alice's approved trial of risk 2, under a policy that leaves only risk 1 to one person."""
    host.update_entity(host.settings, approval_min_risk=2)
    request = alice.submit_commands(
        make_create_command(Agent, agent_id, name="Temp", number="2002"),
        make_update_command(host.gate, location="B2"),
        trial_minutes=120,
    )
    bob.approve_request(request)
    return host.get_last_change()


def make_memo_command(user, id):
    return make_update_command(user.configuration.objects[id], memo="Stays")


def test_author_cannot_block_or_override_revert(container, clock, host, alice, trial, agent_id):
    for command in (
        make_memo_command(host, agent_id),
        make_update_command(host.gate, location="B3"),
    ):
        for write in (
            partial(alice.commit_commands, command),
            partial(host.commit_commands, command),
            partial(alice.apply_plan, alice.draft_plan(command)),
            partial(alice.submit_commands, command, delay_hours=1),
        ):
            with pytest.raises(ApprovalRequiredError, match="approved as temporary"):
                write()

    clock.advance(hours=2)
    container.trials.revert_due_trials()

    assert agent_id not in host.configuration.objects
    assert host.gate.location == "B1"


def test_author_cannot_end_trial_by_partial_undo(container, alice, bob, trial, agent_id):
    bob.commit_commands(make_memo_command(bob, agent_id))
    plan = alice.draft_revert(trial, skip_conflicts=True)
    assert plan.risk == 1

    with pytest.raises(ApprovalRequiredError, match="approved as temporary"):
        alice.apply_plan(plan)

    assert container.state.open_trials == {trial.number}
    assert bob.approve_request(alice.submit_plan(plan)).state == "applied"


def test_author_can_edit_other_fields_and_restore_values(host, alice, trial):
    alice.update_entity(host.gate, name="East Gate")
    alice.update_entity(host.gate, location="B1")

    assert (host.gate.name, host.gate.location) == ("East Gate", "B1")


def test_author_can_undo_whole_trial(container, host, alice, bob):
    host.update_entity(host.settings, approval_min_risk=3)
    command = make_update_command(host.kim, enabled=False)
    assert bob.approve_request(alice.submit_commands(command, trial_minutes=5)).plan.risk == 3

    alice.revert_changes(host.get_last_change())

    assert host.kim.enabled and not container.state.open_trials


def test_author_needs_review_to_take_number_that_revert_restores(host, alice, bob):
    host.update_entity(host.settings, approval_min_risk=3)
    command = make_create_command(Agent, uuid4(), name="Successor", number="1001")
    renumbering = make_update_command(host.gate, number="1002", sip_username="1002")
    bob.approve_request(alice.submit_commands(renumbering, trial_minutes=120))

    with pytest.raises(ApprovalRequiredError, match="approved as temporary"):
        alice.submit_commands(command, delay_hours=1)

    assert alice.submit_commands(command, delay_hours=1, review=True).state == "pending"
