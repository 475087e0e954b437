"""Import options for the properties that cannot always be detected from a file."""

from typing import Literal

from domain.frozen_model import FrozenModel
from domain.model.values import TimeZone

FormatName = Literal[
    "asterisk", "freepbx", "yeastar", "freeswitch", "3cx", "cucm", "grandstream", "generic"
]
DateOrder = Literal["dmy", "mdy", "ymd"]
ColumnReference = str | int
"""A heading, or a one-based column position."""

SourceField = Literal[
    "start",
    "date",
    "time",
    "answer",
    "end",
    "duration",
    "billed_seconds",
    "disposition",
    "direction",
    "caller",
    "caller_name",
    "dialled",
    "answered_by",
    "inside_number",
    "outside_number",
    "uniqueid",
    "call_key",
    "sequence",
    "context",
    "channel",
    "peer_channel",
    "application",
    "account",
    "userfield",
    "recording",
]


class ColumnMapping(FrozenModel):
    """The column of each field, and the meaning of the file's disposition and direction values."""

    columns: dict[SourceField, ColumnReference] = {}  # noqa: RUF012
    dispositions: dict[str, Literal["answered", "no_answer", "busy", "failed", "voicemail"]] = {}  # noqa: RUF012
    directions: dict[str, Literal["inbound", "outbound", "internal"]] = {}  # noqa: RUF012


class CdrReadOptions(FrozenModel):
    """Overrides for detection. An option that is None is detected from the file."""

    time_zone: TimeZone | None = None
    format: FormatName | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    mapping: ColumnMapping = ColumnMapping()
