"""Real SIP calls with phones that are unplugged, duplicated, on hold or sending video."""

import time
from contextlib import closing

import pytest

from domain.model.kinds import Agent
from projections.asterisk.pjsip import LOCAL_OPTIONS_FILE, MAX_AGENT_CONTACTS, get_trunk_name
from projections.asterisk.reachability import RESPONSIVE_FAMILY
from projections.asterisk.registrations import read_contacts
from tests.projections.asterisk.follower_helpers import run_follower
from tests.support.asterisk_harness import AsteriskHarness, complete_call, exchange_audio
from tests.support.servers import wait_until


@pytest.fixture
def lee(harness):
    """An agent who is the overflow of the queue Support."""
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    harness.update_entity(harness.support, overflow=lee.id)
    return lee


def get_agent_state(harness, name):
    wallboard = harness.container.board.get_wallboard(harness.configuration)
    return next(agent.state for agent in wallboard.agents if agent.name == name)


def fetch_call(asterisk_harness, admin):
    """Wait until every CDR is loaded, and return the only call."""
    asterisk_harness.wait_until_idle()

    def fetch_loaded_call():
        calls = admin.get("/api/calls").json()["items"]
        return calls and calls[0]["legs"] == len(asterisk_harness.read_cdrs()) and calls[0]

    return wait_until(fetch_loaded_call)


def test_unplugged_agent_is_offline_and_skipped_until_it_returns(harness, asterisk_harness, lee):
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))
    with asterisk_harness.open_ami() as ami:
        wait_until(lambda: len(ami.get_astdb_tree(RESPONSIVE_FAMILY)) == 2)
        qualify_action = {"Action": "PJSIPQualify", "Endpoint": kim.username}

        kim.answers_pings = False
        ami.execute_actions([qualify_action])
        wait_until(lambda: get_agent_state(harness, "Kim") == "offline")

        complete_call(gate.dial("0"), lee.wait_for_call())
        assert (lee.dial("2001").wait_for_final_status(), kim.received_calls) == (480, [])

        kim.answers_pings = True
        ami.execute_actions([qualify_action])
        wait_until(lambda: get_agent_state(harness, "Kim") == "free")
    complete_call(gate.dial("0"), kim.wait_for_call())


def test_agent_who_ignores_options_rings_in_queue_without_follower(harness, asterisk):
    with run_follower(harness, asterisk) as asterisk_harness:
        asterisk_harness.wait_until_live()
    with closing(AsteriskHarness(harness, asterisk)) as asterisk_harness:
        gate, kim = map(asterisk_harness.open_phone, (harness.gate, harness.kim))
        kim.answers_pings = False
        assert kim.register() == 200

        complete_call(gate.dial("0"), kim.wait_for_call())


@pytest.mark.parametrize(("strategy", "dialled"), [("linear", "0"), ("ringall", "2001")])
def test_all_phones_of_agent_ring_and_any_may_answer(
    harness, asterisk_harness, lee, strategy, dialled
):
    harness.update_entity(harness.support, strategy=strategy)
    caller = asterisk_harness.create_phone(harness.gate if dialled == "0" else lee)
    phones = [asterisk_harness.create_phone(harness.kim) for _ in range(MAX_AGENT_CONTACTS)]

    call = caller.dial(dialled)
    declined_call, answered_call, *other_calls = (phone.wait_for_call() for phone in phones)
    declined_call.reject()
    complete_call(call, answered_call)

    for other_call in other_calls:
        other_call.wait_until_ended()
    answerer_tag = f"answerer={harness.kim.id.hex}"
    wait_until(
        lambda: any(answerer_tag in cdr["userfield"] for cdr in asterisk_harness.read_cdrs())
    )


def test_phone_above_limit_displaces_first_to_expire(harness, asterisk_harness):
    first_phone = asterisk_harness.create_phone(harness.kim, register=False)
    assert first_phone.register(expires=120) == 200

    phones = [asterisk_harness.create_phone(harness.kim) for _ in range(MAX_AGENT_CONTACTS)]

    with asterisk_harness.open_ami() as ami:
        addresses = {contact.uri.split("@")[1].split(";")[0] for contact in read_contacts(ami)}
    assert addresses == {phone.contact_address for phone in phones}


