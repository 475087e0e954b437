"""`pbx check` and the node's status describe the running Asterisk, not the text of its files."""

import math
from contextlib import closing

import pytest

from domain.model.kinds import Trunk
from projections.asterisk.ami import AmiClient
from projections.asterisk.embedded import EmbeddedAsterisk, run_embedded_asterisk
from projections.asterisk.follower import FollowerOptions, run_pbx_follower
from projections.asterisk.modules import find_missing_codecs
from projections.asterisk.requirements import check_asterisk
from projections.asterisk.runtime_checks import check_csv_format
from projections.asterisk.trunk_transports import find_transport_problems
from tests.projections.asterisk.follower_helpers import get_node_error
from tests.support.asterisk_harness import AsteriskHarness, complete_call
from tests.support.servers import run_cli, wait_until
from tests.support.sip_carrier import find_free_port


@pytest.fixture
def dedicated_asterisk(tmp_path):
    with run_embedded_asterisk(tmp_path / "pbx") as asterisk:
        yield asterisk


def get_fixes(asterisk):
    checks = check_asterisk(asterisk.config_dir, asterisk.ami_url, asterisk.cdr_dir)
    return "\n".join(str(check.fix) for check in checks if check.fix)


def restart_with_edit(asterisk, filename, old, new):
    """Start Asterisk with `old` replaced by `new`, then restore the file without a reload."""
    path = asterisk.config_dir / filename
    original = path.read_text()
    asterisk.stop()
    path.write_text(original.replace(old, new))
    asterisk.start()
    # Asterisk's uptime has a resolution of one second.
    wait_until(lambda: "System uptime: 0" not in asterisk.run_command("core show uptime seconds"))
    path.write_text(original)


def test_missing_codec_is_reported_until_removed(harness, asterisk_harness, settings, admin):
    harness.update_entity(harness.north, codecs=["g729", "h264"])
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1", codecs=["ulaw", "g729"])
    asterisk_harness.wait_until_live()

    status = run_cli(settings, "pbx", "status")

    expected = "cannot transcode g729, so calls that use it drop when answered: "
    assert status.returncode == 1 and expected + "Carrier, North." in status.stdout
    assert f"{expected}1001, switchbook-trunk-{trunk.id.hex}." in get_fixes(
        asterisk_harness.asterisk
    )
    assert "PBX has a problem" in admin.get("/devices").text

    harness.update_entity(harness.north, codecs=["gsm", "h264"])
    harness.delete_entity(trunk)
    asterisk_harness.wait_until_live()
    assert (
        run_cli(settings, "pbx", "status").returncode,
        get_fixes(asterisk_harness.asterisk),
    ) == (0, "")


@pytest.mark.parametrize("removed_permission", [",command", ",agent"])
def test_codecs_are_read_from_running_asterisk(dedicated_asterisk, removed_permission):
    path = dedicated_asterisk.config_dir / "manager.conf"
    path.write_text(path.read_text().replace(removed_permission, ""))
    dedicated_asterisk.run_command("manager reload")
    dedicated_asterisk.run_command("module unload codec_gsm.so")

    with closing(AmiClient(dedicated_asterisk.ami_url)) as ami:
        ami.open()
        assert find_missing_codecs(ami) == {"g729", "gsm", "opus"}
    assert "set write=system,reporting,agent,command" in get_fixes(dedicated_asterisk)


@pytest.mark.parametrize(
    ("filename", "old", "new", "expected_fix"),
    [
        ("cdr.conf", "unanswered=yes", "unanswered=no", "running with unanswered=no."),
        ("cdr.conf", "congestion=yes", "channeldefaultenabled=no", "enabled=no, congestion=no."),
        ("cdr.conf", "enable=yes", "enable=no", "running with enable=no."),
        ("cdr.conf", "[csv]", "[unused]", "Load these in modules.conf: cdr_csv.so"),
        ("pjsip.conf", "protocol=udp", "protocol=none", "has no SIP transport"),
    ],
)
def test_check_fails_for_file_corrected_but_not_reloaded(
    dedicated_asterisk, filename, old, new, expected_fix
):
    restart_with_edit(dedicated_asterisk, filename, old, new)

    assert expected_fix in get_fixes(dedicated_asterisk)


@pytest.mark.parametrize(("start", "is_utc"), [("00:00:05", True), ("09:00:05", False)])
def test_check_fails_for_cdr_in_local_time(asterisk, tmp_path, start, is_utc):
    row = [""] * 21
    row[9], row[16] = f"2027-01-01 {start}", "pbx1-1798761600.7"
    (tmp_path / "Master.csv").write_text(",".join(row) + "\n")

    with closing(AmiClient(asterisk.ami_url)) as ami:
        ami.open()
        assert (check_csv_format(ami, math.inf, tmp_path) is None) == is_utc


def test_csv_options_pass_once_cdr_confirms_them(harness, dedicated_asterisk):
    asterisk = dedicated_asterisk
    restart_with_edit(asterisk, "cdr.conf", "loguserfield=yes", "loguserfield=no")
    with (
        run_pbx_follower(
            harness.store, FollowerOptions("pbx1", asterisk.config_dir, asterisk.ami_url)
        ),
        closing(AsteriskHarness(harness, asterisk)) as asterisk_harness,
    ):
        device, agent = (
            asterisk_harness.create_phone(harness.gate),
            asterisk_harness.create_phone(harness.kim),
        )
        complete_call(device.dial("0"), agent.wait_for_call())
        wait_until(asterisk_harness.read_cdrs)
        assert "module reload cdr_csv.so" in get_fixes(asterisk)

        asterisk.run_command("module reload cdr_csv.so")
        asterisk_harness.wait_until_free(agent)
        complete_call(agent.dial("1001"), device.wait_for_call())

        wait_until(lambda: get_fixes(asterisk) == "")


def test_missing_transport_is_reported_until_trunk_is_disabled(harness, asterisk_harness):
    trunk, _ = asterisk_harness.create_carrier(transport="tls")
    asterisk_harness.wait_until_live()

    expected = "Asterisk has no tls transport, so these trunks carry no calls: "
    assert f"{expected}Carrier." in get_node_error(harness)
    assert f"{expected}switchbook-trunk-{trunk.id.hex}." in get_fixes(asterisk_harness.asterisk)

    harness.update_entity(trunk, enabled=False)
    asterisk_harness.wait_until_live()
    assert (get_node_error(harness), get_fixes(asterisk_harness.asterisk)) == ("", "")


def test_tls_without_verification_or_srtp_is_reported(tmp_path):
    asterisk = EmbeddedAsterisk(tmp_path)
    modules_path = asterisk.config_dir / "modules.conf"
    modules_path.write_text(modules_path.read_text().replace("load=res_srtp.so", ""))
    with (asterisk.config_dir / "pjsip.conf").open("a") as file:
        file.write(f"[lax]\ntype=transport\nprotocol=tls\nbind=127.0.0.1:{find_free_port()}\n")
    try:
        asterisk.start()
        with AsteriskHarness(None, asterisk).open_ami() as ami:
            srtp, verification = map(str, find_transport_problems(ami, [("Carrier", "tls")]))
    finally:
        asterisk.stop()

    assert srtp.startswith("Load res_srtp.so")
    assert verification.startswith("The transport lax accepts any certificate")
