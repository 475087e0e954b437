import pytest

from domain.changes.edits import make_create_command, make_update_command
from domain.errors import ConflictError, InvalidInputError
from domain.model.kinds import Device, Timetable, Trunk
from domain.plans.proposal import Proposal
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, PASSWORD

SECRET = "kestrel-Secret;42"


def dump_database(database):
    tables = database.fetch_all("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [row for table in tables for row in database.fetch_all(f"TABLE {table['tablename']}")]
    return repr(rows)


def get_password(harness, phone):
    return harness.store.secret_store.get_secret(harness.configuration.objects[phone.id].credential)


def test_database_contains_no_plaintext_password(harness):
    generated_password = get_password(harness, harness.gate)
    proposal = Proposal(
        commands=(make_update_command(harness.gate),),
        source=API_SOURCE,
        reason=f"{generated_password} → {SECRET}",
    )

    plan = harness.container.plans.draft_plan(HOST_ACTOR, proposal, {harness.gate.id: SECRET})
    change = harness.apply_plan(plan)
    harness.container.history_projection.catch_up()

    database_dump = dump_database(harness.container.database)
    assert (plan.risk, change.reason) == (3, "[secret] → [secret]")
    assert "Support" in database_dump
    assert not [
        secret for secret in (SECRET, generated_password, PASSWORD) if secret in database_dump
    ]
    assert get_password(harness, harness.gate) == SECRET


def test_generated_passwords_differ_per_phone(harness):
    assert get_password(harness, harness.gate) != get_password(harness, harness.kim)


def test_memo_containing_password_or_token_is_rejected(harness):
    _, token = harness.container.accounts.create_token(
        HOST_ACTOR, API_SOURCE, {"name": "bot", "role": "auditor"}
    )

    for secret in (get_password(harness, harness.kim), token):
        with pytest.raises(InvalidInputError, match="memo: This contains a password") as exc_info:
            harness.update_entity(harness.gate, memo=f"login:{secret}.")
        assert secret not in str(exc_info.value)


@pytest.mark.parametrize("password", ["", " x", ">x", "a\\b", "two\nlines", "비밀"])
def test_password_that_asterisk_would_alter_is_rejected(harness, password):
    with pytest.raises(InvalidInputError, match="password"):
        harness.commit_commands(
            make_update_command(harness.gate), passwords={harness.gate.id: password}
        )


def test_setting_same_password_is_noop(harness):
    unchanged_passwords = {harness.gate.id: get_password(harness, harness.gate)}

    assert (
        harness.commit_commands(make_update_command(harness.gate), passwords=unchanged_passwords)
        is None
    )


def test_only_revert_restores_password_of_deleted_phone(harness):
    gate, password = harness.gate, get_password(harness, harness.gate)

    harness.revert_changes(harness.delete_entity(gate))
    assert get_password(harness, gate) == password

    harness.delete_entity(gate)
    harness.commit_commands(
        make_create_command(Device, gate.id, name="Gate", number="1001", group=gate.group)
    )
    assert get_password(harness, gate) != password


def test_existing_password_is_rejected_as_username(harness):
    password = get_password(harness, harness.gate)

    with pytest.raises(InvalidInputError, match="sip_username: This contains a password"):
        harness.draft_plan(make_update_command(harness.gate, sip_username=password))
    with pytest.raises(InvalidInputError, match="username: This contains a password"):
        harness.draft_plan(
            make_create_command(Trunk, name="Main", host="127.0.0.1", username=password)
        )


def test_imported_password_may_equal_username(harness):
    source = API_SOURCE.model_copy(update={"kind": "import"})
    proposal = Proposal(
        commands=(make_update_command(harness.gate, sip_username="gate01"),), source=source
    )
    gate = harness.gate

    harness.container.plans.draft_plan(HOST_ACTOR, proposal, {gate.id: "gate01"})
    harness.apply_plan(
        harness.container.plans.draft_plan(HOST_ACTOR, proposal, {gate.id: "gate01"})
    )

    assert get_password(harness, gate) == "gate01"


def test_text_later_used_as_password_does_not_block_revert(harness):
    timetable = harness.create_entity(
        Timetable, name="Days", dated=[{"name": "Chuseok", "start": "2031-10-01"}]
    )
    rename_change = harness.update_entity(timetable, name="Holidays")
    harness.import_passwords({harness.gate.id: "Chuseok"})

    assert harness.revert_changes(rename_change).reverts == (rename_change.number,)


def test_redraft_does_not_restore_replaced_password(harness):
    gate = harness.gate
    proposal = Proposal(commands=(make_update_command(gate),), source=API_SOURCE)
    plan = harness.container.plans.draft_plan(HOST_ACTOR, proposal, {gate.id: SECRET})
    harness.apply_plan(harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id))
    harness.commit_commands(
        make_update_command(harness.gate), passwords={gate.id: "after-it-leaked"}
    )

    with pytest.raises(ConflictError, match="password of Gate"):
        harness.container.redrafts.redraft_plan(HOST_ACTOR, plan.id)
