"""A plan's warnings about running trials, and which plans may be applied on trial."""

from datetime import timedelta
from uuid import uuid4

import pytest

from api.cli.output.plan_printer import print_plan
from api.views.common import ViewBuilder
from application.plans.trial_checks import MAX_DRAFT_DRY_RUN_EDITS
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.errors import InvalidInputError
from domain.messages import ENGLISH_TRANSLATIONS
from domain.model.kinds import Agent, Device, Queue, Trunk
from domain.plans.proposal import Proposal
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

TRIAL_DURATION = timedelta(minutes=5)
SIP_PASSWORD = "vK8-q2Lw-93xTn"


def start_trial(harness, *commands):
    return harness.apply_plan(harness.draft_plan(*commands), trial_duration=TRIAL_DURATION)


def build_plan_view(harness, plan):
    return ViewBuilder(
        harness.configuration, ENGLISH_TRANSLATIONS, harness.store.clock()
    ).build_plan_view(plan)


def draft_password_change(harness, command):
    proposal = Proposal(commands=(command,), source=API_SOURCE)
    return harness.container.plans.draft_plan(HOST_ACTOR, proposal, {command.id: SIP_PASSWORD})


def test_plan_warns_once_when_overriding_trial(harness, capsys):
    trial = start_trial(harness, make_update_command(harness.gate, location="B2"))
    expected = (
        f"This overrides change {trial.number}, which is on trial. "
        "The end of that trial will not revert: Location of device Gate."
    )

    plan = harness.container.redrafts.redraft_plan(
        HOST_ACTOR,
        harness.draft_plan(make_update_command(harness.gate, location="B3", memo="a")).id,
    )
    print_plan(plan)

    assert build_plan_view(harness, plan).warnings == [expected]
    assert expected in capsys.readouterr().out
    assert not harness.draft_plan(make_update_command(harness.gate, memo="a")).proposal.warnings
    assert not harness.draft_revert(trial).proposal.warnings
    harness.container.trials.keep_change(HOST_ACTOR, API_SOURCE, trial.number)
    assert not harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id).proposal.warnings


@pytest.mark.parametrize("conflict", ["reference", "update", "number", "delete"])
def test_plan_warns_when_it_blocks_trial_revert(harness, conflict):
    id, spare_queue = uuid4(), harness.create_entity(Queue, name="Spare", number="602")
    harness.update_entity(harness.support, overflow=spare_queue.id)
    trial = start_trial(
        harness,
        make_create_command(Queue, id, name="Night", number="601", members=[harness.kim.id]),
        make_update_command(harness.gate, number="1005"),
        make_update_command(harness.support, overflow=None),
    )
    command, label = {
        "reference": (make_update_command(harness.north, queue=id), "queue Night"),
        "update": (make_update_command(harness.configuration.objects[id], memo="a"), "queue Night"),
        "number": (
            make_create_command(Agent, name="Lee", number="1001", sip_username="lee"),
            "device Gate",
        ),
        "delete": (make_delete_command(spare_queue), "queue Support"),
    }[conflict]

    plan = harness.draft_plan(command)
    harness.apply_plan(plan)
    harness.store.clock.advance(minutes=5)
    harness.container.trials.revert_due_trials()

    assert build_plan_view(harness, plan).warnings == [
        f"Change {trial.number} is on trial, and this will make its revert fail for: {label}."
    ]
    assert harness.container.trials.find_trial(HOST_ACTOR, trial.number).state == "failed"


@pytest.mark.parametrize("case", ["phone", "trunk", "secret in memo", "undo of a trial"])
def test_irreversible_plan_is_rejected_on_trial_but_applies_permanently(harness, case):
    if case == "phone":
        plan = draft_password_change(harness, make_update_command(harness.gate, location="B2"))
    elif case == "trunk":
        plan = draft_password_change(
            harness,
            make_update_command(harness.create_entity(Trunk, name="Main", host="127.0.0.1")),
        )
    elif case == "secret in memo":
        harness.update_entity(harness.north, memo=SIP_PASSWORD)
        harness.apply_plan(draft_password_change(harness, make_update_command(harness.gate)))
        plan = harness.draft_plan(make_update_command(harness.north, memo=""))
    else:
        plan = harness.draft_revert(
            start_trial(harness, make_update_command(harness.gate, location="B2"))
        )
    head = harness.head

    with pytest.raises(InvalidInputError, match="cannot be applied on trial") as exc_info:
        harness.apply_plan(plan, trial_duration=TRIAL_DURATION)

    assert build_plan_view(
        harness, harness.container.plans.get_plan(HOST_ACTOR, plan.id)
    ).trial_refusal == str(exc_info.value)
    assert harness.apply_plan(plan).number == head + 1


def test_new_phone_with_password_can_be_on_trial(harness):
    id = uuid4()
    harness.apply_plan(
        draft_password_change(harness, make_create_command(Agent, id, name="Lee", number="2002")),
        trial_duration=TRIAL_DURATION,
    )

    harness.store.clock.advance(minutes=5)
    harness.container.trials.revert_due_trials()

    assert id not in harness.configuration.objects


def test_password_trial_from_earlier_release_reverts_other_fields_and_fails(harness, monkeypatch):
    monkeypatch.setattr("application.changes.find_trial_refusal", lambda *_: None)
    number = harness.apply_plan(
        draft_password_change(harness, make_update_command(harness.gate, location="B2")),
        trial_duration=TRIAL_DURATION,
    ).number

    harness.store.clock.advance(minutes=5)
    harness.container.trials.revert_due_trials()

    trial = harness.container.trials.find_trial(HOST_ACTOR, number)
    assert (trial.state, harness.gate.location) == ("failed", "B1")
    assert "password of Gate does not come back" in str(trial.why)


def test_bulk_plan_defers_revert_dry_run_until_applied_on_trial(harness):
    harness.update_entity(harness.north, memo=SIP_PASSWORD)
    harness.apply_plan(draft_password_change(harness, make_update_command(harness.gate)))
    creations = [
        make_create_command(Device, name="Door", number=str(3000 + index), group=harness.north.id)
        for index in range(MAX_DRAFT_DRY_RUN_EDITS)
    ]

    plan = harness.draft_plan(*creations, make_update_command(harness.north, memo=""))

    assert plan.trial_refusal is None
    with pytest.raises(InvalidInputError, match="its revert would be refused"):
        harness.apply_plan(plan, trial_duration=TRIAL_DURATION)
    assert harness.apply_plan(plan).edits == plan.edits


@pytest.mark.parametrize("field", ["sip_username", "enabled"])
def test_overriding_one_phone_does_not_block_trial_revert_of_another(harness, field):
    door = harness.create_entity(
        Device, name="Door", number="1008", group=harness.north.id, enabled=False
    )
    roof = harness.create_entity(
        Device, name="Roof", number="1009", group=harness.north.id, enabled=False
    )
    door_value, roof_value = ("door", "roof") if field == "sip_username" else (True, True)
    start_trial(
        harness,
        make_update_command(door, **{field: door_value}),
        make_update_command(roof, **{field: roof_value}),
    )
    harness.apply_plan(
        harness.draft_plan(make_delete_command(harness.configuration.objects[roof.id]))
    )

    harness.store.clock.advance(minutes=5)
    harness.container.trials.revert_due_trials()

    assert harness.configuration.objects[door.id].dump_fields() == door.dump_fields()
