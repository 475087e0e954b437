"""Stores each CDR import's row in `cdr_imports`, and commits its notes to the log."""

from domain.access.permissions import Actor
from domain.changes.change import ChangeNote, ChangeSource
from domain.errors import ConflictError, NotFoundError
from domain.messages import make_message, make_plural_message
from projections.calls.import_models import (
    CdrImport,
    CdrImportReport,
    RollbackResult,
)
from projections.calls.loading.bulk_loader import WRITER_LOCK
from projections.calls.loading.loader import LoadResult
from projections.calls.loading.monthly_totals import save_monthly_totals, sum_monthly_totals
from projections.calls.loading.rollback import remove_imported_legs
from projections.calls.loading.time_range import TimeRange
from store.database import Connection
from store.store import Store

_IMPORT_SOURCE = ChangeSource(kind="import")
_SELECT_IMPORTS_SQL = f"""
    SELECT id, pbx, actor, at, first_start, last_start, change, report,
        CASE WHEN state = 'running' AND NOT EXISTS (
            SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
            WHERE locktype = 'advisory' AND classid = {WRITER_LOCK} AND objid = id::oid
                AND mode = 'ShareLock' AND datname = current_database()
        ) THEN 'interrupted' ELSE state END AS state
    FROM cdr_imports
"""


class CdrImportRepository:
    """The rows of `cdr_imports`. A `connection` parameter must hold the PBX's advisory lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database

    def list_imports(self) -> list[CdrImport]:
        return [
            CdrImport(**row)
            for row in self._database.fetch_all(f"{_SELECT_IMPORTS_SQL} ORDER BY id DESC")
        ]

    def get_import(self, id: int) -> CdrImport:
        if row := self._database.fetch_one(f"{_SELECT_IMPORTS_SQL} WHERE id = %s", [id]):
            return CdrImport(**row)
        raise NotFoundError(
            make_message("There is no import {id}. See `switchbook cdr imports`.", id=id)
        )

    def get_time_zone(self, pbx: str) -> str | None:
        """Return the zone of `pbx`'s monthly totals, or None if it has no import."""
        row = self._database.fetch_one(
            "SELECT time_zone FROM cdr_imports WHERE pbx = %s LIMIT 1", [pbx]
        )
        return row["time_zone"] if row else None

    def begin_import(
        self,
        connection: Connection,
        actor: Actor,
        pbx: str,
        zone: str,
        time_range: TimeRange | None,
    ) -> int:
        """Insert a running import and return its id.

        `connection` takes a shared `WRITER_LOCK`, whose absence marks the import as interrupted.
        """
        cursor = connection.execute(
            """INSERT INTO cdr_imports (pbx, state, actor, at, time_zone, first_start, last_start)
            VALUES (%s, 'running', %s, %s, %s, %s, %s)
            RETURNING id, pg_advisory_lock_shared(%s, id)""",
            [
                pbx,
                actor.name,
                self._store.clock(),
                zone,
                *(time_range or (None, None)),
                WRITER_LOCK,
            ],
        )
        return int(cursor.fetchall()[0]["id"])

    def finish_import(
        self, connection: Connection, report: CdrImportReport, result: LoadResult
    ) -> None:
        """Mark the import as done, and save the monthly totals that reconciliation compares."""
        assert report.id
        with connection.transaction():
            save_monthly_totals(connection, report.id, sum_monthly_totals(result.monthly_totals))
            connection.execute(
                "UPDATE cdr_imports SET state = 'done', report = %s WHERE id = %s",
                [report.model_dump_json(), report.id],
            )
            if not report.imported:
                # An import of only duplicates must not retain them at the original's rollback.
                connection.execute("DELETE FROM cdr_shared_legs WHERE import_id = %s", [report.id])

    def roll_back_import(self, connection: Connection, id: int) -> RollbackResult:
        """Remove the legs of import `id`. An unfinished import's row is deleted too.

        Raises:
            ConflictError: the import has already been rolled back.
        """
        cdr_import = self.get_import(id)
        if cdr_import.state == "rolled_back":
            raise ConflictError(make_message("Import {id} has already been rolled back.", id=id))
        zone = self.get_time_zone(cdr_import.pbx)
        assert zone
        time_range = None
        if cdr_import.first_start and cdr_import.last_start:
            time_range = TimeRange.from_inclusive_bounds(
                cdr_import.first_start, cdr_import.last_start
            )
        with connection.transaction():
            result = remove_imported_legs(connection, id, cdr_import.pbx, time_range, zone)
            if cdr_import.report:
                connection.execute(
                    "UPDATE cdr_imports SET state = 'rolled_back', change = NULL WHERE id = %s",
                    [id],
                )
            else:
                connection.execute("DELETE FROM cdr_imports WHERE id = %s", [id])
        return result

    def finalize_pending_imports(self, connection: Connection, actor: Actor, pbx: str) -> None:
        """Roll back `pbx`'s unfinished imports, and commit the notes that the log lacks."""
        query = f"{_SELECT_IMPORTS_SQL} WHERE pbx = %s AND change IS NULL ORDER BY id"
        for cdr_import in [CdrImport(**row) for row in connection.execute(query, [pbx])]:
            if not cdr_import.report:
                self.roll_back_import(connection, cdr_import.id)
                continue
            change = self._store.committer.commit_note(
                actor, _IMPORT_SOURCE, _build_import_note(cdr_import, cdr_import.report)
            )
            connection.execute(
                "UPDATE cdr_imports SET change = %s WHERE id = %s", [change.number, cdr_import.id]
            )


def _build_import_note(cdr_import: CdrImport, report: CdrImportReport) -> ChangeNote:
    """Build a note of counts only: the log is permanent, so it must hold no phone number."""
    details = report.model_dump(mode="json", exclude={"files", "warnings", "rejects"})
    if cdr_import.state == "rolled_back":
        text = make_message(
            "Rolled back import {id} of calls from {pbx}.", id=cdr_import.id, pbx=cdr_import.pbx
        )
        return ChangeNote(topic="cdr.rollback", text=text, details=details)
    text = make_plural_message(
        "Imported {count} call record from {pbx} (import {id}).",
        "Imported {count} call records from {pbx} (import {id}).",
        report.imported,
        pbx=cdr_import.pbx,
        id=cdr_import.id,
    )
    return ChangeNote(topic="cdr.import", text=text, details=details)
