from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from itertools import permutations
from uuid import uuid4

import pytest

from api.container import open_container
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.errors import ConflictError, ForbiddenError
from domain.model.kinds import Agent, Device, OutboundPrefix, OutboundRule, Queue, Trunk
from store import snapshot
from tests.support.store_harness import API_SOURCE, HOST_ACTOR


def start_trial(harness, *commands, minutes=5):
    return harness.apply_plan(
        harness.draft_plan(*commands), trial_duration=timedelta(minutes=minutes)
    ).number


def advance_and_revert_due(harness, minutes=5):
    harness.store.clock.advance(minutes=minutes)
    harness.container.trials.revert_due_trials()


def find_trial(harness, number):
    return harness.container.trials.find_trial(HOST_ACTOR, number)


def test_trial_reverts_at_deadline_regardless_of_reads(harness):
    number = start_trial(harness, make_update_command(harness.north, recording=False))
    harness.container.history.get_change(HOST_ACTOR, number)

    advance_and_revert_due(harness, 4)
    assert (find_trial(harness, number).state, harness.north.recording) == ("running", False)
    advance_and_revert_due(harness, 1)

    revert_change = harness.container.history.get_change(HOST_ACTOR, harness.head)
    assert (revert_change.source.kind, revert_change.actor.via, revert_change.reverts) == (
        "system",
        "system",
        (number,),
    )
    assert (find_trial(harness, number).state, harness.north.recording) == ("reverted", True)
    with pytest.raises(ConflictError, match=f"already reverted by change {revert_change.number}"):
        harness.container.trials.keep_change(HOST_ACTOR, API_SOURCE, number)


def test_keep_makes_change_permanent_and_requires_apply_permission(harness):
    number = start_trial(harness, make_update_command(harness.settings, time_zone="UTC"))

    with pytest.raises(ForbiddenError):
        harness.container.trials.keep_change(
            HOST_ACTOR.model_copy(update={"role": "operator"}), API_SOURCE, number
        )
    with pytest.raises(ConflictError, match="not on trial"):
        harness.container.trials.keep_change(HOST_ACTOR, API_SOURCE, 2)
    keep_change = harness.container.trials.keep_change(HOST_ACTOR, API_SOURCE, number)
    advance_and_revert_due(harness)

    assert (harness.head, harness.settings.time_zone) == (keep_change.number, "UTC")
    assert (find_trial(harness, number).state, find_trial(harness, number).ended_by) == (
        "kept",
        keep_change.number,
    )


def test_concurrent_servers_revert_overdue_trial_once(harness, settings, clock):
    number = start_trial(harness, make_update_command(harness.north, recording=False))
    clock.advance(hours=1)

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        containers = [stack.enter_context(open_container(settings, clock=clock)) for _ in range(3)]
        list(pool.map(lambda container: container.trials.revert_due_trials(), containers))

    assert (harness.head, harness.north.recording) == (number + 1, True)


def test_two_trials_of_one_field_both_revert(harness):
    start_trial(harness, make_update_command(harness.gate, location="B2"))
    start_trial(harness, make_update_command(harness.gate, location="B3"))

    advance_and_revert_due(harness)

    assert harness.gate.location == "B1"


@pytest.mark.parametrize("durations", list(permutations((5, 10, 15))))
def test_overlapping_trials_restore_original_value_in_any_order(harness, durations):
    for minutes in durations:
        start_trial(
            harness, make_update_command(harness.gate, location=f"Level {minutes}"), minutes=minutes
        )

    for _ in durations:
        advance_and_revert_due(harness)

    assert harness.gate.location == "B1"
    assert not harness.container.state.open_trials


def test_trial_reverts_unchanged_fields_and_reports_overridden_ones(harness):
    commands = (
        make_update_command(harness.gate, name="East Gate", location="B2"),
        make_update_command(harness.north, recording=False),
    )
    number = start_trial(harness, *commands)
    later_change = harness.update_entity(harness.gate, location="B3")

    advance_and_revert_due(harness)

    assert (harness.gate.name, harness.gate.location, harness.north.recording) == (
        "Gate",
        "B3",
        True,
    )
    assert find_trial(harness, number).state == "reverted"
    assert f"Change {later_change.number} has since set Location" in str(
        find_trial(harness, number).why
    )


def test_reverting_override_skips_value_of_expired_trial(harness):
    number = start_trial(harness, make_update_command(harness.gate, location="B2"))
    override = harness.update_entity(harness.gate, location="B3")
    advance_and_revert_due(harness)
    assert find_trial(harness, number).state == "superseded"
    with pytest.raises(ConflictError, match="nothing left to revert"):
        harness.container.trials.keep_change(HOST_ACTOR, API_SOURCE, number)

    plan = harness.draft_revert(override)
    harness.apply_plan(plan)

    assert harness.gate.location == "B1"
    assert f"Change {number} was on trial and not kept" in str(plan.proposal.warnings[0])


def test_manually_restored_trial_value_is_permanent(harness):
    start_trial(harness, make_update_command(harness.gate, location="B2"))
    advance_and_revert_due(harness)
    harness.revert_changes(harness.container.history.get_change(HOST_ACTOR, harness.head))
    start_trial(harness, make_update_command(harness.gate, location="B3"))

    advance_and_revert_due(harness)

    assert harness.gate.location == "B2"


def test_entity_deleted_on_trial_is_restored_without_earlier_trial_value(harness):
    start_trial(harness, make_update_command(harness.gate, location="B2"))
    start_trial(harness, make_delete_command(harness.gate), minutes=10)

    advance_and_revert_due(harness)
    advance_and_revert_due(harness)

    assert (harness.gate.location, harness.container.state.open_trials) == ("B1", set())


