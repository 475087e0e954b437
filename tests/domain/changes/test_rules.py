"""Invariants between entities."""

import pytest

from domain.errors import InvalidInputError
from domain.model.accounts import Account
from domain.model.kinds import Agent, Device, OutboundPrefix, Queue, Trunk
from tests.support.domain_harness import make_named_create_command


def test_number_is_unique_across_devices_agents_and_queues(domain_harness):
    with pytest.raises(InvalidInputError, match="2001 already belongs to agent Kim"):
        domain_harness.create_entity(Queue, "Sales", number="2001")


def test_numbers_can_swap_in_one_change(domain_harness):
    domain_harness.commit_commands(
        domain_harness.make_update_command("Kim", number="600"),
        domain_harness.make_update_command("Support", number="2001"),
    )

    assert (
        domain_harness.get_route_path("Lee", "600"),
        domain_harness.get_route_path("Lee", "2001"),
    ) == (
        ["Kim"],
        ["Support"],
    )


def test_extension_cannot_equal_emergency_number(domain_harness):
    with pytest.raises(InvalidInputError, match="119 is an emergency number"):
        domain_harness.create_entity(Agent, "Park", number="119")
    with pytest.raises(InvalidInputError, match="600 already belongs to queue Support"):
        domain_harness.update_entity("settings", emergency_numbers=["600"])


def test_leading_zero_is_significant(domain_harness):
    domain_harness.create_entity(Device, "Door", number="01001", group="North")

    assert domain_harness.get_route_path("Lee", "01001") == ["Door"]


def test_sip_usernames_are_unique_case_insensitively(domain_harness):
    domain_harness.update_entity("Gate", sip_username="gate")

    with pytest.raises(InvalidInputError, match="already belongs to device Gate"):
        domain_harness.update_entity("Kim", sip_username="GATE")


def test_prefixes_and_trunk_addresses_are_unique(domain_harness):
    with pytest.raises(InvalidInputError, match="already belongs to outbound prefix Domestic"):
        domain_harness.create_entity(OutboundPrefix, "Again", prefix="0", action="allow")
    with pytest.raises(InvalidInputError, match="already belongs to trunk Main"):
        domain_harness.create_entity(Trunk, "Again", host="127.0.0.1")


def test_deleting_referenced_entity_names_referrers(domain_harness):
    with pytest.raises(InvalidInputError, match=r"used by 2 objects \(device Gate, device Lift\)"):
        domain_harness.commit_commands(domain_harness.make_delete_command("North"))

    domain_harness.commit_commands(
        *map(domain_harness.make_delete_command, ["North", "Gate", "Lift"])
    )
    assert not list(domain_harness.configuration.all(Device))


def test_partner_referenced_by_override_cannot_be_deleted(domain_harness):
    night = {"start": "2027-03-05T18:00", "end": "2027-03-06T09:00", "partner": "NightWatch"}
    domain_harness.update_entity("North", overrides=[night])

    with pytest.raises(InvalidInputError, match="used by group North"):
        domain_harness.commit_commands(domain_harness.make_delete_command("NightWatch"))


def test_reference_requires_existing_entity_of_correct_kind(domain_harness):
    with pytest.raises(InvalidInputError, match="queue: There is no queue"):
        domain_harness.update_entity("North", queue="Kim")

    domain_harness.commit_commands(domain_harness.make_delete_command("Nights"))
    with pytest.raises(InvalidInputError, match="timetable Nights has been deleted"):
        domain_harness.update_entity("North", timetable="Nights")


def test_queue_cannot_be_own_member(domain_harness):
    with pytest.raises(InvalidInputError, match="members: There is no agent"):
        domain_harness.update_entity("Support", members=["Support"], overflow="Kim")


def test_overflow_cycle_is_refused(domain_harness):
    domain_harness.create_entity(Queue, "Second", number="601", overflow="Support")

    with pytest.raises(InvalidInputError, match="Support → Second → Support"):
        domain_harness.update_entity("Support", overflow="Second")
    with pytest.raises(InvalidInputError, match="Support → Support"):
        domain_harness.update_entity("Support", overflow="Support")


def test_overflow_chain_length_is_limited(domain_harness):
    domain_harness.commit_commands(
        *(
            make_named_create_command(
                Queue, f"Q{index}", number=f"7{index}", overflow=f"Q{index + 1}"
            )
            for index in range(14)
        ),
        make_named_create_command(Queue, "Q14", number="714", overflow="Kim"),
    )

    for commands in (
        [domain_harness.make_update_command("Support", overflow="Q0")],
        [domain_harness.make_update_command("Q14", overflow="Support")],
        [
            make_named_create_command(Queue, "More", number="800", overflow="Q8"),
            domain_harness.make_update_command("Q7", overflow="More"),
        ],
    ):
        with pytest.raises(InvalidInputError, match="more than 15 queues"):
            domain_harness.commit_commands(*commands)
    domain_harness.update_entity("Support", overflow="Q1")


def test_deleting_allow_prefix_cannot_leave_partner_denied(domain_harness):
    domain_harness.create_entity(OutboundPrefix, "Nothing", prefix="", action="deny")

    with pytest.raises(InvalidInputError, match="NightWatch matches the deny prefix Nothing"):
        domain_harness.commit_commands(domain_harness.make_delete_command("Domestic"))


def test_registering_trunk_requires_username(domain_harness):
    with pytest.raises(InvalidInputError, match="needs a username"):
        domain_harness.update_entity("Main", register=True)


def test_last_admin_cannot_be_deleted_or_demoted(domain_harness):
    domain_harness.commit_commands(make_named_create_command(Account, "root", role="admin"))

    for command in (
        domain_harness.make_delete_command("root"),
        domain_harness.make_update_command("root", role="auditor"),
    ):
        with pytest.raises(InvalidInputError, match="last admin"):
            domain_harness.commit_commands(command)


def test_error_identifies_only_prefix_that_denies_partner(domain_harness):
    with pytest.raises(InvalidInputError) as exc_info:
        domain_harness.decide_commands(
            make_named_create_command(OutboundPrefix, "Abroad", prefix="00"),
            make_named_create_command(OutboundPrefix, "Seoul", prefix="02"),
        )

    assert [field_error.index for field_error in exc_info.value.field_errors] == [1]