def test_waiting_device_is_answered_and_reaches_overflow(harness, asterisk_harness, admin, lee):
    harness.update_entity(harness.support, max_wait_seconds=1)
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))

    call = gate.dial("0")
    assert call.wait_for_final_status() == 200 and kim.wait_for_call().status != 200
    wait_until(lambda: call.audio_packet_count)
    incoming_call = lee.wait_for_call()
    call.send_audio(2)
    answered_at = time.time()
    complete_call(call, incoming_call)
    stored_call = fetch_call(asterisk_harness, admin)

    assert (stored_call["outcome"], stored_call["answered_by"]) == ("answered", "2002")
    assert stored_call["wait_seconds"] >= 3
    assert stored_call["talk_seconds"] <= time.time() - answered_at + 1


def test_time_in_queue_is_wait_not_talk(harness, asterisk_harness, admin):
    gate, kim = map(asterisk_harness.create_phone, (harness.gate, harness.kim))

    call, incoming_call = gate.dial("0"), kim.wait_for_call()
    assert call.wait_for_final_status() == 200
    call.send_audio(2)
    complete_call(call, incoming_call)

    stored_call = fetch_call(asterisk_harness, admin)
    assert stored_call["wait_seconds"] >= 2
    assert stored_call["talk_seconds"] <= stored_call["duration"] - 1


def test_answered_device_that_reaches_no_person_is_missed(harness, asterisk_harness, admin, lee):
    harness.update_entity(harness.support, max_wait_seconds=1)
    gate, _, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))

    call = gate.dial("0")
    assert call.wait_for_final_status() == 200
    lee.wait_for_call().reject()
    call.wait_until_ended()

    stored_call = fetch_call(asterisk_harness, admin)
    assert (stored_call["outcome"], stored_call["talk_seconds"]) == ("missed", 0)
    assert stored_call["wait_seconds"] == stored_call["duration"] >= 1


def test_phone_that_dies_on_hold_releases_device(harness, asterisk):
    options_path = asterisk.config_dir / LOCAL_OPTIONS_FILE
    options = options_path.read_text()
    options_path.write_text(options + "rtp_timeout_hold=1\n")
    try:
        with run_follower(harness, asterisk) as asterisk_harness:
            gate, kim = map(asterisk_harness.create_phone, (harness.gate, harness.kim))
            call, incoming_call = gate.dial("0"), kim.wait_for_call().answer()
            exchange_audio(call, incoming_call)
            # This timer detects a dead phone first, but SIP allows no interval below 90 s.
            assert incoming_call.invite["session-expires"].startswith("90")

            assert incoming_call.hold() == 200
            kim.close()

            call.wait_until_ended()
    finally:
        options_path.write_text(options)


def test_hold_timeout_applies_to_phones_but_not_trunks(harness, asterisk_harness):
    trunk, _ = asterisk_harness.create_carrier()
    asterisk_harness.wait_until_live()

    with asterisk_harness.open_ami() as ami:
        endpoints = [
            ami.fetch_event_list("PJSIPShowEndpoint", Endpoint=name)[0]
            for name in (harness.gate.sip_username, harness.kim.sip_username, get_trunk_name(trunk))
        ]

    assert [endpoint["RtpTimeoutHold"] for endpoint in endpoints] == ["300", "300", "0"]


def test_video_reaches_only_agent_who_supports_it(harness, asterisk_harness):
    harness.update_entity(harness.north, codecs=["ulaw", "h264"])
    gate = asterisk_harness.create_phone(harness.gate, has_video=True)
    desk_phone = asterisk_harness.create_phone(harness.kim)
    video_phone = asterisk_harness.create_phone(harness.kim, has_video=True)

    call, incoming_call = gate.dial("0"), video_phone.wait_for_call()
    desk_phone.wait_for_call()
    exchange_audio(call, incoming_call.answer())
    wait_until(lambda: call.send_video() or incoming_call.video_packet_count)
    call.hang_up()
    asterisk_harness.wait_until_idle()

    complete_call(gate.dial("0"), desk_phone.wait_for_call())
    video_phone.wait_for_call()
    asterisk_harness.wait_until_idle()

    gate.has_video = False
    gate.dial("0")
    assert "m=video" not in video_phone.wait_for_call().invite.body
