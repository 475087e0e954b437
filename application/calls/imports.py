"""Imports a legacy PBX's call detail records (CDRs), rolls imports back and reconciles them."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import psycopg

from application.authorization import authorize
from application.calls.import_repository import CdrImportRepository
from domain.access.permissions import Actor, Permission
from domain.errors import InvalidInputError, NotFoundError, UnavailableError
from domain.messages import make_message
from migrations.cdr.sources import CdrSource
from projections.calls.import_models import (
    CdrImport,
    CdrImportOptions,
    CdrImportReport,
    MonthlyComparison,
    RejectedRow,
    RollbackResult,
)
from projections.calls.loading import reconciliation
from projections.calls.loading.bulk_loader import BulkLoader
from projections.calls.loading.loader import PBX_LOCK, LoadResult, reserve_leg_ids
from projections.calls.loading.monthly_totals import query_monthly_totals, sum_monthly_totals
from projections.calls.loading.spool import Spool
from projections.calls.loading.staging import ImportStaging, ProgressCallback
from store.database import Connection
from store.session_passwords import include_session_password
from store.store import Store

MAX_REPORTED_REJECTS = 100
_READ_PROGRESS_FRACTION = 0.3
_UPLOAD_LOCK = threading.Lock()
"""Serializes uploads, because one import uses all the memory and cores that it may."""


def _ignore_argument(_: object) -> None:
    pass


class CdrImportService:
    """The use cases of CDR imports. Importing this module loads Polars."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._repository = CdrImportRepository(store)

    def run_import(
        self,
        actor: Actor,
        sources: Sequence[CdrSource],
        options: CdrImportOptions,
        on_progress: ProgressCallback = _ignore_argument,
        save_rejects: Callable[[Iterable[RejectedRow]], None] = _ignore_argument,
    ) -> CdrImportReport:
        """Read and validate all of `sources`, then store the legs that are not stored yet.

        `save_rejects` receives every rejected row before anything is stored. A failed import is
        rolled back.

        Raises:
            InvalidInputError: a source is unreadable, or needs an option that `options` lacks.
            ConflictError: a source holds a live call that has not been loaded yet.
        """
        authorize(actor, Permission.ADMINISTER)

        def report_read_progress(fraction: float) -> None:
            on_progress(fraction * _READ_PROGRESS_FRACTION)

        def report_load_progress(fraction: float) -> None:
            on_progress(_READ_PROGRESS_FRACTION + fraction * (1 - _READ_PROGRESS_FRACTION))

        with self._stage_sources(sources, options, report_read_progress) as staging:
            save_rejects(staging.iter_rejected_rows())
            return self._load_staged_legs(actor, staging, options, report_load_progress)

    def import_upload(
        self, actor: Actor, path: Path, name: str, options: CdrImportOptions
    ) -> CdrImportReport:
        """Import the uploaded file at `path`, which the report calls `name`, less any secret."""
        authorize(actor, Permission.ADMINISTER)
        secret_search = include_session_password(self._store.secret_store.get_search(), actor)
        source = CdrSource(path, secret_search.redact_text(name))
        with _UPLOAD_LOCK:
            return self.run_import(actor, [source], options)

    def list_imports(self, actor: Actor) -> list[CdrImport]:
        """Return every import, newest first."""
        authorize(actor, Permission.ADMINISTER)
        return self._repository.list_imports()

    def roll_back_import(self, actor: Actor, id: int) -> RollbackResult:
        """Remove import `id`'s legs, except those that a later import also contained."""
        authorize(actor, Permission.ADMINISTER)
        pbx = self._repository.get_import(id).pbx
        with self._lock_pbx(pbx) as connection:
            result = self._repository.roll_back_import(connection, id)
            self._repository.finalize_pending_imports(connection, actor, pbx)
            return result

    def reconcile_with_imports(
        self, actor: Actor, pbx: str | None = None
    ) -> list[MonthlyComparison]:
        """Compare the monthly totals that each import recorded with the stored rows."""
        authorize(actor, Permission.ADMINISTER)
        if pbx and not self._repository.get_time_zone(pbx):
            raise NotFoundError(
                make_message(
                    "Nothing was imported from {pbx}. See `switchbook cdr imports`.", pbx=pbx
                )
            )
        with self._store.database.connect() as connection, connection.transaction():
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            return list(reconciliation.reconcile_imports(connection, pbx))

    def reconcile_with_files(
        self, actor: Actor, sources: Sequence[CdrSource], options: CdrImportOptions
    ) -> tuple[list[MonthlyComparison], int]:
        """Read `sources` again, and compare them with the store over their time range.

        Return the monthly comparisons and the number of rejected rows, which neither side counts.
        """
        authorize(actor, Permission.ADMINISTER)
        pbx, zone = options.pbx, self._site_zone
        with (
            self._stage_sources(sources, options, _ignore_argument) as staging,
            self._lock_pbx(pbx) as connection,
        ):
            if not staging.time_range:
                raise InvalidInputError(
                    make_message("No row can be read. `switchbook cdr import --dry-run` says why.")
                )
            stored_totals = query_monthly_totals(connection, pbx, staging.time_range, zone)
            loader = BulkLoader(self._store.database, staging, pbx, zone, first_id=0)
            source_totals = sum_monthly_totals(loader.load_months(_ignore_argument).monthly_totals)
            months = reconciliation.compare_monthly_totals(pbx, source_totals, stored_totals)
            return list(months), staging.rejected_count

    def _load_staged_legs(
        self,
        actor: Actor,
        staging: ImportStaging,
        options: CdrImportOptions,
        on_progress: ProgressCallback,
    ) -> CdrImportReport:
        repository, pbx = self._repository, options.pbx
        with self._lock_pbx(pbx) as connection:
            zone = repository.get_time_zone(pbx) or self._site_zone
            if not options.dry_run:
                repository.finalize_pending_imports(connection, actor, pbx)
            first_id = reserve_leg_ids(connection, staging.leg_count)

            def load_months(import_id: int | None) -> LoadResult:
                loader = BulkLoader(self._store.database, staging, pbx, zone, first_id, import_id)
                return loader.load_months(on_progress)

            if options.dry_run:
                return _build_report(None, options, staging, load_months(None))
            import_id = repository.begin_import(connection, actor, pbx, zone, staging.time_range)
            try:
                result = load_months(import_id)
                report = _build_report(import_id, options, staging, result)
                repository.finish_import(connection, report, result)
                return report
            finally:
                repository.finalize_pending_imports(connection, actor, pbx)

    @property
    def _site_zone(self) -> str:
        return self._store.state_cache.get_current_state().configuration.settings.time_zone

    @contextmanager
    def _stage_sources(
        self, sources: Sequence[CdrSource], options: CdrImportOptions, on_progress: ProgressCallback
    ) -> Iterator[ImportStaging]:
        with closing(Spool()) as spool:
            staging = ImportStaging(spool, self._site_zone, self._store.clock())
            staging.read_sources(sources, options, on_progress)
            yield staging

    @contextmanager
    def _lock_pbx(self, pbx: str) -> Iterator[Connection]:
        """Hold `pbx`'s advisory lock. It is session-level, so even `kill -9` releases it."""
        try:
            with self._store.database.connect() as connection:
                connection.execute("SELECT pg_advisory_lock(%s, hashtext(%s))", [PBX_LOCK, pbx])
                yield connection
        except psycopg.OperationalError as error:
            cause = str(error).splitlines()[0]
            message = make_message(
                "The database failed: {cause}. It is safe to run this again.", cause=cause
            )
            raise UnavailableError(message) from error


def _build_report(
    import_id: int | None, options: CdrImportOptions, staging: ImportStaging, result: LoadResult
) -> CdrImportReport:
    assert result.imported + result.duplicates == staging.leg_count, (
        "a row was lost or counted twice"
    )
    return CdrImportReport(
        id=import_id,
        pbx=options.pbx,
        rows=staging.leg_count + staging.rejected_count,
        imported=result.imported,
        duplicates=result.duplicates,
        rejected=staging.rejected_count,
        calls=result.calls,
        files=tuple(staging.files),
        warnings=tuple(staging.warnings),
        rejects=tuple(islice(staging.iter_rejected_rows(), MAX_REPORTED_REJECTS)),
    )
