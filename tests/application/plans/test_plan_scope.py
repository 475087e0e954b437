"""A plan with a scope becomes stale when a later change falls within that scope."""

from datetime import timedelta

import pytest

from application.files.service import Upload
from domain.changes.edits import make_update_command
from domain.errors import ConflictError
from domain.model.kinds import Agent
from projections.history.search import ChangeFilter
from projections.plans.search import PlanFilter
from tests.support.store_harness import API_SOURCE, HOST_ACTOR


def draft_restore(harness, number):
    return harness.container.plans.draft_plan(
        HOST_ACTOR, harness.container.undo.propose_restore(HOST_ACTOR, API_SOURCE, number)
    )


@pytest.mark.parametrize("op", ["create", "update", "delete"])
def test_restore_is_stale_after_any_edit_until_redrafted(harness, op):
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    target_number = harness.head
    harness.update_entity(harness.gate, location="B2")
    plan = draft_restore(harness, target_number)
    {
        "create": lambda: harness.create_entity(Agent, name="Park", number="2003"),
        "update": lambda: harness.update_entity(lee, memo="Night shift"),
        "delete": lambda: harness.delete_entity(lee),
    }[op]()

    assert plan.get_state(harness.configuration, harness.store.clock()) == "stale"
    assert [
        stale_plan.id
        for stale_plan in harness.container.plan_queries.list_plans(
            HOST_ACTOR, PlanFilter(state="stale")
        ).items
    ] == [plan.id]
    with pytest.raises(ConflictError, match="Draft it again"):
        harness.apply_plan(plan)
    harness.apply_plan(harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id))

    assert harness.container.past.compute_diff(HOST_ACTOR, target_number).edits == []


def test_restore_stays_applicable_after_account_change(harness):
    plan = draft_restore(harness, harness.update_entity(harness.gate, location="B2").number - 1)
    harness.create_account("auditor")

    harness.apply_plan(plan)

    assert harness.gate.location == "B1"


def test_restore_stored_without_scope_requires_redraft(harness):
    target_number = harness.update_entity(harness.gate, location="B2").number - 1
    proposal = harness.container.undo.propose_restore(
        HOST_ACTOR, API_SOURCE, target_number
    ).model_copy(update={"scope": None})
    plan = harness.container.plans.draft_plan(HOST_ACTOR, proposal)
    harness.update_entity(harness.kim, memo="Night shift")

    with pytest.raises(ConflictError, match="Draft it again"):
        harness.apply_plan(plan)
    harness.apply_plan(harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id))

    assert harness.container.past.compute_diff(HOST_ACTOR, target_number).edits == []


def test_filtered_revert_is_stale_only_after_matching_change(harness):
    operator = harness.sign_in(harness.create_account("operator"))
    operator.update_entity(harness.gate, location="B2")
    proposal = harness.container.undo.propose_revert(
        HOST_ACTOR, API_SOURCE, ChangeFilter(actor="operator")
    )
    plan = harness.container.plans.draft_plan(HOST_ACTOR, proposal)
    matching_change = operator.update_entity(harness.kim, memo="Night shift")

    with pytest.raises(ConflictError, match=f"Change {matching_change.number} also matches"):
        harness.apply_plan(plan)
    plan = harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id)
    harness.update_entity(harness.north, memo="Unrelated")
    harness.apply_plan(plan)

    assert (harness.gate.location, harness.kim.memo, harness.north.memo) == ("B1", "", "Unrelated")


def test_revert_to_trial_value_is_stale_after_trial_ends(harness):
    harness.apply_plan(
        harness.draft_plan(make_update_command(harness.gate, location="B2")),
        trial_duration=timedelta(minutes=5),
    )
    plan = harness.draft_revert(harness.update_entity(harness.gate, location="B3"))
    harness.store.clock.advance(minutes=5)
    harness.container.trials.revert_due_trials()

    with pytest.raises(ConflictError, match="whose trial has since ended"):
        harness.apply_plan(plan)
    harness.apply_plan(harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id))

    assert harness.gate.location == "B1"


def test_configuration_import_is_stale_only_after_edit_in_its_sections(harness):
    upload = Upload(b"agents:\n- {name: Kim, number: '2001', memo: From the file}\n")
    plan = harness.container.files.draft_configuration_import(HOST_ACTOR, upload)
    harness.create_entity(Agent, name="Lee", number="2002")

    with pytest.raises(ConflictError, match="covers objects that have changed"):
        harness.apply_plan(plan)
    with pytest.raises(ConflictError, match="Import the file again"):
        harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id)
    plan = harness.container.files.draft_configuration_import(HOST_ACTOR, upload)
    harness.update_entity(harness.gate, location="B2")
    harness.apply_plan(plan)

    assert [agent.memo for agent in harness.configuration.all(Agent)] == ["From the file"]
