import pytest

from domain.errors import InvalidInputError
from domain.findings import check_configuration
from domain.scheduling.public_holidays import make_fill_holidays_command
from tests.support.domain_harness import NOW, parse_local_time

CHILDRENS_DAY = parse_local_time("2027-05-05T12:00")


def make_fill_command(domain_harness, now=NOW, **options):
    return make_fill_holidays_command(
        domain_harness.configuration, domain_harness["Nights"], now, **options
    )


def get_period_names_by_date(domain_harness):
    return {
        period.start.date().isoformat(): period.name for period in domain_harness["Nights"].dated
    }


def test_holidays_are_filled_from_today_to_end_of_next_year(domain_harness):
    domain_harness.assign_night_partner()

    domain_harness.commit_commands(make_fill_command(domain_harness))

    assert (
        min(get_period_names_by_date(domain_harness))[:7],
        max(get_period_names_by_date(domain_harness)),
    ) == ("2027-05", "2028-12-25")
    assert get_period_names_by_date(domain_harness)["2027-05-05"] == "Children's Day [KR]"
    assert domain_harness.get_route_path("Gate", "0", CHILDRENS_DAY)[0] == "NightWatch"


def test_names_are_localized_and_fill_is_idempotent(domain_harness):
    domain_harness.commit_commands(make_fill_command(domain_harness, language="ko"))

    assert get_period_names_by_date(domain_harness)["2027-05-05"] == "어린이날 [KR]"
    assert domain_harness.decide_commands(make_fill_command(domain_harness)).edits == ()


def test_user_periods_are_kept_and_take_precedence(domain_harness):
    domain_harness.assign_night_partner()
    inactive_period = {"name": "Open", "start": "2027-05-05", "active": False}
    domain_harness.update_entity(
        "Nights", dated=[{"name": "Over", "start": "2020-01-01"}, inactive_period]
    )
    user_periods = domain_harness["Nights"].dated

    domain_harness.commit_commands(make_fill_command(domain_harness))

    assert domain_harness["Nights"].dated[-2:] == user_periods
    assert domain_harness.get_route_path("Gate", "0", CHILDRENS_DAY) == ["Support"]


def test_edited_holiday_is_preserved(domain_harness):
    domain_harness.update_entity(
        "Nights", dated=[{"name": "Kids [KR]", "start": "2027-05-05", "active": False}]
    )

    domain_harness.commit_commands(make_fill_command(domain_harness))

    matching_periods = [
        period
        for period in domain_harness["Nights"].dated
        if period.start.date() == CHILDRENS_DAY.date()
    ]
    assert [period.active for period in matching_periods] == [False]


def test_later_fill_drops_past_holidays_and_reuses_subdivision(domain_harness):
    domain_harness.commit_commands(
        make_fill_command(domain_harness, country="de", subdivision="bayern")
    )

    domain_harness.commit_commands(
        make_fill_command(domain_harness, parse_local_time("2028-12-25T12:00"))
    )

    assert (
        min(get_period_names_by_date(domain_harness)),
        get_period_names_by_date(domain_harness)["2029-01-06"],
    ) == ("2028-12-25", "Epiphany [DE-BY]")


@pytest.mark.parametrize(
    "options",
    [
        {"country": "XX"},
        {"country": "NYSE"},
        {"subdivision": "Seoul"},
        {"country": "US", "subdivision": "Narnia"},
        {"years": 0},
    ],
)
def test_invalid_option_error_names_field(domain_harness, options):
    with pytest.raises(InvalidInputError) as exc_info:
        make_fill_command(domain_harness, **options)

    assert exc_info.value.field_errors[0].field == list(options)[-1]


@pytest.mark.parametrize(
    ("country", "choice"),
    [("GB", "ENG (England)"), ("AU", "NSW"), ("CH", "ZH"), ("CA", "QC"), ("ES", "MD")],
)
def test_subdivision_is_required_where_national_holidays_are_incomplete(
    domain_harness, country, choice
):
    with pytest.raises(InvalidInputError) as exc_info:
        make_fill_command(domain_harness, country=country)

    assert exc_info.value.field_errors[0].field == "subdivision"
    assert choice in str(exc_info.value)


@pytest.mark.parametrize("country", ["KR", "US", "FR", "AT"])
def test_subdivision_is_optional_elsewhere(domain_harness, country):
    domain_harness.commit_commands(make_fill_command(domain_harness, country=country))

    assert get_period_names_by_date(domain_harness)["2027-12-25"].endswith(f"[{country}]")


def test_national_subdivision_is_reused_by_later_fills(domain_harness):
    domain_harness.commit_commands(
        make_fill_command(domain_harness, country="GB", subdivision="National")
    )

    assert "2027-03-29" not in get_period_names_by_date(domain_harness)
    assert (
        domain_harness.decide_commands(make_fill_command(domain_harness, country="GB")).edits == ()
    )


def test_stored_holidays_without_subdivision_are_finding_until_refilled(domain_harness):
    def has_finding():
        codes = {finding.code for finding in check_configuration(domain_harness.configuration, NOW)}
        return "holidays_without_subdivision" in codes

    domain_harness.assign_night_partner()
    domain_harness.update_entity(
        "Nights", dated=[{"name": "Christmas Day [GB]", "start": "2027-12-25"}]
    )
    assert has_finding()
    with pytest.raises(InvalidInputError, match="depend on the subdivision"):
        make_fill_command(domain_harness)

    domain_harness.commit_commands(make_fill_command(domain_harness, subdivision="england"))

    assert get_period_names_by_date(domain_harness)["2027-03-29"] == "Easter Monday [GB-ENG]"
    assert not has_finding()
