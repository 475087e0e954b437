"""A disposable snapshot of the state, so that startup replays only the log's tail."""

from datetime import datetime
from hashlib import sha256

from pydantic_core import to_json

from domain.changes.change import ChangeNote
from domain.frozen_model import FrozenModel
from domain.model.configuration import KINDS, Configuration
from domain.model.field_declarations import FieldValues
from store.event_store import EventStore
from store.events import LEDGER_ID, compute_digest
from store.state import StoreState

_KIND_SCHEMAS = [(kind, *model.model_fields) for kind, model in KINDS.items()]
SNAPSHOT_FORMAT = "2-" + sha256(repr(_KIND_SCHEMAS).encode()).hexdigest()[:12]


class _Snapshot(FrozenModel):
    """The schema of the stored snapshot."""

    number: int
    digest: str
    trials: dict[int, datetime]
    failed_trials: dict[int, ChangeNote]
    objects: list[tuple[str, FieldValues]]
    deleted: list[tuple[str, FieldValues]]


def save_snapshot(event_store: EventStore, state: StoreState) -> None:
    """Replace the stored snapshot with `state`."""
    # Going through `_Snapshot` would first copy every object's fields, twice.
    snapshot = {
        "number": state.number,
        "digest": state.digest,
        "trials": dict(state.trials),
        "failed_trials": dict(state.failed_trials),
        "objects": [(entity.kind, entity) for entity in state.configuration.objects.values()],
        "deleted": [(entity.kind, entity) for entity in state.configuration.deleted.values()],
    }
    event_store.database.fetch_all(
        """INSERT INTO snapshot (format, state) VALUES (%s, %b)
           ON CONFLICT (one) DO UPDATE SET format = excluded.format, state = excluded.state""",
        [SNAPSHOT_FORMAT, to_json(snapshot, by_alias=True)],
    )


def load_snapshot(event_store: EventStore) -> StoreState:
    """Return the snapshot's state, or the empty state if it is unreadable or of another log."""
    rows = event_store.database.fetch_all(
        "SELECT state FROM snapshot WHERE format = %s", [SNAPSHOT_FORMAT], binary=True
    )
    try:
        return _restore_state(event_store, _Snapshot.model_validate_json(rows[0]["state"]))
    except (ValueError, LookupError):
        return StoreState()


def _restore_state(event_store: EventStore, snapshot: _Snapshot) -> StoreState:
    ledger_event = next(iter(event_store.read_stream(LEDGER_ID, snapshot.number)), None)
    if ledger_event is None or compute_digest(ledger_event) != snapshot.digest:
        return StoreState()
    configuration = Configuration().with_entities(
        stored=(KINDS[kind].from_stored(fields) for kind, fields in snapshot.objects),
        deleted=(KINDS[kind].from_stored(fields) for kind, fields in snapshot.deleted),
    )
    return StoreState(
        snapshot.number,
        snapshot.digest,
        ledger_event.id,
        configuration,
        snapshot.trials,
        snapshot.failed_trials,
    )
