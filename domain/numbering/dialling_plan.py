"""How numbers are spelled in one country: its exit codes, calling code and national prefix.

The tables are derived from libphonenumber's metadata. `route`, effects and the dialplan all read
them, so the three agree by construction.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from domain.model.countries import NumberFormat, expand_digit_expression, get_international_prefixes
from domain.model.number_patterns import DIGITS, NumberPattern
from domain.numbering.number_maps import (
    NO_REWRITE,
    NumberMap,
    Rewrite,
    build_first_match_map,
    combine_maps,
    make_constant_map,
    select_maps,
)
from domain.numbering.number_sets import split_number_map

if TYPE_CHECKING:
    from phonenumbers import PhoneMetadata

_NORTH_AMERICAN_CALLING_CODE = "1"
_ITU_EXIT_CODE = "00"
_GROUP_LENGTH_PATTERN = re.compile(r"\\d(?:\{(\d+)(?:,(\d+))?\})?")

_RewriteRow = tuple[NumberPattern, Rewrite]


class DiallingPlan:
    """Converts numbers between spellings. Each argument is digits, with or without a +.

    A number's normal form is how it is dialled in the country: a domestic number in national form,
    and a foreign number after an exit code.
    """

    def __init__(self, country: str) -> None:
        from phonenumbers import PhoneMetadata, region_code_for_country_code

        metadata = PhoneMetadata.metadata_for_region(country)
        assert metadata and metadata.country_code and metadata.general_desc
        # Countries that share a calling code keep their number formats in the main one.
        main_metadata = PhoneMetadata.metadata_for_region(
            region_code_for_country_code(metadata.country_code)
        )
        assert main_metadata
        self._metadata, self._main_metadata = metadata, main_metadata
        self._lengths = sorted(metadata.general_desc.possible_length)
        self.calling_code = str(metadata.country_code)
        self._national_prefix = metadata.national_prefix or ""
        self._exit_codes = sorted(
            (pattern.positions for pattern in get_international_prefixes(country)),
            key=lambda positions: -len(positions),
        )

    def normalize_number(self, number: str) -> str:
        return self.normalization[number].apply_to(number)

    def list_normalization_steps(self, number: str) -> list[str]:
        """Return `number`, then the result of each repeated normalization until it is stable.

        There are several only if a number repeats the calling code, as +82 001 82 60... does.
        """
        steps = [number]
        while (normal := self.normalize_number(steps[-1])) not in steps:
            steps.append(normal)
        return steps

    def convert_to_e164(self, number: str) -> str:
        """Return `number` with a + and its calling code. A local or short number is unchanged."""
        return self.e164_conversion[number].apply_to(number)

    def format_number(self, number: str, number_format: NumberFormat) -> str:
        return self.get_format_map(number_format)[number].apply_to(number)

    def is_usual_spelling(self, number: str) -> bool:
        """Return True for a domestic number in national form, or a foreign number with a +."""
        e164 = self.convert_to_e164(number)
        is_foreign = e164.startswith("+") and not e164.startswith(f"+{self.calling_code}")
        return number == (e164 if is_foreign else self.normalize_number(number))

    def get_format_map(self, number_format: NumberFormat) -> NumberMap[Rewrite]:
        if number_format == "as_dialled":
            return make_constant_map(NO_REWRITE)
        return self.e164_conversion if number_format == "e164" else self.normalization

    def list_e164_prefixes(self, prefix: str) -> list[str]:
        """Return the E.164 prefixes of the numbers that `prefix` names in one of their spellings.

        A prefix that ends within an exit code names a carrier, not numbers, so it has none. Neither
        has a national prefix outside North America: such a number has one normal form.
        """
        prefixes = [
            f"+{prefix[len(positions) :]}"
            for positions in self._exit_codes
            if NumberPattern(positions, ".").matches_number(prefix)
        ]
        if self.calling_code == _NORTH_AMERICAN_CALLING_CODE and prefix[:1] > "0":
            prefixes.append(f"+1{prefix.removeprefix('1')}")
        return [prefix for prefix in prefixes if prefix != f"+{self.calling_code}"]

    @cached_property
    def normalization(self) -> NumberMap[Rewrite]:
        """`own_code_conversion`, then `national_conversion`."""
        return select_maps(
            self.own_code_conversion,
            lambda first: combine_maps(
                first.chain_rewrite, self.national_conversion.after_rewrite(first)
            ),
        )

    @cached_property
    def own_code_conversion(self) -> NumberMap[Rewrite]:
        """Replaces an exit code with a +, if the country's own calling code follows it."""
        return build_first_match_map([*self._iter_own_code_rows()], NO_REWRITE)

    @cached_property
    def national_conversion(self) -> NumberMap[Rewrite]:
        """Converts a number with a + to its normal form."""
        head = ("+", *self.calling_code)
        rows: list[_RewriteRow] = []
        if self._national_prefix.startswith("0"):
            # People write +82 010..., though the national prefix is not part of the number.
            rows.append((NumberPattern((*head, *self._national_prefix), "."), Rewrite(len(head))))
        if self._has_distinct_national_prefix:
            rows += [
                (NumberPattern((*head, *pattern.positions), ""), Rewrite(len(head)))
                for pattern in self._unprefixed_patterns
            ]
        rows.append((NumberPattern(head, "."), Rewrite(len(head), self._national_prefix)))
        rows.append((NumberPattern(("+",), "."), Rewrite(1, self._choose_exit_code())))
        return build_first_match_map(rows, NO_REWRITE)

    @cached_property
    def e164_conversion(self) -> NumberMap[Rewrite]:
        head = f"+{self.calling_code}"
        rows = [*self._iter_own_code_rows()]
        rows += [(NumberPattern(code, "."), Rewrite(len(code), "+")) for code in self._exit_codes]
        rows += [
            # Converting 0 1588... in KR would send a number that the prefix 1588 denies.
            (NumberPattern((*self._national_prefix, *pattern.positions), ""), NO_REWRITE)
            for pattern in (self._unprefixed_patterns if self._has_distinct_national_prefix else ())
        ]
        if self._national_prefix:
            positions = (*self._national_prefix, *[DIGITS] * self._lengths[0])
            rows.append((NumberPattern(positions, "!"), Rewrite(len(self._national_prefix), head)))
        rows += [(pattern, Rewrite(0, head)) for pattern in self._unprefixed_patterns]
        return build_first_match_map(rows, NO_REWRITE)

    @property
    def _has_distinct_national_prefix(self) -> bool:
        """False in North America too, where the national prefix is the calling code."""
        return bool(self._national_prefix) and self.calling_code != _NORTH_AMERICAN_CALLING_CODE

    def _iter_own_code_rows(self) -> Iterator[_RewriteRow]:
        """Include 00 everywhere: people and carriers use it even where it is no exit code."""
        for positions in (*self._exit_codes, tuple(_ITU_EXIT_CODE)):
            yield NumberPattern((*positions, *self.calling_code), "."), Rewrite(len(positions), "+")

    def _choose_exit_code(self) -> str:
        """Return the usual exit code, unless a longer one starts with it and makes it ambiguous."""
        preferred = (self._metadata.preferred_international_prefix or "").replace("~", "")
        lowest_codes = sorted("".join(map(min, positions)) for positions in self._exit_codes)

        def is_unambiguous(code: str) -> bool:
            lengths = {
                len(positions)
                for positions in self._exit_codes
                if all(map(str.__contains__, positions, code))
            }
            return max(lengths, default=None) == len(code)

        return next(filter(is_unambiguous, (preferred, "001", *lowest_codes)))

    @cached_property
    def _unprefixed_patterns(self) -> list[NumberPattern]:
        """The complete national numbers that are dialled without a national prefix."""
        if not self._national_prefix:
            return [NumberPattern((DIGITS,) * length, "") for length in self._lengths]
        rows = [*_iter_format_rows(self._main_metadata, self._lengths)]
        while rows and not rows[-1][1]:
            rows.pop()
        numbers = split_number_map(build_first_match_map(rows, False)).get(True)
        return [*numbers.iter_patterns()] if numbers else []


