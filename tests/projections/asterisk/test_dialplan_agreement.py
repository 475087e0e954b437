"""`route` and the generated dialplan agree, on a real Asterisk."""

from collections import Counter
from datetime import timedelta
from itertools import pairwise, product
from random import Random

import pytest

from domain.changes.rules import MAX_OVERFLOW_CHAIN_LENGTH
from domain.model.kinds import (
    MAX_FALLBACK_TRUNKS,
    Agent,
    Device,
    Group,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Queue,
    Trunk,
)
from domain.routing.inbound import get_inbound_table
from domain.routing.paths import ExternalStop
from domain.routing.resolver import route
from projections.asterisk import dialplan_renderer
from projections.asterisk.ami import AmiClient
from projections.asterisk.readback import is_dialplan_loaded
from tests.projections.asterisk.dialplan_prober import compute_expected_route, open_prober
from tests.support import strategies
from tests.support.domain_harness import (
    NOW,
    DomainHarness,
    make_named_create_command,
    parse_local_time,
)

NUMBERS = [
    *strategies.INTERNAL_NUMBERS,
    *strategies.EMERGENCY_NUMBERS,
    *strategies.PUBLIC_NUMBERS,
    *("s", "*1", "+1", "0", "011", "0215550100", "001", "1234", "3", "9" * 32, "0" * 33),
]
NUMBER_POOLS = {
    Device.kind: [NUMBERS],
    Agent.kind: [NUMBERS, [*strategies.SPELLED_NUMBERS, "+", "+" + "1" * 20, "+" + "1" * 21]],
    Trunk.kind: [NUMBERS, [*strategies.PUBLIC_NUMBERS, "025550101", "+8231", "17"]],
}
PROBES_PER_CONFIGURATION = 130


@pytest.fixture
def prober(asterisk):
    with open_prober(asterisk) as dialplan_prober:
        yield dialplan_prober


