"""Account and token management over HTTP and the command line."""

from tests.support.servers import create_session_client, create_token_client, run_cli
from tests.support.store_harness import PASSWORD


def test_token_has_role_until_revoked_and_secret_is_not_retrievable(container, admin, address):
    created_token = admin.post("/api/tokens", json={"name": "reports", "role": "auditor"}).json()
    token_client, secret = (
        create_token_client(address, created_token["token"]),
        created_token["token"][-20:],
    )
    secret_store = container.store.secret_store

    assert token_client.get("/api/changes").status_code == 200
    assert token_client.post("/api/plans", json={"commands": []}).status_code == 403
    assert (
        create_token_client(address, created_token["token"][:-1]).get("/api/changes").status_code
        == 401
    )
    assert secret not in admin.get("/api/tokens").text + admin.get("/api/changes").text
    stored_secrets = [
        secret_store.get_secret(row["id"])
        for row in container.database.fetch_all("SELECT id FROM secrets")
    ]
    assert secret not in "".join(stored_secrets)

    admin.delete(f"/api/tokens/{created_token['id']}").raise_for_status()

    assert token_client.get("/api/changes").status_code == 401


def test_last_admin_cannot_be_deleted_demoted_or_disabled(harness, admin):
    admin.post("/api/tokens", json={"name": "no stand-in for a person", "role": "admin"})
    path = f"/api/accounts/{harness.configuration.find_by_unique_key('principal', 'admin').id}"

    responses = [
        admin.delete(path),
        admin.patch(path, json={"role": "operator"}),
        admin.patch(path, json={"enabled": False}),
    ]

    assert all("last admin" in response.json()["detail"] for response in responses)
    harness.create_account("admin", "second")
    assert admin.delete(path).status_code == 204


def test_plans_and_reverts_cannot_change_accounts(harness, admin):
    created_token = admin.post("/api/tokens", json={"name": "script", "role": "admin"}).json()
    admin.delete(f"/api/tokens/{created_token['id']}")
    command = {"op": "create", "kind": "account", "fields": {"name": "x", "role": "admin"}}

    assert admin.post("/api/plans", json={"commands": [command]}).status_code == 422
    assert admin.post(f"/api/changes/{harness.head}/revert").is_client_error


def test_cli_password_reset_is_logged_as_change(settings, admin, address):
    result = run_cli(
        settings, "accounts", "reset-password", "Admin", "--password-stdin", input="a way back\n"
    )

    assert result.returncode == 0, result.stderr
    assert admin.get("/api/devices").status_code == 401
    recovered_client = create_session_client(address, "admin", "a way back")
    assert recovered_client.get("/api/devices").status_code == 403
    body = {"old_password": "a way back", "password": PASSWORD}
    recovered_client.put("/api/session/password", json=body).raise_for_status()
    reset_change = recovered_client.get("/api/changes").json()["items"][1]
    assert (reset_change["source"]["kind"], reset_change["actor"]["via"]) == ("cli", "host")
    assert reset_change["changes"][0]["name"] == "admin"


def test_cli_creates_and_revokes_token(settings, address):
    token = run_cli(settings, "accounts", "token", "monitoring", "--role", "auditor").stdout.strip()
    assert create_token_client(address, token).get("/api/devices").status_code == 200

    run_cli(settings, "accounts", "remove", "monitoring").check_returncode()

    assert create_token_client(address, token).get("/api/devices").status_code == 401
