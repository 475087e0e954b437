"""A call in progress survives a change of the dialplan's logic."""

import re
import tarfile

import pytest

from domain.model.kinds import Agent, Device, Partner
from projections.asterisk import dialplan_logic, dialplan_renderer
from projections.asterisk.dialplan_logic import LOGIC_BLOCKS, LOGIC_VERSION, compile_logic
from projections.asterisk.follower import FollowerOptions, run_pbx_follower
from projections.asterisk.generated_files import DIALPLAN_FILE, QUEUES_FILE
from projections.asterisk.pjsip import TRUNK_PREFIX
from projections.asterisk.queue_renderer import get_queue_name
from projections.asterisk.readback import read_running_version
from tests.projections.asterisk.follower_helpers import list_drift_findings, run_follower
from tests.stored.installation import INSTALLATION_ARCHIVES
from tests.support.asterisk_harness import AsteriskHarness, complete_call, exchange_audio
from tests.support.servers import wait_until


def read_first_release_dialplan():
    with tarfile.open(min(INSTALLATION_ARCHIVES)) as archive:
        text = archive.extractfile(f"data/asterisk/etc/{DIALPLAN_FILE.name}").read().decode()
    return DIALPLAN_FILE.parse_blocks(text)


def render_first_release(harness, monkeypatch):
    """Return the recorded `-v1` logic, with tables for North, its queue and the overflow."""
    queue, (partner,) = harness.support, harness.configuration.all(Partner)
    partner_stop = (
        f"line/{TRUNK_PREFIX}{partner.trunk.hex}/25/{partner.id.hex}/{partner.number}/0/0"
    )
    return read_first_release_dialplan() | {
        "switchbook-groups": "[switchbook-groups]\n"
        f"exten => g{harness.north.id.hex},1,Return(q{queue.id.hex},0,0,none,none)",
        "switchbook-paths": f"[switchbook-paths]\nexten => q{queue.id.hex},1,"
        f"Return(queue/{get_queue_name(queue)}/120&{partner_stop})",
    }


def write_first_release_queues(directory):
    """Rewrite the queues with PJSIP members, which need nothing from the dialplan."""
    blocks = {
        name: re.sub(r"Local/to-([^@]+)@.*", r"PJSIP/\1", re.sub(r"\nmembergosub=.*", "", block))
        for name, block in QUEUES_FILE.parse_blocks(QUEUES_FILE.read(directory)).items()
    }
    QUEUES_FILE.write(directory, QUEUES_FILE.render(blocks).text)


def render_other_version(harness, monkeypatch):
    """Return a dialplan in which every priority of the stops context has another number."""
    padding = "\n same => n,NoOp()" * 30
    version, blocks = compile_logic(
        re.sub(r"^exten => .*\(next\).*", lambda line: line[0] + padding, source, flags=re.M)
        for source in dialplan_logic.read_logic_sources()
    )
    assert version != LOGIC_VERSION
    with monkeypatch.context() as patch:
        patch.setattr(dialplan_logic, "LOGIC_VERSION", version)
        patch.setattr(dialplan_renderer, "LOGIC_BLOCKS", blocks)
        return dialplan_renderer.render_dialplan(harness.configuration)


