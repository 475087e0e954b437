"""The version that pyproject.toml derives from git."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest
from packaging.version import Version

from api.settings import EnvironmentSettings
from tests.support.servers import PROJECT_ROOT, run_cli

FIRST_RELEASE = Version("0.1.0")


def run_git(repository, *arguments):
    identity_options = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(
        ["git", *identity_options, *arguments], cwd=repository, env=environment, check=True
    )


def create_commit(repository):
    run_git(repository, "commit", "--quiet", "--allow-empty", "--message", "Commit")


def compute_version(source_directory):
    command = [sys.executable, "-m", "hatchling", "version"]
    return Version(subprocess.check_output(command, cwd=source_directory, text=True))


@pytest.fixture
def source_directory(tmp_path):
    directory = tmp_path / "source"
    directory.mkdir()
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PROJECT_ROOT / name, directory)
    return directory


@pytest.fixture
def repository(source_directory):
    run_git(source_directory, "init", "--quiet")
    run_git(source_directory, "add", ".")
    create_commit(source_directory)
    create_commit(source_directory)
    return source_directory


def test_each_commit_has_higher_version_than_parent(repository):
    parent_version = compute_version(repository)
    create_commit(repository)
    run_git(repository, "tag", "backup-0.0.1")
    child_version = compute_version(repository)

    assert FIRST_RELEASE < parent_version < Version(child_version.public)


def test_shallow_clone_has_version(repository, tmp_path):
    run_git(tmp_path, "clone", "--quiet", "--depth=1", repository.as_uri(), "shallow")

    assert compute_version(tmp_path / "shallow") > FIRST_RELEASE


def test_source_tree_without_git_has_version(source_directory):
    assert compute_version(source_directory) > FIRST_RELEASE


def test_version_option_and_openapi_report_installed_version(admin):
    result = run_cli(EnvironmentSettings(), "--version")

    assert (result.returncode, result.stdout) == (0, f"switchbook {version('switchbook')}\n")
    assert admin.get("/openapi.json").json()["info"]["version"] == version("switchbook")
