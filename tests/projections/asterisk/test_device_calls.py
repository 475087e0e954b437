"""Real SIP calls from devices."""

from datetime import UTC, datetime, timedelta

import pytest

from domain.model.kinds import Agent, Device, Group, OutboundPrefix, Partner, Queue, Timetable
from domain.model.periods import WEEKDAYS
from tests.support.asterisk_harness import complete_call, exchange_audio
from tests.support.servers import wait_until
from tests.support.sip_phone import SipCall

ALL_WEEK_HOURS = [{"days": WEEKDAYS, "start": "00:00", "end": "24:00"}]


def assign_partner(harness, asterisk_harness, trunk=None, **fields):
    """Route group North to a new partner at all times. Return the partner and its carrier."""
    trunk, carrier = asterisk_harness.create_carrier(**trunk or {})
    partner = harness.create_entity(
        Partner, name="Night", number="0215550100", trunk=trunk.id, **fields
    )
    timetable = harness.create_entity(Timetable, name="Always", weekly=ALL_WEEK_HOURS)
    harness.update_entity(harness.north, partner=partner.id, timetable=timetable.id)
    return partner, carrier


def parse_userfield(record):
    return dict(pair.split("=") for pair in record["userfield"].split(";"))


def test_registration_requires_correct_password(harness, asterisk_harness):
    gate = asterisk_harness.create_phone(harness.gate)
    gate.password = "a guess"

    assert gate.register() == 401
    assert gate.dial("0").wait_for_final_status() == 401


def test_any_number_dialled_by_device_reaches_queue(harness, asterisk_harness):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    for dialled in ("0", "", "*1", "*8", "*78", "+82", "2001", "h", "i", "guard", "1-19", "119,2"):
        call = gate.dial(dialled)
        incoming_call = kim.wait_for_call().answer()
        assert call.wait_for_final_status() == 200, dialled
        exchange_audio(call, incoming_call)
        call.hang_up()
        asterisk_harness.wait_until_idle()
        asterisk_harness.wait_until_free(kim)


def test_cdr_identifies_device_answerer_change_and_recording(harness, asterisk_harness):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    complete_call(gate.dial("0"), kim.wait_for_call())

    (recording,) = asterisk_harness.list_recordings()
    _, record = wait_until(
        lambda: asterisk_harness.read_cdrs()[1:] and asterisk_harness.read_cdrs()
    )
    tags = parse_userfield(record)
    assert abs(int(tags.pop("answered")) - datetime.now(UTC).timestamp()) < 300
    assert tags == {
        "change": str(harness.head),
        "device": harness.gate.id.hex,
        "group": harness.north.id.hex,
        "queue": harness.support.id.hex,
        "answerer": harness.kim.id.hex,
        "recording": str(recording.relative_to(asterisk_harness.asterisk.recordings_dir)),
    }
    assert record["linkedid"] == record["uniqueid"] and record["sequence"].isdigit()
    started_at = datetime.fromisoformat(record["start"]).replace(tzinfo=UTC)
    assert abs(datetime.now(UTC) - started_at) < timedelta(minutes=5)


def test_recording_change_and_revert_apply_to_next_call(harness, asterisk_harness):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    change = harness.update_entity(harness.north, recording=False)
    asterisk_harness.wait_until_live()
    complete_call(gate.dial("0"), kim.wait_for_call())
    assert asterisk_harness.list_recordings() == []

    harness.revert_changes(change)
    asterisk_harness.wait_until_live()
    complete_call(gate.dial("0"), kim.wait_for_call())
    assert len(asterisk_harness.list_recordings()) == 1


def test_caller_name_contains_group_and_device_names_verbatim(harness, asterisk_harness):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    harness.update_entity(harness.north, name="북문")
    names = ["Kim | Partner", "Gate;B1", "Lee,Ann", '"East"', "${EPOCH}", "a:b?[c(", "지하 1층"]

    for name, expected_name in [*zip(names, names, strict=True), ("가" * 27, "가" * 24)]:
        harness.update_entity(harness.gate, name=name)
        asterisk_harness.wait_until_live()
        call, incoming_call = gate.dial("0"), kim.wait_for_call()
        assert (incoming_call.caller_name, incoming_call.caller_number) == (
            f"북문 {expected_name}",
            "1001",
        )
        call.hang_up()
        asterisk_harness.wait_until_idle()
        asterisk_harness.wait_until_free(kim)


