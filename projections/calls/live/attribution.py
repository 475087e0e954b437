"""Attributes a live leg to its parties, from the tags that the dialplan wrote to `userfield`."""

import re
from typing import Any
from uuid import UUID

from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Partner, Phone
from projections.calls.live_pbx import is_member_channel, parse_endpoint_name, parse_trunk_id
from projections.calls.queries.models import PARTY_KINDS

_USERFIELD_PATTERN = re.compile(
    r"(?:^|;)(change(?==\d{1,18}(?:;|$))|answered(?==\d{10}(?:;|$))|recording"
    r"|(?:device|group|queue|agent|answerer)(?==[0-9a-f]{32}(?:;|$)))=([^;]{1,255})"
)

LegRow = dict[str, Any]

ATTRIBUTION_COLUMNS = ("device_id", "group_id", "queue_id", "agent_id", "recording")


def parse_userfield(userfield: str | None) -> dict[str, str]:
    """Return the tags. After a transfer a key may occur twice, and the first is this leg's."""
    return dict(reversed(_USERFIELD_PATTERN.findall(userfield or "")))


def identify_caller(channel: str | None, userfield: str | None) -> UUID | None:
    """Return the id of the trunk, agent or device that made a call, given its first leg."""
    tags = parse_userfield(userfield)
    phone_id = tags.get("agent") or tags.get("device")
    return parse_trunk_id(channel) or (UUID(phone_id) if phone_id else None)


def attribute_leg(configuration: Configuration, leg: LegRow) -> LegRow:
    """Return `leg` with its change, party ids, recording, direction and answerer.

    A leg without a `change` tag came from another dialplan, and keeps the importer's values.
    """
    tags = parse_userfield(leg["userfield"])
    if "change" not in tags:
        return leg | dict.fromkeys((*ATTRIBUTION_COLUMNS, "change"))
    answerer = (
        configuration.find_including_deleted(UUID(tags["answerer"])) if "answerer" in tags else None
    )
    direction = _infer_direction(configuration, leg, tags)
    # A queue rings all its members, so only an agent who was dialled directly missed the call.
    endpoint = leg["application"] == "Dial" and parse_endpoint_name(leg["peer_channel"])
    dialled_phone = endpoint and configuration.find_by_unique_key("sip_username", endpoint)
    agent_id = next(
        (str(entity.id) for entity in (answerer, dialled_phone) if isinstance(entity, Agent)), None
    )
    # `call_totals.member` holds ids in PostgreSQL's hyphenated text form.
    party_ids = {party: str(UUID(tags[party])) for party in PARTY_KINDS if party in tags}
    return leg | {
        "change": int(tags["change"]),
        "device_id": party_ids.get("device"),
        "group_id": party_ids.get("group"),
        "queue_id": party_ids.get("queue"),
        "agent_id": agent_id or party_ids.get("agent"),
        "recording": tags.get("recording"),
        "direction": direction,
        "answered_by": _resolve_answered_by(leg, tags, answerer, direction),
        **_correct_answer_time(leg, tags),
    }


def _correct_answer_time(leg: LegRow, tags: dict[str, str]) -> LegRow:
    """Return the ring and billed seconds as of the callee's answer.

    The CDR has the caller's answer time, which is earlier for a waiting device or after a transfer.
    """
    if "answered" not in tags or leg["disposition"] != "answered":
        return {}
    ring_seconds = min(int(tags["answered"]) - int(leg["started_at"].timestamp()), leg["duration"])
    if ring_seconds <= leg["ring_seconds"]:
        return {}
    return {"ring_seconds": ring_seconds, "billed_seconds": leg["duration"] - ring_seconds}


def _infer_direction(configuration: Configuration, leg: LegRow, tags: dict[str, str]) -> str:
    """A call forwarded to a partner leaves by a trunk, but is not outbound: it can be missed."""
    if parse_trunk_id(leg["channel"]):
        return "inbound"
    dialled = leg["dialled"] or ""
    peer_trunk_id = parse_trunk_id(leg["peer_channel"])
    if dialled in configuration.settings.emergency_numbers:
        return "outbound" if peer_trunk_id and "answerer" not in tags else "internal"
    is_internal = tags.keys() & {"queue", "device"} or configuration.find_by_unique_key(
        "number", dialled
    )
    return "outbound" if "agent" in tags and not is_internal else "internal"


def _resolve_answered_by(
    leg: LegRow, tags: dict[str, str], answerer: object, direction: str
) -> Any:
    if leg["disposition"] != "answered" or is_member_channel(leg["peer_channel"]):
        return None
    if isinstance(answerer, Phone | Partner):
        return answerer.number
    is_voicemail = parse_trunk_id(leg["peer_channel"]) and direction != "outbound"
    return None if is_voicemail and "answerer" not in tags else leg["answered_by"]
