"""Interprets which outbound prefixes and rules a class of numbers matches."""

from collections.abc import Iterator

from domain.model.kinds import OutboundPrefix
from domain.model.number_patterns import make_prefix_pattern
from domain.numbering.outbound import OutboundTable


class PatternTable:
    """The prefixes' patterns, then the rules', as `partition_numbers` takes them.

    A `matched` argument is a bitmask in which bit i is set if a number matches `patterns[i]`.
    """

    def __init__(self, table: OutboundTable) -> None:
        self.prefixes, self.rules = table.prefixes, table.rules
        self.patterns = [make_prefix_pattern(entry.prefix) for entry in table.prefixes]
        self.patterns += table.rule_patterns

    def list_rule_indexes(self, matched: int) -> list[int]:
        """Return the matching rules in precedence order, or none if no prefix allows them."""
        prefix = self.find_longest_prefix(matched)
        if not (prefix and prefix.action == "allow"):
            return []
        indexes = _iter_set_bits(matched >> len(self.prefixes))
        return [index for index in indexes if index < len(self.rules)]

    def find_longest_prefix(self, matched: int) -> OutboundPrefix | None:
        index = next(_iter_set_bits(matched), len(self.prefixes))
        return self.prefixes[index] if index < len(self.prefixes) else None


def _iter_set_bits(bits: int) -> Iterator[int]:
    """Yield the index of each set bit of `bits`, lowest first."""
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
