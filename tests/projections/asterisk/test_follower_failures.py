"""The follower reports write, reload and PBX failures, and recovers from them."""

import os
import re
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from domain.errors import UnavailableError
from domain.model.kinds import Agent, Device, InboundRoute, Partner, Timetable
from projections.asterisk import pjsip
from projections.asterisk.ami import AmiClient
from projections.asterisk.embedded import run_embedded_asterisk
from projections.asterisk.generated_files import (
    DIALPLAN_FILE,
    PJSIP_FILE,
)
from tests.projections.asterisk.follower_helpers import (
    get_node_error,
    get_not_live_reason,
    list_drift_findings,
    run_follower,
)
from tests.support.asterisk_harness import complete_call
from tests.support.servers import wait_until


@contextmanager
def edit_file_temporarily(path, edit):
    original = path.read_text()
    path.write_text(edit(original))
    try:
        yield
    finally:
        path.write_text(original)


def test_write_failure_is_reported_until_fixed(harness, asterisk_harness):
    blocking_directory = asterisk_harness.asterisk.config_dir / f".{DIALPLAN_FILE.name}.new"
    blocking_directory.mkdir()

    harness.update_entity(harness.north, recording=False)
    wait_until(lambda: "Cannot write" in get_not_live_reason(harness))
    blocking_directory.rmdir()

    asterisk_harness.wait_until_live()


def test_change_commits_while_asterisk_is_down_and_applies_after_rebuild(harness, asterisk):
    with run_follower(harness, asterisk) as asterisk_harness:
        asterisk.stop(signal.SIGKILL)
        try:
            lift = harness.create_entity(Device, name="Lift", number="1002", group=harness.north.id)
            wait_until(lambda: "cannot be reached" in get_not_live_reason(harness))
            wait_until(lambda: "[1002]" in PJSIP_FILE.read(asterisk.config_dir))
            assert not harness.container.nodes.wait_until_live(harness.head, 0.1)
            for path in [
                *asterisk.config_dir.glob("switchbook_*"),
                *asterisk.directory.glob("*/astdb*"),
            ]:
                path.unlink()
        finally:
            asterisk.start()

        lift, kim = asterisk_harness.create_phone(lift), asterisk_harness.create_phone(harness.kim)
        call, incoming_call = lift.dial("0"), kim.wait_for_call()
        assert incoming_call.caller_name == "North Lift"
        complete_call(call, incoming_call)
        assert f"{PJSIP_FILE.name} was missing." in list_drift_findings(harness)


def test_reload_that_skips_generated_file_is_not_live(harness, asterisk_harness):
    config_path = asterisk_harness.asterisk.config_dir / DIALPLAN_FILE.included_by
    with edit_file_temporarily(
        config_path, lambda text: text.replace("#tryinclude", ";--\n#tryinclude")
    ):
        harness.update_entity(harness.north, recording=False)
        wait_until(lambda: f"is not running {DIALPLAN_FILE.name}" in get_not_live_reason(harness))

    asterisk_harness.wait_until_live()


def test_endpoint_rejected_by_asterisk_is_not_live(harness, asterisk, monkeypatch):
    render_agent_block = pjsip.render_agent_block
    with run_follower(harness, asterisk):
        monkeypatch.setattr(
            pjsip,
            "render_agent_block",
            lambda *arguments: render_agent_block(*arguments).replace("aors=", "nonsense="),
        )
        harness.create_entity(Agent, name="Lee", number="2002")

        wait_until(lambda: "did not accept 2002" in get_not_live_reason(harness))
        assert not harness.container.nodes.wait_until_live(harness.head, 1.5), "live after a retry"


def test_time_zone_missing_on_pbx_is_reported(harness, asterisk_harness, monkeypatch):
    """The queried zone name is replaced, to simulate outdated tzdata on the PBX host."""
    evaluate_expressions = AmiClient.evaluate_expressions
    monkeypatch.setattr(
        AmiClient,
        "evaluate_expressions",
        lambda ami, expressions: evaluate_expressions(
            ami, [expression.replace("Seoul", "Lost") for expression in expressions]
        ),
    )

    harness.create_entity(Timetable, name="Nights")

    wait_until(lambda: "lacks the time zone Asia/Seoul" in get_not_live_reason(harness))


