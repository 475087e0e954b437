"""Change requests through REST and the command line."""

from datetime import timedelta

from api.cli.shell import get_host_actor
from domain.changes.edits import make_update_command
from tests.support.servers import create_session_client, create_token_client, run_cli, wait_until
from tests.support.store_harness import PASSWORD, StoreHarness


def draft_plan(client, entity, **fields):
    command = {"op": "update", "kind": entity.kind, "id": str(entity.id), "fields": fields}
    return client.post("/api/plans", json={"commands": [command]}).raise_for_status().json()


def test_review_through_rest_under_policy(harness, address, admin):
    bob = create_session_client(address, harness.create_account("admin", "bob"))
    harness.update_entity(harness.settings, approval_min_risk=2)
    plan = draft_plan(admin, harness.north, recording=False)
    body = {"confirmation": plan["confirmation"]}
    refusal = admin.post(f"/api/plans/{plan['id']}/apply", json=body)
    assert plan["approval_required"] and refusal.json()["approval_required"]
    assert refusal.status_code == 403

    submitted = admin.post(f"/api/plans/{plan['id']}/submit").raise_for_status().json()

    path = f"/api/change-requests/{submitted['id']}"
    assert (submitted["state"], submitted["change"]) == ("pending", None)
    assert bob.get(path).json()["plan"]["effects"] == plan["effects"]
    assert [user.get("/api/change-requests/inbox").json()["total"] for user in (admin, bob)] == [
        0,
        1,
    ]
    assert admin.post(f"{path}/approve", json=body).status_code == 403
    bob.post(f"{path}/comments", json={"comment": "Why?"}).raise_for_status()
    applied = bob.post(f"{path}/approve", json=body).json()
    assert (applied["state"], applied["change"]) == ("applied", harness.head)
    assert bob.post(f"{path}/approve", json=body).status_code == 409
    assert bob.get("/api/change-requests?state=applied").json()["items"] == [applied]
    review = bob.get(f"/api/changes/{harness.head}").json()["review"]
    assert review["approved_by"]["name"] == "bob"
    assert bob.get("/api/audit/export?format=csv").text.splitlines()[1].endswith(',"bob",""')
    assert bob.get(f"/api/change-requests/{harness.gate.id}").status_code == 404


def test_rest_write_and_configuration_file_need_approval(harness, admin):
    harness.create_account("admin", "bob")
    harness.update_entity(harness.settings, approval_min_risk=2)
    head, north = harness.head, harness.north
    file = admin.get("/api/config").text.replace("approval_min_risk: 2", "approval_min_risk: null")
    plan = admin.post("/api/config/plan", content=file).raise_for_status().json()

    responses = [
        admin.post(f"/api/plans/{plan['id']}/apply", json={"confirmation": plan["confirmation"]}),
        admin.patch(
            f"/api/groups/{north.id}?confirm=true",
            json={"recording": False},
            headers={"If-Match": f'"{north.revision}"'},
        ),
    ]

    assert [(r.status_code, r.json()["approval_required"]) for r in responses] == [(403, True)] * 2
    assert harness.head == head


def test_token_is_created_through_request(harness, address, admin):
    bob = create_session_client(address, harness.create_account("admin", "bob"))
    harness.update_entity(harness.settings, approval_min_risk=3)
    body = {"name": "ci", "role": "operator"}
    assert admin.post("/api/tokens", json=body).status_code == 403

    response = admin.post("/api/tokens?submit=true", json=body)

    request = response.json()
    token = create_token_client(address, request["token"])
    assert (response.status_code, token.get("/api/devices").status_code) == (202, 401)
    path = f"/api/change-requests/{request['id']}"
    assert request["token"] not in bob.get(path).text
    bob.post(f"{path}/approve", json={"confirmation": "create token ci"}).raise_for_status()
    assert token.get("/api/devices").status_code == 200


def test_server_commits_scheduled_request(harness, clock, admin):
    plan = draft_plan(admin, harness.gate, name="East")
    body = {"scheduled_at": (clock() + timedelta(days=3)).isoformat()}
    request = admin.post(f"/api/plans/{plan['id']}/submit", json=body).json()
    assert (request["state"], harness.gate.name) == ("approved", "Gate")

    clock.advance(days=3)

    wait_until(lambda: harness.gate.name == "East")


def test_review_through_command_line_under_policy(settings, harness):
    harness.create_account("admin", "bob")
    harness.update_entity(harness.settings, approval_min_risk=2)
    plan = harness.sign_in("admin").draft_plan(make_update_command(harness.north, recording=False))
    request = harness.container.change_requests.submit_plan(plan.owner, plan.id)
    approve = ("requests", "approve", request.id, "--confirm", plan.confirmation)

    assert "--account NAME" in run_cli(settings, *approve).stderr
    result = run_cli(settings, *approve, "--account", "bob", "--password-stdin", input=PASSWORD)
    assert result.stdout == f"Stored as change {harness.head}.\n", result.stderr

    reset = ("accounts", "reset-password", "bob", "--password-stdin", "--submit")
    id = run_cli(settings, *reset, input="new " + PASSWORD).stdout.split()[2]
    options = ("--reason", "Locked out", "--confirm", "change account bob")
    run_cli(settings, "requests", "override", id, *options).check_returncode()
    assert harness.container.sessions.sign_in("bob", "new " + PASSWORD, "")
    assert 'overridden "Locked out"' in run_cli(settings, "requests", "show", id).stdout


def test_command_line_schedules_in_site_time_zone(settings, container, clock):
    host = StoreHarness(container, get_host_actor())
    submit = ("plan", "submit", host.draft_plan(make_update_command(host.gate, name="East")).id)
    day = (clock() + timedelta(days=3)).date()

    assert "--at" in run_cli(settings, *submit, "--at", "Friday").stderr
    result = run_cli(settings, *submit, "--at", f"{day}T02:00")

    assert f"will be applied at {day} 02:00:00+09:00" in result.stdout, result.stderr
