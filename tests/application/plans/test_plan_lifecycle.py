from uuid import uuid4

import pytest

from domain.changes.change import ChangeSource
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    PlanExpiredError,
    UnauthenticatedError,
)
from domain.model.kinds import Agent, Device, Group, Queue
from domain.plans import proposal
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, StoreHarness

ASSISTANT_SOURCE = ChangeSource(
    kind="assistant", model="a-model", prompt_version="1", conversation=uuid4()
)


def get_plan_state(harness, plan):
    return harness.container.plans.get_plan(HOST_ACTOR, plan.id).get_state(
        harness.configuration, harness.store.clock()
    )


def test_draft_leaves_configuration_unchanged(harness):
    before = harness.configuration

    plan = harness.draft_plan(make_update_command(harness.north, recording=False))

    assert (harness.configuration, get_plan_state(harness, plan)) == (before, "waiting")


def test_plan_applies_only_once(harness):
    plan = harness.draft_plan(make_update_command(harness.gate, name="East Gate"))
    change = harness.apply_plan(plan)

    with pytest.raises(ConflictError, match=f"already applied, as change {change.number}"):
        harness.apply_plan(plan)
    assert (harness.head, get_plan_state(harness, plan)) == (change.number, "applied")


def test_plan_expires_after_ten_minutes(harness, clock):
    first_plan, second_plan = (
        harness.draft_plan(make_update_command(entity, memo="x"))
        for entity in (harness.gate, harness.kim)
    )

    clock.advance(minutes=9)
    harness.apply_plan(first_plan)
    clock.advance(minutes=1)

    with pytest.raises(PlanExpiredError):
        harness.apply_plan(second_plan)


def test_only_drafting_session_can_apply_plan(harness):
    owner_session, other_session = harness.sign_in("admin"), harness.sign_in("admin")
    plan = owner_session.draft_plan(make_update_command(harness.gate, name="East Gate"))

    for non_owner in (other_session, harness):
        with pytest.raises(NotFoundError):
            non_owner.apply_plan(plan)
    assert owner_session.apply_plan(plan).actor.name == "admin"


def test_token_cannot_apply_assistant_plan(harness):
    _, token = harness.container.accounts.create_token(
        HOST_ACTOR, API_SOURCE, {"name": "bot", "role": "admin"}
    )
    token_harness = StoreHarness(
        harness.container, harness.store.sessions.authenticate_token(token).actor
    )

    with pytest.raises(ForbiddenError, match="signed-in person"):
        token_harness.apply_plan(
            token_harness.draft_plan(
                make_update_command(harness.gate, name="X"), source=ASSISTANT_SOURCE
            )
        )


def test_high_risk_plan_requires_confirmation_and_survives_wrong_phrase(harness):
    plan = harness.draft_plan(make_delete_command(harness.gate))

    for confirmation in (None, "", "yes", "delete device"):
        with pytest.raises(InvalidInputError, match="type: delete device Gate"):
            harness.container.changes.apply_plan(HOST_ACTOR, plan.id, confirmation)
    harness.container.changes.apply_plan(HOST_ACTOR, plan.id, " Delete  device gate")

    assert harness.gate is None


def test_operator_can_draft_but_not_apply_high_risk_plan(harness):
    operator = harness.sign_in(harness.create_account("operator"))
    plan = operator.draft_plan(make_delete_command(harness.gate))

    with pytest.raises(ForbiddenError):
        operator.apply_plan(plan)
    assert get_plan_state(harness, plan) == "refused"


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [({"role": "auditor"}, ForbiddenError), ({"enabled": False}, UnauthenticatedError)],
)
def test_apply_checks_current_account_role_and_status(harness, fields, expected_error):
    operator = harness.sign_in(harness.create_account("operator"))
    plan = operator.draft_plan(make_update_command(harness.gate, name="East Gate"))

    harness.container.accounts.update_account(
        HOST_ACTOR, API_SOURCE, harness.configuration.objects[operator.actor.id], fields
    )

    with pytest.raises(expected_error):
        operator.apply_plan(plan)


