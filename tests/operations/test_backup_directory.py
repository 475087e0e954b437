"""Backups to a directory: recordings, generations, pruning, verification and restore."""

import errno
import os
import shutil
from contextlib import closing
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest

from api.container import open_container
from api.settings import EnvironmentSettings
from application.backups.restore import open_backup_source, restore_source_recordings
from application.backups.service import BackupService
from application.calls.retention import execute_purge, measure_purge
from domain.errors import ConflictError, NotFoundError, UnavailableError
from projections.calls.recordings.storage import RecordingStorage
from store.backup import mounts
from store.backup.repository import BackupRepository
from tests.support.call_records import (
    CdrHarness,
    format_master_csv,
    make_cdr,
    make_live_cdr,
    store_live_cdrs,
)
from tests.support.servers import create_session_client, run_cli, serve_in_thread
from tests.support.store_harness import HOST_ACTOR, PASSWORD


@pytest.fixture
def settings(settings, tmp_path):
    (tmp_path / "monitor").mkdir()
    return settings.model_copy(update={"recordings_dir": tmp_path / "monitor"})


class BackupHarness:
    """A store whose recordings each contain their own name, and a backup directory."""

    def __init__(self, harness, directory):
        self.harness, self.container, self.directory = harness, harness.container, directory
        self.repository = BackupRepository(directory)
        self._call_numbers = count(1)
        directory.mkdir()

    def record_call(self, name, days_ago=0, content=None):
        path = self.container.settings.recordings_dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content or name)
        started_at = self.container.store.clock() - timedelta(days=days_ago, minutes=1)
        cdr = make_live_cdr(
            self.harness.gate, next(self._call_numbers), started_at, notes=f";recording={name}"
        )
        store_live_cdrs(self.container, cdr)
        return path

    def build_service(self, container=None, storage=None):
        container = container or self.container
        return BackupService(
            container.database,
            container.settings.data,
            storage or container.recording_storage,
            container.store.clock,
        )

    def back_up(self, keep_count=7, container=None, storage=None, **options):
        service = self.build_service(container, storage)
        return service.back_up_to_directory(self.directory, keep_count, **options)

    def restore_recordings(self, path=None):
        container = self.container
        with open_backup_source(path or self.directory) as source:
            return restore_source_recordings(
                source, container.database, container.settings.data, container.recording_storage
            )

    def purge_calls(self, days_ago):
        store = self.container.store
        cutoff = (store.clock() - timedelta(days=days_ago)).replace(
            hour=0, minute=0, second=0, microsecond=0
        )
        with store.database.transaction() as connection:
            scope = measure_purge(connection, cutoff, cutoff, 0)
            execute_purge(store, connection, self.container.recording_storage, scope, days_ago)

    def list_objects(self):
        """Return each object's path by its content."""
        return {path.read_text().strip(): path for path in self.directory.glob("objects/*/*")}

    def list_generation_numbers(self):
        return [int(path.name[:6]) for path in self.repository.list_generations()]


@pytest.fixture
def backups(harness, tmp_path):
    return BackupHarness(harness, tmp_path / "nas")


def test_restored_calls_play_their_live_and_imported_recordings(backups, settings, tmp_path):
    backups.record_call("2027/01/통화.wav")
    CdrHarness(backups.container, tmp_path).import_files(
        format_master_csv(make_cdr(userfield="audio:old.wav"))
    )
    (tmp_path / "old").mkdir()
    (tmp_path / "old/old.wav").write_text("old.wav".ljust(200))
    backups.container.recording_imports.import_recordings(HOST_ACTOR, tmp_path / "old")
    new_settings = EnvironmentSettings(data=tmp_path / "new", node="replacement")

    backup_result = run_cli(settings.model_copy(update={"backup_dir": backups.directory}), "backup")
    shutil.rmtree(settings.recordings_dir)
    shutil.rmtree(settings.data / "recordings")
    restore_result = run_cli(new_settings, "restore", backups.directory)

    assert "Recordings: 2, of which copied now: 2." in backup_result.stdout, backup_result.stderr
    assert restore_result.returncode == 0, restore_result.stderr
    with (
        open_container(new_settings) as container,
        serve_in_thread(container) as address,
        closing(create_session_client(address)) as client,
    ):
        played = [client.get(f"/api/recordings/{id}").text.strip() for id in (1, 2)]
    assert played == ["2027/01/통화.wav", "old.wav"]


