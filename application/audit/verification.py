"""Verifies the log and the data derived from it, and rebuilds the derived data.

These functions take a database, not a store, because a damaged log cannot be opened as a store.
"""

from collections.abc import Sequence
from contextlib import closing
from itertools import takewhile

from domain.messages import Message, make_message
from projections.history.projection import HistoryTables
from projections.plans.projection import PlanProjection
from projections.plans.requests import RequestProjection
from store.database import Database
from store.event_store import EventStore
from store.hash_chain.checkpoints import Checkpoint
from store.hash_chain.verifier import HashChainVerifier, VerificationReport
from store.snapshot import SNAPSHOT_FORMAT, load_snapshot, save_snapshot
from store.state import LogDivergedError, StoreState, make_corrupt_log_error

_PROJECTION_CLASSES = (HistoryTables, PlanProjection, RequestProjection)


def verify_store(
    database: Database, public_key: bytes, checkpoints: Sequence[Checkpoint] = ()
) -> VerificationReport:
    """Check the hash chain, the snapshot and the projections. Servers may write meanwhile."""
    with closing(EventStore(database)) as event_store:
        verifier = HashChainVerifier(public_key)
        for notification in event_store.iter_events():
            verifier.add_event(notification)
        report = verifier.finish_verification(checkpoints)
        if (
            database.fetch_one("SELECT FROM switchbook_events WHERE notification_id < 1")
            is not None
        ):
            report.add_finding(
                None, make_message("An event was inserted before the log's first position.")
            )
        if report.is_valid:
            _check_snapshot(event_store, report)
            _check_tables(event_store, report)
        return report


def rebuild_projections(database: Database) -> int:
    """Rebuild the snapshot and the projections from the log alone. Return the change count."""
    with closing(EventStore(database)) as event_store:
        try:
            state = StoreState().replay_entries(event_store.iter_entries())
        except (LogDivergedError, KeyError, ValueError) as error:
            raise make_corrupt_log_error() from error
        save_snapshot(event_store, state)
        for projection_class in _PROJECTION_CLASSES:
            projection_class(event_store).rebuild_tables()
        return state.number


def _check_snapshot(event_store: EventStore, report: VerificationReport) -> None:
    """Compare the snapshot with a replay of the log.

    A server starts from the snapshot, so tampering with it would reroute calls without an event.
    """
    if (
        event_store.database.fetch_one("SELECT FROM snapshot WHERE format = %s", [SNAPSHOT_FORMAT])
        is None
    ):
        return
    snapshot = load_snapshot(event_store)
    entries = takewhile(
        lambda entry: entry.change.number <= snapshot.number, event_store.iter_entries()
    )
    if not snapshot.number or snapshot != StoreState().replay_entries(entries):
        report.add_finding(snapshot.number or None, _describe_table_mismatch("snapshot"))


def _check_tables(event_store: EventStore, report: VerificationReport) -> None:
    for projection in (projection_class(event_store) for projection_class in _PROJECTION_CLASSES):
        for table, key in projection.find_mismatches():
            if isinstance(key, int):
                report.add_finding(key, _describe_table_mismatch(table))
            else:
                report.add_finding(
                    None,
                    make_message(
                        "Plan {id}: {what}", id=str(key), what=_describe_table_mismatch(table)
                    ),
                )
        if report.is_valid and projection.is_ahead():
            report.add_finding(None, _describe_table_mismatch("projection_positions"))


def _describe_table_mismatch(table: str) -> Message:
    return make_message(
        "the table {table} and the log disagree. Check the log against a checkpoint; "
        "if it holds, run `switchbook audit rebuild`.",
        table=table,
    )
