"""Exports the log as JSON Lines, preserving each event's stored bytes, and verifies an export."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import BinaryIO
from uuid import UUID

from eventsourcing.persistence import StoredEvent
from pydantic import ValidationError

from domain.errors import InvalidInputError
from domain.messages import make_message
from store.event_store import EventStore
from store.events import LEDGER_ID, ChangeCommitted
from store.hash_chain.checkpoints import Checkpoint, make_checkpoint
from store.hash_chain.verifier import HashChainVerifier, VerificationReport
from store.keys import StoreKeys

_FILTER_HEADER_PREFIX = b'{"filter":'
_EVENT_LINE_PATTERN = re.compile(
    rb'\{"id":"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})","version":([1-9]\d{0,17}),'
    rb'"topic":"([\w.]+)","event":(.*)\}'
)
_CHECKPOINT_LINE_PATTERN = re.compile(rb'\{"checkpoint":(.*)\}')
_MAX_LINE_BYTES = 512 * 1024 * 1024


def _format_event_line(stored: StoredEvent) -> bytes:
    key_fields = f'"id":"{stored.originator_id}","version":{stored.originator_version}'
    return b'{%b,"topic":"%b","event":%b}\n' % (
        key_fields.encode(),
        stored.topic.encode(),
        stored.state,
    )


def export_full_log(event_store: EventStore, keys: StoreKeys, now: datetime) -> Iterator[bytes]:
    """Return the lines of the whole log. The last is a checkpoint, which reveals truncation."""
    checkpoint = make_checkpoint(event_store, keys, now)
    last_position = event_store.read_stream(LEDGER_ID, checkpoint.number)[0].id

    def generate_lines() -> Iterator[bytes]:
        for stored in event_store.iter_events():
            # Plans and requests after the last change are included; later changes are not.
            if stored.id > last_position and not stored.topic.startswith(("plan.", "request.")):
                break
            yield _format_event_line(stored)
        yield b'{"checkpoint":%b}\n' % checkpoint.model_dump_json().encode()

    return generate_lines()


def export_selected_changes(
    event_store: EventStore, filter_json: str, numbers: Iterable[int]
) -> Iterator[bytes]:
    """Yield a filter header, then the members and ledger event of each change in `numbers`."""
    yield b"%b%b}\n" % (_FILTER_HEADER_PREFIX, filter_json.encode())
    for number in numbers:
        (ledger_event,) = event_store.read_stream(LEDGER_ID, number)
        members = ChangeCommitted.model_validate_json(ledger_event.state).members
        rows = event_store.database.fetch_all(
            """SELECT originator_id, originator_version, topic, state
               FROM unnest(%b::uuid[], %b::bigint[]) AS member (originator_id, originator_version)
               JOIN switchbook_events USING (originator_id, originator_version)
               ORDER BY notification_id""",
            [[member[0] for member in members], [member[1] for member in members]],
        )
        yield from (_format_event_line(StoredEvent(**row)) for row in rows)
        yield _format_event_line(ledger_event)


def verify_export(
    file: BinaryIO, public_key: bytes, checkpoints: Sequence[Checkpoint]
) -> VerificationReport:
    """Verify the export in `file` against `public_key` and `checkpoints`.

    Raises:
        InvalidInputError: `file` is a filtered export or is not JSON Lines.
    """
    verifier = HashChainVerifier(public_key)
    final_checkpoint = None
    for line_number, raw_line in enumerate(
        iter(partial(file.readline, _MAX_LINE_BYTES), b""), start=1
    ):
        line = raw_line.removeprefix(codecs.BOM_UTF8).strip()
        if not line:
            continue
        if not verifier.report.events and verifier.report.is_valid:
            _check_first_line(line)
        if not final_checkpoint and (match := _EVENT_LINE_PATTERN.fullmatch(line)):
            id, version, topic, state = match.groups()
            verifier.add_event(StoredEvent(UUID(id.decode()), int(version), topic.decode(), state))
        elif final_checkpoint or not (final_checkpoint := _parse_checkpoint_line(line)):
            verifier.report_at_next_change(
                make_message("line {line} of the export was edited or inserted.", line=line_number)
            )
    report = verifier.finish_verification([*checkpoints, *filter(None, [final_checkpoint])])
    if final_checkpoint is None:
        verifier.report_at_next_change(
            make_message("the export ends here, without its closing checkpoint.")
        )
    return report


def _check_first_line(line: bytes) -> None:
    if line.startswith(_FILTER_HEADER_PREFIX):
        raise InvalidInputError(
            make_message("This export was filtered. Only one of the whole log can be verified.")
        )
    if not line.startswith(b"{"):
        raise InvalidInputError(
            make_message(
                "Give the file that `switchbook audit export --format jsonl` wrote, in UTF-8."
            )
        )


def _parse_checkpoint_line(line: bytes) -> Checkpoint | None:
    match = _CHECKPOINT_LINE_PATTERN.fullmatch(line)
    try:
        return Checkpoint.model_validate_json(match[1]) if match else None
    except ValidationError:
        return None
