"""The demo in an environment that holds a real installation's settings."""

import shutil
from contextlib import closing

import pytest

from api.container import open_container, open_database_url
from api.demo.isolation import build_demo_settings
from api.demo.seeding import PASSWORD_FILE
from api.settings import EnvironmentSettings
from store.database import open_connection, parse_database_url
from store.keys import KEY_FILE
from tests.support.demo_process import run_demo
from tests.support.servers import build_environment, run_cli
from tests.support.store_harness import seed_store


def query_rows(url, query):
    with open_connection(parse_database_url(url)) as connection:
        return connection.execute(query).fetchall()


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def assert_demo_rejects(data_directory):
    result = run_cli(EnvironmentSettings(data=data_directory), "demo", "--port", "0")

    assert result.returncode == 1
    assert f"{data_directory} holds a real store or other files" in result.stderr


def test_demo_settings_inherit_no_external_resource(monkeypatch, tmp_path):
    resource_names = ["database_url", "ami_url", "cdr_dir", "recordings_dir", "retention_days"]
    resource_names += ["webhook_url", "webhook_secret"]
    for name in [*resource_names, "asterisk_dir", "node", "ai_max_risk"]:
        monkeypatch.setenv(f"SWITCHBOOK_{name.upper()}", "2")
    monkeypatch.setenv("GEMINI_API_KEY", "key")
    monkeypatch.setenv("HOME", str(tmp_path))

    settings = build_demo_settings(EnvironmentSettings())

    assert [name for name in resource_names if getattr(settings, name) is not None] == []
    assert settings.data == tmp_path / ".local/share/switchbook-demo"
    assert settings.asterisk_dir.is_relative_to(settings.data)
    assert (settings.node, settings.ai_max_risk) == ("demo", 2)
    assert settings.gemini_api_key.get_secret_value() == "key"


def test_demo_ignores_configured_database(databases, tmp_path):
    url = databases.create(template="template0")
    environment = build_environment(EnvironmentSettings(data=tmp_path / "data", database_url=url))
    environment["PGHOSTADDR"] = "not-an-address"  # libpq fails to parse it, if it reads it.

    with run_demo(environment) as (admin, _), closing(admin):
        assert admin.get("/api/calls").json()["items"]

    assert query_rows(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


@pytest.mark.parametrize("names", [[KEY_FILE], [KEY_FILE, PASSWORD_FILE], ["notes.txt"]])
def test_demo_leaves_foreign_directory_unmodified(settings, tmp_path, names):
    for name in names:
        shutil.copy(settings.data / KEY_FILE, tmp_path / name)
    original_tree = read_tree(tmp_path)

    assert_demo_rejects(tmp_path)

    assert read_tree(tmp_path) == original_tree


def test_demo_rejects_real_private_cluster_even_with_stale_marker(tmp_path):
    settings = EnvironmentSettings(data=tmp_path / "data")
    with open_container(settings, initialize=True) as container:
        seed_store(container)
        container.database.fetch_all(
            "DROP TABLE migration_checksums"
        )  # Any migration run recreates it.
    original_tree = read_tree(settings.data)

    assert_demo_rejects(settings.data)
    assert read_tree(settings.data) == original_tree

    (settings.data / PASSWORD_FILE).write_text("stale")
    assert_demo_rejects(settings.data)
    with open_database_url(settings) as url:
        query = "SELECT count(*), to_regclass('migration_checksums') AS checksums FROM calls"
        assert query_rows(url, query) == [{"count": 0, "checksums": None}]
    assert not (settings.data / "asterisk").exists()
