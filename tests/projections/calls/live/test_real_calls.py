"""SIP calls through a real Asterisk, checked through the calls API."""

import pytest

from domain.model.kinds import Agent, InboundRoute, OutboundPrefix, OutboundRule, Partner
from tests.support.asterisk_harness import *  # noqa: F403
from tests.support.asterisk_harness import exchange_audio
from tests.support.servers import wait_until


@pytest.fixture
def fetch_only_call(asterisk_harness, admin):
    """A function that waits until every leg is loaded, then returns the only call."""

    def get_calls_if_loaded():
        items = admin.get("/api/calls").json()["items"]
        return (
            items
            and sum(call["legs"] for call in items) == len(asterisk_harness.read_cdrs())
            and items
        )

    def fetch_call():
        asterisk_harness.wait_until_idle()
        (call,) = wait_until(get_calls_if_loaded)
        for by in ("group", "queue", "agent"):
            statistics = admin.get("/api/calls/stats", params={"by": by}).json()["items"]
            expected = [(call[by]["id"], 1)] if call[by] else []
            assert [(item["key"], item["calls"]) for item in statistics] == expected
        return admin.get(f"/api/calls/{call['id']}").json()

    return fetch_call


@pytest.fixture
def partner_carrier(asterisk_harness, harness):
    """The carrier endpoint of group North's partner, which has an active override."""
    trunk, carrier = asterisk_harness.create_carrier()
    partner = harness.create_entity(Partner, name="NightWatch", number="025550199", trunk=trunk.id)
    override = {"start": "2020-01-01T00:00", "end": "2099-01-01T00:00", "partner": partner.id}
    harness.update_entity(harness.north, overrides=[override])
    return carrier


def complete_call(call, incoming_call):
    incoming_call.answer()
    assert call.wait_for_final_status() == 200
    exchange_audio(call, incoming_call)
    call.send_audio(0.2)
    call.hang_up()


def get_party_names(call):
    return [call[party] and call[party]["name"] for party in ("device", "group", "queue", "agent")]


def test_answered_call_has_parties_change_and_recording(
    asterisk_harness, harness, admin, fetch_only_call
):
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    harness.update_entity(harness.support, members=[harness.kim.id, lee.id])
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))

    call = gate.dial("0")
    lee.wait_for_call()
    complete_call(call, kim.wait_for_call())

    stored_call = fetch_only_call()
    assert (stored_call["outcome"], stored_call["answered_by"], stored_call["legs"]) == (
        "answered",
        "2001",
        3,
    )
    assert (get_party_names(stored_call), stored_call["change"]) == (
        ["Gate", "North", "Support", "Kim"],
        harness.head,
    )
    (recording,), (file,) = stored_call["recording_files"], asterisk_harness.list_recordings()
    assert admin.get(f"/api/recordings/{recording['id']}").content == file.read_bytes()


def test_abandoned_call_is_attributed_to_queue_not_agent(
    asterisk_harness, harness, fetch_only_call
):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    call = gate.dial("0")
    kim.wait_for_call()
    call.hang_up()

    stored_call = fetch_only_call()
    assert (stored_call["outcome"], stored_call["talk_seconds"], stored_call["recordings"]) == (
        "missed",
        0,
        0,
    )
    assert get_party_names(stored_call) == ["Gate", "North", "Support", None]


def test_busy_partner_then_queue_is_one_call(
    asterisk_harness, harness, partner_carrier, fetch_only_call
):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    call = gate.dial("0")
    partner_carrier.wait_for_call().reject()
    complete_call(call, kim.wait_for_call())

    stored_call = fetch_only_call()
    assert (stored_call["outcome"], stored_call["direction"]) == ("answered", "internal")
    assert get_party_names(stored_call) == ["Gate", "North", "Support", "Kim"]
    legs = [(leg["rang"], leg["answered_by"]) for leg in stored_call["timeline"]]
    assert legs == [("Carrier", None), ("2001", None), ("2001", "2001")]


def test_partner_voicemail_without_dtmf_confirmation_is_missed(
    asterisk_harness, harness, partner_carrier, fetch_only_call
):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    call = gate.dial("0")
    voicemail = partner_carrier.wait_for_call()
    voicemail.answer()
    wait_until(lambda: voicemail.audio_packet_count)
    voicemail.hang_up()
    kim.wait_for_call()
    call.hang_up()

    stored_call = fetch_only_call()
    assert (stored_call["outcome"], stored_call["answered_by"], stored_call["recordings"]) == (
        "missed",
        None,
        0,
    )


def test_partner_with_dtmf_confirmation_is_answered(
    asterisk_harness, harness, partner_carrier, fetch_only_call
):
    call = asterisk_harness.create_phone(harness.gate).dial("0")
    partner = partner_carrier.wait_for_call()
    partner.answer()
    wait_until(lambda: partner.audio_packet_count)
    partner.send_dtmf("1")
    assert call.wait_for_final_status() == 200
    exchange_audio(call, partner)
    call.hang_up()

    stored_call = fetch_only_call()
    assert (stored_call["outcome"], stored_call["answered_by"]) == ("answered", "025550199")
    assert get_party_names(stored_call) == ["Gate", "North", None, None]


def test_transferred_call_is_one_call_with_one_recording(
    asterisk_harness, harness, fetch_only_call
):
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))

    call = gate.dial("0")
    (first_leg := kim.wait_for_call()).answer()
    assert call.wait_for_final_status() == 200
    exchange_audio(call, first_leg)
    first_leg.transfer("2002")
    complete_call(call, lee.wait_for_call())

    stored_call = fetch_only_call()
    assert (get_party_names(stored_call), stored_call["recordings"]) == (
        ["Gate", "North", "Support", "Kim"],
        1,
    )
    assert [leg["agent"]["name"] for leg in stored_call["timeline"] if leg["answered_by"]] == [
        "Kim",
        "Lee",
    ]


def test_agent_external_call_is_outbound(asterisk_harness, harness, fetch_only_call):
    trunk, carrier = asterisk_harness.create_carrier()
    harness.create_entity(OutboundRule, name="All", pattern="_0X.", trunk=trunk.id)
    harness.create_entity(OutboundPrefix, name="All", prefix="0", action="allow")
    harness.update_entity(harness.kim, outbound=True)

    complete_call(
        asterisk_harness.create_phone(harness.kim).dial("0212345678"), carrier.wait_for_call()
    )

    stored_call = fetch_only_call()
    assert (stored_call["direction"], stored_call["answered_by"]) == ("outbound", "0212345678")
    assert get_party_names(stored_call) == [None, None, None, "Kim"]


def test_rejected_direct_inbound_call_is_attributed_to_agent(
    asterisk_harness, harness, fetch_only_call
):
    trunk, carrier = asterisk_harness.create_carrier()
    harness.create_entity(
        InboundRoute, name="Kim", trunk=trunk.id, number="025550101", destination=harness.kim.id
    )
    kim = asterisk_harness.create_phone(harness.kim)

    carrier.dial("025550101")
    kim.wait_for_call().reject()

    stored_call = fetch_only_call()
    assert (stored_call["direction"], stored_call["outcome"]) == ("inbound", "missed")
    assert get_party_names(stored_call) == [None, None, None, "Kim"]
