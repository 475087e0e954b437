"""Checks that Asterisk has the SIP transports that the trunks need.

A transport binds a port and changes only at a restart, so the administrator defines it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from domain.messages import Message, format_truncated_list, make_message
from projections.asterisk.ami import AmiClient
from projections.asterisk.modules import find_missing_modules

_TRANSPORT_ROW_PATTERN = re.compile(r"^ *Transport: +(\S+) +(udp|tcp|tls) ", re.MULTILINE)
_KEEPALIVE_CONTACT_PATTERN = re.compile(
    r"^\[(.+)-keepalive\]\ntype=aor\ncontact=[^\\\n]+(?:\\;transport=(\w+))?$", re.MULTILINE
)


def parse_transport_usages(pjsip_text: str) -> list[tuple[str, str]]:
    """Return (endpoint name, protocol) for each enabled trunk in the generated `pjsip_text`."""
    matches = _KEEPALIVE_CONTACT_PATTERN.findall(pjsip_text)
    return [(name, protocol or "udp") for name, protocol in matches]


def find_transport_problems(ami: AmiClient, usages: Iterable[tuple[str, str]]) -> Iterator[Message]:
    """Yield a message for each thing that `usages`, each a trunk's name and protocol, lack.

    Only a console command lists transports, so none is checked without the AMI `command` right.
    """
    names_by_protocol: dict[str, list[str]] = defaultdict(list)
    for name, protocol in sorted(usages):
        names_by_protocol[protocol].append(name)
    if "tls" in names_by_protocol and find_missing_modules(ami, ("res_srtp.so",)):
        yield make_message(
            "Load res_srtp.so in modules.conf. Without it, calls fail on TLS trunks: {names}.",
            names=format_truncated_list(names_by_protocol["tls"]),
        )
    output = ami.run_command("pjsip show transports") if names_by_protocol else None
    if output is None:
        return
    transports: dict[str, str] = dict(_TRANSPORT_ROW_PATTERN.findall(output))
    for protocol in sorted(names_by_protocol.keys() - transports.values()):
        yield make_message(
            "Asterisk has no {protocol} transport, so these trunks carry no calls: {names}. "
            "Add one to pjsip.conf with protocol={protocol}, and restart Asterisk.",
            protocol=protocol,
            names=format_truncated_list(names_by_protocol[protocol]),
        )
    for transport, protocol in transports.items():
        if (
            protocol == "tls"
            and "tls" in names_by_protocol
            and not _verifies_server(ami, transport)
        ):
            yield make_message(
                "The transport {transport} accepts any certificate from these trunks: {names}. "
                "Set verify_server=yes and ca_list_file on it, and restart Asterisk.",
                transport=transport,
                names=format_truncated_list(names_by_protocol["tls"]),
            )


def _verifies_server(ami: AmiClient, transport: str) -> bool:
    expression = f"AST_SORCERY(res_pjsip,transport,{transport},verify_server)"
    return ami.evaluate_expressions([expression]) == ["Yes"]
