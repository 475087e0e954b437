"""The follower's module reloads, live status and drift repair."""

from contextlib import ExitStack

import pytest

from domain.changes.edits import make_update_command
from domain.model.kinds import Device, Group, Trunk
from projections.asterisk import pjsip
from projections.asterisk.ami import AmiClient
from projections.asterisk.desired_state import DesiredState
from projections.asterisk.dialplan_logic import get_context_name
from projections.asterisk.follower import FollowerOptions, run_pbx_follower
from projections.asterisk.generated_files import (
    DIALPLAN_FILE,
    GENERATED_FILES,
    PJSIP_FILE,
    QUEUES_FILE,
)
from projections.asterisk.registrations import read_registrations
from tests.projections.asterisk.follower_helpers import (
    get_not_live_reason,
    list_drift_findings,
    run_follower,
)
from tests.support.asterisk_harness import complete_call
from tests.support.servers import wait_until


@pytest.fixture
def reloaded_modules(monkeypatch):
    modules, reload_module = [], AmiClient.reload_module

    def record_reload(ami, module, timeout_seconds):
        modules.append(module)
        reload_module(ami, module, timeout_seconds)

    monkeypatch.setattr(AmiClient, "reload_module", record_reload)
    return modules


def test_change_reloads_only_affected_modules(harness, asterisk_harness, reloaded_modules):
    south = harness.create_entity(Group, name="South", queue=harness.support.id)
    for entity, fields, expected in [
        (harness.gate, {"memo": "oil it", "location": "B2"}, []),
        (harness.support, {"memo": "busy", "name": "Help; [desk]"}, []),
        (harness.north, {"name": "North;-- ${Gate}"}, []),
        (harness.gate, {"group": south.id, "name": "Door", "enabled": False, "number": "1009"}, []),
        (south, {"recording": True}, [DIALPLAN_FILE]),
        (harness.support, {"ring_seconds": 9}, [QUEUES_FILE]),
        (south, {"codecs": ["opus", "g729", "gsm", "h264"], "dtmf_mode": "info"}, [PJSIP_FILE]),
    ]:
        asterisk_harness.wait_until_live()
        reloaded_modules.clear()

        harness.update_entity(entity, **fields)
        asterisk_harness.wait_until_live()

        assert reloaded_modules == [file.module for file in expected], fields


def test_routing_change_renders_no_device(harness, asterisk_harness, monkeypatch):
    monkeypatch.setattr(pjsip, "render_device_block", None)
    monkeypatch.setattr(DesiredState, "get_blocks", None)

    harness.update_entity(harness.north, recording=False)

    asterisk_harness.wait_until_live()


def test_restarted_follower_reloads_only_new_changes_without_drift(
    harness, asterisk, reloaded_modules
):
    with run_follower(harness, asterisk):
        reloaded_modules.clear()
    harness.update_entity(harness.north, recording=False)

    with run_follower(harness, asterisk):
        assert (reloaded_modules, list_drift_findings(harness)) == ([DIALPLAN_FILE.module], [])


def test_generated_files_are_not_world_readable(asterisk_harness):
    modes = {
        (asterisk_harness.asterisk.config_dir / file.name).stat().st_mode & 0o777
        for file in GENERATED_FILES
    }

    assert modes == {0o640}


def test_password_change_ends_registration_and_updates_queue(harness, asterisk_harness):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    password = 'a;b "c" #,=${X} ;--'

    harness.commit_commands(make_update_command(harness.kim), passwords={harness.kim.id: password})
    asterisk_harness.wait_until_live()

    wait_until(lambda: "Unavailable" in asterisk_harness.asterisk.run_command("queue show"))
    assert (gate.dial("0").wait_for_final_status(), kim.register()) == (480, 401)
    kim.password = password
    assert kim.register() == 200
    asterisk_harness.wait_until_free(kim)
    complete_call(gate.dial("0"), kim.wait_for_call())


def test_deleted_device_leaves_no_astdb_keys_and_revert_restores_it(harness, asterisk_harness):
    gate = asterisk_harness.create_phone(harness.gate)

    change = harness.delete_entity(harness.gate)
    asterisk_harness.wait_until_live()

    with asterisk_harness.open_ami() as ami:
        assert [
            key
            for key in ami.get_astdb_tree("switchbook") | ami.get_astdb_tree("registrar")
            if "/1001" in key
        ] == []
    assert (gate.register(), gate.dial("0").wait_for_final_status()) == (401, 401)

    harness.revert_changes(change)
    asterisk_harness.wait_until_live()
    assert gate.register() == 200