@pytest.mark.parametrize("blocker", ["reference", "update", "delete"])
def test_blocked_trial_is_retried_after_blocking_trial_ends(harness, blocker):
    id = uuid4()
    number = start_trial(
        harness,
        make_create_command(Queue, id, name="Night", number="601", members=[harness.kim.id]),
    )
    night_queue = harness.configuration.objects[id]
    commands = {
        "reference": make_update_command(harness.north, queue=id),
        "update": make_update_command(night_queue, memo="Late shift"),
        "delete": make_delete_command(night_queue),
    }
    start_trial(harness, commands[blocker], minutes=10)

    advance_and_revert_due(harness)
    assert find_trial(harness, number).state == "failed"
    advance_and_revert_due(harness)

    assert id not in harness.configuration.objects
    assert (find_trial(harness, number).state, harness.container.state.open_trials) == (
        "reverted",
        set(),
    )


def test_overlapping_trials_restore_dangerous_original_state(harness):
    first_queue, second_queue = (
        harness.create_entity(Queue, name=number, number=number, members=[harness.kim.id])
        for number in ("601", "602")
    )
    harness.update_entity(harness.support, members=[])
    start_trial(harness, make_update_command(harness.north, queue=first_queue.id))
    start_trial(harness, make_update_command(harness.north, queue=second_queue.id), minutes=10)

    advance_and_revert_due(harness)
    advance_and_revert_due(harness)

    assert (harness.north.queue, harness.container.state.open_trials) == (harness.support.id, set())


def test_blocked_trial_reverts_partially_and_stays_failed_until_resolved(harness, caplog):
    number = start_trial(
        harness, make_update_command(harness.gate, name="East Gate", number="1005")
    )
    harness.create_entity(Agent, name="Lee", number="1001", sip_username="lee")
    head = harness.head

    advance_and_revert_due(harness)
    advance_and_revert_due(harness)

    (failed_trial,) = harness.container.trials.list_trials(HOST_ACTOR, "failed").items
    assert (harness.gate.name, harness.gate.number, harness.head) == ("Gate", "1005", head + 1)
    assert f"part of it was NOT reverted. Change {head} has since created" in str(failed_trial.why)
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == [
        str(failed_trial.why)
    ]
    snapshot.save_snapshot(harness.store.event_store, harness.container.state)
    assert (
        snapshot.load_snapshot(harness.store.event_store).failed_trials[number].text
        == failed_trial.why
    )
    harness.container.trials.keep_change(HOST_ACTOR, API_SOURCE, number)
    assert (
        harness.container.trials.list_trials(HOST_ACTOR, "failed").total,
        harness.container.state.failed_trials,
    ) == (0, {})


def test_trial_skips_only_entity_whose_revert_violates_rule(harness):
    night_queue = harness.create_entity(
        Queue, name="Night", number="601", overflow=harness.support.id
    )
    number = start_trial(
        harness,
        make_update_command(night_queue, overflow=None),
        make_update_command(harness.gate, location="B2"),
    )
    harness.update_entity(harness.support, overflow=night_queue.id)

    advance_and_revert_due(harness)

    assert (harness.configuration.objects[night_queue.id].overflow, harness.gate.location) == (
        None,
        "B1",
    )
    assert find_trial(harness, number).state == "failed"
    assert "would break a rule" in str(find_trial(harness, number).why)


def test_trial_fails_with_reason_when_revert_violates_rule(harness):
    id = uuid4()
    number = start_trial(harness, make_create_command(Queue, id, name="Night", number="601"))
    harness.update_entity(harness.north, queue=id)

    advance_and_revert_due(harness)

    assert "It uses queue Night" in str(find_trial(harness, number).why)
    assert harness.north.queue == id
    harness.revert_changes(
        harness.container.history.get_change(HOST_ACTOR, number), with_later=True
    )
    assert find_trial(harness, number).state == "reverted"


def test_trial_does_not_revert_group_to_emptied_queue(harness):
    spare_queue = harness.create_entity(Queue, name="Spare", number="601", members=[harness.kim.id])
    number = start_trial(harness, make_update_command(harness.north, queue=spare_queue.id))
    assert harness.update_entity(harness.support, members=[]).risk == 2

    advance_and_revert_due(harness)

    assert harness.north.queue == spare_queue.id
    assert "nobody to answer" in str(find_trial(harness, number).why)


def test_trial_revert_does_not_enable_unapproved_outbound_calls(harness):
    trunk = harness.create_entity(Trunk, name="Main", host="127.0.0.1")
    harness.create_entity(OutboundPrefix, name="All", prefix="0", action="allow")
    harness.create_entity(OutboundRule, name="All", pattern="_0X.", trunk=trunk.id)
    allowed_agent = harness.create_entity(Agent, name="Lee", number="2002", outbound=True)
    barred_agent = harness.create_entity(Agent, name="Park", number="2003")
    plan = harness.draft_plan(
        make_update_command(allowed_agent, enabled=False),
        make_update_command(barred_agent, enabled=False),
    )
    number = harness.apply_plan(plan, trial_duration=timedelta(minutes=5)).number
    assert (plan.risk, harness.update_entity(barred_agent, outbound=True).risk) == (2, 2)

    advance_and_revert_due(harness)

    assert find_trial(harness, number).state == "failed"


def test_trial_reverts_when_revert_was_high_risk_at_apply_time(harness):
    number = start_trial(
        harness, make_create_command(Device, name="Lift", number="1002", group=harness.north.id)
    )
    harness.create_entity(Device, name="Door", number="1003", group=harness.north.id)
    harness.create_entity(Agent, name="Lee", number="2002")

    advance_and_revert_due(harness)

    assert (
        find_trial(harness, number).state,
        harness.container.history.get_change(HOST_ACTOR, harness.head).risk,
    ) == ("reverted", 3)
