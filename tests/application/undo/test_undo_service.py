from uuid import uuid4

import pytest

from domain.changes.change import ChangeSource
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    UnavailableError,
)
from domain.model.kinds import Agent, Group, Queue
from domain.model.markers import Risk
from domain.revert.inverse import RevertBlockedError
from projections.history.search import ChangeFilter
from tests.support.store_harness import API_SOURCE, HOST_ACTOR


def get_revert_conflicts(harness, *changes):
    with pytest.raises(RevertBlockedError) as exc_info:
        harness.draft_revert(*changes)
    return [(conflict.later, conflict.field) for conflict in exc_info.value.conflicts], str(
        exc_info.value
    )


def set_password(harness, password):
    return harness.commit_commands(
        make_update_command(harness.gate), passwords={harness.gate.id: password}
    )


def draft_restore(harness, as_of):
    return harness.container.plans.draft_plan(
        harness.actor, harness.container.undo.propose_restore(harness.actor, API_SOURCE, as_of)
    )


def test_revert_preserves_later_edit_to_other_field_and_is_revertible(harness):
    rename_change = harness.update_entity(harness.gate, name="East Gate")
    harness.update_entity(harness.gate, location="B2")

    revert_change = harness.revert_changes(rename_change)
    assert (harness.gate.name, harness.gate.location) == ("Gate", "B2")
    with pytest.raises(ConflictError, match=f"already reverted by change {revert_change.number}"):
        harness.draft_revert(rename_change)

    harness.revert_changes(revert_change)
    assert (harness.gate.name, harness.gate.location) == ("East Gate", "B2")


def test_conflict_identifies_later_change_and_field_and_can_be_skipped(harness):
    first_change = harness.update_entity(harness.gate, name="East Gate", location="B2")
    later_change = harness.update_entity(harness.gate, location="B3")

    conflicts, message = get_revert_conflicts(harness, first_change)
    assert conflicts == [(later_change.number, "location")]
    assert f"Change {later_change.number} has since set Location of device East Gate" in message

    plan = harness.draft_revert(first_change, skip_conflicts=True)
    harness.apply_plan(plan)
    assert str(plan.proposal.warnings[0]).startswith(f"Skipped: Change {later_change.number}")
    assert (harness.gate.name, harness.gate.location) == ("Gate", "B3")


def test_revert_with_later_changes_is_transitive(harness):
    first_change = harness.update_entity(harness.gate, location="B2")
    second_change = harness.commit_commands(
        make_update_command(harness.gate, location="B3"), make_update_command(harness.kim, memo="a")
    )
    third_change = harness.update_entity(harness.kim, memo="b")
    harness.update_entity(harness.kim, name="Lee")

    revert_change = harness.revert_changes(first_change, with_later=True)

    assert revert_change.reverts == (first_change.number, second_change.number, third_change.number)
    assert (harness.gate.location, harness.kim.memo, harness.kim.name) == ("B1", "", "Lee")


def test_later_reference_to_created_entity_conflicts(harness):
    id = uuid4()
    create_change = harness.commit_commands(
        make_create_command(Queue, id, name="Night", number="601"),
        make_update_command(harness.gate, memo="a"),
    )
    referencing_change = harness.update_entity(harness.north, queue=id)

    conflicts, message = get_revert_conflicts(harness, create_change)

    assert conflicts == [(referencing_change.number, None)]
    assert "It uses queue Night, which this would delete" in message
    assert [
        edit.kind for edit in harness.draft_revert(create_change, skip_conflicts=True).edits
    ] == ["device"]
    harness.revert_changes(create_change, with_later=True)
    assert harness.north.queue == harness.support.id and id not in harness.configuration.objects


def test_reused_number_or_deleted_group_conflicts(harness):
    north, south = (
        harness.north,
        harness.create_entity(Group, name="South", queue=harness.support.id),
    )
    move_change = harness.update_entity(harness.gate, number="1002", group=south.id, memo="a")
    number_reuse_change = harness.commit_commands(
        make_create_command(Agent, name="Lee", number="1001", sip_username="lee")
    )
    delete_change = harness.delete_entity(north)

    assert {*get_revert_conflicts(harness, move_change)[0]} == {
        (number_reuse_change.number, "number"),
        (delete_change.number, "group"),
    }
    assert harness.draft_revert(move_change, skip_conflicts=True).edits[0].after == {"memo": ""}
    harness.revert_changes(move_change, with_later=True)
    assert (harness.gate.number, harness.gate.group) == ("1001", north.id)


def test_revert_that_violates_rule_conflicts(harness):
    night_queue = harness.create_entity(
        Queue, name="Night", number="601", overflow=harness.support.id
    )
    clear_change = harness.update_entity(night_queue, overflow=None)
    harness.update_entity(harness.support, overflow=night_queue.id)

    with pytest.raises(ConflictError, match="overflow in a circle"):
        harness.draft_revert(clear_change)


def test_reverting_deletion_restores_id_revision_and_last_password(harness):
    password_change = set_password(harness, "a-new-sip-password")
    gate = harness.gate

    harness.revert_changes(harness.delete_entity(gate))

    assert harness.gate == gate.model_copy(update={"revision": gate.revision + 2})
    with pytest.raises(ConflictError, match="password of Gate does not come back"):
        harness.draft_revert(password_change)