def test_drift_is_detected_reported_and_repaired(harness, asterisk):
    with run_follower(harness, asterisk, drift_check_interval_seconds=0.1) as asterisk_harness:
        dialplan_path, directory = asterisk.config_dir / DIALPLAN_FILE.name, asterisk.config_dir
        originals = [file.read(directory) for file in GENERATED_FILES]
        for cause_drift, finding in [
            (lambda: dialplan_path.write_text("[broken"), f"{DIALPLAN_FILE.name} had been edited."),
            ((directory / QUEUES_FILE.name).unlink, f"{QUEUES_FILE.name} was missing."),
            (
                lambda: (directory / PJSIP_FILE.name).chmod(0o644),
                f"{PJSIP_FILE.name} was open to other users.",
            ),
            (
                lambda: asterisk.run_command(
                    f"dialplan remove extension 119@{get_context_name('emergency')}"
                ),
                f"Asterisk was not running {DIALPLAN_FILE.name}.",
            ),
            (
                lambda: asterisk.run_command("database del switchbook now/phone/1001"),
                "1 AstDB key was missing or wrong: phone/1001.",
            ),
        ]:
            cause_drift()
            wait_until(lambda finding=finding: finding in list_drift_findings(harness))
            harness.update_entity(harness.gate, memo=finding)
            asterisk_harness.wait_until_live()

        assert [file.read(directory) for file in GENERATED_FILES] == originals
        device_phone, agent_phone = (
            asterisk_harness.create_phone(harness.gate),
            asterisk_harness.create_phone(harness.kim),
        )
        complete_call(device_phone.dial("0"), agent_phone.wait_for_call())
        assert asterisk_harness.list_recordings()


def test_phones_that_ignore_options_pings_still_ring(harness, asterisk):
    with run_follower(harness, asterisk, drift_check_interval_seconds=0.2) as asterisk_harness:
        kim, gate = (
            asterisk_harness.create_phone(entity, register=False)
            for entity in (harness.kim, harness.gate)
        )
        for phone in (kim, gate):
            phone.answers_pings = False
            assert phone.register(Contact=f"<sip:a&PJSIP/2001&b@{phone.contact_address}>") == 200
            wait_until(lambda phone=phone: phone.ping_count)
        with asterisk_harness.open_ami() as ami:
            wait_until(lambda: not read_registrations(ami)["1001"].reachable)

        complete_call(gate.dial("0"), kim.wait_for_call(5))
        complete_call(kim.dial("1001"), gate.wait_for_call(5))
        assert len(kim.received_calls) == 1, "an & in a contact URI must not add a dial target"


def test_unresolvable_host_is_retried(harness, asterisk, reloaded_modules):
    harness.create_entity(Trunk, name="Carrier", host="no..such")

    with run_follower(harness, asterisk, drift_check_interval_seconds=0.05):
        reloaded_modules.clear()
        wait_until(lambda: PJSIP_FILE.module in reloaded_modules)


def test_unloaded_module_is_loaded_and_reported(harness, asterisk):
    asterisk.run_command("module unload func_lock.so")

    with run_follower(harness, asterisk):
        assert list_drift_findings(harness) == ["Not loaded: func_lock.so. Add to modules.conf."]


@pytest.mark.parametrize("shared_option", ["name", "directory"])
def test_second_follower_is_standby_until_first_stops(
    harness, asterisk, tmp_path, shared_option, caplog
):
    caplog.set_level("INFO")
    first_options = FollowerOptions("pbx1", asterisk.config_dir, asterisk.ami_url)
    second_options = (
        FollowerOptions("pbx1", tmp_path, None)
        if shared_option == "name"
        else FollowerOptions("pbx2", first_options.directory, None)
    )

    def is_device_written():
        return "[1002]" in PJSIP_FILE.read(second_options.directory)

    with ExitStack() as first_follower:
        first_follower.enter_context(run_pbx_follower(harness.store, first_options))
        assert harness.container.nodes.wait_until_live(harness.head, 30)
        with run_pbx_follower(harness.store, second_options):
            wait_until(lambda: "stands by" in caplog.text)
            assert not list(tmp_path.iterdir())

            first_follower.close()
            harness.create_entity(Device, name="Lift", number="1002", group=harness.north.id)

            wait_until(is_device_written)


def test_files_are_written_without_ami_and_wait_returns_immediately(harness, tmp_path):
    with run_pbx_follower(harness.store, FollowerOptions("pbx1", tmp_path / "new", None)):
        harness.create_entity(Device, name="Lift", number="1002", group=harness.north.id)

        wait_until(lambda: "[1002]" in PJSIP_FILE.read(tmp_path / "new"))
        assert not harness.container.nodes.wait_until_live(harness.head, 3600)
        assert get_not_live_reason(harness) == "No PBX is connected."
