"""Upgrades on a PBX that has only the modules and AMI rights that the first release needed."""

import re
import shutil

import pytest

from domain.model.kinds import OutboundPrefix, OutboundRule
from projections.asterisk.embedded import run_embedded_asterisk
from projections.asterisk.follower import FollowerOptions, run_pbx_follower
from projections.asterisk.generated_files import DIALPLAN_FILE, GENERATED_FILES
from projections.asterisk.modules import REQUIRED_MODULES, find_missing_modules
from tests.projections.asterisk.follower_helpers import (
    get_node_error,
    list_drift_findings,
    run_follower,
)
from tests.projections.asterisk.test_dialplan_versions import read_first_release_dialplan
from tests.support.asterisk_harness import AsteriskHarness, complete_call
from tests.support.servers import wait_until

FIRST_RELEASE_MODULES = """
    res_sorcery_config res_sorcery_memory res_sorcery_astdb res_pjproject res_rtp_asterisk
    res_pjsip res_pjsip_session res_pjsip_pubsub res_pjsip_authenticator_digest
    res_pjsip_endpoint_identifier_ip res_pjsip_endpoint_identifier_user res_pjsip_registrar
    res_pjsip_sdp_rtp chan_pjsip pbx_config bridge_simple app_dial app_exec app_queue app_stack
    func_channel func_cut func_db func_evalexten func_global func_groupcount func_logic func_math
    func_sorcery func_strings res_pjsip_outbound_authenticator_digest
    res_pjsip_outbound_registration res_pjsip_caller_id res_pjsip_nat res_pjsip_refer
    res_pjsip_dtmf_info codec_ulaw codec_alaw codec_g722 codec_gsm codec_resample format_wav
    format_gsm app_mixmonitor app_playback app_read func_callerid func_cdr func_lock func_pjsip_aor
"""
NEW_MODULES = tuple(
    module
    for module in REQUIRED_MODULES
    if module.removesuffix(".so") not in FIRST_RELEASE_MODULES.split()
)


def remove_text(path, pattern):
    path.write_text(re.sub(pattern, "", path.read_text()))


@pytest.fixture
def old_pbx(tmp_path):
    """A stopped Asterisk whose modules.conf omits `NEW_MODULES`, without the `command` right."""
    with run_embedded_asterisk(tmp_path / "pbx") as asterisk:
        asterisk.stop()
        remove_text(asterisk.config_dir / "modules.conf", f"load=({'|'.join(NEW_MODULES)})\n")
        remove_text(asterisk.config_dir / "manager.conf", ",command")
        yield asterisk


def test_calls_arrive_after_restart_without_new_modules(harness, old_pbx):
    old_pbx.start()
    pbx = AsteriskHarness(harness, old_pbx)
    trunk, carrier = pbx.create_carrier(caller_id="025550100")
    harness.update_entity(harness.settings, emergency_trunk=trunk.id)
    with run_follower(harness, old_pbx):
        assert any("func_hangupcause.so" in finding for finding in list_drift_findings(harness))
    old_pbx.stop()
    old_pbx.start()
    with pbx.open_ami() as ami:
        assert find_missing_modules(ami) == NEW_MODULES
    gate, kim = pbx.open_phone(harness.gate), pbx.open_phone(harness.kim)
    assert gate.register() == kim.register() == 200
    pbx.wait_until_free(kim)

    complete_call(gate.dial("119"), carrier.wait_for_call(5))
    complete_call(gate.dial("0"), kim.wait_for_call(5))
    complete_call(kim.dial("1001"), gate.wait_for_call(5))
    pbx.close()


def test_follower_keeps_old_files_until_it_has_found_essential_modules(harness, old_pbx, tmp_path):
    config_path, partial_directory = old_pbx.config_dir / "asterisk.conf", tmp_path / "modules"
    module_directory = re.search("astmoddir => (.*)", config_path.read_text())[1]
    # AMI refuses to load a symbolic link that leaves the module directory.
    shutil.copytree(
        module_directory, partial_directory, ignore=shutil.ignore_patterns("func_hangupcause.so")
    )
    config_path.write_text(
        config_path.read_text().replace(module_directory, str(partial_directory))
    )
    old_dialplan = read_first_release_dialplan()
    old_logic = {name: block for name, block in old_dialplan.items() if name.endswith("-v1")}
    old_text = DIALPLAN_FILE.render(old_logic).text
    DIALPLAN_FILE.write(old_pbx.config_dir, old_text)
    options = FollowerOptions("pbx1", old_pbx.config_dir, old_pbx.ami_url)

    with run_pbx_follower(harness.store, options):
        wait_until(lambda: "cannot be reached" in get_node_error(harness))
        old_pbx.start()
        wait_until(lambda: "modules.conf: func_hangupcause.so" in get_node_error(harness))

    assert [file.read(old_pbx.config_dir) for file in GENERATED_FILES] == [old_text, "", ""]


def test_revocation_works_across_follower_restart_with_first_release_rights(harness, old_pbx):
    manager_path = old_pbx.config_dir / "manager.conf"
    manager_path.write_text(manager_path.read_text().replace("read=security", "read=none"))
    old_pbx.start()
    pbx = AsteriskHarness(harness, old_pbx)
    trunk, carrier = pbx.create_carrier()
    carrier.on_call = lambda call: call.answer()
    harness.create_entity(OutboundPrefix, name="Home", prefix="0", action="allow")
    harness.create_entity(OutboundRule, name="All", pattern="_X.", trunk=trunk.id)
    harness.update_entity(harness.kim, outbound=True)
    # `run_follower` would hang up every channel on exit.
    options = FollowerOptions("pbx1", old_pbx.config_dir, old_pbx.ami_url)
    with run_pbx_follower(harness.store, options):
        pbx.wait_until_live()
        call = pbx.open_phone(harness.kim).dial("01012345678")
        assert call.wait_for_final_status() == 200
    harness.update_entity(harness.kim, enabled=False)
    assert not call.ended

    with run_pbx_follower(harness.store, options):
        call.wait_until_ended()
    pbx.close()
