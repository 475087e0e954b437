"""No account can store an unbounded amount of data."""

import pytest

from domain.changes.edits import make_create_command, make_update_command
from domain.errors import RateLimitError, UnauthenticatedError
from domain.model.kinds import Device
from store import storage_quota
from store.storage_quota import StorageQuota
from tests.support.store_harness import PASSWORD

QUOTA_BYTES = 20_000


@pytest.fixture
def small_quota(monkeypatch):
    monkeypatch.setattr(storage_quota, "DAILY_QUOTA_BYTES", QUOTA_BYTES)
    monkeypatch.setattr(storage_quota, "RESERVATION_BYTES", 2000)


@pytest.fixture
def operator(small_quota, harness):
    return harness.sign_in(harness.create_account("operator"))


def count_stored_bytes(container):
    return container.database.fetch_one(
        """SELECT (SELECT sum(length(state)) FROM switchbook_events)
                + (SELECT sum(length(sealed)) FROM secrets) AS byte_count"""
    )["byte_count"]


@pytest.mark.parametrize("write_method", ["draft_plan", "commit_commands"])
def test_writes_stop_at_quota_and_rejected_write_stores_nothing(container, operator, write_method):
    def create_device(index):
        number = str(5000 + index)
        getattr(operator, write_method)(
            make_create_command(Device, name="D", number=number, group=operator.north.id)
        )

    initial_bytes = count_stored_bytes(container)
    with pytest.raises(RateLimitError, match="reached its limit"):
        for index in range(100):
            accepted_bytes = count_stored_bytes(container)
            create_device(index)

    assert count_stored_bytes(container) == accepted_bytes
    assert QUOTA_BYTES / 2 < accepted_bytes - initial_bytes <= QUOTA_BYTES


def test_quota_is_shared_by_servers_and_scoped_to_account_and_day(
    container, harness, operator, clock
):
    other_operator = harness.sign_in(harness.create_account("operator", "other"))
    clock.advance(days=1)
    StorageQuota(container.database).charge_bytes(operator.actor.id, QUOTA_BYTES, clock())
    command = make_update_command(harness.gate, location="B2")

    with pytest.raises(RateLimitError):
        operator.draft_plan(command)
    assert other_operator.draft_plan(command).edits
    assert harness.draft_plan(command).edits
    clock.advance(days=1)
    assert operator.draft_plan(command).edits


def test_conversations_and_turns_count_against_quota(small_quota, admin):
    url = f"/api/assistant/conversations/{admin.post('/api/assistant/conversations').json()['id']}"

    turns = [admin.post(f"{url}/messages", json={"text": "word " * 200}) for _ in range(25)]
    conversations = [admin.post("/api/assistant/conversations") for _ in range(10)]

    assert (turns[0].status_code, turns[-1].status_code) == (200, 429)
    assert conversations[-1].status_code == 429


def test_sign_in_over_limit_ends_oldest_session(container, monkeypatch):
    monkeypatch.setattr("store.sessions.MAX_SESSIONS_PER_ACCOUNT", 2)
    sessions = container.store.sessions

    oldest, *newer = [sessions.create_session("admin", PASSWORD, "") for _ in range(3)]

    assert [sessions.authenticate_cookie(cookie).actor.name for cookie in newer] == [
        "admin",
        "admin",
    ]
    with pytest.raises(UnauthenticatedError):
        sessions.authenticate_cookie(oldest)
