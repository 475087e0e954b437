import pytest

from domain.errors import InvalidInputError
from domain.scheduling.overrides import make_tonight_override_command
from tests.support.domain_harness import NOW, parse_local_time


def make_override_command(domain_harness, now=NOW, partner="NightWatch", **hours):
    return make_tonight_override_command(
        domain_harness.configuration,
        domain_harness["North"],
        partner and domain_harness[partner],
        now,
        **hours,
    )


def list_override_periods(domain_harness):
    return [(override.start, override.end) for override in domain_harness["North"].overrides]


@pytest.mark.parametrize(
    ("now", "evening", "morning"),
    [
        ("03T12:00", "03T18:00", "04T09:00"),
        ("03T22:00", "03T18:00", "04T09:00"),
        ("04T02:00", "03T18:00", "04T09:00"),
        ("04T09:00", "04T18:00", "05T09:00"),
    ],
)
def test_tonight_is_current_or_next_night(domain_harness, now, evening, morning):
    domain_harness.commit_commands(
        make_override_command(domain_harness, parse_local_time(f"2027-03-{now}"))
    )

    assert list_override_periods(domain_harness) == [
        (parse_local_time(f"2027-03-{evening}"), parse_local_time(f"2027-03-{morning}"))
    ]


def test_override_uses_timetable_zone_across_dst_transition(domain_harness):
    domain_harness.assign_night_partner()
    domain_harness.update_entity("Nights", time_zone="America/New_York")

    domain_harness.commit_commands(
        make_override_command(
            domain_harness, parse_local_time("2027-03-13T12:00", "America/New_York"), start="22:00"
        )
    )

    assert [boundary.isoformat() for boundary in list_override_periods(domain_harness)[0]] == [
        "2027-03-13T22:00:00-05:00",
        "2027-03-14T09:00:00-04:00",
    ]


def test_override_without_partner_routes_to_queue(domain_harness):
    domain_harness.assign_night_partner()

    domain_harness.commit_commands(make_override_command(domain_harness, partner=None))

    assert domain_harness.get_route_path("Gate", "0", parse_local_time("2027-03-03T23:00")) == [
        "Support"
    ]
    assert domain_harness.get_route_path("Gate", "0", parse_local_time("2027-03-04T23:00")) == [
        "NightWatch",
        "Support",
    ]


def test_override_is_idempotent_and_drops_expired_overrides(domain_harness):
    domain_harness.commit_commands(make_override_command(domain_harness))
    assert (
        domain_harness.decide_commands(
            make_override_command(domain_harness, parse_local_time("2027-03-03T20:00"))
        ).edits
        == ()
    )

    domain_harness.commit_commands(
        make_override_command(domain_harness, parse_local_time("2027-03-05T12:00"))
    )
    assert list_override_periods(domain_harness) == [
        (parse_local_time("2027-03-05T18:00"), parse_local_time("2027-03-06T09:00"))
    ]


@pytest.mark.parametrize("hours", [{"start": "6pm"}, {"end": "25:00"}, {"end": "18:00"}])
def test_invalid_hours_are_refused(domain_harness, hours):
    with pytest.raises(InvalidInputError):
        make_override_command(domain_harness, **hours)
