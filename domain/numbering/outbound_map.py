"""`OutboundTable.decide_number` for all numbers at once, as number maps.

Every function may raise `PatternComplexityError`.
"""

from functools import cache
from typing import NamedTuple
from uuid import UUID

from domain.model.configuration import Configuration
from domain.model.countries import NumberFormat
from domain.model.kinds import OutboundRule, Trunk
from domain.model.number_patterns import make_prefix_pattern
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
from domain.numbering.outbound import get_effective_pattern, get_outbound_table, is_access_code_rule


class OutboundTarget(NamedTuple):
    """The trunks that a rule tries, and the digits that each receives."""

    rule_rewrite: Rewrite
    trunks: tuple[tuple[UUID, NumberFormat], ...]
    rewrites: tuple[Rewrite, ...]
    """For each trunk: `rule_rewrite` and its format, applied to the number's normal form."""


def map_outbound_targets(configuration: Configuration) -> NumberMap[OutboundTarget | None]:
    """Map each dialled number to its target, or None. Inside numbers are not excluded."""
    targets = map_normal_targets(configuration)
    return select_maps(
        map_normalization(configuration),
        lambda rewrite: targets.after_rewrite(rewrite) if rewrite else make_constant_map(None),
    )


def map_normal_targets(configuration: Configuration) -> NumberMap[OutboundTarget | None]:
    """Map each number to the target that it has if it is in normal form."""
    return configuration.get_derived(_build_normal_targets)


def map_normalization(configuration: Configuration) -> NumberMap[Rewrite | None]:
    """Map each dialled number to its normalization, or to None if that spelling is rejected."""
    normalization = _map_idempotent_normalization(configuration.settings.country)
    passing_rule_ids = _map_passing_rule_ids(configuration)

    def check_digits(
        rewrite: Rewrite | None, dialled_rule_id: UUID | None, normal_rule_id: UUID | None
    ) -> Rewrite | None:
        if rewrite in (None, NO_REWRITE):
            return rewrite
        if dialled_rule_id is None:
            return None
        if is_access_code_rule(configuration.get(OutboundRule, dialled_rule_id)):
            return NO_REWRITE if normal_rule_id else None
        return rewrite

    checked = combine_maps(
        check_digits,
        normalization,
        passing_rule_ids,
        select_maps(
            normalization, lambda rewrite: passing_rule_ids.after_rewrite(rewrite or NO_REWRITE)
        ),
    )
    return NumberMap(checked.unsigned, normalization.signed)


@cache
def _map_idempotent_normalization(country: str) -> NumberMap[Rewrite | None]:
    normalization = get_dialling_plan(country).normalization
    return select_maps(
        normalization,
        lambda first: combine_maps(
            lambda second: first if second == NO_REWRITE else None,
            normalization.after_rewrite(first),
        ),
    )


def _map_passing_rule_ids(configuration: Configuration) -> NumberMap[UUID | None]:
    """Map each number that the prefixes allow, as it is spelled, to its rule's id."""
    return combine_maps(
        lambda is_allowed, rule_id: rule_id if is_allowed else None,
        configuration.get_derived(_map_allowed_numbers),
        configuration.get_derived(_map_rule_ids),
    )


def _map_allowed_numbers(configuration: Configuration) -> NumberMap[bool]:
    table = get_outbound_table(configuration)
    allowed = build_first_match_map(
        [(make_prefix_pattern(entry.prefix), entry.action == "allow") for entry in table.prefixes],
        False,
    )
    if not table.e164_denials:
        return allowed
    rows = [
        (make_prefix_pattern(prefix), table.e164_denials[prefix] is None)
        for prefix in sorted(table.e164_denials, key=len, reverse=True)
    ]
    allowed_as_e164 = select_maps(
        table.plan.e164_conversion, build_first_match_map(rows, True).after_rewrite
    )
    return combine_maps(bool.__and__, allowed, allowed_as_e164)


def _map_rule_ids(configuration: Configuration) -> NumberMap[UUID | None]:
    rules = get_outbound_table(configuration).rules
    return build_first_match_map([(get_effective_pattern(rule), rule.id) for rule in rules], None)


def _build_normal_targets(configuration: Configuration) -> NumberMap[OutboundTarget | None]:
    plan = get_outbound_table(configuration).plan

    def map_rule_targets(rule_id: UUID | None) -> NumberMap[OutboundTarget | None]:
        rule = configuration.find(OutboundRule, rule_id)
        all_trunks = [configuration.get(Trunk, id) for id in rule.trunk_ids] if rule else []
        trunks = [trunk for trunk in all_trunks if trunk.enabled]
        if not (rule and trunks):
            return make_constant_map(None)
        rewrite = Rewrite(rule.strip, rule.prepend)
        formats = tuple((trunk.id, trunk.number_format) for trunk in trunks)
        return combine_maps(
            lambda *rewrites: OutboundTarget(
                rewrite, formats, tuple(map(rewrite.chain_rewrite, rewrites))
            ),
            *(plan.get_format_map(trunk.number_format).after_rewrite(rewrite) for trunk in trunks),
        )

    return combine_maps(
        lambda is_allowed, target: target if is_allowed else None,
        configuration.get_derived(_map_allowed_numbers),
        select_maps(configuration.get_derived(_map_rule_ids), map_rule_targets),
    )