def test_conversation_filter_skips_already_reverted_changes(harness):
    assistant_source = ChangeSource(kind="assistant", model="m", conversation=uuid4())
    changes = [
        harness.apply_plan(
            harness.draft_plan(
                make_update_command(harness.gate, memo=memo), source=assistant_source
            )
        )
        for memo in "abc"
    ]
    harness.update_entity(harness.gate, location="B2")
    harness.revert_changes(changes[2])

    proposal = harness.container.undo.propose_revert(
        HOST_ACTOR, API_SOURCE, ChangeFilter(conversation=assistant_source.conversation)
    )
    revert_change = harness.apply_plan(harness.container.plans.draft_plan(HOST_ACTOR, proposal))

    assert revert_change.reverts == (changes[0].number, changes[1].number)
    assert (harness.gate.memo, harness.gate.location) == ("", "B2")


def test_revert_rejects_account_changes_and_empty_selection(harness):
    harness.create_account("auditor")

    def propose_revert(selection, actor=HOST_ACTOR):
        return harness.container.undo.propose_revert(actor, API_SOURCE, selection)

    for selection in ([1], [2, harness.head], [], ChangeFilter()):
        with pytest.raises(InvalidInputError):
            propose_revert(selection)
    for selection in ([0], [2, harness.head + 1], ChangeFilter(actor="auditor")):
        with pytest.raises(NotFoundError):
            propose_revert(selection)
    with pytest.raises(ForbiddenError):
        propose_revert([2], HOST_ACTOR.model_copy(update={"role": "auditor"}))
    assert propose_revert(ChangeFilter(actor=HOST_ACTOR.name)).reverts == (2,)


def test_reverting_change_of_other_actor_is_high_risk(harness):
    operator = harness.sign_in(harness.create_account("operator"))
    own_change = operator.update_entity(harness.gate, memo="a")

    assert operator.draft_revert(own_change).risk == Risk.LOW
    assert harness.draft_revert(own_change).risk == Risk.HIGH
    harness.update_entity(harness.gate, memo="b")
    assert operator.draft_revert(own_change, with_later=True).risk == Risk.HIGH


def test_restore_excludes_accounts_and_passwords(harness):
    gate, kim, target_number = harness.gate, harness.kim, harness.head
    set_password(harness, "a-new-sip-password")
    harness.create_account("auditor")
    edit_change = harness.commit_commands(
        make_update_command(harness.gate, name="East"),
        make_update_command(harness.support, members=[]),
        make_delete_command(kim),
    )
    create_change = harness.commit_commands(make_create_command(Agent, name="Lee", number="2001"))

    plan = draft_restore(harness, target_number)
    change = harness.apply_plan(plan)

    assert (plan.risk, change.reverts) == (Risk.HIGH, (edit_change.number, create_change.number))
    assert (harness.gate.name, harness.kim.id, harness.support.members) == (
        gate.name,
        kim.id,
        (kim.id,),
    )
    assert harness.store.secret_store.get_secret(harness.gate.credential) == "a-new-sip-password"
    assert harness.configuration.resolve_identifier(["account"], "auditor")
    with pytest.raises(ConflictError, match="already as it was"):
        draft_restore(harness, target_number)
    harness.revert_changes(change)
    assert (harness.gate.name, harness.kim.name) == ("East", "Lee")


def test_redrafted_revert_preserves_other_edits_and_reports_conflict(harness):
    plan = harness.draft_revert(harness.update_entity(harness.gate, name="East Gate"))
    harness.update_entity(harness.gate, location="B2")

    redrafted_plan = harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id)
    assert [edit.after for edit in redrafted_plan.edits] == [{"name": "Gate"}]
    assert redrafted_plan.proposal.reverts == plan.proposal.reverts
    assert harness.store.plans.get_outcome(plan.id).state == "dismissed"

    later_change = harness.update_entity(harness.gate, name="West Gate")
    with pytest.raises(
        RevertBlockedError, match=f"Change {later_change.number} has since set Name"
    ):
        harness.container.redrafts.redraft_plan(HOST_ACTOR, redrafted_plan.id)


def test_redraft_omits_fields_that_were_submitted_unchanged(harness):
    plan = harness.draft_plan(make_update_command(harness.gate, name="East Gate", location="B1"))
    later_change = harness.update_entity(harness.gate, name="West Gate", location="B2")

    redrafted_plan = harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id)

    assert [edit.after for edit in redrafted_plan.edits] == [{"name": "East Gate"}]
    assert f"Change {later_change.number} has since set Name" in str(
        redrafted_plan.proposal.warnings[0]
    )


def test_revert_fails_when_history_projection_is_incomplete(harness):
    first_change, later_change = (
        harness.update_entity(harness.gate, name="A"),
        harness.update_entity(harness.gate, name="B"),
    )
    harness.container.history_projection.catch_up()
    harness.store.database.fetch_all(
        "DELETE FROM history_versions WHERE change = %s", [later_change.number]
    )

    with pytest.raises(UnavailableError, match="audit rebuild"):
        harness.draft_revert(first_change)
