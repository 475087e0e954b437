"""Submitting, reviewing and overriding change requests in Chromium."""

from datetime import timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.api.web.page_actions import click_button, click_link, get_sheet, get_textbox


def test_operator_submits_and_admin_approves_after_redraft(open_page, harness):
    author = open_page(f"/devices/{harness.gate.id}", harness.create_account("operator"))
    click_button(author, "Delete")
    get_textbox(get_sheet(author), "Comment").fill("<b>Removed on site</b>")
    click_button(get_sheet(author), "Submit for review")
    click_link(get_sheet(author), "Open the change request")
    expect(author.locator("main")).to_contain_text("<b>Removed on site</b>")
    expect(author.get_by_role("button", name="Approve")).to_have_count(0)

    harness.update_entity(harness.gate, location="Roof")
    expect(author.locator("main")).to_contain_text("Another change has since edited device Gate.")
    click_button(author, "Draft again")
    click_button(get_sheet(author), "Submit for review")
    expect(get_sheet(author)).to_contain_text("was submitted")

    reviewer = open_page("/")
    click_link(reviewer, "1 to review")
    reviewer.locator("[data-key=inbox] a").click()
    expect(reviewer.locator(".plan")).to_contain_text("Location of device Gate: was B1")
    expect(reviewer.locator(".plan")).to_contain_text("no calls in the last 30 days")
    get_textbox(reviewer, "Comment").fill("Checked with the site")
    click_button(reviewer, "Add comment")
    expect(reviewer.locator(".request-actions")).to_contain_text("Checked with the site")
    expect(get_textbox(reviewer, "Comment")).to_be_empty()
    reviewer.locator(".plan").get_by_role("textbox").fill("delete device Gate")
    click_button(reviewer, "Approve and apply now")

    expect(reviewer.locator(".plan")).to_contain_text("Stored as change")
    assert harness.gate is None


def test_admin_schedules_alone_in_site_time_zone(open_page, harness, clock):
    page = open_page(f"/devices/{harness.gate.id}")
    local_time = (clock() + timedelta(days=3)).astimezone(ZoneInfo("Asia/Seoul"))
    click_button(page, "Delete")
    card = get_sheet(page)
    card.get_by_text("Schedule it, or ask for a review").click()
    card.get_by_label("To confirm, type").fill("delete device Gate")
    click_button(card, "Schedule without review")
    expect(card.locator("[data-field=scheduled_at]")).to_contain_text("This is required.")

    card.get_by_label("Apply at").fill(f"{local_time:%Y-%m-%dT%H:%M}")
    click_button(card, "Schedule without review")
    click_link(card, "Open the change request")

    expect(page.locator(".plan")).to_contain_text(f"will be applied at {local_time:%Y-%m-%d %H:%M}")
    click_button(page, "Withdraw")
    expect(page.locator(".plan")).to_contain_text("Withdrawn")


def test_token_needs_approval_and_override_is_marked_in_history(open_page, harness):
    harness.create_account("admin", "bob")
    harness.update_entity(harness.settings, approval_min_risk=3)
    page = open_page("/accounts")
    click_button(page, "New token")
    get_textbox(page.locator("#new-token"), "Name").fill("ci")
    click_button(page.locator("#new-token"), "Create")
    expect(get_sheet(page).locator(".secret")).to_be_visible()
    click_link(get_sheet(page), "Open the change request")

    click_button(page, "Emergency override")
    dialog = page.locator("#override")
    get_textbox(dialog, "Reason").fill("The old token leaked")
    dialog.get_by_label("To confirm, type").fill("create token ci")
    click_button(dialog, "Apply without approval")
    page.get_by_role("link", name="Stored as change").click()

    expect(page.locator(".description-list")).to_contain_text("The old token leaked")
    page.goto("/history")
    expect(page.locator(".log li").first).to_contain_text("Emergency override")
