"""Webhook delivery to a loopback receiver."""

import pytest
from pydantic import SecretStr

from api.container import open_container
from api.workers import run_notification_workers, run_webhook_worker
from domain.changes.edits import make_create_command
from domain.errors import InvalidInputError
from domain.model.kinds import Agent
from tests.support.servers import wait_until
from tests.support.webhook_receiver import WEBHOOK_SECRET, WebhookReceiver


@pytest.fixture
def receiver():
    with WebhookReceiver() as webhook_receiver:
        yield webhook_receiver


def add_webhook_settings(settings, url, secret=WEBHOOK_SECRET):
    overrides = {"webhook_url": SecretStr(url), "webhook_secret": secret and SecretStr(secret)}
    return settings.model_copy(update=overrides)


@pytest.fixture
def settings(settings, receiver):
    return add_webhook_settings(settings, receiver.url)


def rename_gate(harness, change_count):
    return [
        harness.update_entity(harness.gate, name=f"Gate {harness.head}").number
        for _ in range(change_count)
    ]


def test_change_payload_is_signed_truncated_and_has_no_password(harness, receiver):
    agents = [
        make_create_command(Agent, name=f"Agent {index}", number=str(3000 + index))
        for index in range(25)
    ]
    with run_webhook_worker(harness.container):
        change = harness.commit_commands(*agents)

        (payload,) = wait_until(lambda: receiver.get_payloads("change.committed"))

    assert (payload["number"], payload["actor"]["name"], payload["source"]["kind"]) == (
        3,
        "tester",
        "api",
    )
    assert (len(payload["changes"]), payload["change_count"]) == (20, 25)
    assert receiver.attempts == [str(change.id)]
    assert not harness.store.secret_store.cached_search.find_secrets(payload)


def test_two_servers_deliver_each_change_once_with_takeover(harness, settings, receiver):
    with open_container(settings) as other_container, run_webhook_worker(other_container):
        numbers = rename_gate(harness, 1)
        wait_until(receiver.get_change_numbers)
        with run_webhook_worker(harness.container):
            numbers += rename_gate(harness, 20)
            wait_until(lambda: len(receiver.get_change_numbers()) >= 21)
            position_query = "SELECT FROM webhook_position WHERE change = %s"
            wait_until(lambda: harness.container.database.fetch_all(position_query, [harness.head]))
    numbers += rename_gate(harness, 2)

    with run_webhook_worker(harness.container):
        wait_until(lambda: len(receiver.get_change_numbers()) >= 23)

    assert receiver.get_change_numbers() == numbers


def test_rejected_delivery_is_retried_before_later_changes(harness, receiver):
    receiver.status = 500
    with run_webhook_worker(harness.container):
        numbers = rename_gate(harness, 3)
        wait_until(lambda: len(receiver.attempts) >= 2)
        assert len(set(receiver.attempts)) == 1

        receiver.status = 204

        wait_until(lambda: receiver.get_change_numbers() == numbers)


def test_hanging_receiver_blocks_neither_commits_nor_shutdown(harness, receiver, monkeypatch):
    monkeypatch.setattr("api.monitoring.webhook_client.REQUEST_TIMEOUT_SECONDS", 3600)
    receiver.release_event.clear()
    with run_webhook_worker(harness.container):
        rename_gate(harness, 1)
        wait_until(lambda: receiver.attempts)

        assert rename_gate(harness, 2) == [4, 5]

    with run_webhook_worker(harness.container):
        wait_until(lambda: len(receiver.attempts) == 2)
    assert len(set(receiver.attempts)) == 1


def test_pbx_lag_and_recovery_are_each_reported_once(harness, receiver, clock):
    harness.container.database.fetch_all(
        "INSERT INTO pbx_nodes (name, live_change) VALUES ('east', 2)"
    )
    run_checks = harness.container.alert_monitor.run_checks
    with run_notification_workers(harness.container):
        rename_gate(harness, 2)
        for seconds, expected_count in ((0, 0), (60, 0), (15, 1)):
            clock.advance(seconds=seconds)
            run_checks()
            assert harness.container.alert_repository.count_alerts()["pbx_behind"] == expected_count
        wait_until(lambda: receiver.get_payloads("pbx.behind"))
    with run_notification_workers(harness.container):
        rename_gate(harness, 1)
        run_checks()
        harness.container.database.fetch_all("UPDATE pbx_nodes SET live_change = 5")
        run_checks()

        (recovered_payload,) = wait_until(lambda: receiver.get_payloads("pbx.caught_up"))

    assert [payload["code"] for payload in receiver.get_payloads("alert.cleared")] == ["pbx_behind"]
    (behind_payload,) = receiver.get_payloads("pbx.behind")
    assert (behind_payload["name"], behind_payload["live_change"], behind_payload["lag"]) == (
        "east",
        2,
        2,
    )
    assert (
        behind_payload["lag_seconds"] >= 60 and "No follower is running" in behind_payload["error"]
    )
    assert (recovered_payload["name"], recovered_payload["lag"]) == ("east", 0)


@pytest.mark.parametrize(
    ("url", "secret", "expected_setting"),
    [
        ("http://127.0.0.1:9", None, "WEBHOOK_SECRET"),
        ("http://127.0.0.1:9", "short", "WEBHOOK_SECRET"),
        ("127.0.0.1/hook", WEBHOOK_SECRET, "WEBHOOK_URL"),
    ],
)
def test_invalid_webhook_settings_fail_startup(settings, url, secret, expected_setting):
    with (
        open_container(add_webhook_settings(settings, url, secret)) as container,
        pytest.raises(InvalidInputError, match=expected_setting),
        run_webhook_worker(container),
    ):
        pass
