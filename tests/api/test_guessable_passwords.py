"""A guessable SIP password is refused when set by hand, and is a finding when imported."""

import json
from contextlib import closing

import pytest

from application import overview
from application.files.service import Upload
from domain.changes.sip_passwords import is_guessable
from domain.model.kinds import Trunk
from tests.support.servers import create_session_client, run_cli

GUESSABLE_PASSWORD, RANDOM_PASSWORD = "Sunshine77", "vT7qLm2xRw9zKd4p"


def import_gate_password(harness):
    upload = Upload(f"number,sip_password\n1001,{GUESSABLE_PASSWORD}".encode())
    harness.apply_plan(
        harness.container.files.draft_phone_import(harness.actor, type(harness.gate), upload)
    )


def get_password_findings(client):
    items = client.get("/api/check").json()["items"]
    return [item for item in items if item["code"] == "guessable_password"]


@pytest.mark.parametrize("password", ["2001", "Kim-2001-Kim", GUESSABLE_PASSWORD])
def test_api_and_console_refuse_guessable_phone_password(admin, harness, password):
    head, path, body = harness.head, f"/agents/{harness.kim.id}/password", {"password": password}
    if_match = {"If-Match": f'"{harness.kim.revision}"'}

    for response in (
        admin.put(f"/api{path}?confirm=true", json=body, headers=if_match),
        admin.post(path, json=body),
    ):
        assert response.status_code == 422
        assert "guessable" in response.text
    assert harness.head == head


def test_imported_password_is_kept_and_reported_until_replaced(admin, settings, harness):
    assert get_password_findings(admin) == []
    import_gate_password(harness)

    (finding,) = get_password_findings(admin)
    command_output, overview_html = run_cli(settings, "check", "--json").stdout, admin.get("/").text

    assert harness.store.secret_store.get_secret(harness.gate.credential) == GUESSABLE_PASSWORD
    assert (finding["id"], finding["severity"]) == (str(harness.gate.id), "warning")
    assert finding in json.loads(command_output)["items"]
    assert finding["text"] in overview_html
    assert GUESSABLE_PASSWORD not in command_output + overview_html
    harness.import_passwords({harness.gate.id: RANDOM_PASSWORD})
    assert get_password_findings(admin) == []


def test_operator_sees_only_the_count(admin, address, harness):
    import_gate_password(harness)
    assert "Gate (1001) has a guessable" in admin.get("/").text

    with closing(create_session_client(address, harness.create_account("operator"))) as operator:
        (finding,) = get_password_findings(operator)
        admin.get("/")
        overview_html = operator.get("/").text

    assert finding["kind"] == "settings"
    assert finding["text"] == "1 phone or trunk has a guessable SIP password."
    assert finding["text"] in overview_html and "(1001) has a guessable" not in overview_html


def test_overview_counts_many_passwords_while_the_api_lists_them(admin, harness, monkeypatch):
    monkeypatch.setattr(overview, "MAX_NAMED_PASSWORDS", 1)
    harness.import_passwords({harness.gate.id: "1001", harness.kim.id: "2001"})

    assert "2 phones or trunks have a guessable" in admin.get("/").text
    assert len(get_password_findings(admin)) == 2


def test_trunk_password_is_accepted_and_reported(admin, harness):
    trunk = harness.create_entity(Trunk, name="Main", host="127.0.0.1", username="acme")
    path, if_match = f"/api/trunks/{trunk.id}/password?confirm=true", {"If-Match": '"1"'}

    admin.put(path, json={"password": "1234"}, headers=if_match).raise_for_status()

    (finding,) = get_password_findings(admin)
    assert finding["id"] == str(trunk.id) and "carrier" in finding["fix"]


def test_audit_checks_only_edited_objects_again(harness, monkeypatch):
    audit, checked_numbers = harness.container.findings.password_audit, []
    import_gate_password(harness)
    audit.find_guessable_owners()

    def record_check(password, fields):
        checked_numbers.append(fields["number"])
        return is_guessable(password, fields)

    monkeypatch.setattr("store.password_audit.is_guessable", record_check)
    harness.update_entity(harness.kim, memo="Edited")

    assert audit.find_guessable_owners() == [harness.gate]
    assert checked_numbers == ["2001"]
    harness.delete_entity(harness.gate)
    assert audit.find_guessable_owners() == []
