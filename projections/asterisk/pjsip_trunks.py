"""Renders the PJSIP objects of a trunk.

Asterisk identifies a request by a registration's `line` parameter, then by source address, then by
the username in From, and last by a header. A trunk's own address and port are matched in the second
step. Its `source_addresses` cover every port, so they are matched in the last, after the phones.
"""

from collections.abc import Iterator
from hashlib import sha256
from ipaddress import IPv4Network
from typing import NamedTuple

from domain.model.kinds import Trunk
from projections.asterisk.pjsip import get_trunk_name, render_auth_section, render_media_options

KEEPALIVE_INTERVAL_SECONDS = 25
"""Shorter than the 30 s after which many NAT devices drop an idle UDP binding."""

_IDENTITY_HEADERS = {"pai": "P-Asserted-Identity", "ppi": "P-Preferred-Identity"}


class NextHop(NamedTuple):
    """Where a trunk sends its requests, and so where it expects calls from."""

    host: str
    port: int
    uses_srv: bool
    """If true, `port` is the transport's default, and SRV records may name other targets."""

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"


def get_next_hop(trunk: Trunk) -> NextHop:
    """Return the outbound proxy of `trunk`, or else its server."""
    host, _, port = (trunk.outbound_proxy or trunk.server_address).casefold().partition(":")
    default_port = 5061 if trunk.transport == "tls" else 5060
    is_ip_address = host.replace(".", "").isdigit()
    return NextHop(host, int(port or default_port), not (port or is_ip_address))


def get_identify_name(trunk: Trunk) -> str:
    """Return the name of `trunk`'s identify object, which changes with its address.

    Under a fixed name, Asterisk would keep the old address if it cannot resolve the new one.
    """
    digest = sha256(get_next_hop(trunk).address.encode()).hexdigest()
    return f"{get_trunk_name(trunk)}-{digest[:12]}"


def get_keepalive_name(trunk: Trunk) -> str:
    """Return the name of the endpoint and AOR that ping an enabled `trunk`."""
    return f"{get_trunk_name(trunk)}-keepalive"


def render_trunk_block(trunk: Trunk, password: str | None) -> str:
    """Return the sections of `trunk`.

    A disabled trunk keeps its endpoint for the calls in progress, and its auth to unregister.
    """
    name = get_trunk_name(trunk)
    login = trunk.auth_username or trunk.username
    lines = [
        f"[{name}](switchbook-trunk)",
        f"aors={name}",
        render_media_options(trunk.dtmf_mode, trunk.codecs),
        f"set_var=GROUP(switchbook)={name}",
        *([f"outbound_auth={name}"] if login and password else []),
        *_render_transport_options(trunk),
        *_render_identity_options(trunk),
        *_render_aor(trunk, name),
    ]
    if login and password:
        lines.append(render_auth_section(name, login, password))
        lines.append(render_auth_section(_get_registration_auth_name(trunk), login, password))
    if trunk.enabled:
        lines += _render_keepalive(trunk)
        lines += _render_next_hop_identify(trunk)
        lines += _render_source_identifies(trunk)
        if trunk.registers:
            lines += _render_registration(trunk)
    return "\n".join(lines)


def _format_uri(trunk: Trunk, address: str) -> str:
    """Name the transport, unless it is implied. Without a port, NAPTR records would choose it."""
    is_implied = trunk.transport == "udp" and ":" in address
    return f"sip:{address}" if is_implied else f"sip:{address}\\;transport={trunk.transport}"


def _render_proxy_option(trunk: Trunk) -> Iterator[str]:
    if trunk.outbound_proxy:
        yield f"outbound_proxy={_format_uri(trunk, trunk.outbound_proxy)}\\;lr"


def _render_transport_options(trunk: Trunk) -> Iterator[str]:
    if trunk.transport != "udp":
        # Clears a transport that the local options name, so that the URI selects one.
        yield "transport="
    if trunk.transport == "tls":
        yield "media_encryption=sdes"
        yield "media_encryption_optimistic=no"
    yield from _render_proxy_option(trunk)


