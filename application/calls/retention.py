"""Purges the calls and recordings of whole UTC days that are older than the retention period."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from psycopg import Rollback

from domain.access.permissions import SYSTEM_ACTOR
from domain.changes.change import ChangeNote, ChangeSource
from domain.messages import make_message
from projections.calls.live_pbx import LIVE_PBX_NAME
from projections.calls.queries.aggregates import GRANULARITY_MINUTES
from projections.calls.recordings.storage import RecordingStorage
from store.database import Connection
from store.store import Store

_MAX_RETENTION_DAYS = 36_500
_EXPIRED_CALLS_SQL = """
    SELECT member, sum(calls) AS calls FROM call_totals
    WHERE facet = 'pbx' AND minutes = 1440 AND at < %(cutoff)s GROUP BY member ORDER BY member"""
_EXPIRED_PARTITIONS_SQL = r"""
    SELECT tablename FROM pg_tables WHERE schemaname = current_schema()
        AND tablename ~ '^(calls|packed_legs)_\d{4}_\d\d$' AND right(tablename, 7) < %(month)s
    ORDER BY tablename"""
# A call in progress at the cutoff is purged with its later legs and recordings.
_SPANS_CUTOFF_SQL = """
    calls.started_at >= %(cutoff)s - interval '1 day' AND calls.started_at < %(cutoff)s
    AND later.started_at >= %(cutoff)s AND later.started_at < %(cutoff)s + interval '1 day'
    AND later.started_at <= calls.started_at + calls.duration * interval '1 second'
    AND (later.pbx, later.call_key) = (calls.pbx, calls.call_key)"""
_DELETE_LATER_LEGS_SQL = f"DELETE FROM legs AS later USING calls WHERE {_SPANS_CUTOFF_SQL}"
_LOCK_PBX_SQL = "SELECT pg_advisory_xact_lock(%s, hashtext(%s))"
_INTERRUPTED_IMPORTS_SQL = "SELECT id FROM cdr_imports WHERE pbx = %s AND state = 'running'"
_PURGE_STATEMENTS = (
    "DELETE FROM legs WHERE started_at < %(cutoff)s",
    "DELETE FROM calls WHERE started_at < %(cutoff)s",
    f"""DELETE FROM call_totals WHERE facet IN ('pbx', 'group', 'queue', 'agent')
        AND minutes IN {GRANULARITY_MINUTES} AND at < %(cutoff)s""",
)
_EXPIRED_RECORDINGS_SQL = """
    SELECT id, path, node, audible, sha256 IS NOT NULL AS is_imported, EXISTS (
        SELECT FROM recordings AS newer WHERE newer.sha256 = old.sha256 AND newer.path = old.path
            AND newer.started_at >= %(cutoff)s
    ) AS is_shared
    FROM recordings AS old
    WHERE started_at < %(cutoff)s AND id > %(after)s AND id <= %(max_id)s
    ORDER BY id LIMIT 5000"""
_COUNT_CALLS_SQL = """
    SELECT coalesce(sum(calls) FILTER (WHERE at < %(cutoff)s), 0) AS call_count,
        coalesce(sum(calls) FILTER (WHERE at < %(previous_cutoff)s), 0) AS backlog_call_count,
        coalesce(sum(calls), 0) AS total_call_count
    FROM call_totals WHERE facet = 'pbx' AND minutes = 1440"""
_COUNT_RECORDINGS_SQL = f"""
    SELECT count(*) AS recording_count,
        count(*) FILTER (WHERE started_at < %(previous_cutoff)s AND id > %(approved_id)s)
            AS backlog_recording_count,
        (SELECT coalesce(max(id), 0) FROM recordings) AS max_recording_id
    FROM (
        SELECT id, started_at FROM recordings WHERE audible AND started_at < %(cutoff)s
        UNION SELECT later.id, later.started_at FROM recordings AS later, calls
        WHERE later.audible AND {_SPANS_CUTOFF_SQL}
    ) AS expired"""


@dataclass(frozen=True)
class PurgeScope:
    """What a purge would delete. A backlog count is the part before the previous cutoff."""

    cutoff: datetime
    call_count: int
    backlog_call_count: int
    total_call_count: int
    recording_count: int
    backlog_recording_count: int
    max_recording_id: int


def compute_cutoff(now: datetime, retention_days: int) -> datetime:
    """Return the UTC midnight before which calls have expired at `now`."""
    day = now.astimezone(UTC).date() - timedelta(days=min(retention_days, _MAX_RETENTION_DAYS))
    return datetime.combine(day, time(), UTC)


def measure_purge(
    connection: Connection, cutoff: datetime, previous_cutoff: datetime, approved_recording_id: int
) -> PurgeScope:
    """Count the calls and recordings before `cutoff`, on every host.

    Recordings with an id up to `approved_recording_id` are no backlog: the purge at
    `previous_cutoff` included them, and they only wait for the host that has their files.
    """
    parameters = {
        "cutoff": cutoff,
        "previous_cutoff": min(previous_cutoff, cutoff),
        "approved_id": approved_recording_id,
    }
    (calls,) = connection.execute(_COUNT_CALLS_SQL, parameters)
    (recordings,) = connection.execute(_COUNT_RECORDINGS_SQL, parameters)
    return PurgeScope(cutoff, **calls, **recordings)


def execute_purge(
    store: Store,
    connection: Connection,
    storage: RecordingStorage,
    scope: PurgeScope,
    retention_days: int,
) -> bool:
    """Delete what `scope` counted, within the caller's transaction, and log it.

    Return False and delete no call if more expired calls were loaded after `scope` was measured.
    """
    recording_count = _purge_recordings(connection, storage, scope)
    call_count = None  # Stays None if `_purge_calls` raises Rollback, which the block swallows.
    with connection.transaction():
        call_count = _purge_calls(store, connection, scope)
    # Inside the caller's transaction, so that no purge takes effect without a log entry.
    if call_count or recording_count:
        text = make_message(
            "Purged what was older than {days} days. Calls: {calls}. Recordings: {recordings}.",
            days=retention_days,
            calls=call_count or 0,
            recordings=recording_count,
        )
        details = {
            "before": scope.cutoff.isoformat(),
            "calls": call_count or 0,
            "recordings": recording_count,
        }
        note = ChangeNote(topic="calls.purge", text=text, details=details)
        store.committer.commit_note(SYSTEM_ACTOR, ChangeSource(kind="system"), note)
    return call_count is not None


def _purge_calls(store: Store, connection: Connection, scope: PurgeScope) -> int:
    cutoff = scope.cutoff
    parameters = {"cutoff": cutoff, "month": f"{cutoff:%Y_%m}"}
    if not connection.execute(_EXPIRED_CALLS_SQL, parameters).rowcount:
        return 0
    # These load Polars, which a server with nothing to purge does not need.
    from application.calls.import_repository import CdrImportRepository
    from projections.calls.loading.loader import PBX_LOCK
    from projections.calls.loading.monthly_totals import adjust_totals_for_purge

    imported_pbx_names = sorted(
        {row["pbx"] for row in connection.execute("SELECT pbx FROM cdr_imports")}
    )
    for pbx in imported_pbx_names:
        connection.execute(_LOCK_PBX_SQL, [PBX_LOCK, pbx])
        # An interrupted import saved no monthly totals, so its rows must not be subtracted.
        for row in connection.execute(_INTERRUPTED_IMPORTS_SQL, [pbx]).fetchall():
            CdrImportRepository(store).roll_back_import(connection, row["id"])
    with adjust_totals_for_purge(connection, imported_pbx_names, cutoff):
        # Locked last: an import may hold its lock for minutes, and live calls must not wait.
        connection.execute(_LOCK_PBX_SQL, [PBX_LOCK, LIVE_PBX_NAME])
        call_count = sum(row["calls"] for row in connection.execute(_EXPIRED_CALLS_SQL, parameters))
        if call_count > scope.call_count:
            raise Rollback
        # DROP TABLE waits for every reader and blocks later ones, so time out and retry later.
        connection.execute("SET LOCAL lock_timeout = '500ms'")
        connection.execute(_DELETE_LATER_LEGS_SQL, parameters)
        for row in connection.execute(_EXPIRED_PARTITIONS_SQL, parameters).fetchall():
            connection.execute(f"DROP TABLE {row['tablename']}")
        for statement in _PURGE_STATEMENTS:
            connection.execute(statement, parameters)
    return int(call_count)


def _purge_recordings(connection: Connection, storage: RecordingStorage, scope: PurgeScope) -> int:
    """Delete this host's expired recordings, and return how many were audible.

    A row whose file is on another host stays, because that host needs it to find the file.
    """
    parameters = {"cutoff": scope.cutoff, "max_id": scope.max_recording_id}
    backdate_sql = "UPDATE recordings AS later SET started_at = calls.started_at FROM calls"
    connection.execute(f"{backdate_sql} WHERE {_SPANS_CUTOFF_SQL}", parameters)
    purged_count = 0
    last_id = 0
    while rows := connection.execute(
        _EXPIRED_RECORDINGS_SQL, parameters | {"after": last_id}
    ).fetchall():
        deleted_ids = []
        for row in rows:
            files = list(storage.iter_files(row["path"], row["is_imported"]))
            for file in () if row["is_shared"] else files:
                file.unlink(missing_ok=True)
            has_directory = row["is_imported"] or storage.live_directory
            if files or (row["node"] == storage.node and has_directory):
                deleted_ids.append(row["id"])
                purged_count += row["audible"]
        connection.execute("DELETE FROM recordings WHERE id = ANY(%s::bigint[])", [deleted_ids])
        last_id = rows[-1]["id"]
    return purged_count
