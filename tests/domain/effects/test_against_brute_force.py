"""Compares effects, which are computed on call classes, with routing each call individually."""

from collections import Counter
from datetime import timedelta
from itertools import product

import pytest
from hypothesis import given, settings

from domain.effects import compute_effects
from domain.effects.call_classes import SampleCall
from domain.effects.change_scope import ChangeScope
from domain.effects.compare import lines_of
from domain.model.kinds import (
    Agent,
    Device,
    Group,
    InboundRoute,
    OutboundPrefix,
    Partner,
    Queue,
    Trunk,
)
from domain.numbering.outbound import format_for_trunk
from domain.routing.paths import ExternalStop, can_answer, list_enabled_trunks
from domain.routing.resolver import Route, route
from domain.scheduling.on_duty import find_partner_on_duty
from tests.support import strategies
from tests.support.domain_harness import make_named_create_command
from tests.support.strategies import NOW

NAMED_NUMBERS = sorted(
    {
        *strategies.INTERNAL_NUMBERS,
        *strategies.EMERGENCY_NUMBERS,
        *strategies.PUBLIC_NUMBERS,
        "",
        "*9",
    }
)
# No generated pattern distinguishes 3 from higher digits, or tests past the fourth digit.
SHORT_NUMBERS = ["".join(n) for size in (1, 2, 3) for n in product("0123", repeat=size)]
OTHER_NUMBERS = [
    *SHORT_NUMBERS,
    *(n + "7" for n in SHORT_NUMBERS),
    "02" * 16,
    "02" * 17,
    *strategies.SPELLED_NUMBERS,
]
INBOUND_NUMBERS = [
    *strategies.PUBLIC_NUMBERS,
    "",
    "*9",
    "7",
    "17",
    "025550101",
    "+8231",
    "+1",
    "1" * 33,
]


def route_call(configuration, call):
    caller = configuration.objects.get(call.caller)
    return (
        route(configuration, caller, call.dialled, call.at, call.caller_number)
        if caller
        else Route()
    )


def get_outcome(configuration, call_route):
    def get_stop_identity(stop):
        if isinstance(stop, ExternalStop):
            return stop.trunk.id, stop.number
        if isinstance(stop, Partner):
            trunks = list_enabled_trunks(configuration, stop.trunk_ids)
            lines = [
                (trunk.id, format_for_trunk(configuration, trunk, stop.number)) for trunk in trunks
            ]
            return stop.id, lines or stop.number
        return stop.id, can_answer(configuration, stop)

    return [get_stop_identity(stop) for stop in call_route.path], call_route.recorded


def is_outcome_changed(decision, call):
    before, after = (
        get_outcome(side, route_call(side, call)) for side in (decision.before, decision.after)
    )
    return before != after


def is_dangerous(decision, call):
    """Return whether `call` meets one of the risk table's three danger conditions."""
    before, after = decision.before, decision.after
    old, new = route_call(before, call), route_call(after, call)
    caller = before.objects.get(call.caller)
    is_phone = not isinstance(caller or after.objects[call.caller], Trunk)
    was_emergency, is_emergency = (
        is_phone and call.dialled in side.settings.emergency_numbers for side in (before, after)
    )
    sent_before, sent_after = (
        {stop.number for stop in call_route.path if isinstance(stop, ExternalStop)}
        for call_route in (old, new)
    )
    trunks_before, trunks_after = (
        sum(isinstance(stop, ExternalStop) for stop in call_route.path) for call_route in (old, new)
    )
    partners = {(partner.id, partner.number) for partner in before.all(Partner)}
    loses_answerer = old.list_answering_stops(before) and not new.list_answering_stops(after)
    return bool(
        (isinstance(caller, Device) and loses_answerer)
        or (
            was_emergency
            and old.list_answering_stops(before)
            and (loses_answerer or not is_emergency or trunks_after < trunks_before)
        )
        or (sent_after - sent_before and (caller or not is_emergency))
        or any(
            isinstance(stop, Partner) and (stop.id, stop.number) not in partners
            for stop in new.path
        )
    )


