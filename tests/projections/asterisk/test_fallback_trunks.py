"""Real SIP calls through carriers that fail, stay silent or report the callee's state."""

import pytest

from domain.model.kinds import OutboundPrefix, OutboundRule, Partner
from projections.asterisk import trunk_stops
from tests.support.asterisk_harness import complete_call, exchange_audio
from tests.support.servers import wait_until

NUMBER = "01012345678"


def set_provisional_status(carrier, status):
    """Make `carrier` respond to an INVITE with `status` instead of 180, or not at all if None."""

    def send_response(request, code, *arguments, **headers):
        if code := status if code == 180 else code:
            type(carrier).send_response(carrier, request, code, *arguments, **headers)

    carrier.send_response = send_response


@pytest.fixture
def carriers(harness, asterisk_harness, monkeypatch):
    """A primary and a fallback carrier, for Kim's external calls and for emergency calls."""
    monkeypatch.setattr(trunk_stops, "RESPONSE_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(trunk_stops, "PROGRESS_TIMEOUT_SECONDS", 2)
    (first, primary), (second, fallback) = map(asterisk_harness.create_carrier, ("A", "B"))
    primary.trunk, fallback.trunk = first, second
    set_provisional_status(primary, 100)
    harness.create_entity(OutboundPrefix, name="Home", prefix="0", action="allow")
    harness.create_entity(
        OutboundRule, name="All", pattern="_X.", trunk=first.id, fallback_trunks=[second.id]
    )
    harness.update_entity(
        harness.settings, emergency_trunk=first.id, emergency_fallback_trunks=[second.id]
    )
    harness.update_entity(harness.kim, outbound=True)
    return primary, fallback


def test_only_carrier_failure_moves_call_to_fallback_trunk(harness, asterisk_harness, carriers):
    primary, fallback = carriers
    kim = asterisk_harness.create_phone(harness.kim)

    for status, expected in {486: 486, 603: 486, 404: 404, 410: 410, 484: 484, 480: 480}.items():
        call = kim.dial(NUMBER)
        primary.wait_for_call().reject(status)
        assert (status, call.wait_for_final_status()) == (status, expected)
    assert fallback.received_calls == []

    for status in (503, 500, 403, 408, 488):
        call = kim.dial(NUMBER)
        primary.wait_for_call().reject(status)
        complete_call(call, fallback.wait_for_call())
    assert [call.dialled for call in fallback.received_calls] == [NUMBER] * 5

    for status, expected in {486: 486, 502: 503}.items():
        call = kim.dial(NUMBER)
        primary.wait_for_call().reject(503)
        fallback.wait_for_call().reject(status)
        assert call.wait_for_final_status() == expected


def test_timeouts_cancel_only_calls_that_are_not_ringing(harness, asterisk_harness, carriers):
    primary, fallback = carriers
    gate, kim = map(asterisk_harness.create_phone, (harness.gate, harness.kim))
    set_provisional_status(primary, 180)
    ringing_call, ringing_leg = kim.dial(NUMBER), primary.wait_for_call()
    set_provisional_status(primary, 100)
    stalled_call, stalled_leg = kim.dial("0222"), primary.wait_for_call()
    set_provisional_status(primary, None)
    emergency_call = gate.dial("119")

    # The last call is the first to move on: 100 Trying earns the longer timeout.
    emergency_leg = fallback.wait_for_call()
    assert emergency_leg.dialled == "119"
    retried_leg = fallback.wait_for_call()
    assert retried_leg.dialled == "0222"
    wait_until(lambda: stalled_leg.ended)

    complete_call(emergency_call, emergency_leg)
    complete_call(stalled_call, retried_leg)
    complete_call(ringing_call, ringing_leg)
    assert len(fallback.received_calls) == 2
    asterisk_harness.wait_until_idle()
    assert not any("watchdog" in row["channel"] for row in asterisk_harness.read_cdrs())


def test_slow_last_trunk_keeps_emergency_call(harness, asterisk_harness, carriers):
    primary, fallback = carriers
    set_provisional_status(fallback, 100)
    gate, kim = map(asterisk_harness.create_phone, (harness.gate, harness.kim))
    emergency_call = gate.dial("119")
    primary.wait_for_call().reject(503)
    emergency_leg = fallback.wait_for_call()

    # A later call moves on, so the progress timeout has elapsed for the emergency call too.
    kim.dial(NUMBER)
    assert fallback.wait_for_call().dialled == NUMBER

    assert not emergency_leg.ended
    complete_call(emergency_call, emergency_leg)


def test_transferred_callee_counts_once_against_max_calls(harness, asterisk_harness, carriers):
    primary, fallback = carriers
    harness.update_entity(primary.trunk, max_calls=2)
    set_provisional_status(primary, 180)
    gate, kim = map(asterisk_harness.create_phone, (harness.gate, harness.kim))
    kim_call, gate_call = kim.dial("1001"), gate.wait_for_call().answer()
    assert kim_call.wait_for_final_status() == 200
    exchange_audio(kim_call, gate_call)
    assert kim_call.transfer(NUMBER) == 202
    exchange_audio(gate_call, primary.wait_for_call().answer())

    kim.dial("0222")
    assert primary.wait_for_call(5).dialled == "0222"
    kim.dial("0333")
    assert fallback.wait_for_call(5).dialled == "0333"


def test_emergency_call_tries_every_trunk_then_queue(harness, asterisk_harness, carriers):
    primary, fallback = carriers
    gate, kim = map(asterisk_harness.create_phone, (harness.gate, harness.kim))

    call = gate.dial("119")
    primary.wait_for_call().reject(486)
    fallback.wait_for_call().reject(404)

    complete_call(call, kim.wait_for_call())


def test_partner_uses_fallback_trunk_unless_busy(harness, asterisk_harness, carriers):
    primary, fallback = carriers
    partner = harness.create_entity(
        Partner,
        name="Night",
        number="0215550100",
        trunk=primary.trunk.id,
        fallback_trunks=[fallback.trunk.id],
        confirm=False,
    )
    always = {"start": "2000-01-01T00:00", "end": "2099-01-01T00:00", "partner": partner.id}
    harness.update_entity(harness.north, overrides=[always])
    gate, kim = map(asterisk_harness.create_phone, (harness.gate, harness.kim))

    call = gate.dial("0")
    primary.wait_for_call().reject(486)
    complete_call(call, kim.wait_for_call())
    assert fallback.received_calls == []

    call = gate.dial("0")
    primary.wait_for_call().reject(503)
    complete_call(call, fallback.wait_for_call())

    harness.update_entity(primary.trunk, enabled=False)
    asterisk_harness.wait_until_live()
    for caller, number in ((gate, "0"), (gate, "119"), (kim, NUMBER)):
        complete_call(caller.dial(number), fallback.wait_for_call())
    assert len(primary.received_calls) == 2
