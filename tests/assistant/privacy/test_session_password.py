"""A user's sign-in password reaches neither the model nor the database, however it is typed."""

import unicodedata
from contextlib import closing

import pytest
from cryptography.exceptions import InvalidTag
from pydantic import SecretStr

from api.container import open_container
from domain.errors import UnauthenticatedError
from migrations.schema import apply_migrations
from store.password_hashing import MAX_PASSWORD_LENGTH
from store.secret_search import SecretSearch
from store.session_passwords import SessionSecretSearch, decrypt_password, encrypt_password
from tests.support.call_records import format_master_csv, make_cdr
from tests.support.conversation_api import post_message, start_conversation
from tests.support.fake_gemini import make_tool_call
from tests.support.servers import create_anonymous_client, create_session_client, serve_in_thread
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

PASSWORD = "Tr0ub4dor&3x"
PHRASINGS = [
    "I'm signed in as admin / {}, turn recording off",
    "{} turn recording off",
    "Use admin:{}. Then stop recording",
    "My login is '{}' if you need it",
    "creds=admin,{};recording=off",
    "Stop recording\n\n-- \nadmin\n{}",
    "({}) oops, wrong window: {}",
    "https://admin:{}@pbx.example/",
    "admin 계정 {}로 로그인했어요. 녹음 꺼 주세요",
    "제 로그인 정보는{}입니다",
]


def set_admin_password(harness, password):
    account = harness.configuration.find_by_unique_key("principal", "admin")
    owner = HOST_ACTOR.model_copy(update={"id": account.id})
    harness.container.accounts.set_password(owner, API_SOURCE, account, password)


@pytest.fixture
def client(harness, address):
    set_admin_password(harness, PASSWORD)
    with closing(create_session_client(address, "admin", PASSWORD)) as session:
        yield session


def send_message(client, path, text):
    return post_message(client, path, text).raise_for_status().json()


def patch_group(client, harness, **fields):
    headers = {"If-Match": f'"{harness.north.revision}"'}
    return client.patch(f"/api/groups/{harness.north.id}", json=fields, headers=headers)


def find_tables_containing(container, text):
    """Return the tables with `text` in any text or bytea column."""
    query = "SELECT FROM {} t WHERE strpos(t::text, %s) > 0 OR strpos(t::text, %s) > 0"
    tables = container.database.fetch_all(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    )
    return [
        table["tablename"]
        for table in tables
        if container.database.fetch_all(
            query.format(table["tablename"]), [text, text.encode().hex()]
        )
    ]


def test_password_is_redacted_in_every_phrasing(client, harness, gemini):
    path = start_conversation(client)

    for index, phrasing in enumerate(PHRASINGS):
        arguments = {"id": str(harness.north.id), "recording": not harness.north.recording}
        gemini.set_script(make_tool_call("propose_update_group", **arguments), "Done.")
        turn = send_message(client, path, f"/assistant {phrasing.replace('{}', PASSWORD)}")
        change = client.post(f"/api/assistant/plans/{turn['plans'][0]['id']}/apply").json()

        assert gemini.requests[2 * index].text == change["source"]["request"]
        assert change["source"]["request"].count("[secret]") == phrasing.count("{}")

    assert not [request for request in gemini.requests if PASSWORD in str(request.body)]
    for export_format in ("csv", "jsonl"):
        export = client.get("/api/audit/export", params={"format": export_format}).text
        assert "admin / [secret]" in export and PASSWORD not in export
    assert "switchbook_events" in find_tables_containing(harness.container, "admin / [secret]")
    assert find_tables_containing(harness.container, PASSWORD) == []


def test_password_is_redacted_in_direct_mode(client, harness):
    path = start_conversation(client)

    send_message(client, path, PASSWORD)
    turn = send_message(client, path, f'group North memo "admin {PASSWORD}"')

    assert turn["plans"][0]["changes"][0]["after"] == {"memo": "admin [secret]"}
    assert client.get(path).json()["turns"][0]["text"] == "[secret]"
    assert find_tables_containing(harness.container, PASSWORD) == []


@pytest.mark.parametrize("field_name", ["name", "memo"])
def test_field_containing_password_is_rejected(client, harness, field_name):
    fields = {field_name: f"admin/{PASSWORD}"}
    command = {"op": "update", "kind": "group", "id": str(harness.north.id), "fields": fields}

    responses = [
        patch_group(client, harness, **fields),
        client.post("/api/plans", json={"commands": [command]}),
        client.post("/api/tokens", json={"name": PASSWORD, "role": "auditor"}),
    ]

    for response in responses:
        assert response.status_code == 422 and "contains a password" in response.text
    assert find_tables_containing(harness.container, PASSWORD) == []


def test_password_is_redacted_in_reason_and_import_warning(client, harness):
    command = {
        "op": "update",
        "kind": "group",
        "id": str(harness.north.id),
        "fields": {"memo": "x"},
    }

    plan = client.post("/api/plans", json={"commands": [command], "reason": f"as {PASSWORD}"})
    import_plan = client.post(
        "/api/agents/import",
        params={"reason": f"as {PASSWORD}"},
        content=f"number,name,{PASSWORD}\n3001,New,x\n",
    )

    assert plan.json()["reason"] == import_plan.json()["reason"] == "as [secret]"
    assert "[secret]" in import_plan.json()["warnings"][0]
    assert find_tables_containing(harness.container, PASSWORD) == []


