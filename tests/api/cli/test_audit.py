import json
import shlex
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from api.cli import create_cli
from api.settings import EnvironmentSettings
from domain.changes.change import ChangeSource
from domain.changes.edits import make_update_command
from domain.errors import InvalidInputError
from tests.support.servers import build_environment, run_cli


@pytest.fixture
def invoke_cli(settings):
    """Return a function that runs a command in-process and returns its output."""
    cli = create_cli()

    def invoke_command(line, status=0):
        env = build_environment(settings)
        result = CliRunner().invoke(cli, shlex.split(line), env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke_command


def test_offline_verify_exits_0_only_for_intact_export(invoke_cli, tmp_path):
    log_path, key_path, checkpoint_path = (
        tmp_path / name for name in ("log.jsonl", "key.pem", "head.json")
    )
    for line in (f"export {log_path}", f"public-key {key_path}", f"checkpoint {checkpoint_path}"):
        invoke_cli(f"audit {line}")
    storeless_settings = EnvironmentSettings(data=tmp_path / "nothing")
    verify_arguments = (
        "audit",
        "verify",
        log_path,
        "--public-key",
        key_path,
        "--checkpoint",
        checkpoint_path,
    )

    intact_result = run_cli(storeless_settings, *verify_arguments)
    log_path.write_bytes(log_path.read_bytes().replace(b'"B1"', b'"B2"'))
    tampered_result = run_cli(storeless_settings, *verify_arguments)

    assert (intact_result.returncode, intact_result.stdout) == (
        0,
        "The log is whole: 2 changes, 8 events.\n",
    )
    assert (tampered_result.returncode, "Change 2: its event" in tampered_result.stdout) == (
        1,
        True,
    )
    assert not storeless_settings.data.exists()
    with pytest.raises(InvalidInputError, match="not a checkpoint"):
        invoke_cli(f"audit verify --checkpoint {key_path}")
    with pytest.raises(FileExistsError):
        invoke_cli(f"audit checkpoint {checkpoint_path}")


def test_verify_and_rebuild_work_on_corrupt_store(invoke_cli, container):
    invoke_cli("audit rebuild")
    container.database.fetch_all("UPDATE snapshot SET state = 'x'")

    assert "the table snapshot" in invoke_cli("audit verify", status=1)
    assert invoke_cli("audit rebuild") == "Rebuilt from 2 changes.\n"
    assert json.loads(invoke_cli("audit verify --json"))["whole"]

    container.database.fetch_all("ALTER TABLE switchbook_events DISABLE TRIGGER ALL")
    container.database.fetch_all(
        "UPDATE switchbook_events SET state = 'x' WHERE notification_id = 4"
    )
    assert "Change 2: its event" in invoke_cli("audit verify", status=1)


def test_undo_reports_conflict_and_supports_skip_and_restore(invoke_cli, harness):
    harness.update_entity(harness.gate, name="East Gate", location="B2")
    harness.update_entity(harness.gate, location="B3")

    assert "Change 4 has since set Location" in invoke_cli("undo 3", status=1)
    assert "Nothing has changed yet" in invoke_cli("undo --object 1001 --risk 1")
    invoke_cli("undo 3 --skip-conflicts --confirm 'revert change 3'")
    assert (harness.gate.name, harness.gate.location) == ("Gate", "B3")
    invoke_cli("undo --to 2 --confirm 'revert 3 changes'")
    assert (harness.gate.name, harness.gate.location) == ("Gate", "B1")
    with pytest.raises(InvalidInputError, match="Give one of these"):
        invoke_cli("undo 3 --to 2")


def test_history_commands_print_trace_blame_and_past_state(invoke_cli, harness):
    source = ChangeSource(kind="assistant", model="small", request="move it\nBy: someone else")
    plan = harness.draft_plan(make_update_command(harness.gate, location="B2"), source=source)
    harness.apply_plan(plan, trial_duration=timedelta(hours=1))
    harness.delete_entity(harness.gate)

    trace = invoke_cli("audit show 3")

    assert 'Request: "move it\\nBy: someone else"' in trace
    assert "Location: B1 → B2  [superseded by 4]" in trace
    assert invoke_cli("audit changes --model small").split()[0] == "3"
    assert json.loads(invoke_cli("audit changes --object gate --json"))["total"] == 3
    assert f"{plan.id}" in invoke_cli("audit plans --state applied")
    blame_lines = invoke_cli("audit blame 1001 --as-of 3").splitlines()
    assert [line.split()[0] for line in blame_lines if "Location: B2" in line] == ["3"]
    assert "Location: B1" in invoke_cli("history show 2 Gate")
    assert "1001" in invoke_cli("history list 2 devices")
    assert "Support" in invoke_cli("history route 2 1001 0")
    assert "Location: B1 → B2" in invoke_cli("history diff 2 3")
    invoke_cli("trial keep 3")
    assert "kept" in invoke_cli("trial list")
