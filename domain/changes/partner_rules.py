"""The invariant that no deny prefix matches a partner's number.

Only a denial that an edit causes is an error, so a stored one blocks no unrelated edit.
"""

from collections.abc import Iterator

from domain.changes.edits import Edit
from domain.errors import FieldError
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import OutboundPrefix, Partner
from domain.numbering.dialling_plan import DiallingPlan
from domain.numbering.outbound import get_outbound_table


def check_partner_number(after: Configuration, edit: Edit) -> Iterator[FieldError]:
    """Yield an error if `edit` gives a partner a denied number."""
    partner = after.find(Partner, edit.id) if "number" in edit.after else None
    if partner and (prefix := get_outbound_table(after).find_denying_prefix(partner.number)):
        yield _make_denial_error(partner, prefix, "number")


def check_prefix_against_partners(after: Configuration, edit: Edit) -> Iterator[FieldError]:
    """Yield an error for each partner that the edited prefix denies, or no longer exempts."""
    if not edit.changed_fields & {"prefix", "action"}:
        return
    edited = after.find_including_deleted(edit.id)
    assert isinstance(edited, OutboundPrefix)
    was_allow = edit.op != "create" and edit.before.get("action", edited.action) == "allow"
    old_digits = edit.before.get("prefix", edited.prefix)
    table = get_outbound_table(after)
    for partner in after.all(Partner):
        prefix = table.find_denying_prefix(partner.number)
        if prefix and (
            prefix.id == edit.id
            or (was_allow and _matches_any_spelling(table.plan, old_digits, partner.number))
        ):
            yield _make_denial_error(partner, prefix, "prefix")


def _matches_any_spelling(plan: DiallingPlan, prefix: str, number: str) -> bool:
    prefixes = (prefix, *plan.list_e164_prefixes(prefix))
    return any(
        spelling.startswith(prefixes) or plan.convert_to_e164(spelling).startswith(prefixes)
        for spelling in plan.list_normalization_steps(number)
    )


def _make_denial_error(partner: Partner, prefix: OutboundPrefix, field: str) -> FieldError:
    message = make_message(
        "The number of {partner} matches the deny prefix {prefix}. "
        "Allow a longer prefix for it, or change one of them.",
        partner=partner.display_name,
        prefix=prefix.name,
    )
    return FieldError(message=message, field=field)
