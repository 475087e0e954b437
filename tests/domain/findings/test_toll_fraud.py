"""Following `check`'s advice closes international and premium-rate numbers, and no others."""

from itertools import product

import phonenumbers
import pytest
from phonenumbers import PhoneNumberFormat, PhoneNumberType

from domain.findings import check_configuration
from domain.model.countries import get_international_prefixes
from domain.model.kinds import OutboundPrefix
from domain.numbering.premium_numbers import list_premium_ranges
from tests.support.domain_harness import NOW


def get_advised_prefixes(domain_harness):
    return {
        finding.code: finding.fix.values["prefixes"]
        for finding in check_configuration(domain_harness.configuration, NOW)
        if finding.code in ("international_open", "premium_open", "rules_too_intricate")
    }


def deny_advised_prefixes(domain_harness):
    for prefix in set().union(*get_advised_prefixes(domain_harness).values()):
        if entry := domain_harness.configuration.find_by_unique_key("prefix", prefix):
            domain_harness.update_entity(entry.name, action="deny")
        else:
            domain_harness.create_entity(OutboundPrefix, f"Deny {prefix}", prefix=prefix)


def get_example_number(country, number_type):
    number = phonenumbers.example_number_for_type(country, number_type)
    national = phonenumbers.format_number(number, PhoneNumberFormat.NATIONAL)
    return phonenumbers.normalize_digits_only(national)


def is_open(domain_harness, number):
    return bool(domain_harness.get_route_path("Kim", number))


@pytest.mark.parametrize(
    ("country", "line_prefix"),
    [*product(("KR", "US", "GB", "DE", "JP", "AU", "BR", "CN"), [""]), ("KR", "9"), ("US", "9")],
)
def test_following_advice_closes_costly_numbers(domain_harness, country, line_prefix):
    domain_harness.update_entity("settings", country=country)
    domain_harness.update_entity("Domestic", prefix=line_prefix)
    domain_harness.update_entity("National", pattern=f"_{line_prefix}X.", strip=len(line_prefix))
    costly_numbers = [
        get_example_number(country, PhoneNumberType.PREMIUM_RATE),
        *(
            "".join(map(choose_digit, pattern.positions)) + "33123456789"
            for pattern in get_international_prefixes(country)
            for choose_digit in (min, max)
        ),
    ]
    ordinary_numbers = [
        get_example_number(country, number_type)
        for number_type in (PhoneNumberType.MOBILE, PhoneNumberType.TOLL_FREE)
    ]
    assert all(is_open(domain_harness, line_prefix + number) for number in costly_numbers)
    assert get_advised_prefixes(domain_harness).keys() == {"international_open", "premium_open"}

    deny_advised_prefixes(domain_harness)

    assert get_advised_prefixes(domain_harness) == {}
    assert not any(is_open(domain_harness, line_prefix + number) for number in costly_numbers)
    assert not is_open(domain_harness, "+33123456789")
    assert all(is_open(domain_harness, line_prefix + number) for number in ordinary_numbers)


def test_advice_names_allow_prefix_that_would_override_denial(domain_harness):
    domain_harness.create_entity(OutboundPrefix, "Carrier", prefix="001", action="allow")

    assert get_advised_prefixes(domain_harness) == {
        "international_open": ("00", "001"),
        "premium_open": ("060",),
    }


def test_premium_ranges_cover_example_of_every_country():
    for country in sorted(phonenumbers.SUPPORTED_REGIONS):
        if number := phonenumbers.example_number_for_type(country, PhoneNumberType.PREMIUM_RATE):
            e164 = phonenumbers.format_number(number, PhoneNumberFormat.E164)
            ranges = list_premium_ranges(country)
            assert any(pattern.matches_number(e164) for pattern, _ in ranges), country
