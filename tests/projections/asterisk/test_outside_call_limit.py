"""Real SIP calls against an agent's limit of outside calls, its revocation, and hang-ups."""

import json

import pytest

from domain.errors import NotFoundError
from domain.model.kinds import Agent, OutboundPrefix, OutboundRule
from tests.support.alert_email import *  # noqa: F403
from tests.support.asterisk_harness import exchange_audio
from tests.support.servers import run_cli, wait_until
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

NUMBER = "01012345678"


@pytest.fixture
def carrier(harness, asterisk_harness):
    """A carrier that answers every call, including Kim's outside and emergency calls."""
    trunk, carrier = asterisk_harness.create_carrier()
    carrier.on_call = lambda call: call.answer()
    harness.create_entity(OutboundPrefix, name="Home", prefix="0", action="allow")
    harness.create_entity(OutboundRule, name="All", pattern="_X.", trunk=trunk.id)
    harness.update_entity(harness.settings, emergency_trunk=trunk.id)
    harness.update_entity(harness.kim, outbound=True)
    return carrier


def connect_call(phone, number=NUMBER):
    call = phone.dial(number)
    assert call.wait_for_final_status() == 200
    return call


def answer_call(caller, number, callee):
    outgoing, incoming = caller.dial(number), callee.wait_for_call().answer()
    outgoing.wait_for_final_status()
    exchange_audio(outgoing, incoming)
    return incoming


def wait_for_active_calls(container, count):
    def list_calls():
        calls = container.active_calls.list_calls(HOST_ACTOR).items
        return len(calls) == count and all(call.state == "connected" for call in calls) and [calls]

    return wait_until(list_calls)[0]


def test_default_limit_spans_phones_and_raises_alert(
    harness, asterisk_harness, carrier, wait_for_email
):
    phones = [asterisk_harness.create_phone(harness.kim) for _ in range(2)]

    calls = [phone.dial(NUMBER) for phone in phones * 5]

    assert sorted(call.wait_for_final_status() for call in calls) == [200] * 3 + [403] * 7
    assert len(carrier.received_calls) == 3
    connect_call(phones[0], "119")
    wait_for_email("Outside call limit reached: An outside call of Kim (2001)")
    assert harness.container.alert_repository.list_alerts(["outbound_limit"])

    next(call for call in calls if call.status == 200).hang_up()
    wait_for_email("Cleared: Outside call limit reached")
    connect_call(phones[1])


def test_transfers_count_after_agent_has_left(harness, container, asterisk_harness, carrier):
    harness.update_entity(harness.kim, max_outside_calls=2)
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    kim, caller = map(asterisk_harness.create_phone, (harness.kim, lee))

    blind = answer_call(caller, "2001", kim)
    assert blind.transfer(NUMBER) == 202
    wait_until(lambda: carrier.received_calls)
    blind.hang_up()
    attended = answer_call(caller, "2001", kim)
    consultation = connect_call(kim)
    exchange_audio(consultation, carrier.received_calls[1])
    assert attended.transfer(NUMBER, replacing=consultation) == 202
    attended.hang_up()

    def list_diallers():
        calls = wait_for_active_calls(container, 2)
        return [[party.name for party in call.dialled_by] for call in calls]

    # The list is polled, so it can still show the two calls from before the consultation.
    wait_until(lambda: list_diallers() == [["Kim"], ["Kim"]])
    assert kim.dial(NUMBER).wait_for_final_status() == 403
    refused = answer_call(caller, "2001", kim)
    assert refused.transfer(NUMBER) == 202
    refused.hang_up()
    assert kim.wait_for_call().caller_number == "2002"
    assert len(carrier.received_calls) == 2

    harness.update_entity(harness.kim, enabled=False)
    wait_until(lambda: all(call.ended for call in carrier.received_calls))


def test_transferred_device_calls_survive_limit_and_revocation(
    harness, container, asterisk_harness, carrier
):
    harness.update_entity(harness.kim, max_outside_calls=2)
    kim, gate = map(asterisk_harness.create_phone, (harness.kim, harness.gate))
    attended = answer_call(gate, "0", kim)
    consultation = connect_call(kim)
    exchange_audio(consultation, carrier.received_calls[0])
    assert attended.transfer(NUMBER, replacing=consultation) == 202
    attended.hang_up()

    # Kim placed this call, so its transfer takes the last slot although a device is in it.
    to_device, at_device = kim.dial("1001"), gate.wait_for_call().answer()
    to_device.wait_for_final_status()
    exchange_audio(to_device, at_device)
    assert to_device.transfer(NUMBER) == 202
    wait_until(lambda: len(carrier.received_calls) == 2)
    to_device.hang_up()
    assert kim.dial(NUMBER).wait_for_final_status() == 403

    blind = answer_call(gate, "0", kim)
    assert blind.transfer(NUMBER) == 202
    wait_until(lambda: len(carrier.received_calls) == 3)
    blind.hang_up()
    wait_for_active_calls(container, 3)

    harness.update_entity(harness.kim, enabled=False)

    carrier.received_calls[1].wait_until_ended()
    wait_for_active_calls(container, 2)
    assert [bool(call.ended) for call in carrier.received_calls] == [False, True, False]


def test_revocation_ends_only_outside_calls_of_that_agent(
    harness, container, asterisk_harness, carrier
):
    agents = [
        harness.create_entity(Agent, name="Agent", number=number, outbound=True)
        for number in ("2002", "2003", "2004")
    ]
    phones = [
        asterisk_harness.create_phone(agent, register=False) for agent in (*agents, harness.kim)
    ]
    outside_calls = [connect_call(phone) for phone in phones]
    emergency_calls = [connect_call(phone, "119") for phone in phones[:3]]

    harness.update_entity(agents[0], enabled=False)
    harness.delete_entity(agents[1])
    harness.import_passwords({agents[2].id: "t7Vq-replaced-Zk29"})
    harness.update_entity(harness.kim, name="Renamed", sip_username="renamed")
    asterisk_harness.wait_until_live()

    wait_until(lambda: all(call.ended for call in outside_calls[:3]))
    connect_call(asterisk_harness.create_phone(agents[2], register=False))
    calls = wait_for_active_calls(container, 5)
    assert sum(call.emergency for call in calls) == 3
    assert not any(call.ended for call in (outside_calls[3], *emergency_calls))


def test_admin_lists_and_hangs_up_calls(harness, container, asterisk_harness, carrier, admin):
    kim = asterisk_harness.create_phone(harness.kim)
    calls = [connect_call(kim, f"0101234567{index}") for index in range(3)]
    wait_for_active_calls(container, 3)

    items = admin.get("/api/pbx/calls").json()["items"]
    ids = {item["parties"][1]["number"]: item["id"] for item in items}
    first, second, third = (ids[f"0101234567{index}"] for index in range(3))
    assert "Kim (2001), 01012345670" in admin.get("/board/calls").text
    assert admin.delete(f"/api/pbx/calls/{first}").status_code == 204
    assert admin.delete(f"/board/calls/{second}").status_code == 204
    wait_until(lambda: calls[0].ended and calls[1].ended)
    assert not calls[2].ended
    assert third in run_cli(container.settings, "calls", "active").stdout
    assert run_cli(container.settings, "calls", "hangup", third).returncode == 0
    calls[2].wait_until_ended()

    history = json.dumps(admin.get("/api/changes").json())
    assert f"Requested the hang-up of call {first} (Kim (2001))." in history
    assert "0101234567" not in history
    head = harness.head
    with pytest.raises(NotFoundError):
        container.active_calls.hang_up_call(HOST_ACTOR, API_SOURCE, first)
    assert harness.head == head
