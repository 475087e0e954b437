"""Real SIP calls from agents and carriers, including external calls that must be blocked."""

from uuid import uuid4

import pytest

from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.model.kinds import (
    Agent,
    Device,
    InboundRoute,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Trunk,
)
from projections.asterisk.ami import AmiClient
from projections.asterisk.dialplan_logic import get_context_name
from tests.support.asterisk_harness import complete_call, exchange_audio
from tests.support.servers import wait_until
from tests.support.sip_phone import compute_md5

ALLOWED_NUMBER, DENIED_NUMBER = "01012345678", "0019005550100"


@pytest.fixture
def outbound_carrier(harness, asterisk_harness):
    """A carrier through which Kim may dial numbers with prefix 0, except prefix 00."""
    trunk, carrier = asterisk_harness.create_carrier()
    harness.create_entity(OutboundPrefix, name="Home", prefix="0", action="allow")
    harness.create_entity(OutboundPrefix, name="Abroad", prefix="00", action="deny")
    rule = harness.create_entity(OutboundRule, name="All", pattern="_X.", trunk=trunk.id)
    harness.update_entity(harness.kim, outbound=True)
    carrier.trunk, carrier.rule = trunk, rule
    return carrier


def connect_call(caller, callee):
    call, incoming_call = caller.dial("0"), callee.wait_for_call().answer()
    assert call.wait_for_final_status() == 200
    exchange_audio(call, incoming_call)
    return call, incoming_call


def test_agent_call_uses_matching_outbound_rule(harness, asterisk_harness, outbound_carrier):
    harness.update_entity(outbound_carrier.rule, strip=1, prepend="+82")
    kim = asterisk_harness.create_phone(harness.kim)

    call, incoming_call = kim.dial(ALLOWED_NUMBER), outbound_carrier.wait_for_call()

    assert incoming_call.dialled == "+821012345678"
    complete_call(call, incoming_call)
    assert asterisk_harness.list_recordings() == []


def test_denied_number_is_blocked_in_any_notation(harness, asterisk_harness, outbound_carrier):
    harness.update_entity(harness.settings, emergency_trunk=outbound_carrier.trunk.id)
    kim = asterisk_harness.create_phone(harness.kim)
    trunk = f"switchbook-trunk-{outbound_carrier.trunk.id.hex}"
    obfuscated_numbers = [
        f"010&PJSIP/{DENIED_NUMBER}%40{trunk}",
        f"0-{DENIED_NUMBER[1:]}",
        f"010,{DENIED_NUMBER}",
        f"+{DENIED_NUMBER}",
    ]

    for number in (
        DENIED_NUMBER,
        "7",
        "1-19",
        "010)%3A0%3A3(",
        "010%24%7BEPOCH%7D",
        "01" * 17,
        *obfuscated_numbers,
    ):
        assert kim.dial(number).wait_for_final_status() == 403, number
    harness.update_entity(harness.kim, outbound=False)
    asterisk_harness.wait_until_live()
    assert kim.dial(ALLOWED_NUMBER).wait_for_final_status() == 403

    assert outbound_carrier.received_calls == []


def test_internal_number_precedes_outbound_rules(harness, asterisk_harness, outbound_carrier):
    harness.create_entity(OutboundPrefix, name="Any", prefix="", action="allow")
    lee = harness.create_entity(Agent, name="Lee", number="2002", outbound=True)
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))

    complete_call(lee.dial("2001"), kim.wait_for_call())
    complete_call(lee.dial("600"), kim.wait_for_call())
    assert asterisk_harness.list_recordings() == []
    complete_call(lee.dial("1001"), gate.wait_for_call())

    assert (len(asterisk_harness.list_recordings()), outbound_carrier.received_calls) == (1, [])


def test_carrier_reaches_only_inbound_route_numbers(harness, asterisk_harness, outbound_carrier):
    for number, target in (("+8227770000", harness.support), ("027770001", harness.gate)):
        harness.create_entity(
            InboundRoute,
            name=number,
            trunk=outbound_carrier.trunk.id,
            number=number,
            destination=target.id,
        )
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    for number in ("2001", "600", "119", "", ALLOWED_NUMBER, "027770-001"):
        assert outbound_carrier.dial(number).wait_for_final_status() == 403, number
    complete_call(outbound_carrier.dial("+8227770000"), kim.wait_for_call())
    assert asterisk_harness.list_recordings() == []
    complete_call(outbound_carrier.dial("027770001"), gate.wait_for_call())

    assert (len(asterisk_harness.list_recordings()), outbound_carrier.received_calls) == (1, [])


def test_trunk_enforces_max_calls(harness, asterisk_harness, outbound_carrier):
    harness.update_entity(outbound_carrier.trunk, max_calls=2)
    harness.create_entity(
        InboundRoute,
        name="In",
        trunk=outbound_carrier.trunk.id,
        number="1",
        destination=harness.gate.id,
    )
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    inbound, gate_call = outbound_carrier.dial("1"), gate.wait_for_call().answer()

    harness.update_entity(harness.kim, max_outside_calls=6)
    asterisk_harness.wait_until_live()
    concurrent_calls = [kim.dial(ALLOWED_NUMBER) for _ in range(6)]
    wait_until(
        lambda: (
            [call.status for call in concurrent_calls].count(503) == 5
            and outbound_carrier.received_calls
        )
    )
    assert (
        len(outbound_carrier.received_calls),
        outbound_carrier.dial("1").wait_for_final_status(),
    ) == (1, 503)

    inbound.hang_up()
    wait_until(lambda: gate_call.ended and asterisk_harness.count_channels() == 2)
    kim.dial(ALLOWED_NUMBER)
    wait_until(lambda: len(outbound_carrier.received_calls) == 2)


