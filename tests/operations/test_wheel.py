"""The wheel, installed outside the checkout, using the test environment's dependencies."""

import re
import sys
import sysconfig
import venv
import zipfile
from configparser import ConfigParser
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from api.settings import EnvironmentSettings
from tests.support.demo_process import run_demo
from tests.support.fake_gemini import run_fake_gemini
from tests.support.servers import PROJECT_ROOT, build_environment, wait_until

PACKAGES = ("api", "application", "assistant", "domain", "migrations", "projections", "store")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = str(tmp_path_factory.mktemp("dist"))
    (path,) = WheelBuilder(str(PROJECT_ROOT)).build(directory=directory, versions=["standard"])
    with zipfile.ZipFile(path) as archive:
        yield archive


@pytest.fixture
def installed_command(wheel, tmp_path):
    """Install the wheel in a new virtual environment, and return its entry point command."""
    venv_directory = tmp_path / "environment"
    venv.create(venv_directory, symlinks=True)
    (site_packages,) = venv_directory.glob("lib/*/site-packages")
    wheel.extractall(site_packages)
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    entry_points = ConfigParser()
    entry_points.read(site_packages.glob("switchbook-*.dist-info/entry_points.txt"))
    module, function = entry_points["console_scripts"]["switchbook"].split(":")
    location_check = f"assert m.__file__.startswith({str(venv_directory)!r})"
    script = f"import {module} as m; {location_check}; m.{function}()"
    return [venv_directory / "bin/python", "-c", script]


def test_wheel_contains_exactly_package_files(wheel):
    source_files = {
        str(path.relative_to(PROJECT_ROOT))
        for package in PACKAGES
        for path in (PROJECT_ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }

    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == source_files


@pytest.fixture
def gemini():
    with run_fake_gemini() as fake_gemini:
        yield fake_gemini


def test_installed_wheel_runs_demo_with_templates_and_prompt(installed_command, gemini, tmp_path):
    environment = build_environment(
        gemini.configure_settings(EnvironmentSettings(data=tmp_path / "data"))
    )
    del environment["PYTHONPATH"]
    environment["PATH"] += f":{Path(sys.prefix, 'bin')}"  # Programs fetched by `make`.
    gemini.set_script("Hello from the stand-in.")

    with run_demo(environment, installed_command, tmp_path) as (admin, _):
        page = admin.get("/devices", headers={"Accept-Language": "ko"}).raise_for_status().text
        conversations_path = "/api/assistant/conversations"
        conversation_id = admin.post(conversations_path, json={}).json()["id"]
        response = admin.post(
            f"{conversations_path}/{conversation_id}/messages", json={"text": "/assistant Hello"}
        )

        assert 'lang="ko"' in page
        assert admin.get(re.search(r'/static/[^"]+css', page)[0]).is_success
        assert response.json()["reply"] == "Hello from the stand-in."
        wait_until(lambda: admin.get("/api/changes/2").json()["live"], 60)
