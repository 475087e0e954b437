"""Initialization, key checks and migrations at startup."""

import stat
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import pytest
from psycopg.conninfo import make_conninfo

from api.container import open_container
from api.settings import EnvironmentSettings
from domain.errors import InvalidInputError, UnavailableError
from store.database import Database
from store.keys import KEY_FILE
from tests.support.servers import run_cli
from tests.support.store_harness import PASSWORD, StoreHarness


def get_startup_error(settings, **options):
    with pytest.raises(UnavailableError) as raised, open_container(settings, **options):
        pass
    return str(raised.value)


def get_file_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_init_creates_store_once_and_names_key_file(databases, tmp_path):
    settings = EnvironmentSettings(data=tmp_path / "data", database_url=databases.create())
    command_line = "init --admin alex --password-stdin --time-zone Asia/Seoul --country KR"

    first_result, second_result = (
        run_cli(settings, *command_line.split(), input=PASSWORD) for _ in range(2)
    )

    assert f"Keep a copy of {settings.data / KEY_FILE}" in first_result.stdout
    assert (first_result.returncode, second_result.returncode, second_result.stdout) == (0, 1, "")
    with open_container(settings) as container:
        assert StoreHarness(container).sign_in("alex").head == 1


def test_server_without_key_exits_and_creates_no_key(settings):
    (settings.data / KEY_FILE).unlink()

    result = run_cli(settings, "serve", "--port", "0")

    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"The key {settings.data / KEY_FILE} is missing.")
    assert "is missing" in get_startup_error(settings, initialize=True)
    assert list(settings.data.iterdir()) == []


@pytest.mark.parametrize("content", ["", "ab" * 32])
def test_wrong_key_is_rejected_and_unmodified(settings, content):
    (settings.data / KEY_FILE).write_text(content)

    assert "belongs to another store" in get_startup_error(settings)
    assert "belongs to another store" in get_startup_error(settings, initialize=True)
    assert (settings.data / KEY_FILE).read_text() == content


def test_new_store_gets_private_nonempty_key(databases, tmp_path):
    settings = EnvironmentSettings(data=tmp_path / "data", database_url=databases.create())
    (tmp_path / KEY_FILE).touch()

    assert "too short" in get_startup_error(
        settings.model_copy(update={"data": tmp_path}), initialize=True
    )
    with open_container(settings, initialize=True):
        assert (get_file_mode(settings.data), get_file_mode(settings.data / KEY_FILE)) == (
            0o700,
            0o600,
        )


def test_world_readable_key_is_made_private(settings):
    (settings.data / KEY_FILE).chmod(0o644)

    with open_container(settings):
        assert get_file_mode(settings.data / KEY_FILE) == 0o600


def test_concurrent_starts_migrate_once(databases):
    url = databases.create(template="template0")

    with ThreadPoolExecutor(6) as pool:
        connections = list(pool.map(Database, [url] * 6))

    applied_migrations = [
        row["name"] + ".sql" for row in connections[0].fetch_all("SELECT name FROM migrations")
    ]
    assert sorted(applied_migrations) == sorted(
        path.name for path in (files("migrations") / "sql").iterdir()
    )
    for database in connections:
        database.close()


def test_store_from_newer_version_is_rejected(container, settings):
    container.database.fetch_all("INSERT INTO migrations VALUES ('9999_future')")

    assert "newer Switchbook" in get_startup_error(settings)


def test_database_of_other_owner_is_rejected_with_advice(databases):
    url = databases.create(template="template0")
    databases.execute("CREATE ROLE guest LOGIN")

    with pytest.raises(UnavailableError, match="a database that it owns"):
        Database(make_conninfo(url, user="guest", options="-c search_path=pg_catalog"))


def test_malformed_url_error_omits_password():
    with pytest.raises(InvalidInputError) as raised:
        Database("postgresql://switchbook:100%private@127.0.0.1:9/switchbook")

    assert "private" not in str(raised.value)
