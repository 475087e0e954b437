"""Shared fixtures: one PostgreSQL cluster per test process, and one database per test."""

import gc
import os
import shutil
from contextlib import closing
from itertools import count

import psycopg
import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from pwdlib import PasswordHash
from pwdlib.hashers.argon2 import Argon2Hasher

from api.container import open_container
from api.settings import EnvironmentSettings
from store.database import Database
from store.embedded_postgres import run_embedded_postgres
from store.executables import find_program
from store.keys import KEY_FILE
from tests.support.servers import create_session_client, serve_in_thread
from tests.support.store_harness import OffsetClock, StoreHarness, seed_store

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
hypothesis_settings.load_profile("seeded")

for _name in [name for name in os.environ if name.startswith(("SWITCHBOOK_", "GEMINI_"))]:
    del os.environ[_name]
if _node_path := find_program("playwright-node"):  # See scripts/get-program.
    os.environ["PLAYWRIGHT_NODEJS_PATH"] = str(_node_path)
gc.set_threshold(50_000)  # The threshold that the `switchbook` command sets.


@pytest.fixture(scope="session", autouse=True)
def fast_password_hasher():
    """Use Argon2's lowest cost. Subprocesses read the cost from the stored hash."""
    hasher = PasswordHash([Argon2Hasher(time_cost=1, memory_cost=8, parallelism=1)])
    with pytest.MonkeyPatch.context() as patch:
        for module in ("password_hashing", "sessions"):
            patch.setattr(f"store.{module}.get_password_hasher", lambda: hasher)
        yield


def _get_database_name(url):
    return conninfo_to_dict(url)["dbname"]


class DatabaseFactory:
    """Creates migrated databases by copying a template database."""

    def __init__(self, url):
        self.url, self._sequence = url, count()
        self.execute("CREATE DATABASE blank")
        Database(make_conninfo(url, dbname="blank")).close()

    def execute(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement)

    def create(self, template="blank"):
        name = f"test_{next(self._sequence)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return make_conninfo(self.url, dbname=name)

    def copy(self, url):
        return self.create(template=_get_database_name(url))

    def drop(self, url):
        self.execute(f"DROP DATABASE {_get_database_name(url)} WITH (FORCE)")


@pytest.fixture(scope="session")
def databases(tmp_path_factory):
    with run_embedded_postgres(tmp_path_factory.mktemp("cluster")) as url:
        factory = DatabaseFactory(url)
        # This cluster is never crashed. Tests that crash one start their own.
        factory.execute("ALTER SYSTEM SET fsync = off")
        factory.execute("SELECT pg_reload_conf()")
        yield factory


@pytest.fixture(scope="session")
def create_store(databases, tmp_path_factory):
    """Return a function that copies the `seed_store` store and returns the copy's settings.

    The settings have no PBX and no model API key.
    """

    def build_settings(url, data_directory):
        unreachable_url = "http://127.0.0.1:9"
        return EnvironmentSettings(
            data=data_directory, database_url=url, gemini_base_url=unreachable_url
        )

    template_settings = build_settings(url := databases.create(), tmp_path_factory.mktemp("data"))
    with open_container(template_settings, initialize=True) as container:
        seed_store(container)

    def copy_store():
        data_directory = tmp_path_factory.mktemp("data")
        shutil.copy(template_settings.data / KEY_FILE, data_directory)
        return build_settings(databases.copy(url), data_directory)

    return copy_store


@pytest.fixture
def settings(create_store, databases):
    """Settings of a new store. Override this fixture to add a PBX or the fake model server."""
    store_settings = create_store()
    yield store_settings
    databases.drop(store_settings.database_url.get_secret_value())


@pytest.fixture
def clock():
    return OffsetClock()


@pytest.fixture
def container(settings, clock):
    with open_container(settings, clock=clock) as store_container:
        yield store_container


@pytest.fixture
def harness(container):
    return StoreHarness(container)


@pytest.fixture
def address(container):
    with serve_in_thread(container) as server_address:
        yield server_address


@pytest.fixture
def admin(address):
    """An HTTP client with an admin session."""
    with closing(create_session_client(address)) as client:
        yield client
