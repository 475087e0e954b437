import re
from itertools import product

import pytest
from phonenumbers import SUPPORTED_REGIONS, PhoneMetadata

from domain.findings import check_configuration
from domain.model.countries import get_international_prefixes
from domain.model.kinds import InboundRoute, OutboundPrefix, OutboundRule, Queue
from domain.numbering import number_maps
from domain.scheduling.public_holidays import make_fill_holidays_command
from tests.support.domain_harness import NOW, parse_local_time


@pytest.fixture
def domain_harness(domain_harness):
    domain_harness.create_entity(OutboundPrefix, "Abroad", prefix="00", action="deny")
    domain_harness.create_entity(OutboundPrefix, "Premium", prefix="060", action="deny")
    domain_harness.update_entity("settings", last_resort="Support")
    return domain_harness


def render_findings(domain_harness, now=NOW):
    return [
        f"{finding.severity}: {finding.text}"
        for finding in check_configuration(domain_harness.configuration, now)
    ]


def list_finding_codes(domain_harness, now=NOW):
    return [finding.code for finding in check_configuration(domain_harness.configuration, now)]


def test_valid_configuration_has_no_findings(domain_harness):
    domain_harness.assign_night_partner()

    assert render_findings(domain_harness) == []


@pytest.mark.parametrize(
    ("name", "fields", "code"),
    [
        ("settings", {"emergency_trunk": None}, "no_emergency_trunk"),
        ("settings", {"country": "TK"}, "no_emergency_numbers"),
        ("settings", {"last_resort": None}, "no_last_resort"),
        ("North", {"partner": "NightWatch"}, "partner_without_timetable"),
        ("North", {"timetable": "Nights"}, "timetable_without_partner"),
    ],
)
def test_finding_identifies_entity_to_edit(domain_harness, name, fields, code):
    domain_harness.update_entity(name, **fields)

    (finding,) = check_configuration(domain_harness.configuration, NOW)

    assert (finding.code, finding.subject) == (code, domain_harness[name])


def test_unanswered_hours_are_error_and_sorted_first(domain_harness):
    domain_harness.assign_night_partner()
    domain_harness.update_entity("Support", members=[])

    assert render_findings(domain_harness) == [
        "error: Nobody answers the group North: Tue-Fri 09:00-18:00, Sat 09:00 to Mon 18:00.",
        "warning: The queue Support has no enabled member.",
    ]


def test_empty_queue_with_overflow_has_no_unanswered_hours(domain_harness):
    domain_harness.update_entity("Support", members=[], overflow="NightWatch")

    assert list_finding_codes(domain_harness) == ["empty_queue"]


def test_unanswered_inbound_number_is_warning(domain_harness):
    domain_harness.create_entity(InboundRoute, "Desk", trunk="Main", number="55", destination="Lee")
    domain_harness.update_entity("Lee", enabled=False)

    assert render_findings(domain_harness) == ["warning: Nobody answers calls to 55."]


@pytest.mark.parametrize(
    ("fields", "expected_reason"),
    [
        ({"pattern": "_02X.", "priority": 200}, "taken first by outbound rule National"),
        ({"pattern": "_7X."}, "no prefix allows"),
        ({"pattern": "_00X.", "priority": 1}, "no prefix allows"),
        ({"pattern": "_02X", "strip": 3}, "strip every digit"),
        ({"pattern": "0700", "priority": 1}, "inside or emergency number"),
    ],
)
def test_unreachable_rule_finding_states_reason(domain_harness, fields, expected_reason):
    domain_harness.create_entity(Queue, "Sales", number="0700", members=["Lee"])
    domain_harness.create_entity(OutboundRule, "Late", trunk="Spare", **fields)

    (finding,) = check_configuration(domain_harness.configuration, NOW)

    assert (finding.code, finding.subject.name) == ("unreachable_rule", "Late")
    assert expected_reason in str(finding.text)


