"""Sets of numbers, and the partition of all numbers by the patterns that they match.

A `NumberSet` is an acyclic automaton. Its nodes are interned, so it is minimal and equal sets have
equal digests.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from itertools import product
from typing import TypeVar

from domain.model.number_patterns import (
    DIGITS,
    MAX_NUMBER_DIGITS,
    MAX_SIGNED_DIGITS,
    NumberPattern,
    is_dialable,
)
from domain.numbering.number_maps import (
    MAX_PARTITION_STEPS,
    MapNode,
    NumberMap,
    PatternComplexityError,
    build_number_map,
)

_TYPICAL_NUMBER_DIGITS = 10

LabelT = TypeVar("LabelT", bound=Hashable)


@dataclass(frozen=True, eq=False)
class NumberSet:
    """A set of numbers, as a node of a minimal acyclic automaton.

    `is_accepting` is True if a number may end at this node. Each of `branches` pairs the digits
    that may come next, or a leading +, with the set of suffixes that may follow them.
    """

    is_accepting: bool
    branches: tuple[tuple[str, "NumberSet"], ...]

    def __contains__(self, number: str) -> bool:
        if self is _ANY_SUFFIX or not number:
            return self.is_accepting and not number.startswith("+")
        return any(
            number[0] in digits and number[1:] in suffixes for digits, suffixes in self.branches
        )

    def includes_text(self, text: str) -> bool:
        """Test any `text`. The empty string stands for everything that is not a number."""
        return (text if is_dialable(text) else "") in self

    @cached_property
    def digest(self) -> str:
        """A hash that is equal for equal sets, whichever patterns produced them."""
        branches = [(digits, suffixes.digest) for digits, suffixes in self.branches]
        return sha256(repr((self is _ANY_SUFFIX, self.is_accepting, branches)).encode()).hexdigest()

    def iter_patterns(self, positions: tuple[str, ...] = ()) -> Iterator[NumberPattern]:
        """Yield disjoint patterns whose union is the set, each prefixed with `positions`.

        The pattern count can be exponential, so callers must consume the iterator lazily.
        """
        if self is _ANY_SUFFIX:
            yield NumberPattern(positions, "!")
            return
        if self.is_accepting and positions:
            yield NumberPattern(positions, "")
        for digits, suffixes in self.branches:
            if (digits, suffixes) == (DIGITS, _ANY_SUFFIX):
                yield NumberPattern(positions, ".")
            else:
                yield from suffixes.iter_patterns((*positions, digits))

    def find_example(
        self, is_taken: Callable[[str], object], within: NumberPattern | None = None
    ) -> str | None:
        """Return a member that matches `within` and for which `is_taken` is false, or None."""
        numbers = self.intersect_pattern(within) if within else self
        patterns = numbers.iter_patterns() if numbers else ()
        members = (number for pattern in patterns for number in iter_matching_numbers(pattern))
        return next((number for number in members if not is_taken(number)), None)

    def intersect_pattern(self, pattern: NumberPattern) -> "NumberSet | None":
        """Return the members that match `pattern`, or None if there are none.

        The result is not minimal, so its digest does not identify it.
        """
        needs_digit = pattern.tail == "." or not pattern.positions
        positions = (*pattern.positions, DIGITS) if needs_digit else pattern.positions

        @cache
        def intersect_node(node: NumberSet, depth: int) -> NumberSet | None:
            if depth == len(positions) and pattern.tail:
                return node
            if depth == len(positions):
                return NumberSet(True, ()) if node.is_accepting else None
            branches = tuple(
                (common, child)
                for digits, suffixes in (
                    ((DIGITS, node),) if node is _ANY_SUFFIX else node.branches
                )
                if (common := "".join(digit for digit in digits if digit in positions[depth]))
                and (child := intersect_node(suffixes, depth + 1))
            )
            return NumberSet(False, branches) if branches else None

        return intersect_node(self, 0)


_ANY_SUFFIX = NumberSet(True, ())
"""The set of all digit strings, including the empty one. It is compared by identity."""


def iter_matching_numbers(pattern: NumberPattern) -> Iterator[str]:
    """Yield the numbers that match `pattern`, those of a typical length first."""
    max_length = MAX_SIGNED_DIGITS + 1 if pattern.is_signed else MAX_NUMBER_DIGITS
    lengths = filter(pattern.accepts_length, range(1, max_length + 1))
    for length in sorted(lengths, key=lambda length: abs(length - _TYPICAL_NUMBER_DIGITS)):
        positions = (*pattern.positions, *[DIGITS] * (length - len(pattern.positions)))
        yield from map("".join, product(*(digits[::-1] for digits in positions)))


def partition_numbers(
    patterns: Sequence[NumberPattern],
    classify: Callable[[int], LabelT | None],
    required_mask: int = -1,
) -> dict[LabelT, NumberSet]:
    """Return the set of numbers for each label that `classify` assigns.

    `classify` receives a bitmask in which bit i is set if the number matches `patterns[i]`. Numbers
    that it maps to None are omitted, as are those that match no pattern in `required_mask`.

    Raises:
        PatternComplexityError: the partition takes more than `MAX_PARTITION_STEPS` steps.
    """
    return split_number_map(build_number_map(patterns, classify, required_mask))


def split_number_map(number_map: NumberMap[LabelT | None]) -> dict[LabelT, NumberSet]:
    """Return the set of numbers for each value of `number_map` other than None.

    Raises:
        PatternComplexityError: the sets have more than `MAX_PARTITION_STEPS` nodes.
    """
    memo: dict[MapNode[LabelT | None], dict[LabelT, NumberSet]] = {}
    interned: dict[object, NumberSet] = {(True, ((DIGITS, _ANY_SUFFIX),)): _ANY_SUFFIX}
    step_count = 0

    def split_node(node: MapNode[LabelT | None]) -> dict[LabelT, NumberSet]:
        if not node.children:
            return {} if node.value is None else {node.value: _ANY_SUFFIX}
        if node not in memo:
            memo[node] = join_branches(node.value, node, {})
        return memo[node]

    def join_branches(
        accepted: LabelT | None, node: MapNode[LabelT | None], signed: dict[LabelT, NumberSet]
    ) -> dict[LabelT, NumberSet]:
        nonlocal step_count
        branches: dict[LabelT, dict[NumberSet, str]] = defaultdict(lambda: defaultdict(str))
        for digit, child in zip(DIGITS, node.list_children(), strict=True):
            for label, suffixes in split_node(child).items():
                branches[label][suffixes] += digit
        step_count += 1 + len(branches)
        if step_count > MAX_PARTITION_STEPS:
            raise PatternComplexityError
        classes = {}
        for label in [*([] if accepted is None else [accepted]), *branches, *signed]:
            pairs = [(digits, suffixes) for suffixes, digits in branches[label].items()]
            pairs += [("+", signed[label])] if label in signed else []
            key = label == accepted, tuple(pairs)
            classes[label] = interned.setdefault(key, NumberSet(*key))
        return classes

    signed_classes = join_branches(None, number_map.signed, {})
    return join_branches(number_map.unsigned.value, number_map.unsigned, signed_classes)