def test_long_caller_name_is_truncated_at_character_boundaries(harness, asterisk_harness):
    harness.update_entity(harness.north, name="북" * 100)
    harness.update_entity(harness.gate, name="🚪" * 100)
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    gate.dial("0")

    assert kim.wait_for_call().caller_name == "북" * 13 + " " + "🚪" * 9


def test_phones_behind_nat_exchange_audio_and_dtmf(harness, asterisk_harness):
    gate, kim = (
        asterisk_harness.create_phone(entity, behind_nat=True)
        for entity in (harness.gate, harness.kim)
    )

    call, incoming_call = gate.dial("0"), kim.wait_for_call().answer()
    assert call.wait_for_final_status() == 200
    exchange_audio(call, incoming_call)
    incoming_call.send_dtmf("5#")

    wait_until(lambda: call.digits == "5#")


@pytest.mark.parametrize("recording", [True, False])
def test_group_recording_applies_to_partner_fallback_and_overflow(
    harness, asterisk_harness, recording
):
    partner, carrier = assign_partner(harness, asterisk_harness, confirm=False)
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    harness.update_entity(harness.support, overflow=lee.id)
    harness.update_entity(harness.north, recording=recording)
    gate, lee = asterisk_harness.create_phone(harness.gate), asterisk_harness.create_phone(lee)

    call, incoming_call = gate.dial("0"), carrier.wait_for_call()
    assert incoming_call.dialled == partner.number
    complete_call(call, incoming_call)

    call = gate.dial("0")
    carrier.wait_for_call().reject()
    complete_call(call, lee.wait_for_call())

    kim = asterisk_harness.create_phone(harness.kim)
    call = gate.dial("0")
    carrier.wait_for_call().reject(503)
    complete_call(call, kim.wait_for_call())

    assert len(asterisk_harness.list_recordings()) == (3 if recording else 0)


def test_partner_confirms_with_1_and_can_send_dtmf(harness, asterisk_harness):
    partner, carrier = assign_partner(harness, asterisk_harness, {"caller_id": "027770000"})
    gate = asterisk_harness.create_phone(harness.gate)

    call, incoming_call = gate.dial("0"), carrier.wait_for_call().answer()
    wait_until(lambda: incoming_call.audio_packet_count)
    assert incoming_call.caller_number == "027770000"
    incoming_call.send_dtmf("1")
    assert call.wait_for_final_status() == 200
    exchange_audio(call, incoming_call)
    incoming_call.send_dtmf("7")
    wait_until(lambda: call.digits == "7")
    call.hang_up()

    (record,) = wait_until(asterisk_harness.read_cdrs)
    assert parse_userfield(record)["answerer"] == partner.id.hex


def test_partner_voicemail_is_not_counted_as_answer(harness, asterisk_harness):
    _, carrier = assign_partner(harness, asterisk_harness)
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    call, voicemail = gate.dial("0"), carrier.wait_for_call().answer()
    complete_call(call, kim.wait_for_call(30))

    assert voicemail.ended
    records = wait_until(lambda: asterisk_harness.read_cdrs()[2:] and asterisk_harness.read_cdrs())
    answerer_ids = [
        parse_userfield(record).get("answerer")
        for record in records
        if record["disposition"] == "ANSWERED" and record["dstchannel"].startswith("PJSIP/")
    ]
    assert answerer_ids == [harness.kim.id.hex]


def test_partner_hangup_or_decline_before_confirmation_falls_back(harness, asterisk_harness):
    _, carrier = assign_partner(harness, asterisk_harness)
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    for decline_call in (SipCall.hang_up, lambda incoming_call: incoming_call.send_dtmf("2")):
        call, incoming_call = gate.dial("0"), carrier.wait_for_call().answer()
        wait_until(lambda incoming_call=incoming_call: incoming_call.audio_packet_count)
        decline_call(incoming_call)
        complete_call(call, kim.wait_for_call())

    carrier.on_call = lambda incoming_call: incoming_call.answer().hang_up()
    complete_call(gate.dial("0"), kim.wait_for_call())