def test_only_new_content_is_copied(backups):
    first_path = backups.record_call("a.wav")
    backups.record_call("same-as-a.wav", content="a.wav")
    first_report = backups.back_up().recordings
    first_inode = backups.list_objects()["a.wav"].stat().st_ino
    backups.record_call("B.wav")
    first_path.write_text("a.wav, continued")

    second_report = backups.back_up().recordings

    assert (first_report.intact_count, first_report.copied_count) == (2, 1)
    assert (second_report.intact_count, second_report.copied_count) == (3, 2)
    assert backups.list_objects()["a.wav"].stat().st_ino == first_inode


def test_pruning_keeps_objects_until_no_kept_generation_needs_them(backups, clock):
    backups.record_call("purged.wav", days_ago=10)
    backups.record_call("lost.wav")
    backups.back_up(2)
    backups.purge_calls(days_ago=5)
    (backups.container.settings.recordings_dir / "lost.wav").unlink()
    (backups.directory / "generations/notes.backup").write_text("someone else's")
    clock.advance(days=-30)

    backups.back_up(2)
    assert backups.list_objects().keys() == {"purged.wav", "lost.wav"}
    backups.back_up(2)

    assert backups.list_generation_numbers() == [2, 3]
    assert backups.list_objects().keys() == {"lost.wav"}
    assert (backups.directory / "generations/notes.backup").exists()
    assert backups.restore_recordings().copied_count == 1


def test_restored_recording_is_purged_and_not_revived(backups):
    path = backups.record_call("a.wav", days_ago=10)
    generation = backups.back_up().path
    assert backups.restore_recordings().copied_count == 0
    path.write_text("damaged")
    assert backups.restore_recordings(generation).copied_count == 1
    assert backups.container.recording_storage.find_file("a.wav", False).read_text() == "a.wav"

    backups.purge_calls(days_ago=5)

    assert backups.restore_recordings().copied_count == 0
    assert backups.container.recording_storage.find_file("a.wav", False) is None


def test_hosts_that_share_directory_add_their_own_recordings(backups, tmp_path):
    backups.record_call("a.wav")
    other_storage = RecordingStorage("other", None, tmp_path / "other")

    before = backups.back_up(1, storage=other_storage).recordings
    backups.back_up(1)
    after = backups.back_up(1, storage=other_storage).recordings

    assert before.absent_counts == {backups.container.settings.node: 1}
    assert (after.intact_count, after.absent_counts) == (1, {})


def test_missing_recent_recording_fails_without_pruning(backups):
    backups.record_call("deleted-long-ago.wav", days_ago=10).unlink()
    backups.back_up(1)
    backups.record_call("new.wav").unlink()

    with pytest.raises(UnavailableError, match=r"1 recording cannot be read.*new\.wav"):
        backups.back_up(1)

    assert backups.list_generation_numbers() == [1, 2]


def test_write_that_reads_back_wrong_publishes_and_prunes_nothing(backups, monkeypatch):
    backups.back_up(1)
    backups.record_call("a.wav")

    def corrupt_file(descriptor, *_):
        os.pwrite(descriptor, b"corrupt", 0)

    monkeypatch.setattr(os, "posix_fadvise", corrupt_file)

    with pytest.raises(UnavailableError, match="read back differs"):
        backups.back_up(1)
    assert backups.list_objects() == {}
    backups.container.database.fetch_all("DELETE FROM recordings")
    with pytest.raises(UnavailableError, match="read back differs"):
        backups.back_up(1)
    assert [path.name[:6] for path in (backups.directory / "generations").iterdir()] == ["000001"]


def test_damaged_kept_generation_stops_pruning(backups):
    backups.record_call("a.wav")
    backups.back_up(2)
    backups.back_up(2).path.write_text("damaged")
    (backups.container.settings.recordings_dir / "a.wav").unlink()

    with pytest.raises(UnavailableError, match=r"nothing was pruned, because .*000002"):
        backups.back_up(2)

    assert backups.list_generation_numbers() == [1, 2, 3]
    assert backups.back_up(2).recordings.intact_count == 1


def test_read_error_in_latest_generation_does_not_drop_lost_recording(backups, monkeypatch):
    path = backups.record_call("lost.wav", days_ago=10)
    backups.back_up(1)
    path.unlink()

    def raise_read_error(*_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match=r"error.*000001"):
        patch.setattr("store.backup.repository.verify_member", raise_read_error)
        backups.back_up(1)

    assert backups.back_up(1).recordings.intact_count == 1