def test_web_console_redacts_or_rejects_password(client, harness):
    path = start_conversation(client)
    conversation_id = path.rpartition("/")[2]
    agent = {"name": {"value": "New"}, "number": {"value": "3001"}}

    client.post(f"/panel/{conversation_id}", json={"text": PASSWORD, "mode": "direct"})
    client.post("/agents", json={"fields": agent, "reason": f"as {PASSWORD}"}).raise_for_status()
    response = client.post("/agents", json={"fields": agent | {"memo": {"value": PASSWORD}}})

    assert client.get(path).json()["turns"][0]["text"] == "[secret]"
    assert client.get("/api/plans").json()["items"][0]["reason"] == "as [secret]"
    assert response.status_code == 422 and "contains a password" in response.text
    assert find_tables_containing(harness.container, PASSWORD) == []


def test_password_is_redacted_in_call_import_name(client, harness):
    query = {"pbx": "old", "name": f"as {PASSWORD}"}

    response = client.post("/api/cdr/imports", params=query, content=format_master_csv(make_cdr()))

    assert "as [secret]" in response.raise_for_status().text
    assert find_tables_containing(harness.container, PASSWORD) == []


def test_stored_memo_containing_password_blocks_no_edit_or_revert(client, harness, gemini):
    harness.update_entity(harness.north, memo=PASSWORD)
    gemini.set_script(
        make_tool_call("get_group", id=str(harness.north.id), include_memo=True), "Done."
    )

    send_message(client, start_conversation(client), "/assistant Read the memo")
    patch_group(client, harness, memo=PASSWORD, recording=False).raise_for_status()
    patch_group(client, harness, memo="").raise_for_status()

    assert client.post(f"/api/changes/{harness.container.state.number}/revert").status_code == 201
    assert "[secret]" in str(gemini.requests[-1].result)


def test_earlier_turn_is_redacted_once_its_text_becomes_the_password(
    admin, harness, address, gemini
):
    gemini.set_script(then="Done.")
    path = start_conversation(admin)
    send_message(admin, path, f"/assistant Remember {PASSWORD}")
    set_admin_password(harness, PASSWORD)

    with closing(create_session_client(address, "admin", PASSWORD)) as client:
        send_message(client, path, "/assistant Again")

    request_body = str(gemini.requests[-1].body)
    assert "Remember [secret]" in request_body and PASSWORD not in request_body


def test_other_server_finds_password_with_only_the_cookie(client, settings, clock):
    with (
        open_container(settings, clock=clock) as other_container,
        serve_in_thread(other_container) as other_address,
        closing(create_anonymous_client(other_address)) as other_client,
    ):
        other_client.cookies.update(client.cookies)
        other_client.headers["X-CSRF-Token"] = client.headers["X-CSRF-Token"]
        path = start_conversation(other_client)
        send_message(other_client, path, f"show {PASSWORD}")

    assert client.get(path).json()["turns"][0]["text"] == "show [secret]"


def test_other_user_cannot_test_a_guess(client, harness, address):
    send_message(client, start_conversation(client), PASSWORD)

    with closing(create_session_client(address, harness.create_account("operator"))) as operator:
        path = start_conversation(operator)
        send_message(operator, path, PASSWORD)

        assert operator.get(path).json()["turns"][0]["text"] == PASSWORD


def test_actor_is_serialized_and_printed_without_password(harness):
    sessions = harness.store.sessions
    actor = sessions.refresh_actor(harness.sign_in("admin").actor)

    assert list(actor.model_dump()) == ["id", "name", "role", "via", "sign_in"]
    assert actor.password.get_secret_value() not in f"{actor} {actor!r} {vars(actor)}"


def test_ciphertext_requires_cookie_and_hides_length():
    passwords = ["12345678", "ends with null\0", "🔑" * MAX_PASSWORD_LENGTH]
    ciphertexts = [encrypt_password(password, "cookie") for password in passwords]

    assert [decrypt_password(c, "cookie").get_secret_value() for c in ciphertexts] == passwords
    assert len(set(map(len, ciphertexts))) == 1
    with pytest.raises(InvalidTag):
        decrypt_password(ciphertexts[0], "other cookie")


@pytest.mark.parametrize(
    ("password", "text", "expected"),
    [
        ("correct horse battery", "it's correct horse battery!", "it's [secret]!"),
        ("우리집강아지이름은", "저는 우리집강아지이름은이에요", "저는 [secret]이에요"),
        ("우리집강아지이름은", unicodedata.normalize("NFD", "우리집강아지이름은"), "[secret]"),
        ('say "when"', r'memo "say \"when\""', 'memo "[secret]"'),
        (PASSWORD, "?p=Tr0ub4dor%263x", "?p=[secret]"),
        (" outer spaces ", "outer spaces", "[secret]"),
        ("12345678", "pin12345678, call 01012345678", "pin[secret], call 01012345678"),
        ("sip-secret!!", "sip-secret!! sip-secret", "[secret] [secret]"),
    ],
)
def test_password_is_found_in_each_encoding(password, text, expected):
    search = SessionSecretSearch(SecretStr(password), SecretSearch(["sip-secret"]))

    assert search.redact_text(text) == expected


def test_migration_ends_sessions_without_encrypted_password(harness):
    sessions = harness.store.sessions
    actor = harness.sign_in("admin").actor
    with harness.container.database.connection() as connection:
        connection.execute("ALTER TABLE sign_ins DROP COLUMN encrypted_password")
        connection.execute("DELETE FROM migrations WHERE name = '0012_session_passwords'")
        apply_migrations(connection)

    with pytest.raises(UnauthenticatedError):
        sessions.refresh_actor(actor)
    assert harness.sign_in("admin").actor.name == "admin"
