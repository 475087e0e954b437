"""Each test modifies its own copy of a small store with SQL, then verifies it."""

import io
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from types import SimpleNamespace
from uuid import uuid4

import pytest
from psycopg.conninfo import conninfo_to_dict

from api.container import open_container
from application.audit.verification import rebuild_projections, verify_store
from domain.changes.edits import make_update_command
from domain.errors import InvalidInputError
from store.database import Database
from store.event_store import EventStore
from store.events import LEDGER_ID, compute_digest, deserialize_event, serialize_event
from store.hash_chain.checkpoints import make_checkpoint
from store.hash_chain.json_lines import export_full_log, verify_export
from store.hash_chain.signing import compute_member_hash, sign_change
from store.keys import StoreKeys
from store.snapshot import save_snapshot
from tests.support.store_harness import HOST_ACTOR, StoreHarness

NOW = datetime(2027, 1, 1, tzinfo=UTC)
LEDGER_CONDITION = f"originator_id = '{LEDGER_ID}'"


def build_memo_condition(memo):
    return f'topic = \'object.edited.v1\' AND state LIKE \'%"after":{{"memo":"{memo}"%\''


def build_replace_sql(old, new, where, table="switchbook_events"):
    text = f"replace(convert_from(state, 'UTF8'), '{old}', '{new}')"
    return f"UPDATE {table} SET state = convert_to({text}, 'UTF8') WHERE {where}"


def build_swap_sql(first, second):
    return f"""CREATE TEMP TABLE pair AS SELECT notification_id AS n FROM switchbook_events
                   WHERE ({first}) OR ({second});
               UPDATE switchbook_events SET notification_id = -notification_id
                   WHERE notification_id IN (TABLE pair);
               UPDATE switchbook_events SET notification_id = (SELECT sum(n) FROM pair)
                   + notification_id WHERE notification_id < 0"""


def build_insert_sql(position):
    return f"""INSERT INTO switchbook_events
                   (originator_id, originator_version, topic, state, notification_id)
               SELECT originator_id, 99, topic, state, {position} FROM switchbook_events
               WHERE {build_memo_condition("three")}"""


@pytest.fixture(scope="module")
def baseline(create_store):
    """Six changes and a dismissed plan. Change 3 has two edits; change 4 applies a plan."""
    settings = create_store()
    with open_container(settings) as container:
        harness, store = StoreHarness(container), container.store
        harness.commit_commands(
            make_update_command(harness.gate, memo="three"),
            make_update_command(harness.kim, memo="drei"),
        )
        container.plans.dismiss_plan(
            HOST_ACTOR, harness.draft_plan(make_update_command(harness.gate, memo="dismissed")).id
        )
        container.database.fetch_all("SELECT nextval('switchbook_events_notification_id_seq')")
        harness.apply_plan(harness.draft_plan(make_update_command(harness.gate, memo="four")))
        save_snapshot(store.event_store, container.state)
        harness.update_entity(harness.gate, memo="five")
        harness.update_entity(harness.gate, memo="six")
        container.history_projection.catch_up()
        container.plan_projection.process_new_events()
        return SimpleNamespace(
            name=conninfo_to_dict(container.database.url)["dbname"],
            keys=store.keys,
            checkpoint=make_checkpoint(store.event_store, store.keys, NOW),
            export=b"".join(export_full_log(store.event_store, store.keys, NOW)),
        )


@pytest.fixture
def database_copy(baseline, databases):
    with closing(Database(url := databases.create(template=baseline.name))) as database:
        database.fetch_all("ALTER TABLE switchbook_events DISABLE TRIGGER ALL")
        yield database
    databases.drop(url)


def get_first_finding(report):
    assert not report.is_valid
    return str(report.findings[0].message)


def verify_database(database, baseline, *checkpoints):
    return verify_store(database, baseline.keys.public_key, checkpoints)


def verify_export_bytes(export, baseline, *checkpoints):
    return verify_export(io.BytesIO(export), baseline.keys.public_key, checkpoints)


def test_unmodified_log_verifies_in_database_and_export(database_copy, baseline):
    database_report = verify_database(database_copy, baseline, baseline.checkpoint)
    bom_crlf_export = b"\xef\xbb\xbf" + baseline.export.replace(b"\n", b"\r\n") + b"\r\n"

    assert (database_report.is_valid, database_report.changes) == (True, 6)
    assert verify_export_bytes(baseline.export, baseline, baseline.checkpoint) == database_report
    assert verify_export_bytes(bom_crlf_export, baseline) == database_report


