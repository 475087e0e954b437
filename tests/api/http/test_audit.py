import csv
import io
import json
from uuid import uuid4

import pytest

from domain.changes.change import ChangeSource
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.errors import ConflictError
from domain.model.kinds import Device
from tests.support.servers import create_session_client, wait_until
from tests.support.store_harness import HOST_ACTOR

ASSISTANT_SOURCE = ChangeSource(
    kind="assistant",
    model="small",
    prompt_version="7",
    conversation=uuid4(),
    request="=remove the gate",
    tools=("list_devices", "propose_delete"),
)


def apply_plan(client, plan, **body):
    body |= {"confirmation": plan["confirmation"]}
    return client.post(f"/api/plans/{plan['id']}/apply", json=body).raise_for_status().json()


def test_revert_conflict_returns_409_and_supports_both_resolutions(admin, harness):
    first_number = harness.update_entity(harness.gate, name="East Gate", location="B2").number
    later_number = harness.update_entity(harness.gate, location="B3").number
    path = f"/api/changes/{first_number}/revert"

    conflict_response = admin.post(path)
    (conflict,) = conflict_response.json()["conflicts"]
    skip_response, with_later_response = (
        admin.post(path, json={option: True}) for option in ("skip_conflicts", "with_later")
    )
    field_statuses = admin.get(f"/api/changes/{first_number}/standing").json()["items"][0][
        "standing"
    ]

    assert (conflict_response.status_code, conflict["later"], conflict["field"]) == (
        409,
        later_number,
        "location",
    )
    assert skip_response.json()["changes"][0]["after"] == {"name": "Gate"}
    assert with_later_response.json()["reverts"] == [first_number, later_number]
    assert [field_statuses[name]["text"] for name in ("name", "location")] == [
        "in effect",
        f"superseded by {later_number}",
    ]
    for selection in (
        {"numbers": [first_number, later_number]},
        {"filter": {"source": "api", "risk": 1}},
    ):
        assert admin.post("/api/changes/revert", json=selection).json()["reverts"] == [
            first_number,
            later_number,
        ]
    for invalid_body in ({}, {"filter": {}}, {"numbers": [first_number], "filter": {"risk": 1}}):
        assert admin.post("/api/changes/revert", json=invalid_body).status_code == 422


def test_past_configuration_is_read_and_restored_by_number_or_timestamp(admin, harness):
    gate, north = harness.gate, harness.north
    timestamp = admin.get("/api/changes/2").json()["at"]
    harness.commit_commands(make_update_command(north, recording=False), make_delete_command(gate))

    for as_of in (2, timestamp):
        base_path = f"/api/as-of/{as_of}"
        assert admin.get(f"{base_path}/devices/{gate.id}").json()["name"] == "Gate"
        assert admin.get(f"{base_path}/devices").json()["total"] == 1
        assert admin.get(f"{base_path}/settings").json()["country"] == "KR"
        assert admin.get(f"{base_path}/route?from=1001&to=0").json()["recorded"] is True
        diff = admin.get("/api/diff", params={"since": as_of}).json()
        assert [edit["op"] for edit in diff["changes"]] == ["delete", "update"]
    for missing_path in (f"3/devices/{gate.id}", f"2/groups/{gate.id}", "9/devices", "2/accounts"):
        assert admin.get(f"/api/as-of/{missing_path}").status_code == 404
    assert "a change's number" in admin.get("/api/as-of/monday/devices").json()["detail"]
    set_by = admin.get(f"/api/blame/{north.id}").json()["set_by"]
    assert (set_by["recording"]["change"], set_by["name"]["change"]) == (3, 2)

    apply_plan(admin, admin.post("/api/changes/restore", json={"as_of": timestamp}).json())
    assert (harness.gate.id, harness.north.recording) == (gate.id, True)


def test_expired_trial_is_reverted_unless_kept(admin, harness, clock):
    def apply_on_trial(**fields):
        command = make_update_command(harness.gate, **fields).model_dump(mode="json")
        plan = admin.post("/api/plans", json={"commands": [command]}).json()
        return apply_plan(admin, plan, trial_minutes=1)["number"]

    kept_number, reverted_number, superseded_number = (
        apply_on_trial(name="A"),
        apply_on_trial(memo="a"),
        apply_on_trial(location="B2"),
    )
    admin.post(f"/api/changes/{kept_number}/keep").raise_for_status()
    harness.update_entity(harness.gate, location="B3")
    clock.advance(minutes=1)
    wait_until(lambda: not admin.get("/api/trials?state=running").json()["total"])

    states = {trial["change"]: trial["state"] for trial in admin.get("/api/trials").json()["items"]}
    assert states == {
        kept_number: "kept",
        reverted_number: "reverted",
        superseded_number: "superseded",
    }
    assert (
        "has since set Location"
        in admin.get(f"/api/changes/{superseded_number}").json()["trial"]["why"]
    )
    assert (harness.gate.name, harness.gate.memo, harness.gate.location) == ("A", "", "B3")


