"""Documented commands run against the demo store, and the reference is complete."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from api.cli import create_cli
from api.container import open_container
from api.demo.call_generator import seed_demo_calls
from api.demo.seeding import seed_demo_store
from api.settings import EnvironmentSettings
from tests.support.servers import PROJECT_ROOT, build_environment, serve_in_thread

PAGE_PATHS = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
REFERENCE_TEXT = (PROJECT_ROOT / "docs/reference.md").read_text()


def extract_shell_script(page):
    return "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text()))


@pytest.fixture(scope="module")
def demo_store(databases, tmp_path_factory):
    settings = EnvironmentSettings(
        data=tmp_path_factory.mktemp("data"), database_url=databases.create()
    )
    with open_container(settings, initialize=True) as container:
        seed_demo_store(container)
        seed_demo_calls(container)
    return settings


@pytest.mark.parametrize(
    "page", [*filter(extract_shell_script, PAGE_PATHS)], ids=lambda page: page.name
)
def test_documented_commands_succeed(page, demo_store, databases, tmp_path):
    url = databases.copy(demo_store.database_url.get_secret_value())
    settings = EnvironmentSettings(data=demo_store.data, database_url=url)
    environment = build_environment(settings)
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"

    with open_container(settings) as container, serve_in_thread(container) as address:
        result = subprocess.run(
            ["bash", "-euxo", "pipefail", "-c", extract_shell_script(page)],
            cwd=tmp_path,
            env=environment | {"URL": address},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]


def test_reference_lists_every_setting_and_command():
    settings = [f"{name.upper()}`" for name in EnvironmentSettings.model_fields]
    commands = [f"`{name}`" for name in get_command(create_cli()).commands]

    assert [name for name in settings + commands if name not in REFERENCE_TEXT] == []


def test_relative_links_resolve():
    links = [
        page.parent / target
        for page in PAGE_PATHS
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]

    assert len(links) > len(PAGE_PATHS)
    assert [link for link in links if not link.exists()] == []
