"""The `backup` and `restore` commands."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from api.cli.output import backup_printer
from api.container import (
    build_backup_check,
    build_recording_storage,
    open_database,
    open_database_url,
)
from api.settings import EnvironmentSettings, read_settings
from application.alerts.monitor import AlertMonitor
from application.backups.restore import (
    BackupSource,
    open_backup_source,
    restore_source_recordings,
    verify_backup,
)
from application.backups.service import BackupService
from domain.errors import InvalidInputError, UnavailableError
from domain.messages import make_message
from store.alerts.repository import AlertRepository
from store.backup.restore import restore_backup
from store.clock import get_utc_now
from store.database import Database

app = Typer()


@app.command("backup")
def run_backup(
    path: Annotated[
        str | None,
        Argument(metavar="[PATH]", help="A directory or a file. Default: SWITCHBOOK_BACKUP_DIR."),
    ] = None,
    key: Annotated[bool, Option(help="With the key, the backup opens every password.")] = True,
    keep: Annotated[
        int | None,
        Option(min=1, help="Generations to keep. Default: SWITCHBOOK_BACKUP_GENERATIONS."),
    ] = None,
    initialize: Annotated[
        bool, Option("--init", help="Accept a directory that lacks its earlier backups.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing file.")] = False,
    verify: Annotated[
        bool, Option("--verify", help="Write no backup; restore PATH into a throwaway cluster.")
    ] = False,
) -> None:
    """Back up everything to a directory, or all but the recordings to a file.

    Servers may keep running.
    """
    settings = read_settings()
    target = Path(path) if path else settings.backup_dir
    if target is None:
        raise InvalidInputError(
            make_message("Name a directory or a file, or set SWITCHBOOK_BACKUP_DIR.")
        )
    if verify:
        _run_verification(settings, target)
        return
    with open_database(settings) as database, _check_backups_afterwards(settings, database):
        service = BackupService(
            database, settings.data, build_recording_storage(settings), get_utc_now
        )
        is_named_as_directory = target == settings.backup_dir or str(path).endswith(os.sep)
        if is_named_as_directory or keep or initialize or service.is_backup_directory(target):
            keep_count = keep or settings.backup_generations
            result = service.back_up_to_directory(
                target, keep_count, with_key=key, initialize=initialize
            )
            backup_printer.print_generation(result, keep_count, settings.data)
        else:
            manifest = service.back_up_to_file(target, with_key=key, overwrite=overwrite)
            backup_printer.print_backup_file(target, manifest, settings.data)


@contextmanager
def _check_backups_afterwards(settings: EnvironmentSettings, database: Database) -> Iterator[None]:
    """Raise or clear `backup_stale` at once, even if no server is running."""
    # Without a handler, the alert's log record would repeat the command's error on stderr.
    logging.getLogger(AlertRepository.__module__).addHandler(logging.NullHandler())
    try:
        yield
    finally:
        check = build_backup_check(settings, database, get_utc_now).check_backups
        with suppress(UnavailableError):
            AlertMonitor(database, AlertRepository(database, get_utc_now), [check]).run_checks()


def _run_verification(settings: EnvironmentSettings, path: Path) -> None:
    with open_backup_source(path) as source:
        verification = verify_backup(source, settings.data)
    backup_printer.print_verification(source, verification)
    if not verification.is_valid:
        raise Exit(1)


@app.command("restore")
def run_restore(
    path: Annotated[
        Path, Argument(metavar="PATH", help="A backup directory, a generation in one, or a file.")
    ],
    recordings_only: Annotated[
        bool, Option("--recordings-only", help="Copy missing recordings into the existing store.")
    ] = False,
) -> None:
    """Restore a backup into an empty data directory or database."""
    settings = read_settings()
    with open_backup_source(path) as source:
        if recordings_only:
            with open_database(settings) as database:
                _restore_recordings(settings, source, database)
            return
        with open_database_url(settings) as url:
            restore_backup(source.backup, url, settings.data)
            backup_printer.print_restored_store(source)
            if source.objects:
                with closing(Database(url)) as database:
                    _restore_recordings(settings, source, database)


def _restore_recordings(
    settings: EnvironmentSettings, source: BackupSource, database: Database
) -> None:
    storage = build_recording_storage(settings)
    report = restore_source_recordings(source, database, settings.data, storage)
    backup_printer.print_restored_recordings(report)
    if report.failed_count:
        raise Exit(1)
