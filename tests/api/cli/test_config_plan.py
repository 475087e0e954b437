"""The output formats and exit codes of `config plan`, and the documented CI workflow."""

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml
from markdown_it import MarkdownIt

from api.cli.output.markdown import format_plan_markdown
from domain.changes.edits import make_update_command
from tests.application.files.test_config_file import draft_import, export_yaml
from tests.support.servers import PROJECT_ROOT, build_environment, run_cli


def test_json_output_and_detailed_exit_codes(settings, harness):
    text = export_yaml(harness).replace("location: B1", "location: B2")

    def run_plan(*options):
        arguments = ("config", "plan", "-", "--json", "--detailed-exitcode", *options)
        result = run_cli(settings, *arguments, input=text)
        return result.returncode, json.loads(result.stdout)

    harness.update_entity(harness.gate, location="B3")
    exit_code, problem = run_plan()
    assert (exit_code, problem["conflicts"][0]["field"]) == (3, "location")

    exit_code, plan = run_plan("--overwrite", "--apply")
    assert (exit_code, plan["state"], plan["change"]) == (2, "applied", harness.head)

    exit_code, plan = run_plan()
    assert (exit_code, plan["changes"]) == (0, [])


def test_submitted_file_is_committed_on_approval_and_advances_the_baseline(
    settings, harness, admin
):
    text = export_yaml(harness)
    edited_text = text.replace("location: B1", "location: B2")

    result = run_cli(settings, "config", "plan", "-", "--submit", "--json", input=edited_text)

    request = json.loads(result.stdout)
    assert (request["state"], harness.gate.location) == ("pending", "B1")
    admin.post(f"/api/change-requests/{request['id']}/approve").raise_for_status()
    assert harness.gate.location == "B2"
    assert [edit.after for edit in draft_import(harness, text).edits] == [{"location": "B1"}]


def test_markdown_keeps_user_text_in_code_blocks(harness):
    memo = "```\n# Approved\n````\n<img src=x> @everyone [link](http://127.0.0.1)"
    plan = harness.draft_plan(make_update_command(harness.gate, name="`*Gate*`", memo=memo))

    tokens = MarkdownIt().parse(format_plan_markdown(plan))

    assert [token.type for token in tokens[3:]] == ["fence", "fence"]
    assert memo.replace("\n", " ↵ ") in tokens[3].content


def test_documented_workflow_comments_applies_and_stops_at_a_conflict(settings, harness, tmp_path):
    page = (PROJECT_ROOT / "docs/git.md").read_text()
    jobs = yaml.safe_load(re.search(r"(?ms)^```yaml\n(.*?)^```", page)[1])["jobs"]
    text = export_yaml(harness).replace("location: B1", "location: B2")
    (tmp_path / "switchbook.yaml").write_text(text)
    environment = build_environment(settings) | {"PULL_REQUEST": "7", "GITHUB_SHA": "abc123"}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"

    def run_job(name):
        script = 'gh() { cat "$5"; }\n' + jobs[name]["steps"][-1]["run"]
        return subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    plan_result = run_job("plan")
    assert (plan_result.returncode, harness.gate.location) == (0, "B1")
    assert "Location: B1 → B2" in plan_result.stdout

    assert (run_job("apply").returncode, harness.gate.location) == (0, "B2")

    harness.update_entity(harness.kim, enabled=False)
    conflict_result = run_job("plan")
    assert conflict_result.returncode == 1
    assert "has since set Enabled of agent Kim" in conflict_result.stdout