UPDATE_SQL = "UPDATE switchbook_events SET"
DELETE_SQL = "DELETE FROM switchbook_events WHERE"
DRAFT_CONDITION = "topic = 'plan.drafted.v1' AND state LIKE '%four%'"
CHANGE_5_CONDITION = f"{LEDGER_CONDITION} AND originator_version = 5"
UNUSED_POSITION_SQL = f"(SELECT notification_id - 1 FROM switchbook_events WHERE {DRAFT_CONDITION})"
LOG_TAMPERING_CASES = {
    "an edited byte": (
        build_replace_sql("five", "fife", build_memo_condition("five")),
        "Change 5: its event",
    ),
    "an edited actor": (
        build_replace_sql("tester", "taster", CHANGE_5_CONDITION),
        "Change 5: its ledger event was",
    ),
    "bytes that are not JSON": (
        f"{UPDATE_SQL} state = '\\xff00' WHERE {CHANGE_5_CONDITION}",
        "Change 5: its ledger",
    ),
    "a removed event": (f"{DELETE_SQL} {build_memo_condition('drei')}", "Change 3: its event"),
    "a removed change": (
        f"{DELETE_SQL} {build_memo_condition('five')} OR {CHANGE_5_CONDITION}",
        "Change 5: it is missing",
    ),
    "an inserted event": (build_insert_sql(UNUSED_POSITION_SQL), "Change 4: event"),
    "an event after the last change": (build_insert_sql(999), "Change 7: there are events"),
    "an event before the first": (build_insert_sql(-1), "An event was inserted before"),
    "reordered events": (
        build_swap_sql(build_memo_condition("three"), build_memo_condition("drei")),
        "Change 3: its events were",
    ),
    "events swapped between changes": (
        build_swap_sql(build_memo_condition("five"), build_memo_condition("six")),
        "Change 5: its",
    ),
    "an edited draft": (
        build_replace_sql("four", "fore", DRAFT_CONDITION),
        "Change 4: the draft of its plan",
    ),
    "a removed draft": (f"{DELETE_SQL} {DRAFT_CONDITION}", "Change 4: the draft of its plan"),
    "an applied plan passed off as dismissed": (
        build_replace_sql("applied", "dismissed", "topic = 'plan.ended.v1'"),
        "Change 4: ",
    ),
    "an edited draft that was never applied": (
        build_replace_sql("dismissed", "harmless", "topic = 'plan.drafted.v1'"),
        "Plan ",
    ),
    "a changed id": (
        f"{UPDATE_SQL} originator_id = '{uuid4()}' WHERE {build_memo_condition('five')}",
        "Change 5: its",
    ),
    "a changed version": (
        f"{UPDATE_SQL} originator_version = 99 WHERE {build_memo_condition('five')}",
        "Change 5: its",
    ),
    "a changed topic": (
        f"{UPDATE_SQL} topic = 'object.hidden.v1' WHERE {build_memo_condition('five')}",
        "Change 5: its",
    ),
    "a changed ledger id": (
        f"{UPDATE_SQL} originator_id = '{uuid4()}' WHERE {CHANGE_5_CONDITION}",
        "Change 5: the id",
    ),
    "a changed ledger version": (
        f"{UPDATE_SQL} originator_version = 99 WHERE {CHANGE_5_CONDITION}",
        "Change 5: the id",
    ),
    "a changed ledger topic": (
        f"{UPDATE_SQL} topic = 'other' WHERE {CHANGE_5_CONDITION}",
        "Change 5: the id",
    ),
    "an emptied log": (f"{DELETE_SQL} true", "Change 1: it is missing"),
}
PROJECTION_TAMPERING_CASES = {
    "an edited snapshot": (
        build_replace_sql("four", "fore", "true", "snapshot"),
        "Change 4: the table snap",
    ),
    "an unreadable snapshot": ("UPDATE snapshot SET state = 'x'", "the table snapshot"),
    "an edited history": (
        "UPDATE history_changes SET heading = replace(heading, 'tester', 'x') WHERE number = 5",
        "Change 5: the table history_changes",
    ),
    "a hidden change": ("DELETE FROM history_ranks WHERE number = 4", "Change 4: the table"),
    "a history told to skip": ("UPDATE projection_positions SET position = 999", "the table proj"),
}


@pytest.mark.parametrize("case", LOG_TAMPERING_CASES)
def test_tampered_log_fails_and_identifies_change(database_copy, baseline, case):
    statement, expected = LOG_TAMPERING_CASES[case]
    database_copy.fetch_all(statement)

    assert get_first_finding(verify_database(database_copy, baseline)).startswith(expected)


@pytest.mark.parametrize("case", PROJECTION_TAMPERING_CASES)
def test_inconsistent_projection_fails_until_rebuilt(database_copy, baseline, case):
    statement, expected = PROJECTION_TAMPERING_CASES[case]
    database_copy.fetch_all(statement)

    assert get_first_finding(verify_database(database_copy, baseline)).startswith(expected)
    rebuild_projections(database_copy)
    assert verify_database(database_copy, baseline).is_valid


