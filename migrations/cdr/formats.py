"""Declares each product's CDR headings, and its column orders for files without a header."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import product

import polars as pl

from migrations.cdr.options import FormatName
from migrations.cdr.vocabulary import COMMON_HEADINGS


@dataclass(frozen=True, eq=False)
class CdrFormat:
    """The declaration of one product's CDR export."""

    name: FormatName
    headings: Mapping[str, str]
    """The space-separated headings of each field, in order of preference."""
    signature: str = ""
    """The space-separated headings that a header must contain to match this format."""
    column_orders: tuple[str, ...] = ()
    """Column orders for files without a header."""
    field_patterns: Mapping[str, str] = field(default_factory=dict)
    """Regular expressions for cells, which override the defaults in `column_detection`."""
    derive_fields: Callable[[Callable[[str], pl.Expr]], Mapping[str, pl.Expr]] = lambda cell: {}
    """Takes a column getter, and returns expressions for the computed fields."""
    is_account_secret: bool = False
    """Whether the account code is a password, which must never be stored."""


UNIQUE_ROW_SEQUENCE = -1
"""The `sequence` for a PBX that never writes two rows with the same ID and content."""

_ASTERISK_HEADINGS = {
    "start": "calldate start datetime",
    "answer": "answer",
    "end": "end",
    "duration": "duration",
    "billed_seconds": "billsec billable",
    "disposition": "disposition",
    "caller": "src",
    "clid": "clid",
    "dialled": "dst",
    "context": "dcontext",
    "channel": "channel",
    "peer_channel": "dstchannel",
    "application": "lastapp",
    "account": "accountcode",
    "userfield": "userfield",
    "uniqueid": "uniqueid",
    "call_key": "linkedid",
    "sequence": "sequence",
    "recording": "recordingfile",
}
_CHANNEL_COLUMNS = "channel dstchannel lastapp lastdata"
_TIME_COLUMNS = "start answer end duration billsec disposition amaflags"
_CDR_CSV_COLUMNS = f"accountcode src dst dcontext clid {_CHANNEL_COLUMNS} {_TIME_COLUMNS}"
_CDR_CUSTOM_COLUMNS = (
    f"clid src dst dcontext {_CHANNEL_COLUMNS} {_TIME_COLUMNS} accountcode uniqueid userfield"
)
_OPTIONAL_COLUMNS = product(
    ("uniqueid", ""), ("userfield", ""), ("peeraccount linkedid sequence", "")
)

ASTERISK = CdrFormat(
    "asterisk",
    _ASTERISK_HEADINGS,
    signature="start src dst billsec",
    column_orders=(
        *(" ".join((_CDR_CSV_COLUMNS, *options)) for options in _OPTIONAL_COLUMNS),
        _CDR_CUSTOM_COLUMNS,
        f"{_CDR_CUSTOM_COLUMNS} sequence",
    ),
)

_FREEPBX_REPORT_COLUMNS = (
    f"calldate clid src dst dcontext {_CHANNEL_COLUMNS} duration billsec disposition amaflags"
)
_CALLER_ID_COLUMNS = "cnum cnam outbound_cnum outbound_cnam dst_cnam"
_TRAILING_COLUMNS = (
    "",
    "did",
    "did recordingfile",
    *(
        f"did recordingfile {_CALLER_ID_COLUMNS}" + " other" * extra_column_count
        for extra_column_count in range(6)
    ),
    *(" other" * extra_column_count for extra_column_count in range(1, 7)),
    f"did recordingfile {_CALLER_ID_COLUMNS} linkedid peeraccount sequence",
    f"did {_CALLER_ID_COLUMNS} recordingfile linkedid peeraccount sequence",
    f"recordingfile {_CALLER_ID_COLUMNS} did",
    "peeraccount linkedid sequence",
)

FREEPBX = CdrFormat(
    "freepbx",
    _ASTERISK_HEADINGS,
    signature="calldate src dst",
    column_orders=tuple(
        f"{id} {_FREEPBX_REPORT_COLUMNS} accountcode uniqueid userfield {trailing_columns}"
        for id, trailing_columns in product(("", "id"), _TRAILING_COLUMNS)
    ),
)

YEASTAR = CdrFormat(
    "yeastar",
    _ASTERISK_HEADINGS | {"direction": "calltype", "recording": "recordfile monitorfile"},
    signature="datetime src dst billable",
    is_account_secret=True,
)

