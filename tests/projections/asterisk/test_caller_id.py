"""What carriers, partners and agents learn about a caller, and emergency call-backs."""

import pytest

from domain.model.kinds import Agent, Device, InboundRoute, Partner
from projections.asterisk.ami import make_astdb_write_action
from tests.support.asterisk_harness import complete_call, exchange_audio
from tests.support.servers import wait_until

TRUNK_NUMBER, SITE_NUMBER, LIFT_NUMBER = "025550100", "025550101", "025550102"


@pytest.fixture
def carrier(harness, asterisk_harness):
    """The emergency carrier. It also delivers the trunk's and the site's numbers to Support."""
    trunk, carrier = asterisk_harness.create_carrier(caller_id=TRUNK_NUMBER)
    carrier.trunk = trunk
    harness.update_entity(harness.settings, emergency_trunk=trunk.id)
    harness.update_entity(harness.north, caller_id=SITE_NUMBER)
    for number in (TRUNK_NUMBER, SITE_NUMBER):
        harness.create_entity(
            InboundRoute, name=number, trunk=trunk.id, number=number, destination=harness.support.id
        )
    return carrier


def place_emergency_call(phone, carrier):
    """Return the caller ID that the carrier received."""
    call, leg = phone.dial("119"), carrier.wait_for_call()
    complete_call(call, leg)
    return leg.caller_number


def test_emergency_call_sends_most_specific_caller_id_and_can_be_called_back(
    harness, asterisk_harness, carrier
):
    lift = harness.create_entity(
        Device, name="Lift", number="1002", group=harness.north.id, caller_id=LIFT_NUMBER
    )
    gate, lift, kim = map(asterisk_harness.create_phone, (harness.gate, lift, harness.kim))
    assert carrier.dial(LIFT_NUMBER).wait_for_final_status() == 403

    caller_ids = [place_emergency_call(phone, carrier) for phone in (lift, gate, kim)]

    assert caller_ids == [LIFT_NUMBER, SITE_NUMBER, TRUNK_NUMBER]
    complete_call(carrier.dial("+82" + LIFT_NUMBER[1:]), lift.wait_for_call())
    complete_call(carrier.dial(SITE_NUMBER), gate.wait_for_call())

    unanswered_callback = carrier.dial(SITE_NUMBER)
    gate.wait_for_call().reject()
    complete_call(unanswered_callback, kim.wait_for_call())


def test_identity_header_carries_site_caller_id_beside_login(harness, asterisk_harness, carrier):
    harness.update_entity(carrier.trunk, username="acct7x", caller_id_header="pai")
    asterisk_harness.create_phone(harness.gate).dial("119")

    leg = carrier.wait_for_call()

    assert leg.caller_number == "acct7x"
    assert leg.invite["p-asserted-identity"].startswith(
        f'"North {harness.gate.name}" <sip:{SITE_NUMBER}@'
    )


def test_callback_expires_and_never_takes_over_main_line(harness, asterisk_harness, carrier):
    gate, kim = map(asterisk_harness.create_phone, (harness.gate, harness.kim))
    place_emergency_call(gate, carrier)
    with asterisk_harness.open_ami() as ami:
        ((key, value),) = ami.get_astdb_tree("switchbook-callbacks").items()
        epoch, _, phone = value.partition(",")
        an_hour_ago = f"{int(epoch) - 3600},{phone}"
        ami.execute_actions([make_astdb_write_action(f"switchbook-callbacks/{key}", an_hour_ago)])
    complete_call(carrier.dial(SITE_NUMBER), kim.wait_for_call())

    harness.update_entity(harness.settings, emergency_callback_minutes=90)
    harness.update_entity(harness.north, caller_id="")
    asterisk_harness.wait_until_live()
    complete_call(carrier.dial(SITE_NUMBER), gate.wait_for_call())

    assert place_emergency_call(gate, carrier) == TRUNK_NUMBER
    asterisk_harness.wait_until_free(kim)
    complete_call(carrier.dial(TRUNK_NUMBER), kim.wait_for_call())


