"""Partitions the external numbers whose trunks or transmitted digits differ after a change.

The two configurations' targets are compared for numbers in normal form, and the result is extended
to every spelling. Two different rewrites can send the same digits for some numbers, which are
therefore not reported.

A class is described, and keyed, by its normal forms. Other spellings are listed only if they differ
in a way that those do not, as when an exit code stops being denied.
"""

from collections.abc import Hashable, Iterator
from functools import cache, lru_cache
from itertools import product
from uuid import UUID

from domain.effects.call_classes import NumberClass
from domain.effects.change_scope import ChangeScope
from domain.model.number_patterns import NumberPattern, is_dialable
from domain.numbering.dialling_plan import get_dialling_plan
from domain.numbering.number_maps import (
    NO_REWRITE,
    NumberMap,
    Rewrite,
    build_first_match_map,
    combine_maps,
    make_constant_map,
    select_maps,
)
from domain.numbering.number_sets import NumberSet, split_number_map
from domain.numbering.outbound_map import OutboundTarget, map_normal_targets, map_normalization

_TargetMap = NumberMap[OutboundTarget | None]
_DifferenceMap = NumberMap[Hashable]
"""Numbers with equal values have equal route differences. None means no difference."""

_REJECT_ALL: NumberMap[None] = make_constant_map(None)


def iter_external_number_classes(
    scope: ChangeScope, allowed_before: bool, allowed_after: bool
) -> Iterator[tuple[NumberClass, str]]:
    """Yield each class of external numbers whose route differs, with a sample number.

    `allowed_before` and `allowed_after` state whether the agent may make external calls.

    Raises:
        PatternComplexityError: the rules are too complex to compare.
    """
    (old_normalization, old), (new_normalization, new) = (
        (map_normalization(side), map_normal_targets(side)) if allowed else (_REJECT_ALL,) * 2
        for side, allowed in zip(scope.sides, (allowed_before, allowed_after), strict=True)
    )
    compare_targets = cache(_map_differences)

    def map_spelling(rewrites: tuple[Rewrite | None, Rewrite | None]) -> _DifferenceMap:
        before, after = rewrites
        if before and after and before != after:  # The country or an access code has changed.
            return _map_differences(
                _map_dialled_targets(old, before), _map_dialled_targets(new, after)
            )
        differences = compare_targets(old if before else _REJECT_ALL, new if after else _REJECT_ALL)
        return differences.after_rewrite(before or after or NO_REWRITE)

    spellings = combine_maps(lambda *rewrites: rewrites, old_normalization, new_normalization)
    differences = select_maps(spellings, map_spelling)
    if differences.values == (None,):
        return
    normal_differences = compare_targets(old, new)
    normalization = get_dialling_plan(scope.after.settings.country).normalization
    members = combine_maps(
        lambda difference, *described: difference and (difference, difference in described),
        differences,
        normal_differences,
        select_maps(normalization, normal_differences.after_rewrite),
    )
    descriptions = split_number_map(normal_differences)
    for (difference, is_described), numbers in split_number_map(members).items():
        description = descriptions[difference] if is_described else numbers
        if example := _find_example(scope, numbers, description):
            yield _make_number_class(scope, numbers, description), example


def _map_dialled_targets(targets: _TargetMap, normalization: Rewrite) -> _TargetMap:
    """Return `targets` for one spelling, with rewrites that apply to the dialled number."""
    return combine_maps(
        lambda target: (
            target
            and target._replace(rewrites=tuple(map(normalization.chain_rewrite, target.rewrites)))
        ),
        targets.after_rewrite(normalization),
    )


def _map_differences(before: _TargetMap, after: _TargetMap) -> _DifferenceMap:
    pairs = combine_maps(lambda old, new: None if old == new else (old, new), before, after)
    return select_maps(pairs, lambda pair: _map_target_pair(*pair) if pair else _REJECT_ALL)


def _map_target_pair(old: OutboundTarget | None, new: OutboundTarget | None) -> _DifferenceMap:
    """Split the numbers of two targets by which of their trunks receive equal digits."""
    summaries = tuple(target and (target.rule_rewrite, target.trunks) for target in (old, new))
    if not (old and new):
        return make_constant_map(summaries)
    has_same_trunks = [id for id, _ in old.trunks] == [id for id, _ in new.trunks]

    def classify_equalities(*equalities: bool) -> Hashable:
        diagonal = equalities[:: len(new.rewrites) + 1]
        return None if has_same_trunks and all(diagonal) else (summaries, equalities)

    return combine_maps(
        classify_equalities,
        *(_map_equal_rewrites(*pair) for pair in product(old.rewrites, new.rewrites)),
    )


@lru_cache(maxsize=1024)
def _map_equal_rewrites(first: Rewrite, second: Rewrite) -> NumberMap[bool]:
    """Map each number to whether two rewrites give the same result for it.

    For example, stripping one digit and prepending 0 is a no-op for numbers that start with 0.
    """
    shorter, longer = sorted((first, second))
    restored = longer.prepend[len(shorter.prepend) :]
    if first == second:
        return make_constant_map(True)
    if (
        not longer.prepend.startswith(shorter.prepend)
        or len(restored) != longer.strip - shorter.strip
        or (shorter.strip and "+" in restored)
    ):
        return make_constant_map(False)
    equal = build_first_match_map([(NumberPattern(tuple(restored), "!"), True)], False)
    return equal.after_rewrite(Rewrite(shorter.strip))


def _find_example(scope: ChangeScope, numbers: NumberSet, description: NumberSet) -> str | None:
    """Return a member of `numbers`, preferably one that `description` shows."""
    example = description.find_example(scope.is_internal_number)
    is_member = example and example in numbers
    return example if is_member else numbers.find_example(scope.is_internal_number)


def _make_number_class(
    scope: ChangeScope, numbers: NumberSet, description: NumberSet
) -> NumberClass:
    def includes_number(_: UUID, number: str) -> bool:
        return (
            bool(is_dialable(number)) and number in numbers and not scope.is_internal_number(number)
        )

    return NumberClass("outside", description.digest, includes_number, outside=description)