def _iter_format_rows(
    metadata: "PhoneMetadata", lengths: list[int]
) -> Iterator[tuple[NumberPattern, bool]]:
    """Yield the numbers of each format, in order, and whether it omits the national prefix."""
    # A format for local dialling has no international counterpart.
    international_formats = {
        (number_format.pattern, *number_format.leading_digits_pattern[-1:])
        for number_format in metadata.intl_number_format or metadata.number_format
    }
    for number_format in metadata.number_format:
        leading_digits = number_format.leading_digits_pattern[-1:]
        if (number_format.pattern, *leading_digits) not in international_formats:
            continue
        groups = _GROUP_LENGTH_PATTERN.findall(number_format.pattern or "")
        min_length = sum(int(low or 1) for low, _ in groups)
        max_length = sum(int(high or low or 1) for low, high in groups)
        rule = (number_format.national_prefix_formatting_rule or "").replace(r"\1", "")
        is_unprefixed = not any(map(str.isdigit, rule))
        for start in expand_digit_expression(leading_digits[0] if leading_digits else r"\d"):
            for length in lengths:
                if max(min_length, len(start.positions)) <= length <= max_length:
                    padding = (DIGITS,) * (length - len(start.positions))
                    yield NumberPattern((*start.positions, *padding), ""), is_unprefixed


@cache
def get_dialling_plan(country: str) -> DiallingPlan:
    return DiallingPlan(country)