def iter_all_calls(decision):
    configurations = decision.before, decision.after
    numbers_in_use = {
        entity.number
        for side in configurations
        for entity in side.objects.values()
        if hasattr(entity, "number")
    }
    named_numbers = sorted({*NAMED_NUMBERS, *numbers_in_use})
    transitions = strategies.list_transition_times(*configurations)
    timestamps = [
        *transitions,
        *(transition - timedelta(seconds=1) for transition in transitions[1:]),
    ]
    for id in sorted({entity.id for side in configurations for entity in side.all(Trunk)}):
        for number, caller_number in product(INBOUND_NUMBERS, strategies.CALLER_NUMBERS):
            yield SampleCall(id, number, NOW, caller_number)
    for id in sorted({entity.id for side in configurations for entity in side.all(Agent)}):
        yield from (SampleCall(id, number, NOW) for number in (*named_numbers, *OTHER_NUMBERS))
    timestamps_by_duty = {}
    for id in sorted({entity.id for side in configurations for entity in side.all(Device)}):
        group_ids = tuple(
            device and device.group for device in (side.find(Device, id) for side in configurations)
        )
        if group_ids not in timestamps_by_duty:
            # `route` depends on time only through the partner on duty, so one device per
            # group covers every timestamp.
            yield from (SampleCall(id, "7", timestamp) for timestamp in timestamps)
            timestamps_by_duty[group_ids] = {
                get_partners_on_duty(configurations, group_ids, timestamp): timestamp
                for timestamp in timestamps
            }
        yield from (
            SampleCall(id, *arguments)
            for arguments in product(named_numbers, timestamps_by_duty[group_ids].values())
        )


def get_partners_on_duty(configurations, group_ids, timestamp):
    return tuple(
        group_id
        and getattr(find_partner_on_duty(side, side.get(Group, group_id), timestamp)[0], "id", None)
        for side, group_id in zip(configurations, group_ids, strict=True)
    )


def assert_matches_brute_force(decision):
    """Assert that the effect lines match brute force. Return the categories covered."""
    lines = lines_of(ChangeScope(decision), NOW)
    classes = [
        (line, call_class) for line in lines for call_class in (*line.reported, *line.implied)
    ]
    dangerous_lines = set()
    for call in [*iter_all_calls(decision), *(call_class.example for _, call_class in classes)]:
        covering = [
            (line, call_class) for line, call_class in classes if call_class.contains_call(call)
        ]
        assert bool(covering) == is_outcome_changed(decision, call), call
        if covering:
            danger = is_dangerous(decision, call)
            assert any(call_class.route_diff.danger for _, call_class in covering) == danger, call
            dangerous_lines.update(
                line.key for line, call_class in covering if danger and call_class.route_diff.danger
            )
    assert all(
        call_class.contains_call(call_class.example) and call_class.example.at >= NOW
        for _, call_class in classes
    )
    assert {line.key for line in lines if line.danger} == dangerous_lines
    return {
        (call_class.callers.members[0].kind, call_class.dialled.category)
        for _, call_class in classes
    } | {line.danger.name for line in lines if line.danger}


def test_effects_match_brute_force_differences_and_dangers():
    coverage = Counter()

    @settings(max_examples=120)
    @given(strategies.decisions)
    def check_decision(decision):
        coverage.update(assert_matches_brute_force(decision))

    check_decision()
    assert set(coverage) == {
        *product(["device"], ["anything", "emergency", "listed"]),
        *product(["agent"], ["any inside", "emergency", "listed", "outside"]),
        *product(["trunk"], ["listed", "inbound"]),
        *("EMERGENCY", "UNANSWERED", "OUTSIDE"),
    }


