"""Validation of commands and their conversion to edits."""

import pytest
from hypothesis import given, settings

from domain.changes.edits import apply_edits, make_create_command, make_update_command
from domain.errors import InvalidInputError, NotFoundError, StaleRevisionError
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Settings, Timetable
from tests.support import strategies
from tests.support.domain_harness import make_id, make_named_create_command


def test_rename_edits_only_name_field(domain_harness):
    (edit,) = domain_harness.decide_commands(
        domain_harness.make_update_command("Gate", name="East", number="1001")
    ).edits

    assert (edit.before, edit.after, edit.revision) == ({"name": "Gate"}, {"name": "East"}, 2)


def test_cancelling_commands_produce_no_edits(domain_harness):
    cancelling_commands = [
        domain_harness.make_update_command("Gate", name="East"),
        domain_harness.make_update_command("Gate", name="Gate"),
    ]

    assert domain_harness.decide_commands(*cancelling_commands).edits == ()


@pytest.mark.parametrize(
    "name", ["Kim | Partner", "Gate;B1", "Lee,Ann", '"East"', "${EPOCH}", "가" * 27]
)
def test_name_is_stored_verbatim(domain_harness, name):
    domain_harness.update_entity("Gate", name=name)

    assert domain_harness["Gate"].name == name


@pytest.mark.parametrize("name", ["East\nGate", "East\rGate", "East\x00", "East\u2028Gate", " "])
def test_name_must_be_single_nonblank_line(domain_harness, name):
    with pytest.raises(InvalidInputError, match=r"^name: "):
        domain_harness.update_entity("Gate", name=name)


def test_field_errors_identify_command_and_field(domain_harness):
    with pytest.raises(InvalidInputError) as exc_info:
        domain_harness.decide_commands(
            make_named_create_command(Agent, "Park", number="2001", sip_username="park"),
            domain_harness.make_update_command("Gate", memo="fine"),
            domain_harness.make_update_command("Lift", number="12a"),
            domain_harness.make_update_command("Lee", colour="red"),
        )

    field_errors = [
        (field_error.index, field_error.field) for field_error in exc_info.value.field_errors
    ]
    assert field_errors == [(0, "number"), (2, "number"), (3, "colour")]


def test_stale_revision_is_refused(domain_harness):
    stale_command = domain_harness.make_update_command("Gate", name="West")
    domain_harness.update_entity("Gate", name="East")

    with pytest.raises(StaleRevisionError, match="now at revision 2"):
        domain_harness.decide_commands(stale_command)


def test_deleted_entity_cannot_be_updated_but_can_be_recreated(domain_harness):
    gate = domain_harness["Gate"]
    domain_harness.commit_commands(domain_harness.make_delete_command("Gate"))

    with pytest.raises(NotFoundError):
        domain_harness.decide_commands(
            make_update_command(gate, name="East").model_copy(update={"revision": None})
        )
    domain_harness.commit_commands(
        make_create_command(Device, gate.id, name="Gate", number="1001", group=gate.group)
    )
    assert domain_harness["Gate"].revision == 3


def test_ids_are_unique_and_settings_are_singleton(domain_harness):
    duplicate_id_command = make_create_command(Agent, make_id("Gate"), name="Park", number="2003")

    for command in (
        duplicate_id_command,
        make_create_command(Settings, make_id("more")),
        domain_harness.make_delete_command("settings"),
    ):
        with pytest.raises(InvalidInputError):
            domain_harness.decide_commands(command)


def test_command_cannot_set_credential(domain_harness):
    with pytest.raises(InvalidInputError, match="no such field"):
        domain_harness.update_entity("Gate", credential=make_id("stolen"))


def test_defaults_derive_from_number_and_settings(domain_harness):
    domain_harness.commit_commands(
        domain_harness.make_update_command("settings", time_zone="Europe/Paris"),
        make_named_create_command(Timetable, "Days"),
    )

    assert domain_harness["Days"].time_zone == "Europe/Paris"
    assert domain_harness["Gate"].sip_username == "1001"


@settings(max_examples=60)
@given(strategies.decisions)
def test_replaying_edits_reproduces_decided_state(decision):
    assert apply_edits(decision.before, decision.edits).tables == decision.after.tables


@settings(max_examples=60)
@given(strategies.decisions)
def test_incremental_indexes_match_rebuilt_indexes(decision):
    after, rebuilt = decision.after, Configuration().with_entities(decision.after.objects.values())

    for entity in (*decision.before.objects.values(), *after.objects.values()):
        assert after.count_referrers(entity.id) == rebuilt.count_referrers(entity.id)
        assert all(
            after.find_by_unique_key(*unique_key) == rebuilt.find_by_unique_key(*unique_key)
            for _, unique_key in entity.iter_unique_keys()
        )