def test_partner_ring_timeout_falls_back_to_queue(harness, asterisk_harness):
    _, carrier = assign_partner(harness, asterisk_harness, ring_seconds=1)
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    complete_call(gate.dial("0"), kim.wait_for_call())

    assert carrier.wait_for_call().ended


def test_queue_timeout_overflows_to_last_resort(harness, asterisk_harness):
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    empty = harness.create_entity(Queue, name="Empty", number="601")
    harness.update_entity(harness.support, max_wait_seconds=2, overflow=empty.id)
    harness.update_entity(harness.settings, last_resort=lee.id)
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))

    complete_call(gate.dial("0"), lee.wait_for_call())

    assert kim.wait_for_call().ended


def test_call_without_answering_stop_ends_with_480(harness, asterisk_harness):
    harness.update_entity(harness.support, members=[])
    harness.update_entity(harness.settings, last_resort=harness.support.id)

    assert asterisk_harness.create_phone(harness.gate).dial("0").wait_for_final_status() == 480


def test_calls_within_group_require_device_calls(harness, asterisk_harness):
    south = harness.create_entity(Group, name="South", queue=harness.support.id, device_calls=True)
    lift = harness.create_entity(
        Device, name="Lift", number="0101", sip_username="lift", group=harness.north.id
    )
    harness.create_entity(Device, name="Far", number="1003", group=south.id)
    gate, lift, kim = map(asterisk_harness.create_phone, (harness.gate, lift, harness.kim))

    complete_call(gate.dial("0101"), kim.wait_for_call())
    harness.update_entity(harness.north, device_calls=True)
    asterisk_harness.wait_until_live()
    complete_call(gate.dial("0101"), lift.wait_for_call())
    complete_call(gate.dial("1003"), kim.wait_for_call())

    assert len(asterisk_harness.list_recordings()) == 3


def test_emergency_call_is_unmodified_and_bypasses_limits(harness, asterisk_harness):
    partner, carrier = assign_partner(harness, asterisk_harness, {"max_calls": 1}, confirm=False)
    harness.create_entity(OutboundPrefix, name="No 1", prefix="1", action="deny")
    harness.update_entity(harness.settings, emergency_trunk=partner.trunk)
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    gate.dial("0"), carrier.wait_for_call().answer()
    complete_call(gate.dial("0"), kim.wait_for_call())
    harness.update_entity(harness.gate, enabled=False)
    asterisk_harness.wait_until_live()

    assert gate.dial("0").wait_for_final_status() == 403
    for phone in (gate, kim):
        call, incoming_call = phone.dial("119"), carrier.wait_for_call()
        assert incoming_call.dialled == "119"
        complete_call(call, incoming_call)


def test_emergency_call_without_working_trunk_falls_back_to_queue(harness, asterisk_harness):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    complete_call(gate.dial("119"), kim.wait_for_call())

    trunk, carrier = asterisk_harness.create_carrier()
    harness.update_entity(harness.settings, emergency_trunk=trunk.id)
    asterisk_harness.wait_until_live()
    call = gate.dial("119")
    carrier.wait_for_call().reject(503)
    complete_call(call, kim.wait_for_call())


def test_device_without_astdb_key_reaches_queue_and_emergency_trunk(harness, asterisk_harness):
    trunk, carrier = asterisk_harness.create_carrier()
    harness.update_entity(harness.settings, emergency_trunk=trunk.id)
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    asterisk_harness.asterisk.run_command("database deltree switchbook")

    complete_call(gate.dial("0"), kim.wait_for_call())
    complete_call(gate.dial("119"), carrier.wait_for_call())


def test_sip_message_does_not_start_call(harness, asterisk_harness):
    asterisk_harness.asterisk.run_command("module load res_pjsip_messaging.so")
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    assert gate.send_text_message("0", "hello") == 202
    complete_call(gate.dial("0"), kim.wait_for_call())

    assert [call.caller_name for call in kim.received_calls] == ["North Gate"]
