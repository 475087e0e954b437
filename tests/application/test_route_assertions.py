"""Every way of changing the configuration is subject to route assertions."""

from datetime import timedelta

import pytest

from domain.assertions.enforcement import AssertionViolationError
from domain.changes.change import ChangeMetadata
from domain.changes.decision import decide_commands
from domain.changes.edits import make_update_command
from domain.errors import ConflictError
from domain.model.kinds import RouteAssertion
from domain.model.markers import Risk
from store.committer import CommitRequest
from tests.support.request_harness import RequestHarness
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

VIOLATION = "This would break route assertion Guard. Counterexample: a call from device Gate"


def add_assertion(harness, expect="recorded"):
    return harness.create_entity(
        RouteAssertion, name="Guard", subject=harness.north.id, expect=expect
    )


def make_breaking_command(harness):
    return make_update_command(harness.north, recording=False)


def test_rest_api_refuses_false_assertion_and_breaking_edit(harness, admin):
    fields = {"name": "Guard", "subject": str(harness.north.id), "expect": "not_recorded"}
    path = "/api/route-assertions"
    assert admin.post(f"{path}?confirm=true", json=fields).status_code == 422
    fields["expect"] = "answered_by_person"
    assert admin.post(path, json=fields).json()["risk"] == 3
    assertion = admin.post(f"{path}?confirm=true", json=fields).raise_for_status().json()

    response = admin.patch(
        f"/api/agents/{harness.kim.id}?confirm=true",
        json={"enabled": False},
        headers={"If-Match": '"1"'},
    )

    problem = response.json()
    assert (response.status_code, problem["assertion"]) == (422, assertion["id"])
    call = problem["counterexample"]
    query = {"from": call["caller"], "to": call["dialled"], "at": call["at"]}
    assert admin.get("/api/route", params=query).json()["outcome"] == "queue"
    assert harness.kim.enabled


def test_plans_drafted_before_and_after_assertion_are_refused(harness):
    earlier_plan = harness.draft_plan(make_breaking_command(harness))
    add_assertion(harness)

    with pytest.raises(AssertionViolationError, match=VIOLATION):
        harness.draft_plan(make_breaking_command(harness))
    with pytest.raises(ConflictError, match=VIOLATION) as raised:
        harness.apply_plan(earlier_plan)

    assert raised.value.details["counterexample"]["caller"] == "1001"
    assert harness.north.recording


def test_committer_refuses_decision_that_no_service_assessed(harness):
    add_assertion(harness)
    decision = decide_commands(harness.configuration, [make_breaking_command(harness)])
    request = CommitRequest(decision, ChangeMetadata(source=API_SOURCE, risk=Risk.LOW))

    with pytest.raises(AssertionViolationError, match=VIOLATION):
        harness.store.committer.commit_change(HOST_ACTOR, lambda *_: request)


def test_configuration_file_is_refused(harness, admin):
    add_assertion(harness)
    text = admin.get("/api/config").text.replace("recording: true", "recording: false")

    response = admin.post("/api/config/plan", content=text)

    assert response.status_code == 422
    assert VIOLATION in response.json()["detail"]


def test_undo_is_refused_unless_it_also_removes_assertion(harness):
    change = harness.commit_commands(make_breaking_command(harness))
    add_assertion(harness, "not_recorded")

    with pytest.raises(AssertionViolationError, match=VIOLATION):
        harness.draft_revert(change)
    plan = harness.container.undo.draft_revert(
        HOST_ACTOR, API_SOURCE, [change.number, harness.head]
    )
    harness.apply_plan(plan)

    assert (plan.risk, harness.north.recording) == (Risk.HIGH, True)


def test_trial_whose_revert_breaks_assertion_fails_visibly(harness, clock):
    plan = harness.draft_plan(make_breaking_command(harness))
    trial = harness.apply_plan(plan, trial_duration=timedelta(minutes=5))
    add_assertion(harness, "not_recorded")

    clock.advance(minutes=5)
    harness.container.trials.revert_due_trials()

    assert harness.container.trials.find_trial(HOST_ACTOR, trial.number).state == "failed"
    assert VIOLATION in str(harness.container.state.failed_trials[trial.number].text)
    assert not harness.north.recording


def test_scheduled_request_goes_stale_when_assertion_is_added(container):
    harness = RequestHarness(container)
    author = harness.create_user("operator", "author")
    request = author.submit_commands(make_breaking_command(harness), delay_hours=24)

    add_assertion(harness)
    harness.run_scheduler()

    request = author.get_request(request)
    assert request.state == "stale"
    assert VIOLATION in str(request.last_transition.why)
