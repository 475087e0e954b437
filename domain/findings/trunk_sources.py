"""Findings for trunks whose incoming calls Asterisk may not recognize."""

from collections.abc import Iterator

from domain.findings.finding import Finding
from domain.messages import make_message
from domain.model.configuration import Configuration
from domain.model.kinds import InboundRoute, Trunk


def check_trunk_sources(configuration: Configuration) -> Iterator[Finding]:
    """Yield a finding for each trunk that only a fixed port identifies, though it has none."""
    route_trunk_ids = {route.trunk for route in configuration.all(InboundRoute)}
    for trunk in configuration.all(Trunk):
        is_routed = trunk.enabled and not route_trunk_ids.isdisjoint((trunk.id, None))
        has_fixed_port = trunk.transport == "udp" and (trunk.port or ":" in trunk.outbound_proxy)
        if is_routed and not (has_fixed_port or trunk.registers or trunk.source_addresses):
            text = make_message(
                "The {trunk} may refuse incoming calls: with TCP, TLS or SRV, "
                "they often come from another address or port.",
                trunk=trunk.display_name,
            )
            fix = make_message("List the carrier's source addresses on the trunk.")
            yield Finding("warning", "no_source_addresses", trunk, text, fix)