EDGE_CASES = {
    "a device's own number goes to its neighbour": lambda harness: [
        harness.make_update_command("Gate", number="1002"),
        harness.make_update_command("Lift", number="1001"),
    ],
    "the only peer leaves": lambda harness: [harness.make_update_command("Lift", enabled=False)],
    "a peer's number becomes an emergency number": lambda harness: [
        harness.make_update_command("Lift", number="119"),
        harness.make_update_command("settings", emergency_numbers=["1002"]),
    ],
    "a trunk calls a device whose recording is switched": lambda harness: [
        harness.make_update_command("North", recording=True)
    ],
    "an agent comes back as an inside number goes outside": lambda harness: [
        harness.make_update_command("Away", enabled=True),
        harness.make_update_command("Lee", number="2002"),
    ],
    "the only trunk is disabled": lambda harness: [
        harness.make_update_command("Main", enabled=False)
    ],
    "the country changes": lambda harness: [harness.make_update_command("settings", country="US")],
    "a trunk's format changes": lambda harness: [
        harness.make_update_command("Main", number_format="e164")
    ],
    "an exit code is denied": lambda harness: [
        make_named_create_command(OutboundPrefix, "Abroad", prefix="00")
    ],
    "a country is denied after one exit code": lambda harness: [
        make_named_create_command(OutboundPrefix, "America", prefix="0021")
    ],
    "a rule comes to strip an access code": lambda harness: [
        harness.make_update_command("National", strip=1)
    ],
    "a caller is rejected": lambda harness: [
        make_named_create_command(
            InboundRoute, "Nuisance", caller="+821055550199", destination=None
        )
    ],
    "a rule comes to strip every digit of the shortest numbers": lambda harness: [
        harness.make_update_command("National", strip=3)
    ],
}


@pytest.mark.parametrize("edge_case", EDGE_CASES)
def test_edge_case_matches_brute_force(domain_harness, edge_case):
    domain_harness.commit_commands(
        domain_harness.make_update_command("North", device_calls=True),
        domain_harness.make_update_command("Lee", number="0101"),
        make_named_create_command(Agent, "Away", number="2003", enabled=False, outbound=True),
        make_named_create_command(
            InboundRoute, "Door", trunk="Main", number="10", destination="Gate"
        ),
    )

    assert assert_matches_brute_force(
        domain_harness.decide_commands(*EDGE_CASES[edge_case](domain_harness))
    )


def test_queue_has_effect_exactly_when_ringing_agents_change():
    coverage = Counter()

    @settings(max_examples=200)
    @given(strategies.decisions)
    def check_decision(decision):
        configurations = decision.before, decision.after
        for queue in decision.before.all(Queue):
            if updated_queue := decision.after.find(Queue, queue.id):
                pairs = zip(configurations, (queue, updated_queue), strict=True)
                old, new = (set(list_ringing_agents(side, Route((q,)))[0]) for side, q in pairs)
                card = [str(effect.text) for effect in compute_effects(decision, NOW)]
                assert any(line.startswith(f"Queue {updated_queue.name} ") for line in card) == (
                    old != new
                )
                coverage[old != new] += 1

    check_decision()
    assert coverage[True] and coverage[False]


def list_ringing_agents(configuration, call_route):
    return [
        [id for id in stop.members if configuration.objects[id].enabled]
        for stop in call_route.path
        if isinstance(stop, Queue)
    ]


@settings(max_examples=300)
@given(strategies.decisions)
def test_every_effect_example_has_changed_outcome(decision):
    configurations = decision.before, decision.after
    effects = compute_effects(decision, NOW)
    assert len({effect.key for effect in effects}) == len(effects)
    for effect in effects:
        assert effect.text.render()
        if example := effect.example:
            callers = [
                entity.id
                for side in configurations
                for entity in side.objects.values()
                if example.caller in (str(entity.id), getattr(entity, "number", None))
                and isinstance(entity, Device | Agent | Trunk)
            ]
            calls = [
                SampleCall(id, example.dialled, example.at, example.caller_number) for id in callers
            ]
            assert any(
                is_outcome_changed(decision, call)
                or list_ringing_agents(configurations[0], route_call(configurations[0], call))
                != list_ringing_agents(configurations[1], route_call(configurations[1], call))
                for call in calls
            ), effect.text.render()