def test_callback_matches_every_spelling_and_no_other_number(harness, asterisk_harness, carrier):
    other_area_number = "0325550101"
    harness.create_entity(
        InboundRoute, name="Incheon", number=other_area_number, destination=harness.kim.id
    )
    gate, kim = map(asterisk_harness.create_phone, (harness.gate, harness.kim))
    place_emergency_call(gate, carrier)

    complete_call(carrier.dial(other_area_number), kim.wait_for_call(5))
    for prefix in ("0", "+82", "82", "00182", ""):
        complete_call(carrier.dial(prefix + SITE_NUMBER[1:]), gate.wait_for_call(5))


def test_callback_to_trunk_number_does_not_admit_rejected_caller(
    harness, asterisk_harness, carrier
):
    harness.update_entity(harness.north, caller_id="")
    harness.update_entity(carrier.trunk, caller_id=LIFT_NUMBER)
    harness.create_entity(InboundRoute, name="Nuisance", caller="01012345678", destination=None)
    gate = asterisk_harness.create_phone(harness.gate)
    place_emergency_call(gate, carrier)

    complete_call(carrier.dial(LIFT_NUMBER), gate.wait_for_call(5))
    carrier.username = "01012345678"
    assert carrier.dial(LIFT_NUMBER).wait_for_final_status() == 403


def test_partner_learns_site_and_device_or_outside_callers_number(
    harness, asterisk_harness, carrier
):
    partner = harness.create_entity(
        Partner, name="Night", number="0215550100", trunk=carrier.trunk.id
    )
    harness.update_entity(harness.support, members=[], overflow=partner.id)
    call, leg = asterisk_harness.create_phone(harness.gate).dial("0"), carrier.wait_for_call()
    assert (leg.caller_name, leg.caller_number) == (f"North {harness.gate.name}", SITE_NUMBER)

    leg.answer()
    wait_until(lambda: leg.send_audio(0.04) or leg.audio_packet_count > 10)
    with asterisk_harness.open_ami() as ami:
        prompts = [row["ApplicationData"] for row in ami.fetch_event_list("CoreShowChannels")]
    assert any("digits/1&digits/0&digits/0&digits/1&followme/options" in text for text in prompts)
    leg.send_dtmf("1")
    assert call.wait_for_final_status() == 200
    exchange_audio(call, leg)
    call.hang_up()

    for is_forwarded, caller, expected in [
        (False, "01012345678", TRUNK_NUMBER),
        (True, "01012345678", "01012345678"),
        (True, "anonymous", TRUNK_NUMBER),
    ]:
        harness.update_entity(carrier.trunk, forward_caller_id=is_forwarded)
        asterisk_harness.wait_until_live()
        carrier.username = caller
        carrier.dial(TRUNK_NUMBER)
        leg = carrier.wait_for_call()
        leg.reject()
        assert leg.caller_number == expected


@pytest.mark.parametrize("is_device_calling", [True, False])
def test_second_agent_sees_device_after_attended_transfer(
    harness, asterisk_harness, is_device_calling
):
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))
    identities, send_response = [], lee.send_response

    def record_identity(request, *arguments, **headers):
        identities.append(request["p-asserted-identity"])
        send_response(request, *arguments, **headers)

    lee.send_response = record_identity
    if is_device_calling:
        device_call, first_call = gate.dial("0"), kim.wait_for_call().answer()
    else:
        first_call, device_call = kim.dial("1001"), gate.wait_for_call().answer()
    assert device_call.wait_for_final_status() == first_call.wait_for_final_status() == 200
    exchange_audio(device_call, first_call)
    second_call, lee_call = kim.dial("2002"), lee.wait_for_call().answer()
    assert (second_call.wait_for_final_status(), lee_call.caller_number) == (200, "2001")

    assert first_call.transfer("2002", replacing=second_call) == 202

    expected = f'"North {harness.gate.name}" <sip:1001@'
    wait_until(lambda: any(identity.startswith(expected) for identity in identities))
    exchange_audio(device_call, lee_call)
