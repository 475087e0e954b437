"""Value types for the network addresses of carriers and phones."""

import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, ip_address, ip_network
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from domain.messages import make_message
from domain.model.markers import Privacy
from domain.validation import InvalidValueError

MIN_SOURCE_PREFIX_LENGTH = 8
"""Calls from a source address are not authenticated, so a wider network is refused."""

_PROXY_PATTERN = re.compile(
    r"(?:sip:)?(?P<address>[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?(?::(?P<port>[1-9]\d{0,4}))?)(?:;lr)?",
    re.ASCII | re.IGNORECASE,
)


def _normalize_source_address(value: str) -> str:
    try:
        network = IPv4Network(value)
    except ValueError:
        raise InvalidValueError(
            make_message(
                "Use an IPv4 address or network, such as 192.0.2.7 or 192.0.2.0/24, without a port."
            )
        ) from None
    if network.prefixlen < MIN_SOURCE_PREFIX_LENGTH:
        raise InvalidValueError(
            make_message(
                "The prefix length must be at least {minimum}, got {length}. "
                "List only the carrier's networks.",
                minimum=MIN_SOURCE_PREFIX_LENGTH,
                length=network.prefixlen,
            )
        )
    return str(network) if "/" in value else value


def _normalize_phone_network(value: str) -> str:
    try:
        if "%" in value:  # An IPv6 zone may hold any text.
            raise ValueError
        network = ip_network(value)
    except ValueError:
        raise InvalidValueError(
            make_message("Use an address or network, such as 192.0.2.7, 192.0.2.0/24 or fd00::/8.")
        ) from None
    return str(network if "/" in value else network.network_address)


def parse_host_address(text: str) -> IPv4Address | IPv6Address | None:
    """Return the IP address in `text`, which may have a port, or None if there is none."""
    for candidate in (text, text.rpartition(":")[0]):
        with suppress(ValueError):
            address = ip_address(candidate.strip("[]"))
            return getattr(address, "ipv4_mapped", None) or address
    return None


def is_address_allowed(text: str, networks: Sequence[str]) -> bool:
    """Return True if `networks` is empty, or one of them contains the address in `text`."""
    address = parse_host_address(text)
    return not networks or any(address and address in ip_network(network) for network in networks)


def _normalize_proxy_address(value: str) -> str:
    if not value:
        return value
    match = _PROXY_PATTERN.fullmatch(value)
    if not match or int(match["port"] or 0) > 65535:
        raise InvalidValueError(
            make_message("Use a host name or an IPv4 address, with or without :port.")
        )
    return match["address"]


SourceAddress = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=40),
    AfterValidator(_normalize_source_address),
    Privacy.HOST,
]
"""An IPv4 address, or a network in CIDR notation."""
OptionalProxyAddress = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=253),
    AfterValidator(_normalize_proxy_address),
    Privacy.HOST,
]
"""`host` or `host:port`. The `sip:` and `;lr` of a pasted URI are removed."""
PhoneNetwork = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=50),
    AfterValidator(_normalize_phone_network),
    Privacy.HOST,
]
"""An IPv4 or IPv6 address, or a network in CIDR notation."""
