"""Builders for Asterisk CDR rows, and a harness that imports them."""

from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

from domain.model.kinds import Device, Trunk
from migrations.cdr.sources import find_cdr_sources
from projections.calls.import_models import CdrImportOptions
from projections.calls.live.ingestion import ingest_cdr_lines
from tests.support.store_harness import HOST_ACTOR

CLASSIC_COLUMNS = (
    "accountcode src dst dcontext clid channel dstchannel lastapp lastdata "
    "start answer end duration billsec disposition amaflags"
)
ALL_COLUMNS = f"{CLASSIC_COLUMNS} uniqueid userfield peeraccount linkedid sequence"


def make_cdr(call_number=1, at="2025-03-03 09:00:00", zone="Asia/Seoul", **overrides):
    """Build a CDR: 0212345678 dials 600, and 101 answers after 5 s and talks for 20 s."""
    start = datetime.fromisoformat(at)
    unique_id = f"{start.replace(tzinfo=ZoneInfo(zone)).timestamp():.0f}.{call_number}"
    fields = {
        **dict.fromkeys(("accountcode", "userfield", "peeraccount"), ""),
        "src": "0212345678",
        "dst": "600",
        "dcontext": "from-trunk",
        "clid": '"Gate, North" <0212345678>',
        "lastapp": "Dial",
        "lastdata": "SIP/101,30",
        "channel": f"SIP/carrier-{call_number:08x}",
        "dstchannel": f"SIP/101-{call_number + 4096:08x}",
        "duration": 25,
        "billsec": 20,
        "disposition": "ANSWERED",
        "amaflags": "DOCUMENTATION",
        "uniqueid": unique_id,
        "linkedid": overrides.get("uniqueid", unique_id),
        "sequence": call_number,
        **overrides,
    }
    end = start + timedelta(seconds=fields["duration"])
    answered_at = end - timedelta(seconds=fields["billsec"])
    is_answered = fields["disposition"] == "ANSWERED"
    timestamps = {
        "start": at,
        "calldate": at,
        "answer": str(answered_at) * is_answered,
        "end": str(end),
    }
    return timestamps | fields


def make_unanswered_cdr(call_number=1, **overrides):
    return make_cdr(call_number, **{"disposition": "NO ANSWER", "billsec": 0} | overrides)


def format_master_csv(*records, columns=ALL_COLUMNS):
    def format_cell(value):
        return str(value) if isinstance(value, int) else '"' + value.replace('"', '""') + '"'

    return "".join(
        ",".join(format_cell(record.get(column, "")) for column in columns.split()) + "\n"
        for record in records
    )


def parse_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


class CdrHarness:
    def __init__(self, container, directory):
        self.container, self.imports, self._directory, self._sequence = (
            container,
            container.cdr_imports,
            directory,
            count(),
        )

    def write_file(self, content):
        path = self._directory / f"{next(self._sequence)}.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def import_files(self, *contents, pbx_name="old", **options):
        sources = find_cdr_sources(map(self.write_file, contents))
        return self.imports.run_import(
            HOST_ACTOR, sources, CdrImportOptions(pbx=pbx_name, **options)
        )

    def select_rows(self, columns, table="calls"):
        """Return rows ordered by `started_at`: tuples, or scalars if `columns` is one column."""
        query = f"SELECT {columns} FROM {table} ORDER BY started_at, {columns}"
        rows = [tuple(row.values()) for row in self.container.database.fetch_all(query)]
        return rows if "," in columns else [value for (value,) in rows]

    def dump_tables(self):
        """Return the call tables' rows without ids, which depend on insertion order."""
        return [
            self.container.database.fetch_all(
                f"""SELECT to_jsonb(t) - 'id' - 'import_id' AS row FROM {table} ORDER BY 1"""
            )
            for table in ("legs t", "calls t", "call_totals t WHERE calls <> 0")
        ]

    def truncate_tables(self):
        self.container.database.fetch_all(
            "TRUNCATE packed_legs, calls, call_totals, cdr_imports CASCADE"
        )


def make_live_cdr(caller, call_number, at, dialled="0", notes="", **overrides):
    """Build a Switchbook dialplan CDR, answered by 2001 unless `overrides` changes that."""
    if isinstance(caller, Trunk):
        attribution, number, endpoint_name = "", "0212345678", f"switchbook-trunk-{caller.id.hex}"
    else:
        attribution, number, endpoint_name = (
            f";{caller.kind}={caller.id.hex}",
            caller.number,
            caller.sip_username,
        )
        attribution += f";group={caller.group.hex}" if isinstance(caller, Device) else ""
    fields = {
        "src": number,
        "dst": dialled,
        "channel": f"PJSIP/{endpoint_name}-{call_number:08x}",
        "dstchannel": f"PJSIP/2001-{call_number + 2**24:08x}",
        "userfield": f"change=2{attribution}{notes}",
    }
    return make_cdr(
        call_number, f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S}", "UTC", **fields | overrides
    )


def store_live_cdrs(container, *records):
    with container.database.transaction() as connection:
        lines = format_master_csv(*records).encode()
        ingest_cdr_lines(connection, lines, container.state.configuration, container.settings.node)
