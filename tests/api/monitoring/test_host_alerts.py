"""The alerts `backup_stale` and `disk_low`."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from apprise import URLBase
from pydantic import SecretStr

from api.workers import run_disk_check, run_notification_workers
from application.alerts.disk_check import DiskCheck
from domain.alerts.alert import AlertCode
from tests.support.servers import run_cli, wait_until
from tests.support.smtp_receiver import SmtpReceiver


@pytest.fixture
def smtp(container, monkeypatch):
    """An SMTP server that `container` delivers its notifications to."""
    monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
    with SmtpReceiver() as receiver:
        update_settings(container, notify_urls=SecretStr(receiver.url))
        with run_notification_workers(container):
            yield receiver


def update_settings(container, **values):
    container.settings = container.settings.model_copy(update=values)


def list_alert_texts(container, code, state="open"):
    alerts = container.alert_repository.list_alerts([code], state)
    return [str(alert.condition.text) for alert in alerts]


def test_backup_stale_follows_age_and_failure_of_backups(
    container, settings, clock, smtp, tmp_path
):
    def check_backups(hours_from_now):
        clock.advance(hours=hours_from_now)
        container.alert_monitor.run_checks()
        clock.advance(hours=-hours_from_now)
        return "".join(list_alert_texts(container, AlertCode.BACKUP_STALE))

    directory = tmp_path / "nas"
    assert check_backups(24) == ""
    assert "No backup is on record" in check_backups(27)
    assert check_backups(0) == ""

    assert run_cli(settings, "backup", f"{directory}/").returncode == 1
    (text,) = list_alert_texts(container, AlertCode.BACKUP_STALE)
    assert f"failed: The directory {directory} does not exist" in text
    run_cli(settings, "backup", tmp_path / "file").check_returncode()
    assert check_backups(0) == text

    directory.mkdir()
    run_cli(settings, "backup", directory).check_returncode()
    assert list_alert_texts(container, AlertCode.BACKUP_STALE) == []
    assert "The last backup was at" in check_backups(27)
    assert len(list_alert_texts(container, AlertCode.BACKUP_STALE, "cleared")) == 2
    wait_until(lambda: len(smtp.messages) == 5)
    assert [subject.startswith("Cleared") for subject in smtp.subjects] == [False, True] * 2 + [
        False
    ]
    assert text in smtp.bodies[2]


def test_real_disk_is_raised_cleared_and_delivered(container, smtp):
    for message_count, min_free_percent in enumerate((100, 0), 1):
        update_settings(container, disk_min_free_percent=min_free_percent)
        with run_disk_check(container):
            wait_until(lambda count=message_count: len(smtp.messages) == count)

    assert [subject.partition(": The disk of ")[0] for subject in smtp.subjects] == [
        "Disk space low",
        "Cleared: Disk space low",
    ]
    assert str(container.settings.data) in smtp.bodies[0]


def test_processes_of_one_host_with_different_directories_share_alert(container, clock, tmp_path):
    for directories in ([tmp_path], [tmp_path.parent], [Path("/proc")], [tmp_path]):
        DiskCheck(container.alert_repository, clock, "a", directories, 100).check_disks()

    assert len(list_alert_texts(container, AlertCode.DISK_LOW)) == 1
    assert list_alert_texts(container, AlertCode.DISK_LOW, "cleared") == []


def test_disk_low_is_one_alert_per_disk_and_clears_above_margin(
    container, clock, tmp_path, monkeypatch
):
    def check_disks(node, free_percent):
        usage = SimpleNamespace(
            total=100e9, used=(100 - free_percent) * 10**9, free=free_percent * 10**9
        )
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        directories = [tmp_path / "missing", tmp_path, tmp_path.parent]
        DiskCheck(container.alert_repository, clock, node, directories, 10).check_disks()
        return list_alert_texts(container, AlertCode.DISK_LOW)

    assert check_disks("a", 10) == []
    assert check_disks("a", 9) == [f"The disk of {tmp_path} on a has 9.0 GB free (9%)."]
    assert len(check_disks("a", 11)) == len(check_disks("b", 50)) == 1
    assert check_disks("a", 12) == []
    assert len(check_disks("retired", 1)) == 1
    clock.advance(hours=25)
    assert check_disks("a", 50) == []
