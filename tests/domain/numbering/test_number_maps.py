"""Each operation on number maps equals its definition, number by number."""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from domain.model.number_patterns import parse_signed_pattern
from domain.numbering.number_maps import Rewrite, build_first_match_map, combine_maps, select_maps
from domain.numbering.number_sets import split_number_map

patterns = st.builds(
    lambda sign, positions, tail: parse_signed_pattern(f"_{sign}{''.join(positions)}{tail}"),
    st.sampled_from(["", "", "+"]),
    st.lists(st.sampled_from(["0", "1", "X", "Z"]), min_size=1, max_size=2),
    st.sampled_from(["", ".", "!"]),
)
rewrites = st.builds(Rewrite, st.integers(1, 2), st.sampled_from(["", "0", "+", "+1", "10"]))
rows = st.lists(st.tuples(patterns, rewrites), max_size=3)
NUMBERS = [
    sign + "".join(digits)
    for sign in ("", "+")
    for size in range(2, 6)
    for digits in product("012", repeat=size)
]


@settings(max_examples=40)
@given(rows, rows)
def test_composed_maps_equal_rewriting_twice(first_rows, second_rows):
    def rewrite_number(rows, number):
        matches = (rewrite for pattern, rewrite in rows if pattern.matches_number(number))
        return next(matches, Rewrite()).apply_to(number)

    first, second = (build_first_match_map(rows, Rewrite()) for rows in (first_rows, second_rows))

    composed = select_maps(
        first, lambda rewrite: combine_maps(rewrite.chain_rewrite, second.after_rewrite(rewrite))
    )

    classes = split_number_map(composed)
    for number in NUMBERS:
        expected = rewrite_number(second_rows, rewrite_number(first_rows, number))
        assert composed[number].apply_to(number) == expected
        assert [value for value in classes if number in classes[value]] == [composed[number]]
