"""Supervisor workflows in Chromium against a real Asterisk."""

from playwright.sync_api import expect

from projections.calls.queries.filters import CallFilter
from tests.api.web.page_actions import apply_card, click_button, click_link, get_sheet
from tests.support.asterisk_harness import *  # noqa: F403
from tests.support.servers import wait_until
from tests.support.store_harness import HOST_ACTOR


def test_supervisor_pauses_agent_monitors_call_and_plays_recording(
    asterisk_harness, open_page, harness
):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    page = open_page("/", harness.create_account("supervisor"))
    menu, main = page.get_by_role("navigation", name="Menu"), page.locator("main")
    expect(main).to_contain_text("Every device is online.")
    expect(menu.get_by_role("link", name="History")).to_have_count(0)

    click_link(menu, "Live board")
    click_button(page, "Pause Kim")
    expect(page.locator(".agent")).to_contain_text("Paused")
    click_button(page, "Resume Kim")
    expect(page.locator(".agent")).to_contain_text("Free")
    call = gate.dial("0")
    agent_call = kim.wait_for_call()
    expect(page.locator(".queue.overloaded")).to_contain_text("Gate")
    agent_call.answer()
    assert call.wait_for_final_status() == 200
    expect(page.locator(".agent")).to_contain_text("Talking")
    call.send_audio(0.3)
    agent_call.send_audio(0.3)
    call.hang_up()

    asterisk_harness.wait_until_idle()
    wait_until(
        lambda: any(
            stored_call.recordings
            for stored_call in harness.container.calls.list_calls(HOST_ACTOR, CallFilter()).items
        )
    )
    click_link(menu, "Calls")
    main.get_by_role("link", name="Recorded").click()
    expect(main.locator(".timeline")).to_contain_text("Kim")
    assert main.locator("audio").evaluate("(audio) => audio.play().then(() => audio.duration)") > 0

    page.goto("/calls/statistics")
    expect(main.locator(".heat-5")).to_have_count(1)
    expect(main.get_by_role("row", name="North")).to_be_visible()


def test_applied_card_progresses_from_stored_to_live(asterisk_harness, open_page, harness):
    page = open_page(f"/groups/{harness.north.id}")
    page.get_by_role("switch", name="Recording").uncheck()
    click_button(page, "Save")

    apply_card(get_sheet(page))

    expect(get_sheet(page).locator(".progress .done").last).to_have_text("Live")
    expect(page.locator("#status")).to_have_text("PBX is current")