def iter_seeded_rounds(prober, configuration_count):
    """Load and yield seeded configurations with probes. Every second load is incremental."""
    random = Random(2027)
    generator = strategies.ConfigurationGenerator(random)
    for _ in range(configuration_count // 2):
        initial = generator.generate_configuration()
        decision = generator.generate_decision(initial)
        for configuration, changed_ids in (
            (initial, None),
            (decision.after, [edit.id for edit in decision.edits]),
        ):
            prober.load_configuration(configuration, changed_ids)
            callers = [
                caller for kind in (Device, Agent, Trunk) for caller in configuration.all(kind)
            ]
            callers.sort(key=lambda caller: caller.id)
            transitions = strategies.list_transition_times(configuration)
            probes = [
                (
                    caller,
                    random.choice(random.choice(NUMBER_POOLS[caller.kind])),
                    random.choice(transitions)
                    - timedelta(seconds=random.choice([0, 0, 1, 1, 1800])),
                    random.choice(strategies.CALLER_NUMBERS),
                )
                for caller in random.choices(callers, k=PROBES_PER_CONFIGURATION)
            ]
            yield configuration, probes


def test_dialplan_matches_route_for_ten_thousand_seeded_calls(prober):
    outcomes, number_cases = Counter(), Counter()
    for configuration, probes in iter_seeded_rounds(prober, 80):
        assert prober.find_mismatches(configuration, probes) == []
        assert is_dialplan_loaded(prober.ami, prober.desired_state.dialplan), (
            "the loaded dialplan would be reported as drift"
        )
        for probe in probes:
            _, stops = compute_expected_route(configuration, *probe)
            outcomes[probe[0].kind, stops[0][0] if stops else "rejected"] += 1
            number_cases.update(iter_number_cases(configuration, *probe))

    assert outcomes.total() >= 10_000
    assert len(outcomes) == 13, "each caller kind must reach each stop type allowed for it"
    assert set(number_cases) == {
        *product(["+", "digits"], ["as_dialled", "e164", "national"]),
        *product(["trunk", "number", "caller", "destination"], [True, False]),
    }


def iter_number_cases(configuration, caller, dialled, timestamp, caller_number):
    """Yield the fields that the call's inbound route sets, or its spelling and trunk format."""
    if isinstance(caller, Trunk):
        if inbound := get_inbound_table(configuration).find_route(
            caller.id, dialled, caller_number
        ):
            for field in ("trunk", "number", "caller", "destination"):
                yield field, bool(getattr(inbound, field))
    elif dialled.startswith(("+82", "0082", "00182")):
        for stop in route(configuration, caller, dialled, timestamp).path:
            if isinstance(stop, ExternalStop):
                yield "+" if dialled.startswith("+") else "digits", stop.trunk.number_format


def test_dialplan_matches_route_for_every_spelling(prober):
    domain_harness = DomainHarness()
    domain_harness.update_entity("Domestic", prefix="")
    domain_harness.update_entity("National", pattern="_X.", fallback_trunks=["Spare"])
    domain_harness.update_entity("Main", number_format="e164")
    domain_harness.update_entity("Spare", number_format="national")
    domain_harness.create_entity(
        OutboundRule, "Signed", pattern="_02X.", trunk="Spare", strip=1, prepend="+82"
    )
    for prefix in ("0021212", "00700", "0111", "1588", "212"):
        domain_harness.create_entity(OutboundPrefix, prefix, prefix=prefix)
    probes = [(domain_harness["Kim"], number, NOW) for number in strategies.SPELLED_NUMBERS]

    for country in ("KR", "US", "IT", "HK", "RU"):
        domain_harness.update_entity("settings", country=country, emergency_numbers=["119"])
        prober.load_configuration(domain_harness.configuration)

        assert prober.find_mismatches(domain_harness.configuration, probes) == [], country


def render_period_ending_late(start, end, result):
    return f"{start.timestamp():.0f},{end.timestamp() + 1:.0f},{result}"


@pytest.mark.parametrize(
    ("function_name", "faulty_function"),
    [("_render_period", render_period_ending_late), ("_render_weekly_periods", lambda _: "")],
)
def test_prober_detects_faulty_renderer(prober, monkeypatch, function_name, faulty_function):
    monkeypatch.setattr(dialplan_renderer, function_name, faulty_function)

    assert any(
        prober.find_mismatches(*probe_round) for probe_round in iter_seeded_rounds(prober, 80)
    )


def get_first_stop_types(prober, domain_harness, *timestamps):
    prober.load_configuration(domain_harness.configuration)
    results = prober.run_probes(
        [(domain_harness["Gate"], "0", timestamp) for timestamp in timestamps]
    )
    return ["partner" if stops[0][0] == "external" else "queue" for _, stops in results]


@pytest.mark.parametrize(
    ("timetable_fields", "partner_times", "queue_times"),
    [
        pytest.param(
            {},
            ["2027-03-06T02:00", "2027-03-02T08:59:59", "2027-03-01T18:00", "2027-03-01T23:59:59"],
            ["2027-03-01T02:00", "2027-03-02T09:00", "2027-03-01T17:59:59", "2027-03-06T18:00"],
            id="nights belong to the day they start",
        ),
        pytest.param(
            {
                "weekly": [],
                "dated": [
                    {"start": "2027-04-29", "end": "2027-05-06"},
                    {"start": "2027-12-30", "end": "2028-01-03"},
                    {"start": "2027-08-15"},
                ],
            },
            ["2027-05-01", "2027-05-05T23:59", "2028-01-01", "2027-08-15", "2027-08-15T23:59:59"],
            ["2027-04-05", "2027-05-30", "2028-05-01", "2027-01-01", "2027-08-16"],
            id="holidays have a year and last whole local days",
        ),
        pytest.param(
            {"time_zone": "America/New_York"},
            ["2027-11-05T08:59", "2027-11-09T08:59", "2027-11-08T18:00", "2045-07-04T08:59"],
            ["2027-11-05T09:00", "2027-11-09T09:00", "2027-11-08T17:59", "2045-07-04T09:00"],
            id="local time holds across a clock change",
        ),
    ],
)
def test_timetable_boundaries_are_exact_to_second(
    prober, timetable_fields, partner_times, queue_times
):
    domain_harness = DomainHarness()
    domain_harness.assign_night_partner()
    domain_harness.update_entity("Nights", **timetable_fields)
    timestamps = [
        parse_local_time(local_time, domain_harness["Nights"].time_zone)
        for local_time in partner_times + queue_times
    ]

    stop_types = get_first_stop_types(prober, domain_harness, *timestamps)

    assert stop_types == ["partner"] * len(partner_times) + ["queue"] * len(queue_times)


def test_override_expires_automatically(prober):
    domain_harness = DomainHarness()
    weekend = {"start": "2027-03-05T15:00", "end": "2027-03-08T07:00", "partner": "NightWatch"}
    domain_harness.update_entity("North", overrides=[weekend])
    timestamps = [
        "2027-03-05T14:59:59",
        "2027-03-05T15:00",
        "2027-03-08T06:59:59",
        "2027-03-08T07:00",
    ]

    assert get_first_stop_types(prober, domain_harness, *map(parse_local_time, timestamps)) == [
        "queue",
        *["partner"] * 2,
        "queue",
    ]


def test_priority_precedes_specificity_and_emergency_bypasses_rules(prober):
    domain_harness = DomainHarness()
    domain_harness.update_entity("National", priority=1, pattern="_X.", strip=1)
    domain_harness.create_entity(OutboundRule, "Seoul", pattern="_02X.", trunk="Spare", priority=2)
    prober.load_configuration(domain_harness.configuration)
    main_trunk_id = domain_harness["Main"].id.hex

    results = prober.run_probes(
        [(domain_harness["Kim"], number, NOW) for number in ("025550100", "119")]
    )

    assert [stops[0] for _, stops in results] == [
        ("external", main_trunk_id, "25550100"),
        ("emergency", main_trunk_id, "119", "025550000"),
    ]


def test_maximum_length_path_is_rendered_completely(prober):
    domain_harness = DomainHarness()
    domain_harness.assign_night_partner()
    for name, first_number, last_stop in (("A", 700, "NightWatch"), ("B", 800, "Lee")):
        names = [*(f"{name}{index}" for index in range(MAX_OVERFLOW_CHAIN_LENGTH)), last_stop]
        domain_harness.commit_commands(
            *(
                make_named_create_command(
                    Queue,
                    queue,
                    number=str(first_number + index),
                    strategy="linear",
                    overflow=overflow,
                )
                for index, (queue, overflow) in enumerate(pairwise(names))
            )
        )
    trunk_names = [f"Fallback{index}" for index in range(MAX_FALLBACK_TRUNKS)]
    for name in trunk_names:
        domain_harness.create_entity(Trunk, name, host="127.0.0.1", username=name, max_calls=10_000)
    long_fields = {"number": "0" * 20, "fallback_trunks": trunk_names, "ring_seconds": 300}
    domain_harness.update_entity("NightWatch", **long_fields)
    domain_harness.create_entity(Partner, "Last", trunk="Main", **long_fields)
    domain_harness.update_entity("settings", emergency_fallback_trunks=trunk_names)
    domain_harness.update_entity(f"B{MAX_OVERFLOW_CHAIN_LENGTH - 1}", overflow="Last")
    domain_harness.update_entity("North", queue="A0")
    domain_harness.update_entity("settings", last_resort="B0")
    prober.load_configuration(domain_harness.configuration)
    probe = domain_harness["Gate"], "119", parse_local_time("2027-03-01T23:00")

    assert prober.find_mismatches(domain_harness.configuration, [probe]) == []
    assert len(
        compute_expected_route(domain_harness.configuration, *probe)[1]
    ) == 2 * MAX_OVERFLOW_CHAIN_LENGTH + 4 * (MAX_FALLBACK_TRUNKS + 1)


def test_change_is_atomic_for_calls(prober, asterisk, monkeypatch):
    """After each AMI write, all calls take the old routes or all take the new routes."""
    domain_harness = DomainHarness()
    domain_harness.update_entity("North", device_calls=True)
    before = domain_harness.configuration
    domain_harness.commit_commands(
        make_named_create_command(Queue, "Second", number="601", members=["Lee"]),
        make_named_create_command(
            Group, "South", queue="Second", recording=True, device_calls=True
        ),
        domain_harness.make_update_command("Gate", group="South", number="1002"),
        domain_harness.make_update_command("Lift", group="South", number="1001"),
        domain_harness.make_delete_command("North"),
    )
    probes = [
        (domain_harness[caller_name], number, NOW)
        for caller_name in ("Gate", "Kim")
        for number in ("1001", "1002", "601")
    ]
    old_routes, new_routes = (
        [
            compute_expected_route(configuration, configuration.objects[caller.id], *arguments)
            for caller, *arguments in probes
        ]
        for configuration in (before, domain_harness.configuration)
    )
    prober.load_configuration(before)
    observed_routes, exchange_messages = [], AmiClient._exchange_messages

    def exchange_and_probe(ami, actions, timeout_seconds):
        for action in actions:
            yield from list(exchange_messages(ami, [action], timeout_seconds))
            if action["Action"] in ("DBPut", "DBDel", "Reload"):
                with monkeypatch.context() as patch:
                    patch.setattr(AmiClient, "_exchange_messages", exchange_messages)
                    observed_routes.append(prober.run_probes(probes))

    monkeypatch.setattr(AmiClient, "_exchange_messages", exchange_and_probe)
    prober.load_configuration(domain_harness.configuration)

    switch_index = observed_routes.index(new_routes)
    assert switch_index > 3 and len(observed_routes) - switch_index > 3
    assert observed_routes == [old_routes] * switch_index + [new_routes] * (
        len(observed_routes) - switch_index
    )
