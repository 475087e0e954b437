"""Backup and restore against real PostgreSQL."""

import json
import random
import stat
import subprocess
import threading
import zipfile
from contextlib import closing, suppress
from datetime import UTC, datetime

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from api.container import open_container
from api.demo.runner import add_asterisk_settings
from api.settings import EnvironmentSettings
from api.workers import run_pbx_worker
from domain.errors import (
    ConflictError,
    InvalidInputError,
    SwitchbookError,
    UnauthenticatedError,
    UnavailableError,
)
from projections.asterisk.embedded import run_embedded_asterisk
from store.backup.archive import DUMP_FILE, MANIFEST_FILE, open_backup
from store.backup.restore import restore_backup
from store.backup.save import save_backup
from store.keys import KEY_FILE
from tests.support.call_records import CdrHarness, format_master_csv, make_cdr
from tests.support.servers import run_cli
from tests.support.sip_phone import SipPhone
from tests.support.store_harness import PASSWORD, StoreHarness


@pytest.fixture
def backup_path(tmp_path):
    return tmp_path / "nightly.backup"


@pytest.fixture
def empty_settings(databases, tmp_path):
    return EnvironmentSettings(
        data=tmp_path / "new", database_url=databases.create(template="template0")
    )


def create_backup(container, backup_path, overwrite=False):
    data_directory, now = container.settings.data, datetime.now(UTC)
    return save_backup(
        container.database, data_directory, backup_path, now, with_key=True, overwrite=overwrite
    )


def restore_from_file(backup_path, settings):
    with open_backup(backup_path) as backup:
        restore_backup(backup, settings.database_url.get_secret_value(), settings.data)