def test_rule_can_be_shadowed_by_several_rules(domain_harness):
    domain_harness.create_entity(OutboundRule, "Low", pattern="_0[0-4].", trunk="Spare", priority=1)
    assert render_findings(domain_harness) == []

    domain_harness.create_entity(
        OutboundRule, "High", pattern="_0[5-9].", trunk="Spare", priority=2
    )
    assert (
        "taken first by outbound rule Low, outbound rule High" in render_findings(domain_harness)[0]
    )


def test_international_dialling_is_reported_until_denied_or_limited_to_country(domain_harness):
    domain_harness.commit_commands(domain_harness.make_delete_command("Abroad"))
    (finding,) = check_configuration(domain_harness.configuration, NOW)
    example = re.search(r"such as (00\d+)", str(finding.text))[1]
    assert domain_harness.get_route_path("Kim", example) == [f"Main:{example}"]

    domain_harness.create_entity(OutboundPrefix, "Abroad", prefix="00", action="deny")
    domain_harness.create_entity(OutboundPrefix, "Japan", prefix="00181", action="allow")
    assert render_findings(domain_harness) == []


@pytest.mark.parametrize(
    ("rule", "is_open"),
    [
        ({"pattern": "_9.", "strip": 1}, True),
        ({"pattern": "_9.", "strip": 1, "prepend": "001"}, True),
        ({"pattern": "_9.", "strip": 1, "prepend": "+"}, True),
        ({"pattern": "_982.", "strip": 1, "prepend": "+"}, False),
        ({"pattern": "_90Z.", "strip": 1}, False),
        ({"pattern": "_900144.", "strip": 1}, False),
        ({"pattern": "_9.", "strip": 1, "prepend": "+82"}, False),
        ({"pattern": "_9."}, False),
    ],
)
def test_international_finding_uses_number_sent_to_trunk(domain_harness, rule, is_open):
    domain_harness.create_entity(OutboundPrefix, "Nine", prefix="9", action="allow")
    domain_harness.create_entity(OutboundRule, "Line", trunk="Main", **rule)

    assert ("international_open" in list_finding_codes(domain_harness)) == is_open


def test_international_prefixes_match_phonenumbers_for_every_country():
    expressions = {
        PhoneMetadata.metadata_for_region(country).international_prefix: country
        for country in sorted(SUPPORTED_REGIONS)
    }
    short_numbers = [
        "".join(digits) for size in (1, 2, 3, 4) for digits in product("0123456789", repeat=size)
    ]
    for expression, country in expressions.items():
        prefixes = {
            "".join(prefix_digits)
            for pattern in get_international_prefixes(country)
            for prefix_digits in product(*pattern.positions)
        }
        is_match = re.compile(expression).fullmatch

        assert prefixes == set(filter(is_match, [*short_numbers, *prefixes])) != set()


def test_holiday_expiry_is_reported_before_and_after(domain_harness):
    domain_harness.assign_night_partner()
    domain_harness.commit_commands(
        make_fill_holidays_command(
            domain_harness.configuration, domain_harness["Nights"], NOW, years=1
        )
    )

    assert list_finding_codes(domain_harness, parse_local_time("2027-10-01T00:00")) == []
    assert (
        "no public holidays after 2027-12-27"
        in render_findings(domain_harness, parse_local_time("2027-11-15T00:00"))[0]
    )
    assert list_finding_codes(domain_harness, parse_local_time("2028-06-01T00:00")) == [
        "holidays_running_out"
    ]


def test_referenced_timetable_without_future_hours_is_reported(domain_harness):
    domain_harness.assign_night_partner()
    domain_harness.update_entity("Nights", weekly=[], dated=[{"start": "2027-03-04"}])

    assert (
        list_finding_codes(domain_harness),
        list_finding_codes(domain_harness, parse_local_time("2027-03-05T00:00")),
    ) == (
        [],
        ["idle_timetable"],
    )


def test_rules_over_partition_limit_are_reported(domain_harness, monkeypatch):
    monkeypatch.setattr(number_maps, "MAX_PARTITION_STEPS", 1)

    assert list_finding_codes(domain_harness) == ["rules_too_intricate"]
