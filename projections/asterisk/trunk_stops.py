"""Renders the stops and tables that `external.conf` and `caller_id.conf` read."""

from collections.abc import Iterator

from domain.model.configuration import Configuration
from domain.model.kinds import Partner, Trunk
from domain.numbering.outbound import format_for_trunk
from domain.routing.paths import list_enabled_trunks
from projections.asterisk.pjsip import get_trunk_name

RESPONSE_TIMEOUT_SECONDS = 4
"""How long a trunk may leave an INVITE without any response. SIP sends it four times by then."""
PROGRESS_TIMEOUT_SECONDS = 15
"""How long a trunk that has responded may take to signal ringing, if another trunk follows."""


def render_emergency_stops(configuration: Configuration, number: str) -> str:
    """Return a stop for each enabled emergency trunk. Their `max_calls` is 0, for no limit."""
    return "&".join(
        f"emergency/{get_trunk_name(trunk)}/120//{number}/0/0"
        for trunk in list_enabled_trunks(configuration, configuration.settings.emergency_trunk_ids)
    )


def iter_partner_stops(configuration: Configuration, partner: Partner) -> Iterator[str]:
    """Yield a stop for each enabled trunk of `partner`."""
    for index, trunk in enumerate(list_enabled_trunks(configuration, partner.trunk_ids)):
        number = format_for_trunk(configuration, trunk, partner.number)
        yield (
            f"{'fallback' if index else 'external'}/{get_trunk_name(trunk)}/{partner.ring_seconds}/"
            f"{partner.id.hex}/{number}/{trunk.max_calls}/{partner.confirm:d}"
        )


def render_trunk_identity(trunk: Trunk) -> str:
    """Return `caller ID,login,whether an outside caller's number is forwarded`."""
    return f"{trunk.caller_id},{trunk.username.partition('@')[0]},{trunk.forward_caller_id:d}"
