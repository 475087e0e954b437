"""The generated conversion tables agree with libphonenumber's parser and formatter."""

import phonenumbers
import pytest
from phonenumbers import PhoneNumberFormat, PhoneNumberType

from domain.model.countries import get_international_prefixes
from domain.numbering.dialling_plan import get_dialling_plan

NUMBER_TYPES = [
    PhoneNumberType.FIXED_LINE,
    PhoneNumberType.MOBILE,
    PhoneNumberType.TOLL_FREE,
    PhoneNumberType.PREMIUM_RATE,
]


def parse_to_e164(number, country):
    return phonenumbers.format_number(phonenumbers.parse(number, country), PhoneNumberFormat.E164)


def test_every_spelling_of_example_numbers_has_one_normal_form_in_every_country():
    for country in sorted(phonenumbers.SUPPORTED_REGIONS):
        plan = get_dialling_plan(country)
        exit_codes = [
            "".join(map(max, code.positions)) for code in get_international_prefixes(country)
        ]
        examples = (phonenumbers.example_number_for_type(country, type) for type in NUMBER_TYPES)
        for example in filter(None, examples):
            e164 = phonenumbers.format_number(example, PhoneNumberFormat.E164)
            normal = plan.normalize_number(e164)

            assert normal.isdigit() and parse_to_e164(normal, country) == e164, (country, e164)
            assert plan.convert_to_e164(normal) == e164, (country, normal)
            for exit_code in ("00", *exit_codes):
                assert plan.normalize_number(exit_code + e164[1:]) == normal, (country, exit_code)
        for foreign in ("+12125550100", "+442079460100", "+61255501000", "+27215550100"):
            normal = plan.normalize_number(foreign)

            assert normal.isdigit() and parse_to_e164(normal, country) == foreign, country
            assert plan.convert_to_e164(normal) == foreign, country


@pytest.mark.parametrize(
    ("country", "number", "national", "e164"),
    [
        ("KR", "+8225550100", "025550100", "+8225550100"),
        ("KR", "008225550100", "025550100", "+8225550100"),
        ("KR", "007008225550100", "025550100", "+8225550100"),
        ("KR", "+8215880000", "15880000", "+8215880000"),
        ("KR", "+12125550100", "00112125550100", "+12125550100"),
        ("KR", "0070012125550100", "0070012125550100", "+12125550100"),
        ("KR", "5550100", "5550100", "5550100"),
        ("KR", "114", "114", "114"),
        ("US", "+12125550100", "12125550100", "+12125550100"),
        ("US", "2125550100", "2125550100", "+12125550100"),
        ("US", "+8225550100", "0118225550100", "+8225550100"),
        ("IT", "+390255501000", "0255501000", "+390255501000"),
        ("RU", "+78125550100", "88125550100", "+78125550100"),
    ],
)
def test_number_is_converted_to_each_format(country, number, national, e164):
    plan = get_dialling_plan(country)

    assert [plan.format_number(number, name) for name in ("as_dialled", "national", "e164")] == [
        number,
        national,
        e164,
    ]


def test_national_prefix_after_calling_code_is_ignored():
    assert get_dialling_plan("KR").normalize_number("+8201055550100") == "01055550100"
