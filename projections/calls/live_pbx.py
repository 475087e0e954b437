"""The live PBX's name in `calls`, and parsers for its channel names."""

import re
from uuid import UUID

from projections.asterisk.pjsip import TRUNK_PREFIX

LIVE_PBX_NAME = "live"
"""The PBX name of calls that were not imported."""

_ENDPOINT_PATTERN = re.compile(r"(?:PJ)?SIP/(.+)-[0-9a-f]*")
_MEMBER_PATTERN = re.compile(r"Local/to-(.+)@switchbook-member-[0-9a-f]+;1")
_TRUNK_PATTERN = re.compile(rf"PJSIP/{TRUNK_PREFIX}([0-9a-f]{{32}})-")


def parse_endpoint_name(channel: str | None) -> str | None:
    """Return the endpoint of a channel such as `PJSIP/2001-0000002a`, or None.

    For the Local channel of a queue member, that is the endpoint that it rings.
    """
    match = _ENDPOINT_PATTERN.fullmatch(channel or "") or _MEMBER_PATTERN.fullmatch(channel or "")
    return match[1] if match else None


def is_member_channel(channel: str | None) -> bool:
    """Return True for a queue member's Local channel, which only rings the agent's phones."""
    return bool(_MEMBER_PATTERN.fullmatch(channel or ""))


def parse_trunk_id(channel: str | None) -> UUID | None:
    """Return the id of the trunk that `channel` belongs to, or None."""
    match = _TRUNK_PATTERN.match(channel or "")
    return UUID(match[1]) if match else None