def test_trunk_registers_with_carrier(harness, asterisk_harness):
    _, carrier = asterisk_harness.create_carrier(username="0277+x@example.test", register=True)
    asterisk_harness.wait_until_live()

    wait_until(lambda: carrier.registrations)

    assert "sip:0277+x@example.test" in carrier.registrations[0]["from"]


def test_trunk_authenticates_on_carrier_challenge(harness, asterisk_harness, outbound_carrier):
    harness.commit_commands(
        make_update_command(outbound_carrier.trunk, username="acme"),
        passwords={outbound_carrier.trunk.id: "a;secret"},
    )
    call = asterisk_harness.create_phone(harness.kim).dial(ALLOWED_NUMBER)

    outbound_carrier.wait_for_call().reject(
        401, **{"WWW-Authenticate": 'Digest realm="r", nonce="n"'}
    )

    retried_call = outbound_carrier.wait_for_call()
    digest = compute_md5(
        compute_md5("acme", "r", "a;secret"), "n", compute_md5("INVITE", retried_call.invite.uri)
    )
    assert f'response="{digest}"' in retried_call.invite["authorization"]
    complete_call(call, retried_call)


def test_redirect_is_ignored(harness, asterisk_harness, outbound_carrier):
    partner = harness.create_entity(
        Partner, name="Night", number="0215550100", trunk=outbound_carrier.trunk.id, confirm=False
    )
    harness.update_entity(harness.support, overflow=partner.id, max_wait_seconds=2)
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    kim.on_call = gate.on_call = outbound_carrier.on_call = lambda call: call.redirect(
        ALLOWED_NUMBER
    )

    gate.dial("0").wait_until_ended()
    assert kim.dial("1001").wait_for_final_status() != 200

    assert kim.received_calls and gate.received_calls
    assert [call.dialled for call in outbound_carrier.received_calls] == [partner.number]


def test_device_and_carrier_cannot_transfer(harness, asterisk_harness, outbound_carrier):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    call, _ = connect_call(gate, kim)
    kim.dial(ALLOWED_NUMBER)

    assert call.transfer(ALLOWED_NUMBER) == 603
    assert outbound_carrier.wait_for_call().answer().transfer(ALLOWED_NUMBER) == 603
    assert len(outbound_carrier.received_calls) == 1


def test_agent_transfer_to_allowed_number_keeps_recording(
    harness, asterisk_harness, outbound_carrier
):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    call, agent_call = connect_call(gate, kim)

    assert agent_call.transfer(ALLOWED_NUMBER) == 202
    external_call = outbound_carrier.wait_for_call().answer()
    exchange_audio(call, external_call)
    external_call.send_dtmf("9")
    wait_until(lambda: call.digits == "9")
    call.hang_up(), agent_call.hang_up()

    assert (external_call.dialled, len(asterisk_harness.list_recordings())) == (ALLOWED_NUMBER, 1)


@pytest.mark.parametrize(("number", "outbound"), [(DENIED_NUMBER, True), (ALLOWED_NUMBER, False)])
def test_transfer_to_disallowed_number_returns_to_agent(
    harness, asterisk_harness, outbound_carrier, number, outbound
):
    harness.update_entity(harness.kim, outbound=outbound)
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    call, agent_call = connect_call(gate, kim)

    agent_call.transfer(number)
    agent_call.hang_up()

    exchange_audio(call, kim.wait_for_call().answer())
    assert outbound_carrier.received_calls == []


def test_attended_transfer_to_recorded_device_is_recorded(
    harness, asterisk_harness, outbound_carrier
):
    lift = harness.create_entity(Device, name="Lift", number="1002", group=harness.north.id)
    harness.create_entity(
        InboundRoute,
        name="In",
        trunk=outbound_carrier.trunk.id,
        number="0",
        destination=harness.kim.id,
    )
    lift, kim = asterisk_harness.create_phone(lift), asterisk_harness.create_phone(harness.kim)
    external_call, first_call = connect_call(outbound_carrier, kim)
    second_call, lift_call = kim.dial("1002"), lift.wait_for_call().answer()
    assert second_call.wait_for_final_status() == 200

    assert first_call.transfer("1002", replacing=second_call) == 202
    exchange_audio(external_call, lift_call)
    lift_call.send_audio(0.5)
    external_call.hang_up(), first_call.hang_up(), second_call.hang_up()

    (recording,) = asterisk_harness.list_recordings()
    assert recording.stat().st_size > 4000


def test_emergency_trunk_stays_available_during_replacement(harness, asterisk_harness, monkeypatch):
    old_trunk, _ = asterisk_harness.create_carrier()
    harness.update_entity(harness.settings, emergency_trunk=old_trunk.id)
    asterisk_harness.wait_until_live()
    new_trunk_id, reload_module, aors = uuid4(), AmiClient.reload_module, []

    def reload_and_record(ami, module, timeout_seconds):
        reload_module(ami, module, timeout_seconds)
        (stop,) = ami.evaluate_expressions([f"EVAL_EXTEN({get_context_name('emergency')},119,1)"])
        aors.extend(
            ami.evaluate_expressions([f"AST_SORCERY(res_pjsip,endpoint,{stop.split('/')[1]},aors)"])
        )

    monkeypatch.setattr(AmiClient, "reload_module", reload_and_record)
    harness.commit_commands(
        make_create_command(Trunk, new_trunk_id, name="New", host="127.0.0.1", port=9),
        make_update_command(harness.settings, emergency_trunk=new_trunk_id),
        make_delete_command(old_trunk),
    )
    asterisk_harness.wait_until_live()

    assert [aor[-32:] for aor in aors] == [old_trunk.id.hex, new_trunk_id.hex, new_trunk_id.hex]