def test_unmounted_directory_is_not_mistaken_for_empty_one(backups, settings, tmp_path):
    backups.back_up()
    backups.directory.rename(tmp_path / "unmounted")

    missing_result = run_cli(settings, "backup", backups.directory)
    assert "does not exist. Mount or create it" in missing_result.stderr
    backups.directory.mkdir()
    with pytest.raises(UnavailableError, match="probably not mounted"):
        backups.back_up()
    with pytest.raises(NotFoundError, match="mount it"):
        backups.restore_recordings()

    assert list(backups.directory.iterdir()) == []
    assert backups.back_up(initialize=True).generation_count == 1


def test_first_backup_is_refused_below_inactive_mount_point(backups, tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "CONFIGURED_MOUNTS_FILE", fstab := tmp_path / "fstab")
    fstab.write_text(f"proc /proc proc\nnas:/b {tmp_path}/n\\141s nfs nofail\n")

    with pytest.raises(UnavailableError, match="/nas is in /etc/fstab, but is not mounted"):
        backups.back_up(initialize=True)
    with pytest.raises(UnavailableError, match="/nas is in /etc/fstab, but is not mounted"):
        backups.build_service().back_up_to_file(
            backups.directory / "file", with_key=True, overwrite=False
        )

    assert list(backups.directory.iterdir()) == []
    assert mounts.find_inactive_mount_point(Path("/proc/self")) is None
    fstab.write_text(f"#nas:/b {backups.directory} nfs\nnas:/b {tmp_path}/n nfs\n")
    assert backups.back_up().generation_count == 1


def test_new_store_does_not_prune_backups_of_lost_store(backups, databases, tmp_path):
    backups.back_up(1)
    new_settings = EnvironmentSettings(data=tmp_path / "new", database_url=databases.create())

    with open_container(new_settings, initialize=True) as container:
        container.accounts.initialize_store(HOST_ACTOR, "admin", PASSWORD, "Asia/Seoul", "KR")
        with pytest.raises(ConflictError, match="another store"):
            backups.back_up(1, container, initialize=True)
        (backups.directory / "repository.json").unlink()
        with pytest.raises(ConflictError, match="damaged"):
            backups.back_up(1, container, initialize=True)

    assert backups.list_generation_numbers() == [1]


def test_verification_finds_damaged_recording_and_next_backup_repairs_it(backups, settings):
    backups.record_call("a.wav")
    backups.record_call("b.wav")
    backups.back_up(with_key=False)
    backups.list_objects()["a.wav"].write_text("x.wav")

    damaged_result = run_cli(settings, "backup", "--verify", backups.directory)
    assert backups.back_up().recordings.copied_count == 1
    repaired_result = run_cli(settings, "backup", "--verify", backups.directory)

    assert damaged_result.returncode == 1
    assert "damaged or missing in the backup: 1, such as a.wav" in damaged_result.stderr
    assert repaired_result.returncode == 0, repaired_result.stderr
    assert "Recordings intact: 2." in repaired_result.stdout
    assert "whole up to change 2" in repaired_result.stdout


def test_verification_finds_tampered_log_and_secret_in_backup_file(backups, container, tmp_path):
    with container.database.transaction() as connection:
        connection.execute("SET LOCAL session_replication_role = replica")
        connection.execute("DELETE FROM switchbook_events WHERE notification_id = 1")
        connection.execute("UPDATE secrets SET sealed = sealed || 'x'")
    backups.build_service().back_up_to_file(tmp_path / "file", with_key=True, overwrite=False)

    result = run_cli(
        EnvironmentSettings(data=tmp_path / "none"), "backup", "--verify", tmp_path / "file"
    )

    assert result.returncode == 1
    assert "Change 1:" in result.stderr and "cannot be decrypted" in result.stderr
    assert not (tmp_path / "none").exists()


def test_restore_continues_past_missing_object(backups):
    paths = [backups.record_call(name) for name in ("a.wav", "b.wav")]
    backups.back_up()
    for path in (*paths, backups.list_objects()["a.wav"]):
        path.unlink()

    report = backups.restore_recordings()

    assert (report.copied_count, report.failed_count, report.first_failed_path) == (1, 1, "a.wav")
