"""Trials in the console: the warning on a card, and the notice of a failure."""

from datetime import timedelta
from uuid import uuid4

from playwright.sync_api import expect

from domain.changes.edits import make_create_command, make_update_command
from domain.model.kinds import Queue
from tests.api.web.page_actions import apply_card, click_button, get_sheet, get_textbox

TRIAL_DURATION = timedelta(minutes=5)


def test_failed_trial_notice_appears_on_every_page_and_offers_revert(open_page, harness):
    queue_id = uuid4()
    create_command = make_create_command(
        Queue, queue_id, name="Night", number="601", members=[harness.kim.id]
    )
    harness.apply_plan(harness.draft_plan(create_command), trial_duration=TRIAL_DURATION)
    harness.update_entity(harness.north, queue=queue_id)
    page = open_page("/agents")
    notice = page.locator("#main .notice.danger")

    harness.store.clock.advance(minutes=5)

    expect(notice).to_contain_text("NOT reverted")
    for name in ("Overview", "History", "Devices"):
        page.get_by_role("link", name=name, exact=True).first.click()
        expect(page.locator("h1")).to_contain_text(name)
        expect(notice).to_contain_text("It uses queue Night")
    expect(notice.get_by_role("button", name="Keep it")).to_be_visible()
    click_button(notice, "Revert")
    click_button(get_sheet(page), "Revert the later changes too")
    expect(get_sheet(page)).to_contain_text("cannot be applied on trial")
    expect(get_sheet(page).get_by_role("button", name="Apply on trial")).to_have_count(0)
    apply_card(get_sheet(page))
    expect(notice).to_have_count(0)
    assert queue_id not in harness.configuration.objects


def test_card_warns_when_edit_supersedes_trial(open_page, harness):
    harness.apply_plan(
        harness.draft_plan(make_update_command(harness.gate, location="B2")),
        trial_duration=TRIAL_DURATION,
    )
    page = open_page(f"/devices/{harness.gate.id}")

    get_textbox(page, "Location").fill("B3")
    click_button(page, "Save")

    expect(get_sheet(page)).to_contain_text("will not revert: Location of device Gate")
