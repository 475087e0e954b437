"""Checksums of applied migrations, in the database and in backups."""

import json
from datetime import UTC, datetime
from zipfile import ZipFile

import pytest

from domain.errors import UnavailableError
from migrations.schema import compute_script_checksums, read_recorded_checksums
from store.backup.archive import CHECKSUMS_FILE, open_backup
from store.backup.restore import restore_backup
from store.backup.save import save_backup
from store.database import Database, open_connection, parse_database_url

# Append a migration when it is released. Never change a value: add a migration instead.
RELEASED_CHECKSUMS = {
    "0001_log": "7dc3ff263374072466014bd46e4a9673616e6e7231abfeded48fde1bdb47b6ff",
    "0002_sign_ins": "dfd6f158839ca0bffe3e9715f7395ff3709809ea232892211c0450358ab77b36",
    "0003_history": "30f9ebff2c234f99331a967decf349a016278f16acc6fec6fd43999d308713ff",
    "0004_pbx": "310355a08f58cdf8a29c834a1326612b4223af21d393f8110022e02c91e30cb9",
    "0005_calls": "2a1890bf8272683045a4e00e1a9c389530243ed4c3cf4f7a66b6c270632e77e2",
    "0006_assistant": "cef3d0fe5587b20c67ca1e903751a4c7fa707e73adca9e59989fbba529de6209",
    "0007_operations": "d54fdb4dd29ae6f358002a91d38cba91656569cbcf9193a62120b3e6864f3196",
    "0008_recordings": "fda38fbdb22c955d406ecf0cde4044d9300530c0ac3f79c40df572c454492710",
}


def execute_sql(database_url, statement):
    with open_connection(parse_database_url(database_url)) as connection:
        connection.execute(statement)


def read_checksums(database_url):
    with open_connection(parse_database_url(database_url)) as connection:
        return read_recorded_checksums(connection)


@pytest.fixture
def backup_path(container, tmp_path):
    path, now = tmp_path / "store.backup", datetime.now(UTC)
    save_backup(
        container.database, container.settings.data, path, now, with_key=True, overwrite=False
    )
    return path


@pytest.mark.parametrize("name", RELEASED_CHECKSUMS)
def test_released_migration_is_unchanged(name):
    assert compute_script_checksums()[name] == RELEASED_CHECKSUMS[name]


def test_migrate_records_every_checksum(databases):
    assert read_checksums(databases.create()) == compute_script_checksums()


def test_migrate_backfills_missing_checksums(databases):
    database_url = databases.create()
    execute_sql(database_url, "DROP TABLE migration_checksums")

    Database(database_url).close()

    assert read_checksums(database_url) == compute_script_checksums()


def test_migrate_rejects_checksum_mismatch(databases):
    database_url = databases.create()
    execute_sql(database_url, "UPDATE migration_checksums SET sha256 = 'bad' WHERE name ~ '^0003'")

    with pytest.raises(UnavailableError, match="0003_history was applied with checksum bad"):
        Database(database_url)

    assert read_checksums(database_url)["0003_history"] == "bad"


def test_backup_with_checksum_mismatch_is_rejected_before_restore(backup_path, tmp_path):
    edited_path = tmp_path / "edited.backup"
    with ZipFile(backup_path) as original, ZipFile(edited_path, "w") as edited:
        checksums = json.loads(original.read(CHECKSUMS_FILE))
        edited.writestr(CHECKSUMS_FILE, json.dumps(checksums | {"0005_calls": "bad"}))
        for name in set(original.namelist()) - {CHECKSUMS_FILE}:
            edited.writestr(name, original.read(name))

    assert checksums == compute_script_checksums()
    with pytest.raises(UnavailableError, match="0005_calls was applied"), open_backup(edited_path):
        pass


def test_restore_replaces_empty_schema_with_backfilled_checksums(backup_path, databases, tmp_path):
    database_url = databases.create()
    execute_sql(database_url, "DROP TABLE migration_checksums")
    Database(database_url).close()

    with open_backup(backup_path) as backup:
        restore_backup(backup, database_url, tmp_path / "restored")

    assert read_checksums(database_url) == compute_script_checksums()
