"""PBX administration: the HTTP API, the `pbx` commands and the embedded Asterisk."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from api.demo.runner import add_asterisk_settings
from domain.errors import InvalidInputError, UnavailableError
from projections.asterisk.ami import AmiClient, make_astdb_write_action
from projections.asterisk.embedded import run_embedded_asterisk
from projections.asterisk.node_lease import register_node
from projections.asterisk.requirements import check_asterisk
from tests.support.servers import (
    PROJECT_ROOT,
    SWITCHBOOK_COMMAND,
    build_environment,
    run_cli,
    wait_until,
)


def set_recording(admin, harness, is_enabled):
    group = harness.north
    return admin.patch(
        f"/api/groups/{group.id}?wait=live",
        json={"recording": is_enabled},
        headers={"If-Match": f'"{group.revision}"'},
    ).raise_for_status()


def test_api_reports_nodes_phones_and_live_time(harness, asterisk_harness, admin):
    gate = asterisk_harness.create_phone(harness.gate)
    asterisk_harness.create_phone(harness.kim)
    set_recording(admin, harness, False)

    wait_until(lambda: admin.get("/api/pbx").json()["registered"] == ["1001", "2001"])
    (node,) = admin.get("/api/pbx").json()["nodes"]
    assert (node["connected"], node["live_change"], node["lag"]) == (True, harness.head, 0)
    page = admin.get("/api/pbx/phones?limit=1").json()
    assert (page["total"], page["items"][0]["address"]) == (2, f"127.0.0.1:{gate.port}")
    assert admin.get(f"/api/pbx/phones?after={page['next']}").json()["items"][0]["kind"] == "agent"
    first, last = (admin.get(f"/api/pbx/changes/{number}").json() for number in (1, harness.head))
    assert first["live"] and last["live"] and first["live_at"] < last["live_at"]

    gate.register(expires=0)
    wait_until(lambda: admin.get("/api/pbx/sites").json()[0]["offline"] == 1)


def test_concurrent_waiters_are_notified_of_live_change(harness, asterisk_harness):
    number = harness.head + 1
    with ThreadPoolExecutor(40) as pool:
        futures = [
            pool.submit(harness.container.nodes.wait_until_live, number, 30) for _ in range(40)
        ]
        harness.update_entity(harness.north, recording=False)

    assert all(future.result() for future in futures)


def test_additional_node_is_awaited_until_forgotten(harness, asterisk_harness, admin, tmp_path):
    with run_embedded_asterisk(tmp_path) as second_asterisk:
        settings = add_asterisk_settings(second_asterisk, harness.container.settings)
        name = f"{settings.node}-2"
        command = [*SWITCHBOOK_COMMAND, "pbx", "follow"]
        with subprocess.Popen(
            command, env=build_environment(settings), stdout=subprocess.PIPE
        ) as follower_process:
            try:
                assert name.encode() in follower_process.stdout.readline()
                set_recording(admin, harness, False)
                assert harness.container.nodes.get_last_live_change() == harness.head
                assert f"Return(q{harness.support.id.hex},0," in second_asterisk.run_command(
                    "dialplan show"
                )
                assert admin.delete(f"/api/pbx/nodes/{name}").status_code == 409
            finally:
                follower_process.terminate()

    change = harness.update_entity(harness.north, recording=True)
    change_status = admin.get(f"/api/pbx/changes/{change.number}").json()
    assert (change_status["live"], change_status["live_at"]) == (False, None)
    status = run_cli(settings, "pbx", "status", "--json")
    (node,) = [node for node in json.loads(status.stdout)["nodes"] if node["name"] == name]
    assert (status.returncode, node["lag"], node["connected"]) == (1, 1, False)
    assert node["lag_seconds"] > 0 and "No follower is running" in node["error"]

    assert admin.delete(f"/api/pbx/nodes/{name}").status_code == 204
    assert admin.get(f"/api/pbx/changes/{change.number}").json()["live_at"]
    assert admin.delete(f"/api/pbx/nodes/{name}").status_code == 404


def test_forget_command_removes_node(harness, settings):
    register_node(harness.container.database, "old", has_pbx=True)

    result = run_cli(settings, "pbx", "forget", "old")

    assert (result.returncode, result.stdout) == (0, "The node old is forgotten.\n")
    assert (
        harness.container.nodes.list_nodes(harness.store.event_store, harness.store.clock()) == []
    )


def test_check_passes_for_valid_asterisk(asterisk_harness, settings):
    result = run_cli(settings, "pbx", "check")

    assert (result.returncode, "FAIL" in result.stdout) == (0, False), result.stdout


def test_check_reports_fix_for_each_failure(settings, tmp_path):
    with run_embedded_asterisk(tmp_path) as asterisk:
        for name, old, new in [
            ("extensions.conf", "#tryinclude", "#include"),
            ("queues.conf", "#tryinclude", ";#tryinclude"),
            ("pjsip.conf", "#tryinclude switchbook_pjsip.conf", '#include "more/*.conf"'),
            ("cdr.conf", "usegmtime=yes", "usegmtime=no"),
            ("manager.conf", ",agent", ""),
            ("manager.conf", "read=security", "read=call"),
        ]:
            path = asterisk.config_dir / name
            path.write_text(path.read_text().replace(old, new))
        (asterisk.config_dir / "more").mkdir()
        (asterisk.config_dir / "more/a.conf").write_text("#tryinclude switchbook_pjsip.conf ; ours")
        asterisk.run_command("module unload app_read.so"), asterisk.run_command("manager reload")

        result = run_cli(add_asterisk_settings(asterisk, settings), "pbx", "check")

    assert result.returncode == 1
    assert [line.strip() for line in result.stdout.splitlines() if line.startswith(" ")] == [
        "Write #tryinclude: with #include, a missing file stops the module.",
        "End queues.conf with the line: #tryinclude switchbook_queues.conf",
        "In cdr.conf under [csv], set usegmtime=yes",
        "In manager.conf under [switchbook], set write=system,reporting,agent,command",
        "Load these in modules.conf: app_read.so",
        "In manager.conf under [switchbook], set read=security",
    ]


def test_wrong_ami_secret_is_reported_without_disclosure(asterisk):
    url = asterisk.ami_url.replace("switchbook:", "switchbook:wrong")

    *_, last_check = check_asterisk(asterisk.config_dir, url, asterisk.cdr_dir)

    assert "refused the AMI login" in str(last_check.fix) and "wrong" not in str(last_check.fix)


@pytest.mark.parametrize("url", ["127.0.0.1:5038", "ami://127.0.0.1", "ami://a:b@127.0.0.1:x"])
def test_malformed_ami_url_is_refused(url):
    with pytest.raises(InvalidInputError, match="ami://user:secret@host:port"):
        AmiClient(url)


def test_line_break_in_ami_value_is_refused(asterisk_harness):
    with asterisk_harness.open_ami() as ami, pytest.raises(ValueError, match="line break"):
        ami.execute_actions([make_astdb_write_action("a/b", "c\r\n\r\nAction: Ping")])


def test_embedded_asterisk_recovers_from_killed_parent_in_long_path(tmp_path):
    directory = tmp_path / ("deep; [and] long " * 8) / ("깊은 " * 9)
    script = """
import os, pathlib, sys
from projections.asterisk.embedded import run_embedded_asterisk
with run_embedded_asterisk(pathlib.Path(sys.argv[1])) as asterisk:
    asterisk.run_command("database put kept across runs")
    asterisk.stop(), asterisk.start()
    print(asterisk.sip_port, flush=True)
    os._exit(0)
"""
    port = subprocess.check_output([sys.executable, "-c", script, directory], cwd=PROJECT_ROOT)

    with run_embedded_asterisk(directory) as asterisk:
        assert asterisk.sip_port == int(port), "the orphaned process must release its port"
        assert "Value: runs" in asterisk.run_command("database get kept across")
        with (
            pytest.raises(UnavailableError, match="already running"),
            run_embedded_asterisk(directory),
        ):
            pass

    assert asterisk.process.poll() is not None
