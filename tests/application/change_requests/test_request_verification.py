"""The signatures of change requests: tampering is reported, and a forged approval never commits."""

from io import BytesIO

import pytest

from application.audit.verification import verify_store
from domain.changes.edits import make_delete_command, make_update_command
from domain.errors import ConflictError
from domain.plans.change_request import RequestAction
from store.events import LEDGER_ID, ChangeCommitted
from store.hash_chain.json_lines import export_full_log, verify_export
from store.request_repository import build_request_event


def list_findings(container):
    """Return the findings of the online verification, which the offline one must share."""
    store = container.store
    export = BytesIO(b"".join(export_full_log(store.event_store, store.keys, store.clock())))
    online = verify_store(container.database, store.keys.public_key).findings
    assert verify_export(export, store.keys.public_key, []).findings == online
    return [str(finding.message) for finding in online]


def execute_without_triggers(container, statement, parameters):
    with container.database.transaction() as connection:
        connection.execute("SET LOCAL session_replication_role = replica")
        assert connection.execute(statement, parameters).rowcount == 1


@pytest.fixture
def applied_request(container, alice, operator):
    """Its stream is: draft, submission, comment, approval, commit."""
    request = operator.submit_commands(make_delete_command(operator.gate))
    container.change_requests.add_comment(alice.actor, request.id, "Looks right")
    return alice.approve_request(request)


def test_ledger_covers_draft_and_approval(container, applied_request, alice, operator):
    rejected, _ = (operator.submit_commands(make_update_command(alice.kim, name=n)) for n in "AB")
    container.change_requests.reject_request(alice.actor, rejected.id)
    container.request_queries.list_requests(alice.actor)
    container.plan_projection.process_new_events()

    (ledger_event,) = container.store.event_store.read_stream(LEDGER_ID, alice.head)
    members = ChangeCommitted.model_validate_json(ledger_event.state).members

    assert [version for id, version, _ in members if id == applied_request.id] == [1, 2, 3, 4, 5]
    assert list_findings(container) == []


@pytest.mark.parametrize(
    ("version", "old", "new"),
    [
        (1, "Gate", "Gaze"),
        (3, "Looks right", "Looks wrong"),
        (4, "admin", "chief"),
        (4, None, None),
    ],
)
def test_edited_or_deleted_event_is_reported(container, applied_request, host, version, old, new):
    statement = (
        """UPDATE switchbook_events
           SET state = convert_to(replace(convert_from(state, 'UTF8'), %(old)s, %(new)s), 'UTF8')"""
        if old
        else "DELETE FROM switchbook_events"
    )
    execute_without_triggers(
        container,
        f"{statement} WHERE originator_id = %(id)s AND originator_version = %(version)s",
        {"id": applied_request.id, "version": version, "old": old, "new": new},
    )

    findings = list_findings(container)

    assert any(finding.startswith(f"Change request {applied_request.id}") for finding in findings)
    assert any(finding.startswith(f"Change {host.head}:") for finding in findings)


def test_edited_card_cannot_be_approved_for_later(container, host, alice, operator):
    """Otherwise the draft could be restored after its review, and would pass the commit's check."""
    request = operator.submit_commands(make_delete_command(host.gate), delay_hours=1)
    execute_without_triggers(
        container,
        """UPDATE switchbook_events
           SET state = convert_to(replace(convert_from(state, 'UTF8'), 'Gate', 'Test'), 'UTF8')
           WHERE originator_id = %s AND originator_version = 1""",
        [request.id],
    )

    displayed = alice.get_request(request)

    assert displayed.state == "stale"
    with pytest.raises(ConflictError, match="audit verify"):
        alice.approve_request(displayed)


def test_approval_inserted_without_key_is_not_committed(container, host, alice, operator):
    request = operator.submit_commands(make_delete_command(host.gate))
    store = container.store
    action = RequestAction(type="approved", at=store.clock(), actor=alice.actor)
    signed = build_request_event(
        store.requests.load_stream(request.id).events[-1], action, store.keys
    )
    store.event_store.append_events(signed.model_copy(update={"signature": "00" * 64}))

    host.run_scheduler()

    assert host.gate
    assert "audit verify" in str(host.get_request(request).last_transition.why)
    assert list_findings(container) == [
        f"Change request {request.id}: event 3 or the one before it was edited, "
        "inserted or removed."
    ]