def sign_change_again(database, number, keys):
    """Re-sign change `number` with `keys` over its current members and predecessor."""
    with closing(EventStore(database)) as event_store:
        previous_entry, entry = event_store.read_stream(LEDGER_ID)[number - 2 : number]
        old_event = deserialize_event(entry)
        members = [event_store.read_stream(id, version)[0] for id, version, _ in old_event.members]
    new_event = serialize_event(
        sign_change(old_event.heading, members, compute_digest(previous_entry), keys)
    )
    assert compute_member_hash(members[-1]).encode() in new_event.state
    database.fetch_all(
        f"{UPDATE_SQL} state = %s WHERE notification_id = %s", [new_event.state, entry.id]
    )


def test_change_signed_with_wrong_key_fails_despite_valid_successor(database_copy, baseline):
    database_copy.fetch_all(build_replace_sql("five", "fife", build_memo_condition("five")))
    sign_change_again(database_copy, 5, StoreKeys(b"a guess"))
    sign_change_again(database_copy, 6, baseline.keys)

    report = verify_database(database_copy, baseline)

    assert [finding.change for finding in report.findings] == [5]
    assert "not signed with this key" in get_first_finding(report)


def test_rewrite_with_real_key_fails_chain_then_checkpoint(database_copy, baseline):
    database_copy.fetch_all(build_replace_sql("five", "fife", build_memo_condition("five")))
    sign_change_again(database_copy, 5, baseline.keys)
    assert get_first_finding(verify_database(database_copy, baseline)).startswith(
        "Change 6: it does not follow"
    )

    sign_change_again(database_copy, 6, baseline.keys)
    finding = get_first_finding(verify_database(database_copy, baseline, baseline.checkpoint))
    assert finding == "Change 6: it is not the change that the checkpoint recorded."


def test_truncation_after_rebuild_is_detected_only_by_checkpoint(database_copy, baseline):
    database_copy.fetch_all(
        f"{DELETE_SQL} {build_memo_condition('six')} "
        f"OR {LEDGER_CONDITION} AND originator_version = 6"
    )
    assert get_first_finding(verify_database(database_copy, baseline)).startswith(
        "Change 6: the table"
    )
    rebuild_projections(database_copy)

    assert verify_database(database_copy, baseline).is_valid
    finding = get_first_finding(verify_database(database_copy, baseline, baseline.checkpoint))
    assert finding == "Change 6: the log was cut here; the checkpoint reaches change 6."


def test_edited_checkpoint_or_wrong_public_key_fails(baseline):
    fifth_event = baseline.export.splitlines()[-4].partition(b'"event":')[2][:-1]
    forged_fields = {"number": 5, "digest": sha256(fifth_event).hexdigest()}

    report = verify_export_bytes(
        baseline.export,
        baseline,
        baseline.checkpoint.model_copy(update=forged_fields),
    )
    assert get_first_finding(report).startswith("The checkpoint was edited")
    report = verify_export(io.BytesIO(baseline.export), StoreKeys(b"other").public_key, [])
    assert get_first_finding(report).startswith("Change 1: its ledger event")


def split_export_lines(baseline):
    lines = baseline.export.splitlines(keepends=True)
    return lines, [index for index, line in enumerate(lines) if b"dismissed" not in line]


def test_export_with_removed_duplicated_or_truncated_lines_fails(baseline):
    lines, signed_indexes = split_export_lines(baseline)

    for index in signed_indexes:
        for corrupted in (
            lines[:index] + lines[index + 1 :],
            lines[: index + 1] + lines[index:],
            lines[:index],
        ):
            assert not verify_export_bytes(b"".join(corrupted), baseline).is_valid, index


def test_export_with_flipped_bit_fails(baseline):
    lines, signed_indexes = split_export_lines(baseline)

    for index in signed_indexes:
        for offset in range(1 + index, len(lines[index]) - 1, 97):
            line = (
                lines[index][:offset]
                + bytes([lines[index][offset] ^ 1])
                + lines[index][offset + 1 :]
            )
            corrupted = b"".join([*lines[:index], line, *lines[index + 1 :]])
            assert not verify_export_bytes(corrupted, baseline).is_valid, line


def test_non_export_file_is_rejected_with_expected_format(baseline):
    for content in (b"change,time\n1,2", baseline.export.decode().encode("utf-16")):
        with pytest.raises(InvalidInputError, match="--format jsonl` wrote, in UTF-8"):
            verify_export_bytes(content, baseline)
