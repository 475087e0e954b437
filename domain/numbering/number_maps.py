"""Total functions over all numbers, which are built and composed without enumerating numbers.

A `NumberMap` is a decision diagram: each node has the value of the number that ends there, and one
child for each next digit. Past the longest pattern all suffixes have one value, so it is finite.

Every operation is a memoized traversal that interns its nodes. The node count can be exponential in
the pattern count, so `MAX_PARTITION_STEPS` bounds it.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from domain.model.number_patterns import DIGITS, NumberPattern

MAX_PARTITION_STEPS = 50_000

ValueT = TypeVar("ValueT", bound=Hashable)
ValueT_co = TypeVar("ValueT_co", bound=Hashable, covariant=True)
ResultT = TypeVar("ResultT", bound=Hashable)
StateT = TypeVar("StateT", bound=Hashable)


class PatternComplexityError(Exception):
    """The patterns overlap in too many ways to partition within `MAX_PARTITION_STEPS`."""


class Rewrite(NamedTuple):
    """Removes the first `strip` characters of a number, a + included, then prepends `prepend`."""

    strip: int = 0
    prepend: str = ""

    def apply_to(self, number: str) -> str:
        return self.prepend + number[self.strip :]

    def chain_rewrite(self, second: "Rewrite") -> "Rewrite":
        """Return the rewrite that applies this one, then `second`."""
        extra_strip = max(0, second.strip - len(self.prepend))
        return Rewrite(self.strip + extra_strip, second.apply_to(self.prepend))


NO_REWRITE = Rewrite()


@dataclass(frozen=True, eq=False)
class MapNode(Generic[ValueT_co]):
    """A function over digit strings. Without `children`, every string has `value`."""

    value: ValueT_co
    children: tuple["MapNode[ValueT_co]", ...] = ()

    def follow_digits(self, digits: str) -> "MapNode[ValueT_co]":
        node = self
        for digit in digits:
            if not node.children:
                break
            node = node.children[int(digit)]
        return node

    def list_children(self) -> tuple["MapNode[ValueT_co]", ...]:
        return self.children or (self,) * len(DIGITS)

    @cached_property
    def values(self) -> tuple[ValueT_co, ...]:
        """The distinct values at and below this node."""
        below = (value for child in dict.fromkeys(self.children) for value in child.values)
        return tuple(dict.fromkeys((self.value, *below)))


@dataclass(frozen=True, eq=False)
class NumberMap(Generic[ValueT_co]):
    """A function over digit strings (`unsigned`), and over a + followed by digits (`signed`)."""

    unsigned: MapNode[ValueT_co]
    signed: MapNode[ValueT_co]

    def __getitem__(self, number: str) -> ValueT_co:
        return self._find_node(number).value

    @property
    def values(self) -> tuple[ValueT_co, ...]:
        return tuple(dict.fromkeys((*self.unsigned.values, *self.signed.values)))

    def after_rewrite(self, rewrite: Rewrite) -> "NumberMap[ValueT_co]":
        """Return the map of `number` to `self[rewrite.apply_to(number)]`.

        It is unspecified for numbers that the rewrite would leave with a + after a digit.
        """
        if rewrite == NO_REWRITE:
            return self
        unsigned = signed = self._find_node(rewrite.prepend)
        for _ in range(rewrite.strip):
            signed = unsigned
            if unsigned.children:
                unsigned = MapNode(unsigned.value, (unsigned,) * len(DIGITS))
        return NumberMap(unsigned, signed)

    def _find_node(self, number: str) -> MapNode[ValueT_co]:
        if number.startswith("+"):
            return self.signed.follow_digits(number[1:])
        return self.unsigned.follow_digits(number)


def make_constant_map(value: ValueT) -> NumberMap[ValueT]:
    node = MapNode(value)
    return NumberMap(node, node)


def build_number_map(
    patterns: Sequence[NumberPattern],
    classify: Callable[[int], ValueT | None],
    required_mask: int = -1,
) -> NumberMap[ValueT | None]:
    """Return the map of each number to `classify(matched)`.

    Bit i of `matched` is set if the number matches `patterns[i]`. A string without digits maps to
    None, as does a number that matches no pattern in `required_mask`.

    Raises:
        PatternComplexityError: the patterns overlap in too many ways.
    """
    signed_mask = sum(pattern.is_signed << index for index, pattern in enumerate(patterns))
    bodies = [pattern.without_sign() for pattern in patterns]
    max_depth = max((len(body.positions) for body in bodies), default=0) + 1
    # digit_masks[depth][digit] has the patterns that accept the digit at that depth, and
    # length_masks[length] has those that accept a number of that length.
    digit_masks = [[0] * len(DIGITS) for _ in range(max_depth)]
    length_masks = [0] * (max_depth + 1)
    open_masks = [0] * max_depth
    for index, body in enumerate(bodies):
        bit = 1 << index
        for depth in range(max_depth):
            if depth < len(body.positions):
                for digit in body.positions[depth]:
                    digit_masks[depth][int(digit)] |= bit
            elif body.tail:
                open_masks[depth] |= bit
            if body.accepts_length(depth + 1):
                length_masks[depth + 1] |= bit
    no_match: MapNode[ValueT | None] = MapNode(None)

    def expand_state(
        state: tuple[int, int],
    ) -> MapNode[ValueT | None] | tuple[ValueT | None, Iterable[tuple[int, int]]]:
        depth, candidates = state
        if not candidates & required_mask:
            return no_match
        matched = candidates & length_masks[depth]
        value = classify(matched) if matched & required_mask else None
        if depth == max_depth or (matched == candidates and not candidates & ~open_masks[depth]):
            return MapNode(value)
        masks = (mask | open_masks[depth] for mask in digit_masks[depth])
        return value, [(depth + 1, candidates & mask) for mask in masks]

    unsigned_mask = ((1 << len(patterns)) - 1) & ~signed_mask
    return _build_map(expand_state, (0, unsigned_mask), (0, signed_mask))


def build_first_match_map(
    rows: Sequence[tuple[NumberPattern, ValueT]], default: ResultT
) -> NumberMap[ValueT | ResultT]:
    """Return the map of each number to the value of the first row that it matches, or `default`."""
    indexes = build_number_map(
        [pattern for pattern, _ in rows], lambda matched: (matched & -matched).bit_length() - 1
    )
    return combine_maps(lambda index: default if index is None else rows[index][1], indexes)


def combine_maps(combine: Callable[..., ResultT], *maps: NumberMap[Any]) -> NumberMap[ResultT]:
    """Return the map of each number to `combine` of its values in `maps`."""

    def expand_state(
        nodes: tuple[MapNode[Any], ...],
    ) -> MapNode[ResultT] | tuple[ResultT, Iterable[tuple[MapNode[Any], ...]]]:
        value = combine(*[node.value for node in nodes])
        if not any(node.children for node in nodes):
            return MapNode(value)
        return value, zip(*[node.list_children() for node in nodes], strict=True)

    return _build_map(
        expand_state,
        tuple(number_map.unsigned for number_map in maps),
        tuple(number_map.signed for number_map in maps),
    )


_Selection = tuple[MapNode[ValueT], tuple[MapNode[ResultT], ...]]
"""A selector's node, and the corresponding node of the map for each of its `values`."""


