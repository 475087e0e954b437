"""Compares proofs, which sample call classes, with routing each call individually."""

from collections import Counter
from datetime import timedelta
from functools import cache
from itertools import product
from random import Random
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from domain.assertions.enforcement import AssertionViolationError, check_route_assertions
from domain.assertions.prover import AssertionProver
from domain.changes.decision import Decision
from domain.model.kinds import Agent, Device, Group, RouteAssertion, Timetable, Trunk
from domain.model.number_patterns import is_dialable, parse_signed_pattern
from domain.routing.resolver import route
from domain.scheduling.on_duty import find_dated_period, find_partner_on_duty
from tests.support import strategies
from tests.support.strategies import NOW, ConfigurationGenerator

CONDITIONS = [
    *("", "", "", "", "10", "11", "112", "00", "600", "025550100", "+8225550101"),
    *("_1X", "_1X!", "_0X.", "_02X.", "_[02]X", "_+82X.", "_X", "_!", "_XXX"),
]
EXPECTATIONS = ["answered_by_person", "reaches", "rejected", "recorded", "not_recorded"]
SHORT_NUMBERS = ["".join(digits) for size in (1, 2, 3) for digits in product("0123", repeat=size)]
NUMBERS = {
    *SHORT_NUMBERS,
    *(number + "7" for number in SHORT_NUMBERS),
    *strategies.SPELLED_NUMBERS,
    *filter(is_dialable, CONDITIONS + strategies.EMERGENCY_NUMBERS),
}
INBOUND_NUMBERS = {"", "7", "17", "027", "025550101", "+8231", *filter(is_dialable, CONDITIONS)}


def is_timetable_active(timetable, at):
    period = find_dated_period(timetable, at)
    local_time = at.astimezone(ZoneInfo(timetable.time_zone))
    return period.active if period else any(h.contains_time(local_time) for h in timetable.weekly)


class BruteForce:
    """Evaluates assertions call by call, as docs/route-assertions.md defines them."""

    def __init__(self, configuration):
        self.configuration = configuration
        self.get_outcome = cache(self.compute_outcome)
        transitions = strategies.list_transition_times(configuration)
        instants = [*transitions, *(at - timedelta(seconds=1) for at in transitions[1:])]
        self.times = list({self.get_time_state(at): at for at in instants}.values())

    def get_time_state(self, at):
        configuration = self.configuration
        partners = (find_partner_on_duty(configuration, g, at)[0] for g in configuration.all(Group))
        return (
            *(partner and partner.id for partner in partners),
            *(is_timetable_active(timetable, at) for timetable in configuration.all(Timetable)),
        )

    def compute_outcome(self, caller_id, dialled, at, caller_number):
        caller = self.configuration.objects[caller_id]
        call_route = route(self.configuration, caller, dialled, at, caller_number)
        stops = call_route.list_answering_stops(self.configuration)
        first = stops[0] if stops else None
        return {
            "first": first and (first.trunk.id if first.kind == "outside" else first.id),
            "rings_device": bool(first) and first.kind == "device",
            "answered_by_person": bool(first) and first.kind != "device",
            "rejected": not call_route.path,
            "recorded": call_route.recorded or not call_route.path,
            "not_recorded": not call_route.recorded,
        }

    def list_callers(self, assertion):
        configuration = self.configuration
        return [
            caller
            for caller in (*configuration.all(Device), *configuration.all(Agent))
            if assertion.subject in (None, caller.id, getattr(caller, "group", None))
        ] + [trunk for trunk in configuration.all(Trunk) if trunk.id == assertion.subject]

    def is_active(self, assertion, at):
        timetable = self.configuration.find(Timetable, assertion.timetable)
        return timetable is None or is_timetable_active(timetable, at)

    def is_violation(self, assertion, caller, dialled, at, caller_number):
        outcome = self.get_outcome(caller.id, dialled, at, caller_number)
        expect = assertion.expect
        if caller.kind != "trunk" and dialled in self.configuration.settings.emergency_numbers:
            if expect in ("rejected", "reaches") and assertion.dialled != dialled:
                return False
        elif assertion.subject is None and (
            not caller.enabled
            or (expect == "rejected" and caller.kind == "device" and not outcome["rings_device"])
        ):
            return False
        return outcome["first"] != assertion.target if expect == "reaches" else not outcome[expect]

    def has_violation(self, assertion):
        times = [at for at in self.times if self.is_active(assertion, at)]
        for caller in self.list_callers(assertion):
            is_trunk = caller.kind == "trunk"
            calls = product(
                list_matches(assertion.dialled, is_trunk),
                times if caller.kind == "device" else times[:1],
                strategies.CALLER_NUMBERS if is_trunk else [""],
            )
            if any(self.is_violation(assertion, caller, *call) for call in calls):
                return True
        return False

    def assert_is_counterexample(self, assertion, example):
        (caller,) = (
            caller
            for caller in self.list_callers(assertion)
            if example.caller in (str(caller.id), getattr(caller, "number", None))
        )
        assert matches_condition(assertion.dialled, example.dialled)
        assert example.at >= NOW
        assert self.is_active(assertion, example.at)
        call = example.dialled, example.at, example.caller_number
        assert self.is_violation(assertion, caller, *call)


