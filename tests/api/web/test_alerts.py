"""Alerts in the console."""

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from domain.alerts.alert import AlertCondition
from domain.messages import make_literal_message
from tests.api.web.page_actions import click_button, get_sheet
from tests.support.smtp_receiver import SmtpReceiver


@pytest.fixture
def smtp():
    with SmtpReceiver() as receiver:
        yield receiver


@pytest.fixture
def settings(settings, smtp):
    return settings.model_copy(update={"notify_urls": SecretStr(smtp.url)})


def test_alert_appears_on_open_page_and_is_acknowledged_and_silenced(open_page, harness, smtp):
    page = open_page(f"/devices/{harness.gate.id}")
    expect(page.locator("[data-key=health]")).to_contain_text("Not monitored")
    notice, text = page.locator("#main .notice.danger"), "<b>/data</b> is full."

    harness.container.alert_repository.raise_condition(
        AlertCondition(
            code="disk_low", key="data", kind="disk", id="/data", text=make_literal_message(text)
        )
    )

    expect(notice).to_contain_text(text)
    click_button(notice, "Acknowledge")
    expect(notice).to_have_count(0)
    page.get_by_role("link", name="1 alert").click()
    row = page.locator("#main li", has_text="Acknowledged by admin")
    click_button(row, "Silence")
    click_button(row.get_by_role("dialog"), "Silence")
    expect(row).to_contain_text("Silenced until")
    click_button(page, "End now")
    expect(row).not_to_contain_text("Silenced until")
    click_button(page, "Silence for maintenance")
    click_button(page.get_by_role("dialog"), "Silence")
    expect(page.locator("[data-key=silences]")).to_contain_text("Everything")
    click_button(page, "Send a test")
    expect(get_sheet(page)).to_contain_text("Accepted the test.")
    assert "Test notification" in smtp.subjects