def test_hung_reload_is_retried_without_overlap(harness, tmp_path):
    """Each reload runs a script that logs its start and end, and blocks on a FIFO."""
    fifo_path, log_path = tmp_path / "gate", tmp_path / "log"
    script = f"echo in >>{log_path}; [ -p {fifo_path} ] && cat {fifo_path}; echo out >>{log_path}"
    (tmp_path / "wait.sh").write_text(script)
    with run_embedded_asterisk(tmp_path / "pbx") as asterisk:
        asterisk.stop()
        for name, line in (("asterisk", "execincludes=yes"), ("extensions", "#exec sh ../wait.sh")):
            with (asterisk.config_dir / f"{name}.conf").open("a") as file:
                print(line, file=file)
        asterisk.start()
        with run_follower(harness, asterisk, ami_timeout_seconds=1) as asterisk_harness:
            for is_manual_reload, expected_reason in (
                (False, "did not finish Reload"),
                (True, "reload is in progress"),
            ):
                os.mkfifo(fifo_path)
                if is_manual_reload:
                    with asterisk_harness.open_ami() as ami, pytest.raises(UnavailableError):
                        ami.reload_module(DIALPLAN_FILE.module, 0.5)
                harness.update_entity(harness.north, recording=is_manual_reload)
                wait_until(
                    lambda expected_reason=expected_reason: (
                        expected_reason in get_not_live_reason(harness)
                    )
                )
                harness.update_entity(harness.north, device_calls=not is_manual_reload)

                with fifo_path.open("w"):
                    fifo_path.unlink()

                asterisk_harness.wait_until_live()
    steps = log_path.read_text().split()
    assert steps == ["in", "out"] * (len(steps) // 2)


def test_unresolvable_trunk_host_is_reported_and_does_not_block_changes(harness, asterisk_harness):
    """A hostname with an empty label fails to resolve without a DNS query."""
    trunk, carrier = asterisk_harness.create_carrier()
    harness.create_entity(
        InboundRoute, name="Main", trunk=trunk.id, number="0255", destination=harness.kim.id
    )
    kim = asterisk_harness.create_phone(harness.kim)

    harness.update_entity(trunk, host="no..such")
    asterisk_harness.wait_until_live()
    harness.update_entity(harness.north, recording=False)
    asterisk_harness.wait_until_live()
    assert "cannot resolve no..such" in get_node_error(harness)
    assert carrier.dial("0255").wait_for_final_status() == 401, (
        "the old address must not identify the trunk"
    )

    harness.update_entity(trunk, host=trunk.host)
    asterisk_harness.wait_until_live()
    assert get_node_error(harness) == ""
    complete_call(carrier.dial("0255"), kim.wait_for_call())


def test_missing_optional_module_is_reported_and_drops_no_call(harness, tmp_path):
    absent_modules = "app_mixmonitor app_playback app_read codec_g722 format_gsm func_cdr cdr_csv"
    with run_embedded_asterisk(tmp_path / "pbx") as asterisk:
        asterisk.stop()
        config_path, partial_directory = asterisk.config_dir / "asterisk.conf", tmp_path / "modules"
        module_directory = Path(re.search("astmoddir => (.*)", config_path.read_text())[1])
        partial_directory.mkdir()
        for module in module_directory.iterdir():
            if module.stem not in absent_modules.split():
                (partial_directory / module.name).symlink_to(module)
        config_path.write_text(
            config_path.read_text().replace(str(module_directory), str(partial_directory))
        )
        manager_path = asterisk.config_dir / "manager.conf"
        manager_path.write_text(manager_path.read_text().replace(",agent", ""))
        asterisk.start()

        with run_follower(harness, asterisk) as asterisk_harness:
            trunk, carrier = asterisk_harness.create_carrier()
            partner = harness.create_entity(
                Partner, name="Night", number="0215550100", trunk=trunk.id
            )
            gate, kim = (
                asterisk_harness.create_phone(harness.gate),
                asterisk_harness.create_phone(harness.kim),
            )
            assert "app_mixmonitor.so" in get_node_error(harness)
            complete_call(kim.dial("1001"), gate.wait_for_call(5))

            permanent_override = {
                "start": "2000-01-01T00:00",
                "end": "2099-01-01T00:00",
                "partner": partner.id,
            }
            harness.update_entity(harness.north, overrides=[permanent_override])
            asterisk_harness.wait_until_live()
            call = gate.dial("0")
            carrier.wait_for_call(5).answer()
            complete_call(call, kim.wait_for_call(5))