@pytest.mark.parametrize("render_old_dialplan", [render_first_release, render_other_version])
def test_talking_and_queued_calls_survive_upgrade(
    harness, asterisk, monkeypatch, render_old_dialplan
):
    park = harness.create_entity(Agent, name="Park", number="2003")
    lift = harness.create_entity(Device, name="Lift", number="1002", group=harness.north.id)
    pbx = AsteriskHarness(harness, asterisk)
    trunk, carrier = pbx.create_carrier(caller_id="025550100")
    partner = harness.create_entity(
        Partner, name="Night", number="0215550100", trunk=trunk.id, confirm=False
    )
    harness.update_entity(harness.support, overflow=partner.id)
    with run_follower(harness, asterisk):
        gate, lift, kim, park = map(pbx.create_phone, (harness.gate, lift, harness.kim, park))
    old_dialplan = render_old_dialplan(harness, monkeypatch)
    old_file = DIALPLAN_FILE.render(old_dialplan)
    DIALPLAN_FILE.write(asterisk.config_dir, old_file.text)
    if render_old_dialplan is render_first_release:
        write_first_release_queues(asterisk.config_dir)

    def list_superseded_contexts():
        blocks = DIALPLAN_FILE.parse_blocks(DIALPLAN_FILE.read(asterisk.config_dir))
        return [
            name
            for name in blocks
            if name not in dialplan_renderer.render_dialplan(harness.configuration)
        ]

    with pbx.open_ami() as ami:
        for file in (DIALPLAN_FILE, QUEUES_FILE):
            ami.reload_module(file.module, 20)
        talking_call = gate.dial("0")
        kim_call = kim.wait_for_call().answer()
        assert talking_call.wait_for_final_status() == 200
        exchange_audio(talking_call, kim_call)
        queued_call = lift.dial("0")
        wait_until(
            lambda: any(row["Event"] == "QueueEntry" for row in ami.fetch_event_list("QueueStatus"))
        )

        with run_follower(harness, asterisk, drift_check_interval_seconds=0.1):
            wait_until(lambda: read_running_version(ami, DIALPLAN_FILE) != old_file.version)
            # With no member left, the queue releases its caller to the overflow.
            harness.update_entity(harness.support, members=[])
            overflow_call = carrier.wait_for_call()
            assert overflow_call.caller_number == trunk.caller_id
            assert kim_call.transfer("2003") == 202
            transferred_call = park.wait_for_call().answer()
            exchange_audio(talking_call, transferred_call)
            talking_call.hang_up()
            assert list_superseded_contexts()

            complete_call(queued_call, overflow_call)

            wait_until(lambda: not list_superseded_contexts())
            assert list_drift_findings(harness) == []
    pbx.close()


def test_follower_that_cannot_reach_asterisk_keeps_superseded_contexts(harness, tmp_path):
    options = FollowerOptions("pbx1", tmp_path, None)
    old_dialplan = read_first_release_dialplan()
    old_logic = {name: block for name, block in old_dialplan.items() if name.endswith("-v1")}
    DIALPLAN_FILE.write(tmp_path, DIALPLAN_FILE.render(old_logic).text)

    with run_pbx_follower(harness.store, options):
        wait_until(lambda: LOGIC_VERSION in DIALPLAN_FILE.read(tmp_path))

    blocks = DIALPLAN_FILE.parse_blocks(DIALPLAN_FILE.read(tmp_path))
    assert old_logic and old_logic.items() < blocks.items()


def test_unversioned_contexts_keep_first_release_steps():
    """A reload replaces these under a running call, so only the version they name may change."""
    first_release = read_first_release_dialplan() | {
        "switchbook-member": "[switchbook-member]\n"
        "exten => _to.,1,Goto(switchbook-member-v1,${EXTEN},1)",
        "switchbook-member-answer": "[switchbook-member-answer]\n"
        "exten => s,1,Set(CDR(userfield)=answerer=${SB_AGENT}\\;answered=${EPOCH})\n"
        " same => n,Return()",
        "switchbook-member-hangup": "[switchbook-member-hangup]\n"
        "exten => s,1,Set(LOCAL(attempt_count)=0)\n"
        " same => n(poll),ExecIf(${CHANNEL_EXISTS(${CHANNEL})}?Return())\n"
        " same => n,GotoIf($[${LEN(${CHANNEL(pjsip,call-id)})} >= 0"
        " & ${INC(attempt_count)} < 50000]?poll)\n"
        " same => n,Return()",
    }
    for name, block in LOGIC_BLOCKS.items():
        if not name.endswith(LOGIC_VERSION):
            assert first_release[name].endswith(block.replace(LOGIC_VERSION, "v1"))
