"""The main workflow, end to end: draft, apply, verify with a real call, undo and restart."""

import csv
from contextlib import closing
from pathlib import Path

import pytest

from api.demo.runner import add_asterisk_settings
from api.settings import EnvironmentSettings
from projections.asterisk.embedded import run_embedded_asterisk
from tests.stored.installation import INSTALLATION_ARCHIVES, extract_with_private_cluster
from tests.support.asterisk_harness import wait_until_connected
from tests.support.demo_process import run_demo
from tests.support.fake_gemini import make_tool_call, run_fake_gemini
from tests.support.servers import (
    build_environment,
    create_session_client,
    run_cli,
    serve_in_subprocess,
    wait_until,
)
from tests.support.sip_phone import SipPhone


def list_processes_in_directory(directory):
    process_names = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink().is_relative_to(directory):
                process_names.append((process / "comm").read_text().strip())
        except OSError:
            continue
    return process_names


def register_phone(admin, sip_port, kind, number):
    lines = admin.post(f"/api/{kind}/credentials").content.decode("utf-8-sig").splitlines()
    (row,) = (row for row in csv.DictReader(lines) if row["number"] == number)
    phone = SipPhone(sip_port, row["sip_username"], row["sip_password"])
    wait_until(lambda: admin.get("/api/changes/2").json()["live"])
    assert phone.register() == 200
    return closing(phone)


def wait_until_agent_is_free(admin):
    def is_agent_free():
        agents = admin.get("/api/pbx/board").json()["agents"]
        return any(item["number"] == "2001" and item["state"] == "free" for item in agents)

    wait_until(is_agent_free)


def count_recordings_of_call(gate, agent, data_directory):
    """Make a call from `gate` to `agent`, and return the number of new recording files."""
    existing_files = set(data_directory.rglob("*.wav"))
    outgoing_call, incoming_call = gate.dial("0"), agent.wait_for_call()
    incoming_call.answer()
    assert outgoing_call.wait_for_final_status() == 200
    assert "North Gate" in incoming_call.caller_name
    wait_until_connected(outgoing_call, incoming_call)
    outgoing_call.send_audio()
    outgoing_call.hang_up()
    incoming_call.wait_until_ended()
    return len(set(data_directory.rglob("*.wav")) - existing_files)


def test_draft_apply_call_undo_and_restart_demo(tmp_path):
    def count_recordings():
        wait_until_agent_is_free(admin)
        return count_recordings_of_call(gate, agent, tmp_path)

    with run_fake_gemini() as gemini:
        settings = gemini.configure_settings(EnvironmentSettings(data=tmp_path / "data"))
        gemini.set_script(
            make_tool_call("list_groups"),
            lambda request: make_tool_call(
                "propose_update_group", id=request.find_id("North Gate"), recording=False
            ),
            "Please review the plan.",
        )
        with (
            run_demo(build_environment(settings)) as (admin, sip_port),
            register_phone(admin, sip_port, "devices", "1001") as gate,
            register_phone(admin, sip_port, "agents", "2001") as agent,
        ):
            head = admin.get("/api/changes").json()["total"]
            conversation_id = admin.post("/api/assistant/conversations", json={}).json()["id"]
            (plan,) = admin.post(
                f"/api/assistant/conversations/{conversation_id}/messages",
                json={"text": "/assistant Turn off recording for North Gate"},
            ).json()["plans"]
            assert admin.get("/api/changes").json()["total"] == head
            assert count_recordings() == 1

            change = admin.post(f"/api/assistant/plans/{plan['id']}/apply?wait=live").json()
            source = change["source"]
            assert (source["kind"], source["model"]) == ("assistant", "gemini-3.8-flash")
            assert change["live"] and source["prompt_version"]
            assert count_recordings() == 0

            revert_plan = admin.post(f"/api/changes/{change['number']}/revert").json()
            assert admin.post(f"/api/plans/{revert_plan['id']}/apply?wait=live").json()["live"]
            assert count_recordings() == 1
            assert "postgres" in list_processes_in_directory(tmp_path)

    assert list_processes_in_directory(tmp_path) == []
    with run_demo(build_environment(settings)) as (admin, _):
        history = admin.get("/api/changes?limit=2").json()["items"]
        assert [(item["number"], item["reverts"]) for item in history] == [
            (head + 2, [head + 1]),
            (head + 1, []),
        ]


@pytest.mark.parametrize("archive_path", INSTALLATION_ARCHIVES, ids=lambda path: path.name)
def test_draft_apply_call_and_undo_after_upgrade(archive_path, tmp_path):
    def count_recordings():
        wait_until_agent_is_free(admin)
        return count_recordings_of_call(gate, agent, tmp_path)

    expected = extract_with_private_cluster(archive_path, tmp_path)
    with (
        run_fake_gemini() as gemini,
        run_embedded_asterisk(tmp_path / "data/asterisk") as asterisk,
        closing(SipPhone(asterisk.sip_port, *expected["phones"]["1001"])) as gate,
        closing(SipPhone(asterisk.sip_port, *expected["phones"]["2001"])) as agent,
    ):
        # Switchbook has not started, so Asterisk runs the recorded release's files and AstDB.
        assert (gate.register(), agent.register()) == (200, 200)
        wait_until(lambda: "Not in use" in asterisk.run_command("queue show"))
        assert count_recordings_of_call(gate, agent, tmp_path) == 1

        settings = add_asterisk_settings(
            asterisk, EnvironmentSettings(data=tmp_path / "data", node="demo")
        )
        gemini.set_script(
            make_tool_call("list_groups"),
            lambda request: make_tool_call(
                "propose_update_group", id=request.find_id("North Gate"), recording=False
            ),
            "Please review the plan.",
        )
        with (
            serve_in_subprocess(gemini.configure_settings(settings)) as (_, address),
            closing(create_session_client(address, "admin", expected["password"])) as admin,
        ):
            (plan,) = admin.post(
                f"/api/assistant/conversations/{expected['conversation']['id']}/messages",
                json={"text": "/assistant Turn off recording for North Gate"},
            ).json()["plans"]
            assert count_recordings() == 1

            change = admin.post(f"/api/assistant/plans/{plan['id']}/apply?wait=live").json()
            wait_until(lambda: admin.get(f"/api/changes/{change['number']}").json()["live"])
            assert count_recordings() == 0

            revert_plan = admin.post(f"/api/changes/{change['number']}/revert").json()
            assert admin.post(f"/api/plans/{revert_plan['id']}/apply?wait=live").json()["live"]
            assert count_recordings() == 1

            # The recorded live call is not loaded from Master.csv a second time.
            call_count = len(expected["calls"]) + 4
            wait_until(lambda: admin.get("/api/calls").json()["total"] == call_count)
            run_cli(settings, "audit", "verify").check_returncode()


@pytest.mark.parametrize("archive_path", INSTALLATION_ARCHIVES, ids=lambda path: path.name)
def test_demo_opens_directory_of_earlier_release(archive_path, tmp_path):
    expected = extract_with_private_cluster(archive_path, tmp_path)

    with run_demo(build_environment(EnvironmentSettings(data=tmp_path / "data"))) as (
        admin,
        sip_port,
    ):
        assert admin.get("/api/calls").json()["total"] == len(expected["calls"])
        with closing(SipPhone(sip_port, *expected["phones"]["1001"])) as gate:
            assert gate.register() == 200