def test_edit_of_target_entity_makes_plan_stale(harness):
    plan = harness.draft_plan(
        make_update_command(harness.gate, name="East Gate").model_copy(update={"revision": None})
    )

    harness.update_entity(harness.gate, location="B2")

    assert get_plan_state(harness, plan) == "stale"
    with pytest.raises(ConflictError, match="changed device Gate"):
        harness.apply_plan(plan)


def test_unrelated_or_noop_edit_keeps_plan_applicable(harness):
    plan = harness.draft_plan(make_update_command(harness.north, recording=False))

    harness.update_entity(harness.support, name="Helpdesk")
    harness.create_entity(Device, name="Lift", number="1002", group=harness.north.id)
    assert harness.update_entity(harness.north, recording=True) is None
    harness.apply_plan(plan)

    assert harness.north.recording is False


def test_second_plan_creating_same_number_conflicts(harness):
    first_plan, second_plan = (
        harness.draft_plan(make_create_command(Agent, name=name, number="2002")) for name in "AB"
    )

    harness.apply_plan(first_plan)

    with pytest.raises(ConflictError, match="2002 already belongs to agent A"):
        harness.apply_plan(second_plan)


def test_plan_referencing_deleted_queue_conflicts(harness):
    spare_queue = harness.create_entity(Queue, name="Spare", number="601")
    plan = harness.draft_plan(make_create_command(Group, name="South", queue=spare_queue.id))

    harness.delete_entity(spare_queue)

    with pytest.raises(ConflictError, match="queue Spare has been deleted"):
        harness.apply_plan(plan)


def test_plan_with_increased_risk_conflicts(harness):
    spare_queue = harness.create_entity(Queue, name="Spare", number="601", members=[harness.kim.id])
    plan = harness.draft_plan(make_update_command(harness.north, queue=spare_queue.id))

    harness.update_entity(spare_queue, members=[])

    assert plan.risk == 2
    with pytest.raises(ConflictError, match="altered what this plan would do"):
        harness.apply_plan(plan)


def test_exception_in_effect_check_prevents_commit(harness, monkeypatch):
    plan, head = (
        harness.draft_plan(make_update_command(harness.north, recording=False)),
        harness.head,
    )
    monkeypatch.setattr(proposal, "compute_effects", lambda *_: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        harness.apply_plan(plan)
    assert harness.head == head


def test_redraft_of_expired_plan_preserves_source(harness, clock):
    plan = harness.draft_plan(
        make_update_command(harness.north, recording=False), source=ASSISTANT_SOURCE
    )
    harness.update_entity(harness.north, memo="edited meanwhile")
    clock.advance(hours=1)

    redrafted_plan = harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id)

    assert harness.apply_plan(redrafted_plan).source == ASSISTANT_SOURCE.model_copy(
        update={"plan": redrafted_plan.id}
    )
    assert (harness.north.recording, harness.north.memo) == (False, "edited meanwhile")
    assert get_plan_state(harness, plan) == "expired"


def test_dismissed_plan_cannot_be_applied(harness):
    plan = harness.draft_plan(make_update_command(harness.gate, name="East Gate"))

    harness.container.plans.dismiss_plan(HOST_ACTOR, plan.id)

    with pytest.raises(ConflictError, match="dismissed"):
        harness.apply_plan(plan)


def test_plan_cannot_modify_account(harness):
    admin = harness.configuration.find_by_unique_key("principal", "admin")
    wrong_kind_command = make_update_command(admin, name="x").model_copy(update={"kind": "agent"})

    with pytest.raises(InvalidInputError, match="kind"):
        harness.draft_plan(make_update_command(admin, name="x"))
    with pytest.raises(NotFoundError):
        harness.draft_plan(wrong_kind_command)
