"""Passwords, sessions, sign-in rate limits and CSRF protection."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor

from domain.errors import RateLimitError, UnauthenticatedError
from store.password_hashing import get_password_hasher
from tests.support.servers import create_anonymous_client, create_session_client
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, PASSWORD


def post_sign_in(address, name="admin", password=PASSWORD, **headers):
    with create_anonymous_client(address) as client:
        body = {"username": name, "password": password}
        return client.post("/api/session", json=body, headers=headers)


def try_password(container, name, address, password="a wrong guess"):
    try:
        container.store.sessions.check_password(name, password, address)
    except (RateLimitError, UnauthenticatedError) as error:
        return type(error)
    return None


def get_account_id(harness, name):
    return harness.configuration.find_by_unique_key("principal", name).id


def test_password_is_stored_only_as_encrypted_argon2_hash(harness, monkeypatch):
    # Restore the production Argon2 cost.
    monkeypatch.setattr("store.password_hashing.get_password_hasher", get_password_hasher)
    account = harness.configuration.find_by_unique_key("principal", "admin")
    harness.container.accounts.set_password(HOST_ACTOR, API_SOURCE, account, PASSWORD)
    credential = harness.configuration.find_by_unique_key("principal", "admin").credential
    stored_rows = harness.container.database.fetch_all(
        "SELECT sealed AS bytes FROM secrets UNION ALL SELECT state FROM switchbook_events"
    )

    assert harness.store.secret_store.get_secret(credential).startswith(
        "$argon2id$v=19$m=65536,t=3"
    )
    assert not [row for row in stored_rows if b"argon2" in row["bytes"] or b"horse" in row["bytes"]]


def test_new_account_must_change_password_first(admin, address):
    admin.post("/api/accounts", json={"name": "Lee", "role": "admin", "password": PASSWORD})
    client = create_session_client(address, "lee")

    def change_password(old_password, new_password):
        return client.put(
            "/api/session/password", json={"old_password": old_password, "password": new_password}
        )

    assert client.get("/api/devices").json()["must_change_password"] is True
    responses = [
        change_password(PASSWORD, PASSWORD),
        change_password(PASSWORD, "short"),
        change_password("no", "long enough"),
    ]
    fields = [response.json()["errors"][0]["field"] for response in responses]
    assert fields == ["password", "password", "old_password"]
    assert client.get("/api/devices").status_code == 403
    assert change_password(PASSWORD, "a new password").json()["must_change_password"] is False
    assert client.get("/api/devices").status_code == 200
    assert post_sign_in(address, "Lee", PASSWORD).status_code == 401


def test_account_change_ends_its_sessions(harness, admin, address):
    changes = {
        "reset": ("PUT", "/password", {"password": "another password"}),
        "promoted": ("PATCH", "", {"role": "admin"}),
        "disabled": ("PATCH", "", {"enabled": False}),
        "deleted": ("DELETE", "", None),
    }
    for name, (method, path_suffix, body) in changes.items():
        client = create_session_client(address, harness.create_account("operator", name))
        assert client.get("/api/devices").status_code == 200

        path = f"/api/accounts/{get_account_id(harness, name)}{path_suffix}"
        admin.request(method, path, json=body).raise_for_status()

        assert client.get("/api/devices").status_code == 401, name
    assert [post_sign_in(address, name).status_code for name in changes] == [401, 200, 401, 401]
    assert post_sign_in(address, "reset", "another password").json()["must_change_password"]


def test_session_ends_on_sign_out_password_change_and_after_12_hours(harness, address, clock):
    name = harness.create_account("operator")
    signed_out_client, other_client, changing_client = (
        create_session_client(address, name) for _ in range(3)
    )
    cookie_headers = {
        "Cookie": "; ".join(f"{key}={value}" for key, value in signed_out_client.cookies.items())
    }

    signed_out_client.delete("/api/session").raise_for_status()
    assert signed_out_client.get("/api/devices", headers=cookie_headers).status_code == 401
    assert other_client.get("/api/devices").status_code == 200

    body = {"old_password": PASSWORD, "password": "a new password"}
    changing_client.put("/api/session/password", json=body).raise_for_status()
    assert other_client.get("/api/devices").status_code == 401

    clock.advance(hours=11, minutes=55)
    assert changing_client.get("/api/devices").status_code == 200
    clock.advance(minutes=5)
    assert changing_client.get("/api/devices").status_code == 401


def test_ten_wrong_passwords_rate_limit_name_and_address(harness, clock):
    name = harness.create_account("operator")

    with ThreadPoolExecutor(8) as pool:
        error_types = list(
            pool.map(
                lambda _: try_password(harness.container, name.upper(), "192.0.2.1"), range(24)
            )
        )

    assert (error_types.count(UnauthenticatedError), error_types.count(RateLimitError)) == (10, 14)
    assert try_password(harness.container, name, "192.0.2.1", PASSWORD) is RateLimitError
    assert try_password(harness.container, name, "192.0.2.2", PASSWORD) is None
    clock.advance(minutes=5)
    assert try_password(harness.container, name, "192.0.2.1", PASSWORD) is None


def test_network_is_rate_limited_after_100_names(container):
    error_types = [
        try_password(container, f"name {index}", f"2001:db8::{index}") for index in range(101)
    ]

    assert error_types == [UnauthenticatedError] * 100 + [RateLimitError]


def test_password_reset_clears_rate_limit(harness, admin, address):
    name = harness.create_account("operator")
    assert [post_sign_in(address, name, "a guess").status_code for _ in range(11)][-2:] == [
        401,
        429,
    ]

    admin.put(
        f"/api/accounts/{get_account_id(harness, name)}/password",
        json={"password": "a new password"},
    )

    assert post_sign_in(address, name, "a new password").status_code == 200


def test_unknown_name_and_wrong_password_get_same_response(address):
    assert (
        post_sign_in(address, "nobody").json() == post_sign_in(address, "admin", "a guess").json()
    )


def test_password_is_unicode_normalized(admin, address):
    nfc_password = "아주 긴 비밀번호입니다"
    admin.post("/api/accounts", json={"name": "kim", "role": "auditor", "password": nfc_password})

    assert (
        post_sign_in(address, "kim", unicodedata.normalize("NFD", nfc_password)).status_code == 200
    )


def test_session_cookie_is_httponly_samesite_and_secure(address):
    def get_cookie_flags(**headers):
        return set(post_sign_in(address, **headers).headers["set-cookie"].lower().split("; ")[1:])

    assert get_cookie_flags() == {"httponly", "samesite=lax", "path=/", "max-age=43200"}
    assert "secure" in get_cookie_flags(**{"X-Forwarded-Proto": "https"})


def test_write_requires_csrf_token_of_same_session(harness, admin, address):
    path, initial_head = f"/api/devices/{harness.gate.id}", harness.head
    other_session_token = post_sign_in(address).json()["csrf_token"]

    for token in ("", other_session_token):
        headers = {"X-CSRF-Token": token, "If-Match": '"1"'}
        assert admin.patch(path, json={"name": "East"}, headers=headers).status_code == 403
    assert harness.head == initial_head
    assert post_sign_in(address, **{"Sec-Fetch-Site": "cross-site"}).status_code == 403
