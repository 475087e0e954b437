from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.model.number_patterns import parse_number_pattern
from domain.numbering.number_sets import partition_numbers
from domain.validation import InvalidValueError

positions = st.lists(
    st.sampled_from(["0", "1", "2", "X", "Z", "N", "[01]", "[1-39]"]), min_size=1, max_size=3
)
patterns = st.builds(
    lambda positions, tail: parse_number_pattern(f"_{''.join(positions)}{tail}"),
    positions,
    st.sampled_from(["", ".", "!"]),
)
NUMBERS = ["".join(digits) for size in range(1, 6) for digits in product("0124", repeat=size)]


@settings(max_examples=40)
@given(st.lists(patterns, max_size=4))
def test_number_belongs_to_class_of_matching_patterns(patterns):
    classes = partition_numbers(patterns, lambda matched: matched)
    reparsed_patterns = {
        match_mask: [
            parse_number_pattern(str(class_pattern)) for class_pattern in number_set.iter_patterns()
        ]
        for match_mask, number_set in classes.items()
    }

    for number in NUMBERS:
        match_mask = sum(
            pattern.matches_number(number) << index for index, pattern in enumerate(patterns)
        )
        expected = [match_mask] if match_mask else []
        assert [label for label, number_set in classes.items() if number in number_set] == expected
        assert [
            label
            for label in reparsed_patterns
            for class_pattern in reparsed_patterns[label]
            if class_pattern.matches_number(number)
        ] == expected


def test_equal_sets_have_equal_digests():
    def compute_digest(*texts):
        return partition_numbers([parse_number_pattern(text) for text in texts], bool)[True].digest

    assert (
        compute_digest("_0X.")
        == compute_digest("_0[0-4]X!", "_0[5-9]X", "_0[5-9]X.")
        != compute_digest("_0X!")
    )


@pytest.mark.parametrize("text", ["", "_", "0X.", "_0X.1", "_[9-1]", "_[]", "_+82X.", "_0;1"])
def test_invalid_pattern_is_refused(text):
    with pytest.raises(InvalidValueError):
        parse_number_pattern(text)
