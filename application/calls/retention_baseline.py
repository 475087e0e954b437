"""The baseline of the last purge, against which the next one is checked."""

from datetime import datetime

from application.calls.retention import PurgeScope, measure_purge
from domain.frozen_model import FrozenModel
from store.database import Connection

_SAVE_BASELINE_SQL = """
    INSERT INTO retention_baseline VALUES (true, %(retention_days)s, %(cutoff)s,
        %(verified_time)s, %(confirmed_call_count)s, %(max_recording_id)s)"""


class RetentionBaseline(FrozenModel):
    """The row of `retention_baseline`. Its migration describes the columns."""

    retention_days: int
    cutoff: datetime
    verified_time: datetime
    confirmed_call_count: int
    max_recording_id: int


def lock_baseline(connection: Connection) -> RetentionBaseline | None:
    """Serialize purges and confirmations until the transaction ends, and read the baseline."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtext('retention'))")
    columns = ", ".join(RetentionBaseline.model_fields)
    row = connection.execute(f"SELECT {columns} FROM retention_baseline").fetchone()
    return RetentionBaseline(**row) if row else None


def save_baseline(connection: Connection, baseline: RetentionBaseline) -> None:
    connection.execute("DELETE FROM retention_baseline")
    connection.execute(_SAVE_BASELINE_SQL, dict(baseline))


def measure_purge_since_baseline(
    connection: Connection, cutoff: datetime, baseline: RetentionBaseline | None
) -> PurgeScope:
    """Count what a purge at `cutoff` would delete, with the backlog relative to `baseline`."""
    if baseline is None:
        return measure_purge(connection, cutoff, cutoff, approved_recording_id=0)
    return measure_purge(connection, cutoff, baseline.cutoff, baseline.max_recording_id)
