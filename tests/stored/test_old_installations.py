"""Every recorded installation opens, verifies and reads in Korean, upgraded or restored."""

import json
import re
from contextlib import closing
from datetime import UTC, datetime
from html import unescape
from uuid import UUID

import pytest

from api.container import open_container
from api.languages import load_translations
from api.settings import EnvironmentSettings
from application.audit.verification import verify_store
from migrations.schema import compute_script_checksums, read_recorded_checksums
from store.backup.archive import open_backup
from store.backup.restore import restore_backup
from store.keys import KEY_FILE
from tests.stored.installation import (
    INSTALLATION_ARCHIVES,
    YEASTAR_ACCOUNT_CODE,
    extract_installation,
    load_database,
    record_installation,
)
from tests.stored.record import dump_objects, populate_store
from tests.support.servers import create_session_client, serve_in_thread
from tests.support.store_harness import HOST_ACTOR, StoreHarness

STORED_JSON_SQL = """
    SELECT convert_from(state, 'UTF8') AS document FROM switchbook_events
    UNION ALL SELECT turn::text FROM conversation_turns
    UNION ALL SELECT report::text FROM cdr_imports"""


def assert_contains(actual, expected):
    """Compare JSON values recursively. A later version may add keys to an object."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def find_templates(value):
    """Yield the template and plural of each `Message` in the JSON `value`."""
    if isinstance(value, dict):
        if "template" in value:
            yield value["template"], value.get("plural")
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from find_templates(item)


def has_korean_translation(template, plural):
    translations = load_translations("ko")
    translated = (
        translations.ngettext(template, plural, 1) if plural else translations.gettext(template)
    )
    has_words = re.search("[a-z]", re.sub(r"\{\w+\}", "", template))
    return translated != template or not has_words


@pytest.fixture(
    scope="module", params=[*INSTALLATION_ARCHIVES, None], ids=lambda p: p.name if p else "HEAD"
)
def archive_path(request, tmp_path_factory):
    """Each committed archive, plus a new recording that exercises `record_installation`."""
    if request.param:
        return request.param
    path = tmp_path_factory.mktemp("recorded") / "head-installation.tar.xz"
    record_installation(path, populate_store, dump_objects)
    return path


@pytest.fixture
def expected(archive_path, tmp_path):
    return extract_installation(archive_path, tmp_path)


@pytest.fixture(params=["upgraded", "restored"])
def container(request, expected, databases, clock, tmp_path):
    """The recorded store, with the clock set to the time of the recording."""
    database_url, data_directory = databases.create(template="template0"), tmp_path / "data"
    if request.param == "upgraded":
        load_database(tmp_path, database_url)
    else:
        (data_directory / KEY_FILE).unlink()
        with open_backup(tmp_path / "switchbook.backup") as backup:
            restore_backup(backup, database_url, data_directory)
    clock.offset = datetime.fromisoformat(expected["recorded_at"]) - datetime.now(UTC)
    settings = EnvironmentSettings(
        data=data_directory,
        database_url=database_url,
        node="demo",
        recordings_dir=data_directory / "asterisk/spool/monitor",
    )
    with open_container(settings, clock=clock) as container:
        yield container
    databases.drop(database_url)


def test_store_verifies_and_applies_pending_plan(container, expected):
    harness = StoreHarness(container)
    assert harness.head == expected["head"]
    assert_contains(dump_objects(container), expected["objects"])
    with container.database.connection() as connection:
        assert read_recorded_checksums(connection) == compute_script_checksums()
    months = container.cdr_imports.reconcile_with_imports(HOST_ACTOR, None)
    assert [month.matches for month in months] == [True, True]

    harness.apply_plan(container.plans.get_plan(HOST_ACTOR, UUID(expected["host_plan_id"])))

    assert harness.gate.location == "Drafted before the upgrade"
    assert verify_store(container.database, container.store.keys.public_key).is_valid


def test_api_and_korean_pages_show_recorded_data(container, expected, tmp_path):
    def get_korean_page(path):
        response = admin.get(path, headers={"Accept-Language": "ko"}).raise_for_status()
        assert 'lang="ko"' in response.text
        return unescape(response.text)

    conversation, plan = expected["conversation"], expected["assistant_plan"]
    with (
        serve_in_thread(container) as address,
        closing(create_session_client(address, "admin", expected["password"])) as admin,
    ):
        played_recordings = set()
        for call in expected["calls"]:
            assert_contains(admin.get(f"/api/calls/{call['id']}").json(), call)
            assert call["caller"] in get_korean_page(f"/calls/{call['id']}")
            for file in call["recording_files"]:
                played_recordings.add(admin.get(f"/api/recordings/{file['id']}").content)
        assert len(played_recordings) == 2
        assert played_recordings == {path.read_bytes() for path in tmp_path.rglob("*.wav")}
        assert "old-yeastar" in get_korean_page("/calls/imports")

        turns = admin.get(f"/api/assistant/conversations/{conversation['id']}").json()["turns"]
        for turn, expected_turn in zip(turns, conversation["turns"], strict=True):
            assert_contains(turn, {key: expected_turn[key] for key in ("text", "reply", "tools")})
        assert "남문 녹음을 꺼 줘" in get_korean_page(
            f"/history/conversations/{conversation['id']}"
        )

        card = admin.get(f"/api/plans/{plan['id']}").json()
        assert_contains(card, {key: plan[key] for key in ("changes", "effects", "source", "risk")})
        assert plan["effects"][0]["text"] not in get_korean_page(f"/plans/{plan['id']}")
        for number in range(1, expected["head"] + 1):
            get_korean_page(f"/history/{number}")

    documents = [
        json.loads(row["document"]) for row in container.database.fetch_all(STORED_JSON_SQL)
    ]
    templates = set(find_templates(documents))
    assert len(templates) > 10
    assert [template for template in templates if not has_korean_translation(*template)] == []


def test_yeastar_account_code_is_not_stored(container):
    rows = container.database.fetch_all("SELECT pbx, account FROM legs WHERE account IS NOT NULL")

    assert rows == [{"pbx": "old-asterisk", "account": "sales"}]
    assert YEASTAR_ACCOUNT_CODE not in str(
        container.database.fetch_all("SELECT * FROM packed_legs")
    )
