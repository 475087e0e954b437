"""CDR import through the CLI and the HTTP API."""

import csv
import gzip
import json
import os
import subprocess
from contextlib import closing

from tests.support.call_records import CLASSIC_COLUMNS, CdrHarness, format_master_csv, make_cdr
from tests.support.servers import (
    SWITCHBOOK_COMMAND,
    build_environment,
    create_session_client,
    run_cli,
    wait_until,
)
from tests.support.store_harness import HOST_ACTOR

THREE_ROW_CSV = format_master_csv(
    make_cdr(1), make_cdr(2, start="0000-00-00 00:00:00"), make_cdr(3)
)
EXPECTED_COUNTS = {"rows": 3, "imported": 2, "duplicates": 0, "rejected": 1, "calls": 2}


def test_cli_imports_lists_reconciles_and_rolls_back(settings, container, tmp_path):
    file, rejects_path = (
        CdrHarness(container, tmp_path).write_file(THREE_ROW_CSV),
        tmp_path / "rejects.csv",
    )

    import_result = run_cli(
        settings, "cdr", "import", file, "--pbx", "old", "--json", "--rejects", rejects_path
    )

    assert json.loads(import_result.stdout).items() >= EXPECTED_COUNTS.items()
    [rejected_row] = csv.DictReader(rejects_path.read_text("utf-8-sig").splitlines())
    assert rejected_row["line"] == "2" and "0000-00-00" in rejected_row["reason"]
    assert "done" in run_cli(settings, "cdr", "imports").stdout
    container.database.fetch_all("DELETE FROM legs WHERE sequence = 1")
    reconcile_result = run_cli(settings, "cdr", "reconcile")
    assert (reconcile_result.returncode, "2 ≠ 1" in reconcile_result.stdout) == (1, True)
    assert "Rows removed: 1" in run_cli(settings, "cdr", "rollback", 1).stdout


def test_reconcile_reports_rejected_rows_and_fails_on_empty_input(settings, container, tmp_path):
    cdr_harness = CdrHarness(container, tmp_path)
    cdr_harness.import_files(THREE_ROW_CSV)

    def run_reconcile(content, *options):
        return run_cli(
            settings, "cdr", "reconcile", cdr_harness.write_file(content), "--pbx", "old", *options
        )

    assert "1 row cannot be read" in run_reconcile(THREE_ROW_CSV).stdout
    assert json.loads(run_reconcile(THREE_ROW_CSV, "--json").stdout)["rejected"] == 1
    for content in ("", format_master_csv(make_cdr(2, start="0000-00-00 00:00:00"))):
        failed_result = run_reconcile(content)
        assert (failed_result.returncode, "No row can be read" in failed_result.stderr) == (1, True)
    unknown_pbx_result = run_cli(settings, "cdr", "reconcile", "--pbx", "odl")
    assert (
        unknown_pbx_result.returncode,
        "Nothing was imported from odl" in unknown_pbx_result.stderr,
    ) == (1, True)


def test_unknown_time_zone_prompts_on_tty_and_fails_otherwise(settings, tmp_path):
    (file := tmp_path / "Master.csv").write_text(
        format_master_csv(make_cdr(), columns=CLASSIC_COLUMNS)
    )
    arguments = ["cdr", "import", str(file), "--pbx", "old", "--json"]

    failed_result = run_cli(settings, *arguments)
    master_fd, slave_fd = os.openpty()
    os.write(master_fd, b"Asia/Kolkata\n")
    interactive_output = subprocess.check_output(
        [*SWITCHBOOK_COMMAND, *arguments], stdin=slave_fd, env=build_environment(settings)
    )
    os.close(master_fd), os.close(slave_fd)

    assert (
        failed_result.returncode,
        failed_result.stdout,
        "--time-zone" in failed_result.stderr,
    ) == (1, "", True)
    assert json.loads(interactive_output)["files"][0]["time_zone"] == "Asia/Kolkata"


def test_rerun_after_sigkill_matches_clean_import(settings, container, tmp_path):
    cdr_harness = CdrHarness(container, tmp_path)
    content = format_master_csv(
        make_cdr(1, "2025-01-15 09:00:00"), make_cdr(2, "2025-03-15 09:00:00")
    )
    cdr_harness.import_files(content)
    expected_tables = cdr_harness.dump_tables()
    cdr_harness.truncate_tables()
    command = [
        *SWITCHBOOK_COMMAND,
        "cdr",
        "import",
        cdr_harness.write_file(content),
        "--pbx",
        "old",
    ]

    with container.database.transaction() as lock_connection:
        lock_connection.execute("LOCK calls_2025_03")
        with subprocess.Popen(command, env=build_environment(settings)) as process:
            wait_until(lambda: container.database.fetch_all("SELECT id FROM calls_2025_01"), 120)
            process.kill()
    wait_until(lambda: cdr_harness.imports.list_imports(HOST_ACTOR)[0].state == "interrupted")

    assert cdr_harness.import_files(content).imported == 2
    assert cdr_harness.dump_tables() == expected_tables
    assert [cdr_import.state for cdr_import in cdr_harness.imports.list_imports(HOST_ACTOR)] == [
        "done"
    ]


def test_upload_is_counted_in_site_time_zone_until_rollback(admin):
    content = format_master_csv(make_cdr(at="2025-03-02 16:30:00", zone="UTC"))

    def get_daily_counts():
        stats = admin.get("/api/calls/stats?since=2025-03-01&until=2025-03-05&by=day").json()
        return {day["key"]: day["calls"] for day in stats["items"] if day["calls"]}

    report = admin.post("/api/cdr/imports?pbx=old", content=gzip.compress(content.encode())).json()

    assert get_daily_counts() == {"2025-03-03": 1}
    assert admin.get("/api/cdr/imports").json()["items"][0]["report"] == report
    assert admin.get("/api/cdr/reconcile").json()["items"][0]["matches"]
    assert admin.get("/api/changes?source=import").json()["total"] == 1
    assert admin.post(f"/api/cdr/imports/{report['id']}/rollback").json()["calls"] == 1
    assert get_daily_counts() == {}
    assert admin.post("/api/cdr/imports/99/rollback").status_code == 404


def test_upload_requires_admin_and_names_missing_parameters(admin, address, harness):
    def upload_cdrs(client, content, **query):
        return client.post("/api/cdr/imports", params={"pbx": "old", **query}, content=content)

    with closing(create_session_client(address, harness.create_account("operator"))) as operator:
        assert upload_cdrs(operator, THREE_ROW_CSV).status_code == 403
    unknown_format_csv = "a,b,c\n2025-03-03 09:00:00,101,102\n"
    mapping = json.dumps({"start": "a", "caller": "b", "dialled": "c"})

    assert upload_cdrs(admin, unknown_format_csv).json()["errors"][0]["field"] == "mapping"
    assert (
        upload_cdrs(admin, unknown_format_csv, mapping=mapping).json()["errors"][0]["field"]
        == "time_zone"
    )
    assert (
        upload_cdrs(admin, unknown_format_csv, mapping=mapping, time_zone="UTC").json()["imported"]
        == 1
    )
