"""Projects changes into the history tables. Readers call `catch_up` first."""

from collections.abc import Sequence

from domain.changes.change import TRIAL_FAILED, TRIAL_KEPT, TRIAL_REVERTED, TRIAL_SUPERSEDED, Change
from domain.model.kinds import PBX_KINDS
from domain.revert.inverse import filter_settable_fields
from projections.base import EVENT_BATCH_SIZE, Projection, copy_rows
from projections.history.run_index import add_to_runs
from projections.history.versions import add_versions, make_history_mismatch_error
from store.database import Connection
from store.event_store import EventStore
from store.state import StoreState
from store.state_cache import StateCache

_TRIAL_STATES = {
    TRIAL_KEPT: "kept",
    TRIAL_FAILED: "failed",
    TRIAL_REVERTED: "reverted",
    TRIAL_SUPERSEDED: "superseded",
}


class HistoryTables(Projection):
    """The history tables. Needs no state, so it can verify or rebuild a damaged store."""

    name = "history"
    tables = {  # noqa: RUF012
        "history_changes": "number",
        "history_edits": "change",
        "history_versions": "change",
        "history_runs": "run",
        "history_ranks": "number",
        "history_trials": "change",
    }

    def _project_batch(self, connection: Connection, after: int, through: int) -> int:
        changes = []
        event_count = 0
        position = through
        for entry in self._event_store.iter_entries(after):
            if entry.position > through:
                break
            changes.append(entry.change)
            event_count += 1 + len(entry.change.edits)
            if event_count >= EVENT_BATCH_SIZE:
                position = entry.position
                break
        if changes:
            _insert_changes(connection, changes)
        return position


class HistoryProjection(HistoryTables):
    """The history tables of an open store."""

    def __init__(self, event_store: EventStore, state_cache: StateCache) -> None:
        super().__init__(event_store)
        self._state_cache = state_cache

    def catch_up(self) -> StoreState:
        """Return the current state, once the tables include its last change.

        The position is read on every call, because a crash or failover can roll the tables back.
        """
        state = self._state_cache.get_current_state()
        self.process_new_events()
        return state


def _insert_changes(connection: Connection, changes: Sequence[Change]) -> None:
    (row,) = connection.execute("SELECT coalesce(max(number), 0) AS number FROM history_changes")
    if row["number"] + 1 != changes[0].number:
        raise make_history_mismatch_error()
    runs = add_to_runs(connection, changes)
    copy_rows(
        connection,
        "history_changes",
        (
            (
                change.number,
                change.at,
                run,
                change.source.conversation,
                _is_revertible(change),
                sorted(change.reverts),
                len(change.edits),
                change.model_dump_json(exclude={"edits"}),
            )
            for change, run in zip(changes, runs, strict=True)
        ),
    )
    copy_rows(
        connection,
        "history_edits",
        (
            (change.number, edit_index, edit.id, edit.model_dump_json())
            for change in changes
            for edit_index, edit in enumerate(change.edits)
        ),
    )
    add_versions(connection, changes)
    for change in changes:
        _update_trials(connection, change)


def _is_revertible(change: Change) -> bool:
    """Return False for a note, a change of accounts, or a change of passwords only."""
    return all(edit.kind in PBX_KINDS for edit in change.edits) and any(
        filter_settable_fields(edit.kind, edit.after or edit.before) for edit in change.edits
    )


def _update_trials(connection: Connection, change: Change) -> None:
    """Record the trials that `change` starts or ends.

    A failed trial stays open until its change is kept or reverted.
    """
    if ended_trials := [*change.reverts, *filter(None, [change.ends_trial])]:
        connection.execute(
            """UPDATE history_trials SET state = %s, ended_by = %s
               WHERE change = ANY(%s) AND state IN ('running', 'failed')""",
            [
                _TRIAL_STATES[change.note.topic] if change.note else "reverted",
                change.number,
                ended_trials,
            ],
        )
    if change.trial_until:
        connection.execute(
            "INSERT INTO history_trials VALUES (%s, %s, 'running')",
            [change.number, change.trial_until],
        )
