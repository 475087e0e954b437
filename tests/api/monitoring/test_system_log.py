"""The system log: capture, redaction, bounds and search."""

import logging
from contextlib import closing
from datetime import timedelta

import pytest

from api.container import open_container
from api.demo.runner import add_asterisk_settings
from api.monitoring.log_capture import SystemLogHandler
from api.workers import run_system_log_workers
from domain.errors import UnavailableError
from projections.asterisk.ami import AmiClient
from projections.asterisk.embedded import run_embedded_asterisk
from projections.asterisk.log_tail import AsteriskLogTailer
from store import system_log
from store.database import make_unreachable_error
from store.system_log import MAX_MESSAGE_LENGTH, LogFilter, delete_expired_log_records
from tests.support.servers import create_anonymous_client, run_cli, wait_until
from tests.support.store_harness import HOST_ACTOR


def list_records(container, **fields):
    return container.system_log.list_records(HOST_ACTOR, LogFilter(**fields)).items[::-1]


def list_messages(container, **fields):
    return [record.message for record in list_records(container, **fields)]


def append_lines(path, *messages, level="WARNING"):
    with path.open("a") as file:
        file.writelines(
            f"[2027-01-08 09:00:00.123] {level}[7] pbx.c: {text}\n" for text in messages
        )


def test_admin_searches_server_and_follower_records(admin, address, settings):
    with closing(create_anonymous_client(address)) as client:
        client.post("/api/session", json={"username": "admin", "password": "wrong password"})
    logging.getLogger("projections.asterisk.follower").error("Reload <b>failed</b> at 100%\x1b")

    def search(**query):
        return admin.get("/api/system-log", params=query).json()

    (record,) = wait_until(lambda: search(source="follower", level="error")["items"])
    assert record["node"] == settings.node
    assert [item["message"] for item in search(q="ADMIN wrong")["items"]] == [
        "Wrong name or password account=admin address=127.0.0.1"
    ]
    assert [search(q=text)["total"] for text in ("%", "%%", "\0")] == [1, 0, 0]
    assert search(node="elsewhere")["total"] == 0
    first_page = search(level="warning", limit=1)
    assert search(level="warning", after=first_page["next"])["items"][0]["source"] == "server"
    assert "Reload &lt;b&gt;failed" in admin.get("/system-log?q=reload&source=").text
    assert admin.get("/api/system-log?level=loud").status_code == 422
    assert run_cli(settings, "logs", "reload", "--source", "follower").stdout.endswith(
        "100%\ufffd\n"
    )


def test_records_are_redacted_truncated_and_kept_through_outage(harness, container, monkeypatch):
    password = harness.store.secret_store.get_secret(harness.gate.credential)
    handler = SystemLogHandler(container.store, "host", "server")
    logger = logging.Logger("api.test")
    logger.addHandler(handler)
    logger.info(
        'ami://user:hunter2@pbx secret=hunter2 response="hunter2"\0\udc80', extra={"p": password}
    )
    logger.error(
        "x" * (MAX_MESSAGE_LENGTH // 2 - 8) + password * 900, exc_info=ValueError(password)
    )

    def raise_unreachable():
        raise make_unreachable_error()

    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(container.database, "transaction", raise_unreachable)
        handler.save_records()
    handler.save_records()
    handler.save_records()

    short_message, long_message = list_messages(container)
    assert "hunter2" not in short_message and short_message.endswith("p=[secret]")
    assert len(long_message) == MAX_MESSAGE_LENGTH and long_message.endswith("ValueError: [secret]")
    assert password[:6] not in long_message


def test_asterisk_lines_are_copied_once_across_tailers_and_rotation(container, tmp_path):
    path = tmp_path / "messages.log"

    def copy_lines():
        AsteriskLogTailer(container.store, "pbx", path).copy_new_lines()

    with pytest.raises(UnavailableError, match="SWITCHBOOK_ASTERISK_LOG"):
        copy_lines()
    append_lines(path, "one")
    append_lines(path, "ignored", level="NOTICE")
    path.write_text(path.read_text() + "[Dec 31 23:59:59] ERROR[7][C-0000000a] app.c: tw")
    copy_lines()
    path.write_text(path.read_text() + "o\n")
    copy_lines()
    copy_lines()
    path.unlink()
    append_lines(path, "three, in a rotated file that is longer than the position " * 3)
    copy_lines()

    first, second, third = list_records(container)
    assert (first.message, second.message, third.message[:5]) == (
        "one",
        "[C-0000000a] two",
        "three",
    )
    assert (second.level, second.logger) == ("error", "app.c")
    assert f"{second.at.astimezone():%m-%d %H:%M}" == "12-31 23:59"


def test_flood_evicts_only_its_own_source_and_old_records_expire(container, tmp_path, monkeypatch):
    monkeypatch.setattr(system_log, "MAX_RECORDS_PER_SOURCE", 3)
    with run_system_log_workers(container, "follower"):
        logging.getLogger("api.test").warning("kept")
    append_lines(path := tmp_path / "messages.log", *"abcde")

    AsteriskLogTailer(container.store, "pbx", path).copy_new_lines()

    assert list_messages(container) == ["kept", "c", "d", "e"]
    (record,) = list_records(container, source="follower")
    delete_expired_log_records(container.database, record.at + timedelta(days=31))
    assert list_messages(container, source="follower") == []


def test_pickup_warnings_of_queue_calls_are_omitted(container, tmp_path):
    path = tmp_path / "messages.log"
    messages = [
        "Local/to-1@switchbook-member-00000000;1 Abnormal 'Gosub(switchbook-pickup-1,s,1)' exit.",
        "No Gosub stack allocated.",
        "PJSIP/1-00000000 Abnormal 'Gosub(custom,s,1)' exit.",
    ]
    path.write_text(
        "".join(f"[Jan  8 12:00:00] WARNING[7] app_stack.c: {message}\n" for message in messages)
    )

    AsteriskLogTailer(container.store, "pbx", path).copy_new_lines()

    assert [record.message for record in list_records(container)] == messages[2:]


def test_warning_of_real_asterisk_is_found_without_setting(settings, tmp_path):
    with (
        run_embedded_asterisk(tmp_path / "asterisk") as asterisk,
        open_container(add_asterisk_settings(asterisk, settings)) as container,
        run_system_log_workers(container),
        closing(AmiClient(asterisk.ami_url)) as ami,
    ):
        ami.open()
        ami.run_command("channel originate NoSuchTech/1 application Wait 1")

        record, *_ = wait_until(lambda: list_records(container, q="nosuchtech"))

    assert (record.source, record.logger) == ("asterisk", "channel.c")
    assert abs(container.store.clock() - record.at) < timedelta(minutes=5)
