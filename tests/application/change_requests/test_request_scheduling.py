"""Scheduled change requests commit once, on time, and as shown."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest

from api.container import open_container
from api.workers import run_request_workers
from application.editing import EditOptions
from domain.alerts.notification import Notification
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.errors import ConflictError, ForbiddenError, InvalidInputError
from domain.model.kinds import Agent, Partner, Trunk
from domain.plans.plan import Plan
from tests.support.request_harness import RequestHarness
from tests.support.servers import wait_until
from tests.support.store_harness import API_SOURCE, HOST_ACTOR


def list_notifications(container):
    rows = container.database.fetch_all(
        "SELECT payload FROM notifications WHERE alert IS NULL ORDER BY at"
    )
    return [Notification.model_validate(row["payload"]) for row in rows]


def test_who_could_apply_schedules_alone(clock, host, alice, operator):
    command = make_delete_command(host.gate)
    with pytest.raises(InvalidInputError, match="delete device Gate"):
        alice.submit_commands(command, delay_hours=2, confirmation=None)
    requests = [
        alice.submit_commands(command, delay_hours=2),
        alice.submit_commands(command, delay_hours=1, review=True),
        operator.submit_commands(command, delay_hours=1),
    ]
    assert [request.state for request in requests] == ["approved", "pending", "pending"]

    clock.advance(hours=1, minutes=59)
    host.run_scheduler()
    assert host.gate
    clock.advance(minutes=1)
    host.run_scheduler()

    assert host.gate is None
    assert [host.get_request(r).state for r in requests] == ["applied", "expired", "expired"]
    assert host.get_last_change().review.scheduled_at == requests[0].schedule.scheduled_at


def test_invalid_schedule_is_refused_and_plan_stays_open(clock, alice):
    plan = alice.draft_plan(make_update_command(alice.gate, name="East"))
    now, hour = clock(), timedelta(hours=1)

    for options, field in [
        ({"scheduled_at": now - hour}, "scheduled_at"),
        ({"scheduled_at": now + timedelta(days=367)}, "scheduled_at"),
        ({"scheduled_at": now + 2 * hour, "ends_at": now + hour}, "ends_at"),
        ({"trial_minutes": 5, "ends_at": now + hour}, "ends_at"),
    ]:
        with pytest.raises(InvalidInputError) as error:
            alice.submit_plan(plan, **options)
        assert error.value.field_errors[0].field == field

    local_time = (now + timedelta(days=2)).replace(tzinfo=None)
    scheduled_at = alice.submit_plan(plan, scheduled_at=local_time).schedule.scheduled_at
    assert scheduled_at.isoformat() == f"{local_time.isoformat()}+09:00"


def test_concurrent_servers_commit_once(settings, clock, host, alice):
    request = alice.submit_commands(make_update_command(host.gate, name="East"), delay_hours=1)
    head, barrier = host.head, Barrier(3)
    clock.advance(hours=1)

    def run_server(_):
        with open_container(settings, clock=clock) as container:
            barrier.wait()
            RequestHarness(container).run_scheduler()

    with ThreadPoolExecutor(3) as executor:
        list(executor.map(run_server, range(3)))

    assert (host.head, host.gate.name) == (head + 1, "East")
    assert [action.type for action in host.get_request(request).actions] == ["scheduled", "applied"]


def test_withdrawal_during_commit_wins(container, clock, monkeypatch, host, alice):
    request = alice.submit_commands(make_update_command(host.gate, name="East"), delay_hours=1)
    clock.advance(hours=1)
    save_secrets = container.store.secret_store.save_secrets

    def withdraw_then_save(secrets):
        container.change_requests.withdraw_request(alice.actor, request.id)
        save_secrets(secrets)

    monkeypatch.setattr(container.store.secret_store, "save_secrets", withdraw_then_save)
    host.run_scheduler()

    assert (host.get_request(request).state, host.gate.name) == ("withdrawn", "Gate")


def test_effects_are_those_from_scheduled_time(clock, host, alice):
    trunk = host.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    partner = host.create_entity(Partner, name="Night", number="0212345678", trunk=trunk.id)
    start = clock() + timedelta(hours=1)
    override = {"start": start, "end": start + timedelta(hours=2), "partner": partner.id}
    command = make_update_command(host.north, overrides=[override])

    during, after = (alice.submit_commands(command, delay_hours=hours) for hours in (2, 4))

    assert during.plan.effects[0].example.at >= during.schedule.scheduled_at.replace(microsecond=0)
    assert after.plan.effects == ()


@pytest.mark.parametrize("field", ["trial_minutes", "ends_at"])
def test_scheduled_change_reverts_at_its_end(container, clock, host, alice, field):
    value = {"trial_minutes": 120, "ends_at": clock() + timedelta(hours=3)}[field]
    alice.submit_commands(
        make_update_command(host.gate, name="East"), delay_hours=1, **{field: value}
    )
    names = []

    for minutes in (60, 119, 2):
        clock.advance(minutes=minutes)
        host.run_scheduler()
        container.trials.revert_due_trials()
        names.append(host.gate.name)

    assert names == ["East", "East", "Gate"]


def test_request_past_margin_waits_for_person(container, clock, host, alice):
    late = alice.submit_commands(make_update_command(host.gate, name="East"), delay_hours=1)
    alice.submit_commands(make_update_command(host.kim, name="Lee"), delay_hours=1.05)
    clock.advance(hours=1, minutes=16)

    host.run_scheduler()
    container.request_notifier.process_new_events()

    assert (host.get_request(late).state, host.gate.name, host.kim.name) == (
        "overdue",
        "Gate",
        "Lee",
    )
    (listed,) = container.alerts.list_alerts(alice.actor).items
    assert listed.alert.condition.code == "request_overdue"
    assert alice.approve_request(late).state == "applied"
    container.request_notifier.process_new_events()
    assert container.alerts.list_alerts(alice.actor).items == []


def test_overdue_request_under_policy_needs_second_person_again(clock, host, alice, bob):
    host.update_entity(host.settings, approval_min_risk=2)
    request = alice.submit_commands(make_update_command(host.kim, enabled=False), delay_hours=1)
    assert bob.approve_request(request).state == "approved"
    with pytest.raises(ConflictError, match="already approved"):
        bob.approve_request(request)
    clock.advance(hours=2)

    with pytest.raises(ForbiddenError):
        alice.approve_request(request)

    assert bob.approve_request(request).state == "applied"


def test_demotion_of_approver_stops_commit(container, clock, host, bob, operator):
    request = operator.submit_commands(make_delete_command(host.gate), delay_hours=1)
    bob.approve_request(request)
    container.accounts.update_account(HOST_ACTOR, API_SOURCE, bob.account, {"role": "operator"})

    clock.advance(hours=1)
    container.request_scheduler.commit_due_requests()

    assert str(host.get_request(request).last_transition.why) == "bob no longer has the admin role."
    assert host.gate


def test_later_card_warns_that_request_would_be_stale(container, host, alice, operator):
    alice.submit_commands(make_update_command(host.gate, number="1005"), delay_hours=24)

    def list_warnings(command):
        return [str(warning) for warning in operator.draft_plan(command).proposal.warnings]

    expected = (
        "This makes a change request by admin stale, so it will not be applied: "
        "Change device Gate (1005, North)"
    )
    assert list_warnings(make_update_command(host.gate, location="B2")) == [expected]
    assert list_warnings(make_create_command(Agent, name="Lee", number="1005")) == [expected]
    assert list_warnings(make_update_command(host.kim, name="Lee")) == []
    form_result = container.editing.commit_or_draft_update(
        operator.actor, host.gate, {"location": "B2"}, EditOptions(API_SOURCE)
    )
    assert isinstance(form_result, Plan)


def test_workers_tell_author_of_staleness_before_scheduled_time(container, host, alice):
    alice.submit_commands(make_update_command(host.gate, name="East"), delay_hours=24)

    with run_request_workers(container):
        host.update_entity(host.gate, location="B2")
        wait_until(lambda: len(list_notifications(container)) == 2)

    scheduled, stale = list_notifications(container)
    assert (scheduled.type, stale.type) == ("change_request.scheduled", "change_request.stale")
    assert str(stale.title).startswith("The request by admin is stale")
    assert "Another change has since edited device Gate." in str(stale.body)
    (listed,) = container.alerts.list_alerts(alice.actor).items
    assert listed.alert.condition.code == "request_stale"
