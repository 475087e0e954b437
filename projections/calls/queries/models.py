"""The read models of a call, its legs and its recordings, and their conversion from rows."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID
from zoneinfo import ZoneInfo

from psycopg.rows import DictRow
from pydantic import Field

from domain.frozen_model import FrozenModel
from domain.model.configuration import Configuration
from projections.calls.live_pbx import parse_endpoint_name, parse_trunk_id
from projections.calls.queries.filters import CallOutcome

PARTY_KINDS = ("device", "group", "queue", "agent")


class CallParty(FrozenModel):
    """`name` is today's, or the last that a deleted object had."""

    id: UUID
    name: str


class _CallRecordBase(FrozenModel):
    """The fields that calls and legs share."""

    started_at: datetime = Field(description="In the site's zone.")
    duration: int
    billed_seconds: int
    caller: str | None
    caller_name: str | None
    dialled: str | None
    answered_by: str | None = Field(description="Null unless a person answered.")
    direction: Literal["inbound", "outbound", "internal"]
    device: CallParty | None
    group: CallParty | None
    queue: CallParty | None
    agent: CallParty | None


class Call(_CallRecordBase):
    """A call, summarized from its legs."""

    id: int
    pbx: str
    outcome: CallOutcome
    wait_seconds: int
    talk_seconds: int
    legs: int
    recordings: int = Field(description="How many can be played.")
    change: int | None = Field(description="The change in force. Null for an imported call.")


class CallLeg(_CallRecordBase):
    """One call detail record of a call."""

    offset_seconds: int = Field(description="From the start of the call.")
    rang: str | None = Field(description="A phone's SIP name, or a trunk's name if you may see it.")
    ring_seconds: int
    disposition: str = Field(description="As the PBX saw it: a queue or a menu answers too.")
    application: str | None
    channel: str | None
    peer_channel: str | None
    uniqueid: str | None


class Recording(FrozenModel):
    """A playable recording of a call."""

    id: int
    name: str


class CallDetail(Call):
    """A call with its legs in time order, and its recordings."""

    timeline: list[CallLeg]
    recording_files: list[Recording]


def build_column_list(model: type[_CallRecordBase], *excluded: str) -> str:
    """Return the SQL select list for `model`'s fields, without those in `excluded`."""
    names = (name for name in model.model_fields if name not in excluded)
    return ", ".join(f"{name}_id" if name in PARTY_KINDS else name for name in names)


def get_entity_name(configuration: Configuration, id: UUID) -> str:
    """Return the object's current or last name, or its id if it is unknown."""
    entity = configuration.find_including_deleted(id)
    return str(entity.title if entity else id)


def convert_call_row(configuration: Configuration, row: DictRow) -> dict[str, Any]:
    """Convert a row of `calls` or `legs` to model fields, with party names and local time."""
    fields = dict(row)
    for party in PARTY_KINDS:
        id = fields.pop(f"{party}_id")
        fields[party] = id and CallParty(id=id, name=get_entity_name(configuration, id))
    fields["started_at"] = row["started_at"].astimezone(ZoneInfo(configuration.settings.time_zone))
    return fields


def build_call_leg(
    configuration: Configuration, call: DictRow, leg: DictRow, *, include_trunk_name: bool
) -> CallLeg:
    """Build the timeline entry for `leg`, a row of `legs` that belongs to the row `call`."""
    channel = leg["peer_channel"]
    rang = parse_endpoint_name(channel) or channel
    if trunk_id := parse_trunk_id(channel):
        rang = get_entity_name(configuration, trunk_id) if include_trunk_name else None
    return CallLeg(
        **convert_call_row(configuration, leg),
        offset_seconds=int(leg["started_at"].timestamp() - call["started_at"].timestamp()),
        rang=rang,
    )
