"""deploy/switchbook, with its two absolute paths redirected to a temporary directory."""

import os
import re
import shlex
import subprocess

import pytest

from api.settings import EnvironmentSettings
from tests.support.servers import PROJECT_ROOT, SWITCHBOOK_COMMAND, build_environment

SERVICE_VARIABLES = {
    "SWITCHBOOK_DATABASE_URL": "postgresql:///live",
    "SWITCHBOOK_ASTERISK_DIR": "asterisk",
    "SWITCHBOOK_AMI_URL": "ami://live",
    "SWITCHBOOK_CDR_DIR": "cdr",
    "SWITCHBOOK_RECORDINGS_DIR": "monitor",
    "SWITCHBOOK_RETENTION_DAYS": "30",
    "SWITCHBOOK_WEBHOOK_URL": "webhook",
    "PGPASSWORD": "a $ecret & more",
    "SWITCHBOOK_DATA": "live",
    "SWITCHBOOK_LOG_FORMAT": "json",
}


@pytest.fixture
def run_script(tmp_path):
    def write_executable(path, text):
        path.write_text(text)
        path.chmod(0o755)

    def run_script(script, service_variables, program):
        """Run `script` in a shell whose `switchbook` is the wrapper around `program`."""
        bin_directory, env_file = tmp_path / "bin", tmp_path / "switchbook.env"
        bin_directory.mkdir()
        env_file.write_text(
            "".join(f"{name}={shlex.quote(value)}\n" for name, value in service_variables.items())
        )
        wrapper = (PROJECT_ROOT / "deploy/switchbook").read_text()
        for path, replacement in (
            ("/etc/switchbook.env", [str(env_file)]),
            ("/opt/switchbook/bin/switchbook", program),
        ):
            assert wrapper.count(path) == 1
            wrapper = wrapper.replace(path, shlex.join(replacement))
        write_executable(bin_directory / "switchbook", wrapper)
        # The test host has no service user, so the wrapper must not see uid 0.
        write_executable(bin_directory / "id", "#!/bin/sh\necho 999\n")
        environment = {
            name: value
            for name, value in build_environment(EnvironmentSettings()).items()
            if not name.startswith("PG")
        }
        result = subprocess.run(
            ["sh", "-ec", script],
            cwd=tmp_path,
            env=environment | {"PATH": f"{bin_directory}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run_script


@pytest.mark.parametrize(
    ("caller_variables", "inherited_names"),
    [
        ({}, SERVICE_VARIABLES),
        ({"SWITCHBOOK_AMI_URL": "", "SWITCHBOOK_CDR_DIR": "it's $HOME"}, SERVICE_VARIABLES),
        ({"SWITCHBOOK_DATA": "./live/"}, SERVICE_VARIABLES),
        ({"SWITCHBOOK_DATA": "restored"}, ["SWITCHBOOK_LOG_FORMAT"]),
        ({"SWITCHBOOK_DATA": "restored", "SWITCHBOOK_CDR_DIR": "cdr"}, ["SWITCHBOOK_LOG_FORMAT"]),
        ({"SWITCHBOOK_DATABASE_URL": "other"}, ["SWITCHBOOK_DATA", "SWITCHBOOK_LOG_FORMAT"]),
    ],
)
def test_caller_variables_take_precedence(run_script, tmp_path, caller_variables, inherited_names):
    (tmp_path / "live").mkdir()
    assignments = shlex.join(f"{name}={value}" for name, value in caller_variables.items())

    output = run_script(f"env {assignments} switchbook", SERVICE_VARIABLES, ["env"])

    expected = {name: SERVICE_VARIABLES[name] for name in inherited_names} | caller_variables
    assert dict(re.findall(r"(?m)^((?:SWITCHBOOK_|PG)\w+)=(.*)", output)) == expected


def test_documented_restore_drill_verifies_restored_store(run_script, harness, settings, tmp_path):
    manual = (PROJECT_ROOT / "docs/backups.md").read_text()
    drill = re.search(r"(?s)## Restore\n.*?```sh\n(.*?)```", manual)[1]
    service_variables = {
        "SWITCHBOOK_DATA": str(settings.data),
        "SWITCHBOOK_DATABASE_URL": settings.database_url.get_secret_value(),
    }
    backup_head = harness.head
    script = f"""switchbook backup switchbook.backup
        switchbook accounts token after-backup --role auditor
        {drill}"""

    output = run_script(script, service_variables, SWITCHBOOK_COMMAND)

    assert harness.head == backup_head + 1
    assert f"The log is whole: {backup_head} changes" in output
    assert (tmp_path / "restored/postgres/cluster").is_dir()
