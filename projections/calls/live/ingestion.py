"""Loads lines of the live PBX's Master.csv through the pipeline that imports use."""

import logging
import re
from collections.abc import Iterator

from domain.model.configuration import Configuration
from migrations.cdr.reader import parse_master_csv
from projections.calls.live.attribution import LegRow, attribute_leg
from projections.calls.live_pbx import LIVE_PBX_NAME
from projections.calls.loading.loader import build_attributed_legs, store_legs
from projections.calls.recordings.storage import RecordingLink, save_recording_links
from store.database import Connection

logger = logging.getLogger(__name__)

_CELL_PATTERN = rb'(?:"(?:[^"\n]|"")*+"|\d*+)'
_RECORD_PATTERN = re.compile(rb'"(?:[^"\n]|"")*+"(?:,%s){20}\r?$' % _CELL_PATTERN)
_MAX_RECORD_BYTES = 4096
_FIRST_LIVE_CALL_SQL = """
    SELECT started_at FROM calls WHERE pbx = %(pbx)s AND started_at >= (
        SELECT min(at) FROM call_totals WHERE facet = 'pbx' AND minutes = 1440 AND member = %(pbx)s
    ) ORDER BY started_at LIMIT 1"""


def ingest_cdr_lines(
    connection: Connection, lines: bytes, configuration: Configuration, node: str
) -> None:
    """Parse, attribute and store `lines`, and link their recordings to the host `node`."""
    legs, rejects = parse_master_csv(
        b"\n".join(map(_split_partial_record, lines.split(b"\n"))), "UTC"
    )
    if len(rejects):
        reasons = ", ".join(sorted(set(rejects["reason"])))
        logger.warning("Lines of Master.csv were rejected: %s (%s).", len(rejects), reasons)
    if legs.is_empty():
        return
    attributed_legs = [attribute_leg(configuration, leg) for leg in legs.iter_rows(named=True)]
    rows = _filter_since_takeover(connection, attributed_legs)
    if skipped_count := len(attributed_legs) - len(rows):
        logger.info(
            "Lines from before Switchbook routed calls are left to import: %s.", skipped_count
        )
    store_legs(connection, LIVE_PBX_NAME, build_attributed_legs(rows, legs.schema))
    save_recording_links(connection, list(_iter_recording_links(rows, node)))


def _iter_recording_links(legs: list[LegRow], node: str) -> Iterator[RecordingLink]:
    for leg in legs:
        if (path := leg["recording"]) and leg["call_key"]:
            yield RecordingLink(
                pbx=LIVE_PBX_NAME,
                call_key=leg["call_key"],
                started_at=leg["started_at"],
                name=path.rpartition("/")[2],
                path=path,
                sha256=None,
                node=node,
                audible=leg["answered_by"] is not None,
            )


def _filter_since_takeover(connection: Connection, legs: list[LegRow]) -> list[LegRow]:
    """Drop legs from before the first routed call: those are imported, in their own zone."""
    routed_times = [leg["started_at"] for leg in legs if leg["change"] is not None]
    if len(routed_times) == len(legs):
        return legs
    first_call = connection.execute(_FIRST_LIVE_CALL_SQL, {"pbx": LIVE_PBX_NAME})
    takeover_time = min([*routed_times, *(row["started_at"] for row in first_call)], default=None)
    return [leg for leg in legs if takeover_time and leg["started_at"] >= takeover_time]


def _split_partial_record(line: bytes) -> bytes:
    """After a crash or a full disk, Asterisk appends its next record to a truncated one."""
    record = _RECORD_PATTERN.search(line, max(0, len(line) - _MAX_RECORD_BYTES))
    if not (record and record.start()):
        return line
    return line[: record.start()].replace(b'"', b"") + b"\n" + record[0]
