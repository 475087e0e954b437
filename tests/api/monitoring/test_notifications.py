"""Delivery of alerts and other notifications to a real SMTP server and a webhook receiver."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from apprise import URLBase
from pydantic import SecretStr

from api.container import open_container
from api.monitoring.senders import list_notify_urls
from api.workers import run_notification_workers
from domain.alerts.alert import AlertCode, AlertCondition
from domain.alerts.notification import Notification
from domain.errors import InvalidInputError
from domain.messages import make_literal_message
from store.backup.archive import open_backup
from store.backup.restore import restore_backup
from store.backup.save import save_backup
from tests.support.loopback_server import LoopbackHandler, LoopbackServer
from tests.support.servers import wait_until
from tests.support.smtp_receiver import SmtpReceiver
from tests.support.store_harness import HOST_ACTOR
from tests.support.webhook_receiver import WEBHOOK_SECRET, WebhookReceiver


@pytest.fixture
def smtp(monkeypatch):
    monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
    with SmtpReceiver() as receiver:
        yield receiver


@pytest.fixture
def webhook():
    with WebhookReceiver() as receiver:
        yield receiver


def add_secrets(settings, **values):
    return settings.model_copy(update={name: SecretStr(value) for name, value in values.items()})


@pytest.fixture
def settings(settings, smtp, webhook):
    return add_secrets(
        settings, notify_urls=smtp.url, webhook_url=webhook.url, webhook_secret=WEBHOOK_SECRET
    )


def make_condition(key="data", text=None):
    text = make_literal_message(text or f"{key} is full.")
    return AlertCondition(code=AlertCode.DISK_LOW, key=key, kind="disk", id=key, text=text)


def wait_until_delivered(container):
    wait_until(lambda: not container.database.fetch_all("SELECT FROM notification_deliveries"))


def test_two_servers_raise_clear_and_deliver_once(container, settings, smtp, webhook):
    with (
        open_container(settings) as other,
        run_notification_workers(container),
        run_notification_workers(other),
        ThreadPoolExecutor(4) as pool,
    ):
        repositories = [container.alert_repository, other.alert_repository] * 4
        list(pool.map(lambda alerts: alerts.raise_condition(make_condition()), repositories))
        list(pool.map(lambda alerts: alerts.clear_condition("disk_low", "data"), repositories))
        wait_until_delivered(container)

    assert smtp.subjects == [
        "Disk space low: data is full.",
        "Cleared: Disk space low: data is full.",
    ]
    assert [(event["type"], event["data"]["id"]) for event in webhook.accepted] == [
        ("alert.raised", "data"),
        ("alert.cleared", "data"),
    ]


def test_backlog_survives_restart_and_does_not_delay_other_destination(container, smtp, webhook):
    smtp.stop()
    with run_notification_workers(container):
        container.alert_repository.raise_condition(make_condition())
        container.alert_repository.clear_condition("disk_low", "data")
        wait_until(lambda: len(webhook.accepted) == 2)
        wait_until(lambda: container.outbox.list_destinations()[0].error)
    assert [status.pending_count for status in container.outbox.list_destinations()] == [2, 0]
    smtp.start()

    with run_notification_workers(container):
        wait_until_delivered(container)

    assert [subject.startswith("Cleared") for subject in smtp.subjects] == [False, True]
    assert [status.error for status in container.outbox.list_destinations()] == [None, None]


def test_rejected_message_does_not_block_later_alerts(container, smtp):
    smtp.rejected_text = "spool"
    with run_notification_workers(container):
        for key in ("spool", "data"):
            container.alert_repository.raise_condition(make_condition(key))

        assert wait_until(lambda: smtp.subjects) == ["Disk space low: data is full."]


def test_rejected_recipient_does_not_repeat_message_for_others(settings, smtp):
    smtp.rejected_text = "departed"
    settings = add_secrets(settings, notify_urls=f"{smtp.url},departed@example.com")
    with open_container(settings) as container, run_notification_workers(container):
        container.alert_repository.raise_condition(make_condition())
        query = "SELECT FROM notification_deliveries WHERE failure_count > 1"
        wait_until(lambda: container.database.fetch_all(query) and smtp.messages)
        statuses = container.outbox.list_destinations()

    assert [message["To"] for message in smtp.messages] == ["ops@example.com"]
    assert [status.name for status in statuses if status.error] == ["1.2. E-Mail"]


def test_restored_store_sends_open_alerts_but_no_old_backlog(
    container, settings, clock, smtp, databases, tmp_path
):
    with run_notification_workers(container):
        pass
    alerts = container.alert_repository
    for key in ("repaired", "open"):
        alerts.raise_condition(make_condition(key))
    alerts.clear_condition("disk_low", "repaired")
    clock.advance(hours=-2)
    alerts.raise_event(make_condition("expired"))
    data, url = tmp_path / "restored", databases.create()
    save_backup(
        container.database,
        settings.data,
        tmp_path / "file",
        clock(),
        with_key=True,
        overwrite=False,
    )

    with open_backup(tmp_path / "file") as backup:
        restore_backup(backup, url, data)
    restored_settings = add_secrets(settings.model_copy(update={"data": data}), database_url=url)
    with open_container(restored_settings) as restored, run_notification_workers(restored):
        wait_until_delivered(restored)
        assert restored.alert_repository.list_alerts() == alerts.list_alerts()

    assert smtp.subjects == ["Disk space low: open is full."]


def test_new_destination_gets_open_alerts_as_one_digest(container, smtp, webhook):
    conditions = [make_condition(f"disk{index}") for index in range(13)]
    container.alert_repository.reconcile_conditions(["disk_low"], conditions)
    container.alert_repository.clear_condition("disk_low", "disk0")

    with run_notification_workers(container):
        wait_until_delivered(container)

    assert smtp.subjects == ["12 notifications"]
    assert smtp.bodies[0].count("is full.") == len(webhook.accepted) == 12


def test_other_notification_is_sent_once_for_its_key(container, clock, smtp, webhook):
    text = make_literal_message("Review request 7")
    notification = Notification(
        type="review.requested", key="7", at=clock(), title=text, body=text, data={"id": 7}
    )
    with run_notification_workers(container):
        for _ in range(2):
            container.outbox.enqueue_notification(notification)
            wait_until_delivered(container)

    assert smtp.subjects == ["Review request 7"]
    assert webhook.get_payloads("review.requested") == [{"id": 7, "text": "Review request 7"}]


@pytest.mark.parametrize(
    ("options", "expected"), [("", "<b>정문"), ("&format=html", "&lt;b&gt;정문")]
)
def test_user_text_stays_text_in_email(settings, smtp, options, expected):
    text = "<b>정문</b> {name}\0\r\nBcc: other@example.com"
    with (
        open_container(add_secrets(settings, notify_urls=smtp.url + options)) as container,
        run_notification_workers(container),
    ):
        container.alert_repository.raise_condition(make_condition(text=text))
        (message,) = wait_until(lambda: smtp.messages)

    assert (message["To"], message["Bcc"]) == ("ops@example.com", None)
    assert message["Subject"].endswith("<b>정문</b> {name} Bcc: other@example.com")
    assert expected in message.get_body().get_content()


def test_user_text_is_no_mention_or_link_in_chat(settings):
    bodies = []

    class ChatHandler(LoopbackHandler):
        def do_POST(self):
            bodies.append(json.loads(self.read_body())["message"])
            self.send_response(200)
            self.end_headers()

    markups = ["<!channel>", "@everyone", "[Gate](http://127.0.0.1)", "<http://127.0.0.1|Gate>"]
    with LoopbackServer(ChatHandler) as chat:
        settings = add_secrets(settings, notify_urls=chat.url.replace("http", "json"))
        with open_container(settings) as container, run_notification_workers(container):
            container.alert_repository.raise_condition(make_condition(text=" ".join(markups)))
            (body,) = wait_until(lambda: bodies)

    assert [markup for markup in markups if markup in body] == []
    assert " ".join(markups) in body.replace("\u200b", "")


def test_test_notification_reports_each_destination(settings, smtp, webhook):
    webhook.status = 500
    with open_container(settings.model_copy(update={"notify_language": "ko"})) as container:
        results = container.alerts.send_test_notification(HOST_ACTOR)

    assert [(result.name, result.error and str(result.error)) for result in results] == [
        ("1. E-Mail", None),
        ("Webhook", "The webhook returned HTTP status 500."),
    ]
    assert smtp.subjects == ["테스트 알림"]


def test_invalid_url_fails_startup_and_urls_are_secrets(settings, smtp):
    url_with_password = smtp.url.replace("//", "//kim:p%40ssword1@")
    urls = f"{smtp.url},b@example.com,{url_with_password} \n unknown://t0ken-value"
    with open_container(add_secrets(settings, notify_urls=urls)) as container:
        with pytest.raises(InvalidInputError, match="URL 3 of") as error:
            run_notification_workers(container).__enter__()
        redact_text = container.store.secret_store.cached_search.redact_text

        assert len(list_notify_urls(container.settings)) == 3
        assert "t0ken" not in str(error.value)
        assert redact_text("p@ssword1 unknown://t0ken-value") == "[secret] [secret]"


def test_token_in_url_path_is_secret_but_host_and_channel_are_not(settings):
    token = "Xq7hT2mZ9vLp4Kd8Rw1sBn6c"
    url = f"json://kim:p%40ssword1@127.0.0.1:9/{token}/call-centre-alerts"
    with open_container(add_secrets(settings, notify_urls=url)) as container:
        redact_text = container.store.secret_store.cached_search.redact_text

    assert redact_text(f"p%40ssword1 at http://127.0.0.1:9/{token}/call-centre-alerts") == (
        "[secret] at http://127.0.0.1:9/[secret]/call-centre-alerts"
    )