def select_maps(
    selector: NumberMap[ValueT], get_map: Callable[[ValueT], NumberMap[ResultT]]
) -> NumberMap[ResultT]:
    """Return the map of `number` to `get_map(selector[number])[number]`."""

    def expand_state(
        state: _Selection[ValueT, ResultT],
    ) -> MapNode[ResultT] | tuple[ResultT, Iterable[_Selection[ValueT, ResultT]]]:
        node, selected_nodes = state
        if not node.children:
            return selected_nodes[0]
        children_by_value = {
            value: selected.list_children()
            for value, selected in zip(node.values, selected_nodes, strict=True)
        }
        return selected_nodes[0].value, [
            (child, tuple(children_by_value[value][digit] for value in child.values))
            for digit, child in enumerate(node.children)
        ]

    maps = {value: get_map(value) for value in selector.values}
    return _build_map(
        expand_state,
        (selector.unsigned, tuple(maps[value].unsigned for value in selector.unsigned.values)),
        (selector.signed, tuple(maps[value].signed for value in selector.signed.values)),
    )


def _build_map(
    expand_state: Callable[[StateT], MapNode[ValueT] | tuple[ValueT, Iterable[StateT]]],
    unsigned_state: StateT,
    signed_state: StateT,
) -> NumberMap[ValueT]:
    """Unfold two states. `expand_state` returns a finished node, or a value and ten states."""
    memo: dict[StateT, MapNode[ValueT]] = {}
    interned: dict[object, MapNode[ValueT]] = {}

    def build_node(state: StateT) -> MapNode[ValueT]:
        if node := memo.get(state):
            return node
        if len(memo) > MAX_PARTITION_STEPS:
            raise PatternComplexityError
        expansion = expand_state(state)
        if isinstance(expansion, MapNode):
            node = expansion
        else:
            value, child_states = expansion
            children = tuple(map(build_node, child_states))
            is_constant = children == (interned.get((value, ())),) * len(DIGITS)
            node = MapNode(value, () if is_constant else children)
        memo[state] = node = interned.setdefault((node.value, node.children), node)
        return node

    return NumberMap(build_node(unsigned_state), build_node(signed_state))