def matches_condition(condition, number):
    return not condition or (
        is_dialable(number) and parse_signed_pattern(condition).matches_number(number)
    )


@cache
def list_matches(condition, is_trunk):
    numbers = INBOUND_NUMBERS if is_trunk else NUMBERS
    return sorted(number for number in numbers if matches_condition(condition, number))


def generate_assertion(random, configuration):
    def choose_id(*kinds):
        return random.choice(sorted(id for kind in kinds for id in configuration.tables[kind]))

    expect = random.choice(EXPECTATIONS)
    return RouteAssertion(
        id=UUID(int=random.getrandbits(128)),
        revision=1,
        name="Generated",
        subject=random.choice([None, *map(choose_id, ("group", "device", "agent", "trunk"))]),
        dialled=random.choice(CONDITIONS),
        timetable=random.choice([None, None, choose_id("timetable")]),
        expect=expect,
        target=choose_id("queue", "agent", "device", "partner", "trunk")
        if expect == "reaches"
        else None,
    )


@pytest.mark.parametrize("seed", range(12))
def test_proof_agrees_with_brute_force(seed):
    random = Random(seed)
    configuration = ConfigurationGenerator(random).generate_configuration()
    brute_force, prover = BruteForce(configuration), AssertionProver(configuration, NOW)
    verdicts = Counter()

    for _ in range(80):
        assertion = generate_assertion(random, configuration)
        if failure := prover.find_failure(assertion):
            brute_force.assert_is_counterexample(assertion, failure.counterexample)
        else:
            assert not brute_force.has_violation(assertion), assertion
        verdicts[bool(failure)] += 1

    assert len(verdicts) == 2


@pytest.mark.parametrize("seed", range(8))
def test_scoped_proof_agrees_with_full_proof(seed):
    """A change is refused exactly if a true assertion is false after it."""
    random = Random(seed)
    generator = ConfigurationGenerator(random)
    before = generator.generate_configuration()
    prover = AssertionProver(before, NOW)
    candidates = (generate_assertion(random, before) for _ in range(100))
    assertions = [assertion for assertion in candidates if not prover.find_failure(assertion)]
    refusal_count = 0

    for _ in range(25):
        decision = generator.generate_decision(before)
        full_prover = AssertionProver(decision.after, NOW)
        valid = [
            assertion
            for assertion in assertions
            if all(id in decision.after.objects for _, id, _ in assertion.iter_references())
        ]
        broken = [assertion for assertion in valid if full_prover.find_failure(assertion)]

        check_with_assertions(decision, [item for item in valid if item not in broken])
        for assertion in broken:
            with pytest.raises(AssertionViolationError):
                check_with_assertions(decision, [assertion])
        refusal_count += len(broken)

    assert refusal_count


def check_with_assertions(decision, assertions):
    before, after = (side.with_entities(assertions) for side in (decision.before, decision.after))
    check_route_assertions(Decision(before, after, decision.edits), NOW)
