"""Prints the results of `backup` and `restore`."""

from pathlib import Path

from api.cli.shell import print_message
from application.backups.recordings import RecordingReport
from application.backups.restore import BackupSource, BackupVerification
from application.backups.service import GenerationResult
from domain.messages import make_message, make_plural_message
from store.backup.archive import BackupManifest
from store.keys import KEY_FILE


def print_backup_file(path: Path, manifest: BackupManifest, data_directory: Path) -> None:
    _print_contents(path, manifest, data_directory)
    print_message(
        make_message(
            "Left out: recordings, environment variables, Asterisk's own files, sign-ins, "
            "and each PBX's position."
        )
    )
    print_message(make_message("To include the recordings, back up to a directory."))


def print_generation(result: GenerationResult, keep_count: int, data_directory: Path) -> None:
    _print_contents(result.path, result.manifest, data_directory)
    _print_recording_counts(result.recordings)
    print_message(
        make_message(
            "Generations: {count}, of at most {limit}. What was written has been read back.",
            count=result.generation_count,
            limit=keep_count,
        )
    )
    print_message(
        make_message(
            "Left out: environment variables, Asterisk's own files, sign-ins, "
            "and each PBX's position."
        )
    )
    if result.path.stat().st_dev == data_directory.stat().st_dev:
        print_message(
            make_message("The backup is on the store's own disk. Keep a copy on another machine.")
        )


def print_restored_store(source: BackupSource) -> None:
    manifest = source.backup.manifest
    print_message(
        make_message(
            "Restored up to change {number}, as of {moment}. "
            "Start the server. A PBX that holds later changes is left untouched until "
            "`switchbook pbx adopt`.",
            number=manifest.changes,
            moment=_format_backup_time(manifest),
        )
    )
    _print_if_without_recordings(source)


def print_restored_recordings(report: RecordingReport) -> None:
    _print_recording_counts(report)
    _print_damaged_recordings(report)


def print_verification(source: BackupSource, verification: BackupVerification) -> None:
    for finding in verification.log.findings:
        print_message(finding.message, err=True)
    if report := verification.recordings:
        print_message(make_message("Recordings intact: {count}.", count=report.intact_count))
        _print_absent_recordings(report)
        _print_damaged_recordings(report)
    _print_if_without_recordings(source)
    if verification.is_valid:
        print_message(
            make_message(
                "{path} restores, and its log is whole up to change {number}, as of {moment}.",
                path=str(source.path),
                number=verification.log.changes,
                moment=_format_backup_time(source.backup.manifest),
            )
        )
    else:
        print_message(make_message("{path} failed verification.", path=str(source.path)), err=True)


def _print_contents(path: Path, manifest: BackupManifest, data_directory: Path) -> None:
    print_message(
        make_plural_message(
            "{path} holds {count} change, with the secrets, calls and conversations.",
            "{path} holds {count} changes, with the secrets, calls and conversations.",
            manifest.changes,
            path=str(path),
        )
    )
    print_message(
        make_message("It holds the key too, so whoever has the file has every password.")
        if manifest.has_key
        else make_message(
            "Left out: the key. A restore needs a copy of {path}.",
            path=str(data_directory / KEY_FILE),
        )
    )


def _print_recording_counts(report: RecordingReport) -> None:
    print_message(
        make_message(
            "Recordings: {count}, of which copied now: {copied}.",
            count=report.intact_count,
            copied=report.copied_count,
        )
    )
    _print_absent_recordings(report)


def _print_absent_recordings(report: RecordingReport) -> None:
    for node, count in sorted(report.absent_counts.items()):
        print_message(
            make_message(
                "Recordings of {node} that are not in the backup: {count}. "
                "Their files were deleted, or that host does not back up to this directory.",
                node=node,
                count=count,
            )
        )


def _print_damaged_recordings(report: RecordingReport) -> None:
    if report.failed_count:
        print_message(
            make_message(
                "Recordings that are damaged or missing in the backup: {count}, such as {first}. "
                "The next backup copies them again if their originals exist.",
                count=report.failed_count,
                first=report.first_failed_path,
            ),
            err=True,
        )


def _print_if_without_recordings(source: BackupSource) -> None:
    if source.objects is None:
        print_message(make_message("This file has no recordings. Only a backup directory does."))


def _format_backup_time(manifest: BackupManifest) -> str:
    return f"{manifest.made_at:%Y-%m-%d %H:%M %Z}"
