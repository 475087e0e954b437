"""Fixtures that deliver a store's alerts to an SMTP server. Import them with `*`."""

import pytest
from apprise import URLBase
from pydantic import SecretStr

from api.workers import run_notification_workers
from tests.support.servers import wait_until
from tests.support.smtp_receiver import SmtpReceiver

__all__ = ["settings", "smtp", "wait_for_email"]


@pytest.fixture
def smtp(monkeypatch):
    monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
    monkeypatch.setattr("projections.asterisk.health_observer.POLL_INTERVAL_SECONDS", 0.1)
    with SmtpReceiver() as receiver:
        yield receiver


@pytest.fixture
def settings(settings, smtp):
    return settings.model_copy(update={"notify_urls": SecretStr(smtp.url)})


@pytest.fixture
def wait_for_email(container, smtp):
    """Return a function that runs the checks until exactly one subject starts with each prefix."""

    def wait_for_subjects(*prefixes, advances_clock=True):
        def count_matches():
            container.store.clock.advance(seconds=5 if advances_clock else 0)
            container.alert_monitor.run_checks()
            return [
                sum(subject.startswith(prefix) for subject in smtp.subjects) for prefix in prefixes
            ]

        wait_until(lambda: all(count_matches()), 40)
        assert count_matches() == [1] * len(prefixes), smtp.subjects

    with run_notification_workers(container):
        yield wait_for_subjects