FREESWITCH = CdrFormat(
    "freeswitch",
    {
        "start": "start_stamp",
        "answer": "answer_stamp",
        "end": "end_stamp",
        "duration": "duration",
        "billed_seconds": "billsec",
        "cause": "hangup_cause",
        "caller": "caller_id_number",
        "caller_name": "caller_id_name",
        "dialled": "destination_number",
        "context": "context",
        "account": "accountcode",
        "uniqueid": "uuid xml_cdr_uuid",
        "other_leg": "bleg_uuid bridge_uuid",
        "direction": "direction",
        "recording": "record_name",
    },
    signature="start_stamp caller_id_number destination_number",
    column_orders=tuple(
        "caller_id_name caller_id_number destination_number context start_stamp answer_stamp "
        f"end_stamp duration billsec hangup_cause uuid bleg_uuid accountcode {codecs}"
        for codecs in ("read_codec write_codec", "")
    ),
    field_patterns={"uniqueid": r"[\w@.-]{8,}", "cause": r"[A-Z_]+"},
    derive_fields=lambda cell: {
        # When both legs are logged, each references the other.
        "call_key": pl.min_horizontal(cell("uniqueid"), cell("other_leg")),
        "application": cell("cause"),
        "channel": cell("uniqueid"),
        "mirror_channel": cell("other_leg"),
        "sequence": pl.lit(UNIQUE_ROW_SEQUENCE),
    },
)

_3CX_FIELDS = (
    "historyid callid duration time-start time-answered time-end reason-terminated from-no to-no "
    "from-dn to-dn dial-no reason-changed final-number final-dn bill-code bill-rate bill-cost "
    "bill-name chain from-type to-type final-type from-dispname to-dispname final-dispname "
    "missed-queue-calls"
)


def _derive_3cx_fields(cell: Callable[[str], pl.Expr]) -> Mapping[str, pl.Expr]:
    is_automated = pl.coalesce(cell("final_type"), cell("to_type")).str.contains(
        "(?i)queue|ivr|v.*mail"
    )
    return {
        "caller": cell("caller").str.strip_prefix("Ext."),
        "dialled": cell("dialled").str.strip_prefix("Ext."),
        "answered_by": pl.when(~is_automated.fill_null(False)).then(
            pl.coalesce(cell("answered_by"), cell("dialled")).str.strip_prefix("Ext.")
        ),
        "uniqueid": pl.coalesce(cell("uniqueid"), cell("history")),
        "sequence": pl.lit(UNIQUE_ROW_SEQUENCE),
    }


THREE_CX = CdrFormat(
    "3cx",
    {
        "history": "historyid",
        "uniqueid": "callid",
        "start": "time-start",
        "answer": "time-answered",
        "end": "time-end",
        "billed_seconds": "duration",
        "caller": "from-no",
        "caller_name": "from-dispname",
        "dialled": "to-no",
        "answered_by": "final-number",
        "account": "bill-code",
        "to_type": "to-type",
        "final_type": "final-type",
    },
    signature="time-start from-no to-no",
    column_orders=tuple(" ".join(_3CX_FIELDS.split()[:width]) for width in range(9, 28)),
    field_patterns={"history": r"Call \d+", "uniqueid": r".*"},
    derive_fields=_derive_3cx_fields,
)

CUCM = CdrFormat(
    "cucm",
    {
        "start": "dateTimeOrigination",
        "answer": "dateTimeConnect",
        "end": "dateTimeDisconnect",
        "billed_seconds": "duration",
        "caller": "callingPartyNumber",
        "dialled": "originalCalledPartyNumber",
        "final_party": "finalCalledPartyNumber",
        "device": "destDeviceName",
        "uniqueid": "pkid",
        "manager": "globalCallID_callManagerId",
        "call": "globalCallID_callId",
        "account": "clientMatterCode",
    },
    signature="dateTimeOrigination callingPartyNumber",
    derive_fields=lambda cell: {
        "call_key": cell("manager") + "-" + cell("call"),
        "answered_by": pl.when(~cell("device").str.starts_with("CiscoUM").fill_null(False)).then(
            pl.coalesce(cell("final_party"), cell("dialled"))
        ),
        "sequence": pl.lit(UNIQUE_ROW_SEQUENCE),
    },
)

GRANDSTREAM = CdrFormat(
    "grandstream",
    {
        "start": "StartTime",
        "end": "EndTime",
        "duration": "CallTime",
        "billed_seconds": "TalkTime",
        "disposition": "Disposition CallStatus",
        "caller": "CallerNumber",
        "caller_name": "CallerName",
        "dialled": "CalleeNumber",
        "context": "Context",
        "channel": "SourceChannel",
        "peer_channel": "DestChannel",
        "application": "LastApp",
        "account": "AccountCode",
        "direction": "CallType LogUserfield Userfield",
        "uniqueid": "UniqueID",
        "call_key": "Session",
        "recording": "RecordFiles",
    },
    signature="CallerNumber CalleeNumber StartTime TalkTime Session",
)

GENERIC = CdrFormat("generic", COMMON_HEADINGS)

FORMATS = (YEASTAR, FREEPBX, ASTERISK, FREESWITCH, THREE_CX, CUCM, GRANDSTREAM, GENERIC)
"""In detection order. `GENERIC` is last because its empty signature matches any header."""
