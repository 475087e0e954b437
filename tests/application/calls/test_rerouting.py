"""Compares a plan's rerouted call count with routing each call before and after the plan."""

import random
from datetime import timedelta

from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.model.kinds import (
    Agent,
    Device,
    Group,
    InboundRoute,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Queue,
    Timetable,
    Trunk,
)
from domain.plans.plan import reassess_plan
from domain.routing.paths import can_answer
from domain.routing.resolver import route
from tests.support.call_records import make_live_cdr, store_live_cdrs
from tests.support.store_harness import HOST_ACTOR

CALLER_NUMBER = "0212345678"


def get_route_summary(configuration, caller, dialled, at):
    if caller.id not in configuration.objects:
        return [], False
    call_route = route(configuration, configuration.objects[caller.id], dialled, at, CALLER_NUMBER)
    targets = [
        (getattr(target, "id", None) or target.number, can_answer(configuration, target))
        for target in call_route.path
    ]
    return targets, call_route.recorded


def test_rerouted_count_matches_routing_each_call_before_and_after(container, harness, clock):
    now, rng = clock(), random.Random(6)
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    partner = harness.create_entity(Partner, name="NightWatch", number="025550199", trunk=trunk.id)
    night_periods = [{"days": ["mon", "wed", "sat"], "start": "18:07", "end": "09:00"}]
    timetable = harness.create_entity(
        Timetable, name="Nights", weekly=night_periods, time_zone="America/New_York"
    )
    lee = harness.create_entity(Agent, name="Lee", number="2002", outbound=True)
    lifts_queue = harness.create_entity(Queue, name="Lifts", number="601", members=[lee.id])
    night_fields = {"partner": partner.id, "timetable": timetable.id}
    south = harness.create_entity(
        Group, name="South", queue=lifts_queue.id, device_calls=True, **night_fields
    )
    door, lift = (
        harness.create_entity(Device, name=number, number=number, group=south.id)
        for number in ("1101", "1102")
    )
    harness.create_entity(OutboundRule, name="All", pattern="_0X.", trunk=trunk.id)
    harness.create_entity(OutboundPrefix, name="All", prefix="0", action="allow")
    inbound_route = harness.create_entity(
        InboundRoute, name="M", trunk=trunk.id, number="0255", destination=lifts_queue.id
    )
    callers = [harness.gate, door, lift, harness.kim, lee, trunk]
    numbers = ["0", "119", "1101", "601", "2002", "0255", "0601234"]
    calls = [
        (rng.choice(callers), rng.choice(numbers), (now - age).replace(microsecond=0))
        for age in (timedelta(minutes=rng.randrange(1, 40 * 1440)) for _ in range(1200))
    ]
    recent_calls = [call for call in calls if now - call[2] < timedelta(days=30, seconds=-30)]
    old_calls = [call for call in calls if now - call[2] > timedelta(days=30)]
    store_live_cdrs(
        container,
        *(
            make_live_cdr(caller, number, at, dialled)
            for number, (caller, dialled, at) in enumerate(recent_calls + old_calls)
        ),
    )
    harness.update_entity(door, number="1111")
    door = harness.configuration.objects[door.id]
    override = {
        "start": now - timedelta(days=7),
        "end": now + timedelta(days=7),
        "partner": partner.id,
    }
    commands = [
        make_update_command(harness.north, recording=False),
        make_update_command(harness.north, **night_fields),
        make_update_command(harness.north, overrides=[override]),
        make_update_command(timetable, weekly=[night_periods[0] | {"start": "12:31"}]),
        make_update_command(door, group=harness.north.id),
        make_update_command(door, number="1101"),
        make_delete_command(lift),
        make_update_command(lee, enabled=False),
        make_update_command(harness.kim, outbound=True),
        make_update_command(lifts_queue, overflow=harness.support.id),
        make_update_command(inbound_route, destination=harness.kim.id),
        make_create_command(InboundRoute, name="Nuisance", caller="+82212345678", destination=None),
        make_create_command(InboundRoute, name="Rest", number="_0X.", destination=harness.kim.id),
        make_update_command(harness.settings, emergency_trunk=trunk.id),
        make_create_command(OutboundPrefix, name="Premium", prefix="060"),
    ]

    for command in commands:
        plan = harness.draft_plan(command)
        estimate = container.calls.estimate_rerouting(HOST_ACTOR, plan)

        configurations = (
            harness.configuration,
            reassess_plan(plan, harness.configuration).decision.after,
        )
        routes = [
            [get_route_summary(configuration, *call) for configuration in configurations]
            for call in recent_calls
        ]
        expected = sum(before != after for before, after in routes)
        assert (estimate.calls, estimate.rerouted) == (len(recent_calls), expected), command
        assert expected, command


def test_estimate_is_none_for_effectless_or_applied_plan(container, harness):
    plan = harness.draft_plan(make_update_command(harness.north, recording=False))
    assert "no calls" in str(container.calls.estimate_rerouting(HOST_ACTOR, plan).text)
    assert (
        container.calls.estimate_rerouting(
            HOST_ACTOR,
            harness.draft_plan(make_update_command(harness.gate, name="East Gate")),
        )
        is None
    )

    harness.apply_plan(plan)

    assert (
        container.calls.estimate_rerouting(
            HOST_ACTOR, container.plans.get_plan(HOST_ACTOR, plan.id)
        )
        is None
    )