def test_trace_includes_plan_for_auditor_but_not_other_operator(address, harness):
    number = harness.apply_plan(
        harness.draft_plan(make_delete_command(harness.gate), source=ASSISTANT_SOURCE)
    ).number
    auditor, operator = (
        create_session_client(address, harness.create_account(role))
        for role in ("auditor", "operator")
    )

    trace = auditor.get(f"/api/changes/{number}").json()

    assert (
        ASSISTANT_SOURCE.model_dump(mode="json") | {"plan": trace["plan"]["id"]} == trace["source"]
    )
    assert trace["plan"]["confirmation"] == trace["applied"]["typed"] == "delete device Gate"
    assert trace["applied"]["actor"] == {"name": "tester", "role": "admin", "via": "host"}
    assert (trace["live"], trace["live_at"]) == (False, None)
    assert operator.get(f"/api/changes/{number}").json()["plan"] is None
    assert [client.get("/api/plans").json()["total"] for client in (auditor, operator)] == [1, 0]
    assert operator.get("/api/audit/export?format=jsonl").status_code == 403
    assert operator.post("/api/audit/verify").status_code == 403
    checkpoint = auditor.post("/api/audit/checkpoint").json()
    report = auditor.post("/api/audit/verify", json={"checkpoint": checkpoint}).json()
    assert (report["whole"], report["changes"]) == (True, harness.head)


def test_plans_are_listed_in_every_state(admin, harness, clock):
    def draft_memo_edit(entity):
        return harness.draft_plan(make_update_command(entity, memo=str(uuid4())))

    plans_by_state = {"expired": draft_memo_edit(harness.gate)}
    clock.advance(minutes=10)
    plans_by_state |= {
        state: draft_memo_edit(harness.gate)
        for state in ("stale", "refused", "dismissed", "applied")
    }
    plans_by_state["waiting"] = draft_memo_edit(harness.kim)
    harness.container.plans.dismiss_plan(HOST_ACTOR, plans_by_state["dismissed"].id)
    harness.apply_plan(plans_by_state["applied"])
    with pytest.raises(ConflictError):
        harness.apply_plan(plans_by_state["refused"])

    def list_plans(**query):
        return admin.get("/api/plans", params=query).json()

    assert [plan["state"] for plan in list_plans()["items"]] == list(reversed(plans_by_state))
    for state, plan in plans_by_state.items():
        assert [item["id"] for item in list_plans(state=state)["items"]] == [str(plan.id)]
    assert "Someone has changed" in list_plans(state="refused")["items"][0]["ending"]["why"]
    assert list_plans(object=str(harness.kim.id), actor="TESTER", source="api")["total"] == 1
    second_page = list_plans(after=list_plans(limit=4)["next"])
    assert ([plan["state"] for plan in second_page["items"]], second_page["total"]) == (
        ["stale", "expired"],
        6,
    )


def test_export_includes_every_field_and_escapes_formulas(admin, harness):
    create_commands = [
        make_create_command(Device, name="Lift", number=f"0{n}1", group=harness.north.id)
        for n in range(20, 45)
    ]
    harness.commit_commands(*create_commands)
    harness.commit_commands(
        make_update_command(harness.kim), passwords={harness.kim.id: "a-new-sip-password"}
    )
    change_number = harness.apply_plan(
        harness.draft_plan(make_update_command(harness.gate, name="=1+1"), source=ASSISTANT_SOURCE)
    ).number

    text = admin.get("/api/audit/export").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    lines = admin.get("/api/audit/export?format=jsonl&source=assistant").text.splitlines()

    assert [rows[0][name] for name in ("change", "request", "before", "after")] == [
        *(str(change_number), "'=remove the gate", "Gate", "'=1+1")
    ]
    assert (rows[1]["field"], rows[1]["after"]) == ("password", "(replaced)")
    assert len({row["object"] for row in rows if row["change"] == "3"}) == len(create_commands)
    assert rows[0]["time"].endswith("+09:00")
    assert [json.loads(line).get("topic") for line in lines] == [
        *(None, "plan.drafted.v1", "object.edited.v1", "plan.ended.v1", "change.committed.v1")
    ]