def execute_sql(settings, statement):
    with psycopg.connect(settings.database_url.get_secret_value(), autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def assign_new_owner(databases, settings, role):
    url = settings.database_url.get_secret_value()
    databases.execute(f"CREATE ROLE {role} LOGIN")
    databases.execute(f"ALTER DATABASE {conninfo_to_dict(url)['dbname']} OWNER TO {role}")
    return EnvironmentSettings(
        data=settings.data, database_url=make_conninfo(url, user=role, password="zq")
    )


def is_uninitialized(settings):
    tables = execute_sql(settings, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return not tables and not (settings.data / KEY_FILE).exists()


def rewrite_archive_member(backup_path, name, transform):
    with zipfile.ZipFile(backup_path) as archive:
        members = {member_name: archive.read(member_name) for member_name in archive.namelist()}
    with zipfile.ZipFile(backup_path, "w") as archive:
        for member_name, content in members.items():
            archive.writestr(member_name, transform(content) if member_name == name else content)


def test_restore_reproduces_store_without_sessions_or_node_positions(
    harness, settings, backup_path, tmp_path
):
    harness.update_entity(harness.gate, name="East Gate")
    cookie = harness.store.sessions.create_session("admin", PASSWORD, "")
    harness.container.database.fetch_all(
        "INSERT INTO pbx_nodes (name, live_change) VALUES ('old', 3)"
    )
    embedded_settings = EnvironmentSettings(data=tmp_path / "private")

    backup_result, restore_result = (
        run_cli(settings, "backup", backup_path),
        run_cli(embedded_settings, "restore", backup_path),
    )

    assert (
        "holds 3 changes" in backup_result.stdout and "Left out: recordings" in backup_result.stdout
    )
    assert "Restored up to change 3" in restore_result.stdout, restore_result.stderr
    for path in (backup_path, embedded_settings.data / KEY_FILE):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with open_container(embedded_settings) as restored_container:
        restored_harness = StoreHarness(restored_container).sign_in("admin")
        assert list(restored_container.store.event_store.iter_events()) == list(
            harness.store.event_store.iter_events()
        )
        assert restored_harness.configuration == harness.configuration
        credential_id = harness.gate.credential
        assert restored_container.store.secret_store.get_secret(
            credential_id
        ) == harness.store.secret_store.get_secret(credential_id)
        assert restored_container.nodes.get_last_live_change() == 0
        with pytest.raises(UnauthenticatedError):
            restored_container.store.sessions.authenticate_cookie(cookie)
        assert (
            restored_harness.revert_changes(
                restored_container.history.get_change(restored_harness.actor, 3)
            ).number
            == 4
        )
        assert restored_harness.gate.name == "Gate"
        with pytest.raises(psycopg.errors.RaiseException, match="append-only"):
            restored_container.database.fetch_all("DELETE FROM switchbook_events")


def test_restore_keeps_calls_and_phones_register_on_new_asterisk(
    harness, backup_path, empty_settings, tmp_path
):
    CdrHarness(harness.container, tmp_path).import_files(
        format_master_csv(make_cdr(1), make_cdr(2, "2025-04-01 10:00:00"))
    )
    password = harness.store.secret_store.get_secret(harness.gate.credential)
    create_backup(harness.container, backup_path)

    restore_from_file(backup_path, empty_settings)

    with (
        run_embedded_asterisk(tmp_path / "asterisk") as asterisk,
        open_container(add_asterisk_settings(asterisk, empty_settings)) as restored_container,
        run_pbx_worker(restored_container),
        closing(SipPhone(asterisk.sip_port, "1001", password)) as gate,
    ):
        assert restored_container.nodes.wait_until_live(harness.head, 60)
        assert gate.register() == 200
        calls_query = "SELECT * FROM calls ORDER BY id"
        assert (
            restored_container.database.fetch_all(calls_query)
            == harness.container.database.fetch_all(calls_query)
            != []
        )


def test_backup_during_writes_is_consistent_snapshot(harness, backup_path, empty_settings):
    stop_event = threading.Event()

    def write_until_stopped():
        while not stop_event.is_set():
            harness.update_entity(harness.gate, location=f"at change {harness.head + 1}")

    harness.update_entity(harness.gate, location="at change 3")
    writer = threading.Thread(target=write_until_stopped)
    writer.start()
    try:
        manifest = create_backup(harness.container, backup_path)
    finally:
        stop_event.set()
        writer.join()
    restore_from_file(backup_path, empty_settings)

    with open_container(empty_settings) as restored_container:
        assert StoreHarness(restored_container).head == manifest.changes < harness.head
        assert StoreHarness(restored_container).gate.location == f"at change {manifest.changes}"


def test_backup_and_restore_do_not_overwrite(harness, settings, backup_path, empty_settings):
    create_backup(harness.container, backup_path)
    harness.update_entity(harness.gate, name="East Gate")
    empty_settings.data.mkdir()
    (empty_settings.data / KEY_FILE).write_text("another store's key")

    with pytest.raises(ConflictError, match="already a store"):
        restore_from_file(backup_path, settings)
    with pytest.raises(UnavailableError, match="belongs to another store"):
        restore_from_file(backup_path, empty_settings)
    with pytest.raises(ConflictError, match="--overwrite"):
        create_backup(harness.container, backup_path)
    with pytest.raises(ConflictError, match="cannot be replaced"):
        create_backup(harness.container, settings.data / KEY_FILE, overwrite=True)

    assert harness.gate.name == "East Gate"
    assert (empty_settings.data / KEY_FILE).read_text() == "another store's key"
    assert create_backup(harness.container, backup_path, overwrite=True).changes == 3


def test_backup_without_key_requires_original_key(settings, backup_path, empty_settings):
    key = (settings.data / KEY_FILE).read_bytes()

    assert "Left out: the key" in run_cli(settings, "backup", backup_path, "--no-key").stdout

    assert key.strip() not in backup_path.read_bytes()
    with pytest.raises(UnavailableError, match="is missing"):
        restore_from_file(backup_path, empty_settings)
    assert is_uninitialized(empty_settings)
    restore_from_file(backup_path, empty_settings.model_copy(update={"data": settings.data}))
    assert execute_sql(empty_settings, "SELECT count(*) FROM identity") == [(1,)]


def test_restore_succeeds_after_failed_start_on_empty_database(
    container, backup_path, empty_settings
):
    execute_sql(empty_settings, "CREATE TABLE someone_elses (n integer)")
    with pytest.raises(UnavailableError, match="no store"), open_container(empty_settings):
        pass
    create_backup(container, backup_path)

    restore_from_file(backup_path, empty_settings)

    with open_container(empty_settings) as restored_container:
        assert restored_container.state.digest == container.state.digest
    assert execute_sql(empty_settings, "SELECT * FROM someone_elses") == []


def test_truncation_or_bit_flip_is_detected_or_harmless(container, backup_path):
    def read_contents():
        with open_backup(backup_path) as backup:
            return backup.manifest, backup.key, backup.archive.read(DUMP_FILE)

    create_backup(container, backup_path)
    original_bytes, expected = backup_path.read_bytes(), read_contents()
    offsets = [
        *range(len(original_bytes) - 300, len(original_bytes)),
        *random.Random(1).sample(range(len(original_bytes)), 99),
    ]

    for offset in [*range(60), *offsets]:
        backup_path.write_bytes(original_bytes[:offset])
        with pytest.raises(InvalidInputError, match="damaged"):
            read_contents()
        backup_path.write_bytes(
            original_bytes[:offset]
            + bytes([original_bytes[offset] ^ 8])
            + original_bytes[offset + 1 :]
        )
        with suppress(InvalidInputError):
            assert read_contents() == expected


@pytest.mark.parametrize(
    ("member", "transform", "message"),
    [
        (DUMP_FILE, lambda dump: dump[:-200], "pg_restore failed"),
        (
            MANIFEST_FILE,
            lambda text: json.dumps(json.loads(text) | {"migrations": ["9999"]}),
            "newer",
        ),
    ],
)
def test_failed_restore_leaves_no_tables_or_key(
    container, backup_path, empty_settings, member, transform, message
):
    create_backup(container, backup_path)
    rewrite_archive_member(backup_path, member, transform)

    with pytest.raises(SwitchbookError, match=message):
        restore_from_file(backup_path, empty_settings)

    assert is_uninitialized(empty_settings)


def test_failed_backup_preserves_previous_file(container, databases, backup_path, empty_settings):
    create_backup(container, backup_path)
    previous_bytes = backup_path.read_bytes()
    restore_from_file(
        backup_path, owner_settings := assign_new_owner(databases, empty_settings, "limited")
    )
    execute_sql(empty_settings, "CREATE TABLE unreadable ()")

    with (
        open_container(owner_settings) as restored_container,
        pytest.raises(UnavailableError, match="pg_dump failed"),
    ):
        create_backup(restored_container, backup_path, overwrite=True)

    assert [path.read_bytes() for path in backup_path.parent.iterdir() if path.is_file()] == [
        previous_bytes
    ]


def test_database_password_is_not_in_command_arguments(
    container, databases, backup_path, empty_settings, monkeypatch
):
    commands, original_popen = [], subprocess.Popen

    def record_popen(command, **options):
        commands.append((" ".join(map(str, command)), options["env"].get("PGPASSWORD")))
        return original_popen(command, **options)

    create_backup(container, backup_path)
    monkeypatch.setattr(subprocess, "Popen", record_popen)
    restore_from_file(
        backup_path, owner_settings := assign_new_owner(databases, empty_settings, "keeper")
    )
    with open_container(owner_settings) as restored_container:
        create_backup(restored_container, backup_path, overwrite=True)

    assert [("zq" in line, password) for line, password in commands] == [(False, "zq")] * 2