def _render_identity_options(trunk: Trunk) -> Iterator[str]:
    user, _, domain = trunk.username.partition("@")
    header = _IDENTITY_HEADERS.get(trunk.caller_id_header)
    # `from_user` overrides the caller ID that the dialplan sets, and erases the display name.
    if header and user:
        yield f"from_user={user}"
    elif trunk.caller_id or user:
        yield f"contact_user={trunk.caller_id or user}"
        # The default for a call whose dialplan sets no caller ID. Dial leaves the private ID alone.
        yield f"set_var=CONNECTEDLINE(priv-num,i)={trunk.caller_id or user}"
    if user:
        yield f"from_domain={domain or trunk.host}"
    if header:
        # Not `send_pai`, which would also reveal an answering agent's extension to the carrier.
        yield f"set_var=SB_IDENTITY_HEADER={header}"
        yield f"set_var=SB_IDENTITY_DOMAIN={domain or trunk.host}"


def _render_aor(trunk: Trunk, name: str) -> Iterator[str]:
    yield from (f"[{name}]", "type=aor", f"contact={_format_uri(trunk, trunk.server_address)}")
    yield from _render_proxy_option(trunk)


def _render_keepalive(trunk: Trunk) -> Iterator[str]:
    """Ping through a second AOR: Asterisk never dials a contact that has ignored a ping."""
    name = get_keepalive_name(trunk)
    yield from (f"[{name}]({get_trunk_name(trunk)})", f"aors={name}")
    yield from _render_aor(trunk, name)
    yield f"qualify_frequency={KEEPALIVE_INTERVAL_SECONDS}"


def _render_next_hop_identify(trunk: Trunk) -> Iterator[str]:
    """Always match a port: without one, Asterisk would match SRV targets and the phones there.

    A domain with SRV records often has no address, so it is not looked up if sources are listed.
    """
    if not (get_next_hop(trunk).uses_srv and trunk.source_addresses):
        yield from (f"[{get_identify_name(trunk)}]", "type=identify")
        yield f"endpoint={get_trunk_name(trunk)}"
        yield f"match={get_next_hop(trunk).address}"


def _render_source_identifies(trunk: Trunk) -> Iterator[str]:
    """Match the `received` parameter, in which PJSIP puts the source address in the top Via.

    A sender can forge a second Via, so the match leads to a copy of the endpoint with an ACL.
    """
    if not trunk.source_addresses:
        return
    name = f"{get_trunk_name(trunk)}-sources"
    yield from (f"[{name}]({get_trunk_name(trunk)})", "deny=0.0.0.0/0", "deny=::/0")
    yield from (f"permit={address}" for address in trunk.source_addresses)
    protocols = "[Tt][Ll][Ss]" if trunk.transport == "tls" else "([Uu][Dd]|[Tt][Cc])[Pp]"
    for index, address in enumerate(trunk.source_addresses):
        pattern = _format_network_pattern(IPv4Network(address))
        yield from (f"[{name}-{index}]", "type=identify", f"endpoint={name}")
        yield f"match_header=Via: /^SIP.2.0.{protocols} .*\\;received={pattern}(\\;|$)/"


def _format_network_pattern(network: IPv4Network) -> str:
    """Return a POSIX regular expression for the addresses in `network`."""
    bounds = zip(network.network_address.packed, network.broadcast_address.packed, strict=True)
    return "[.]".join(
        "[0-9]+" if last - first == 255 else f"({'|'.join(map(str, range(first, last + 1)))})"
        for first, last in bounds
    )


def _get_registration_auth_name(trunk: Trunk) -> str:
    """Return a name that changes with the login or the password.

    Asterisk restarts a registration only if its own options change, and this name is one of them.
    """
    digest = sha256(f"{trunk.auth_username}:{trunk.credential}".encode()).hexdigest()
    return f"{get_trunk_name(trunk)}-{digest[:12]}"


def _render_registration(trunk: Trunk) -> Iterator[str]:
    name = get_trunk_name(trunk)
    user, _, domain = trunk.username.partition("@")
    yield from (
        f"[{name}]",
        "type=registration",
        f"server_uri={_format_uri(trunk, trunk.server_address)}",
        f"client_uri=sip:{user}@{domain or trunk.host}",
        f"contact_user={user}",
        "line=yes",
        f"endpoint={name}",
        "max_random_initial_delay=0",
        "auth_rejection_permanent=no",
        "forbidden_retry_interval=300",
        "fatal_retry_interval=60",
        "max_retries=1000000",
        *_render_proxy_option(trunk),
    )
    if trunk.credential:
        yield f"outbound_auth={_get_registration_auth_name(trunk)}"
