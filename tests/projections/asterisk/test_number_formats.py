"""Real SIP calls through inbound conditions, number normalization and trunk formats."""

import pytest

from domain.changes.edits import make_create_command
from domain.model.kinds import Agent, InboundRoute, OutboundPrefix, OutboundRule, Partner
from tests.support.asterisk_harness import complete_call

DESK_NUMBER, CALLER_NUMBER = "025550100", "+821055550100"


@pytest.fixture
def carrier(harness, asterisk_harness):
    """A carrier through which Kim may dial every number that starts with 0."""
    trunk, carrier = asterisk_harness.create_carrier()
    harness.commit_commands(
        make_create_command(OutboundPrefix, name="Home", prefix="0", action="allow"),
        make_create_command(OutboundRule, name="All", pattern="_X.", trunk=trunk.id),
    )
    harness.update_entity(harness.kim, outbound=True)
    carrier.trunk = trunk
    return carrier


def dial_from(carrier, caller_number, dialled):
    carrier.username = caller_number
    return carrier.dial(dialled)


def test_inbound_route_is_selected_by_caller_number_and_trunk(harness, asterisk_harness, carrier):
    _, second_carrier = asterisk_harness.create_carrier("Second")
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    routes = [
        {"number": DESK_NUMBER, "destination": harness.kim.id},
        {"number": "_+822555010X", "destination": lee.id},
        {"trunk": carrier.trunk.id, "number": "", "destination": harness.gate.id},
        {"caller": "_031X.", "number": DESK_NUMBER, "destination": lee.id},
        {"caller": "01055550199", "destination": None},
    ]
    harness.commit_commands(
        *(
            make_create_command(InboundRoute, name=f"R{index}", **fields)
            for index, fields in enumerate(routes)
        )
    )
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))

    for caller_number in ("01055550199", "+821055550199", "00821055550199", "010-5555-0199"):
        assert dial_from(carrier, caller_number, DESK_NUMBER).wait_for_final_status() == 403
    assert dial_from(second_carrier, CALLER_NUMBER, "77").wait_for_final_status() == 403
    for caller, caller_number, dialled, callee in (
        (carrier, CALLER_NUMBER, DESK_NUMBER, kim),
        (second_carrier, "anonymous", DESK_NUMBER, kim),
        (second_carrier, CALLER_NUMBER, "+8225550107", lee),
        (carrier, "+82315550100", DESK_NUMBER, lee),
        (carrier, CALLER_NUMBER, "77", gate),
        (carrier, "a,b)$%7BEPOCH%7D", "", gate),
    ):
        complete_call(dial_from(caller, caller_number, dialled), callee.wait_for_call())

    assert carrier.received_calls == []


def test_agent_calls_back_displayed_number_in_each_format(harness, asterisk_harness, carrier):
    harness.create_entity(InboundRoute, name="All", number="", destination=harness.kim.id)
    kim = asterisk_harness.create_phone(harness.kim)
    call, incoming_call = dial_from(carrier, CALLER_NUMBER, DESK_NUMBER), kim.wait_for_call()
    assert f"sip:{CALLER_NUMBER}@" in incoming_call.invite["from"]
    complete_call(call, incoming_call)

    for number_format, dialled, expected in (
        ("as_dialled", CALLER_NUMBER, "01055550100"),
        ("as_dialled", "+12125550100", "00112125550100"),
        ("e164", "01055550100", CALLER_NUMBER),
        ("e164", "0070012125550100", "+12125550100"),
        ("national", "001821055550100", "01055550100"),
    ):
        if harness.configuration.objects[carrier.trunk.id].number_format != number_format:
            harness.update_entity(carrier.trunk, number_format=number_format)
            asterisk_harness.wait_until_live()
        call, outgoing_call = kim.dial(dialled), carrier.wait_for_call()
        assert outgoing_call.dialled == expected
        complete_call(call, outgoing_call)


def test_access_code_is_not_read_as_part_of_exit_code(harness, asterisk_harness, carrier):
    harness.update_entity(next(harness.configuration.all(OutboundRule)), strip=1)
    kim = asterisk_harness.create_phone(harness.kim)

    call, outgoing_call = kim.dial("00282123456"), carrier.wait_for_call()

    assert outgoing_call.dialled == "0282123456"
    complete_call(call, outgoing_call)


def test_no_spelling_passes_deny_prefix(harness, asterisk_harness, carrier):
    harness.commit_commands(
        make_create_command(OutboundPrefix, name="Premium", prefix="060"),
        make_create_command(OutboundPrefix, name="American premium", prefix="0021900"),
    )
    kim = asterisk_harness.create_phone(harness.kim)

    for head in ("0", "+82", "%2B82", "+820", "0082", "00182", "0070082", "+8200182"):
        assert kim.dial(f"{head}605550100").wait_for_final_status() == 403, head
    for head in ("+", "001", "002", "00700"):
        assert kim.dial(f"{head}19005550100").wait_for_final_status() == 403, head

    assert carrier.received_calls == []


def test_format_applies_to_partner_but_not_to_emergency_number(harness, asterisk_harness, carrier):
    partner = harness.create_entity(
        Partner, name="Night", number="+82215550100", trunk=carrier.trunk.id, confirm=False
    )
    harness.update_entity(harness.support, members=[], overflow=partner.id)
    harness.update_entity(
        harness.settings, emergency_trunk=carrier.trunk.id, emergency_numbers=["025550119"]
    )
    gate = asterisk_harness.create_phone(harness.gate)

    for number_format, expected in (("national", "0215550100"), ("e164", "+82215550100")):
        harness.update_entity(carrier.trunk, number_format=number_format)
        asterisk_harness.wait_until_live()
        for dialled, sent in (("0", expected), ("025550119", "025550119")):
            call, outgoing_call = gate.dial(dialled), carrier.wait_for_call()
            assert outgoing_call.dialled == sent
            complete_call(call, outgoing_call)
