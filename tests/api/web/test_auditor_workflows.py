"""Auditor workflows and HTML escaping in Chromium."""

import json

from playwright.sync_api import expect

from domain.model.kinds import Partner, Timetable, Trunk
from tests.api.web.page_actions import (
    click_button,
    click_link,
    get_sheet,
    get_textbox,
    select_option,
    send_chat_message,
)
from tests.support.fake_gemini import make_tool_call
from tests.support.store_harness import API_SOURCE

MARKUP = """"'><i id=injected><script>x</script>{{ 7*7 }}%s"""


def test_auditor_traces_assistant_change_and_verifies_log(open_page, harness, gemini):
    author, assistant = harness.sign_in("admin"), harness.container.assistant
    gemini.set_script(
        make_tool_call("propose_update_group", id="North", recording=False), "Drafted."
    )
    conversation = assistant.start_conversation(author.actor)
    turn = assistant.send_message(
        author.actor, conversation.id, "/assistant Stop recording North", API_SOURCE
    )
    change = author.apply_plan(harness.container.plans.get_plan(author.actor, turn.plan))
    revert_change = harness.revert_changes(change)
    page = open_page("/history", harness.create_account("auditor"))
    main = page.locator("main")

    page.get_by_label("Source").select_option("assistant")
    expect(main.locator(".log > li")).to_have_count(1)
    expect(main.locator(".log")).to_contain_text("AI assistant (gemini-3.8-flash)")
    main.get_by_text("Export").click()
    with page.expect_download() as download:
        click_link(page, "CSV")
    assert len(download.value.path().read_text().splitlines()) == 2

    click_link(page, "Change group North")
    for expected_text in (
        "Stop recording North",
        "propose_update_group",
        f"reverted by {revert_change.number}",
    ):
        expect(main).to_contain_text(expected_text)
    expect(main.get_by_role("button")).to_have_count(0)
    click_link(page, "Read the conversation")
    expect(main).to_contain_text("Drafted.")

    page.goto("/history/verification")
    with page.expect_download() as download:
        click_button(page, "Download")
    checkpoint = download.value.path().read_text()
    get_textbox(page, "Checkpoint").fill(checkpoint)
    click_button(page, "Verify now")
    expect(main).to_contain_text("The log is whole.")
    get_textbox(page, "Checkpoint").fill(json.dumps(json.loads(checkpoint) | {"number": 999}))
    click_button(page, "Verify now")
    expect(main).to_contain_text("The log does not verify.")


def test_route_tester_uses_entered_time(open_page, harness):
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    partner = harness.create_entity(Partner, name="NightWatch", number="025550199", trunk=trunk.id)
    hours = [{"days": ["mon"], "start": "18:00", "end": "09:00"}]
    nights = harness.create_entity(Timetable, name="Nights", weekly=hours)
    harness.update_entity(harness.north, partner=partner.id, timetable=nights.id)
    page = open_page("/route", harness.create_account("auditor"), timezone_id="America/Chicago")

    select_option(page, "Who calls", "1001")
    page.get_by_label("When").fill("2030-05-06T18:00")
    expect(page.locator(".stepper .highlighted")).to_contain_text("NightWatch")
    page.get_by_label("When").fill("2030-05-06T17:59")
    expect(page.locator(".stepper .highlighted")).to_contain_text("Support")


def test_markup_in_name_memo_and_reply_is_escaped(open_page, harness, gemini):
    north, gate = harness.north, harness.gate
    for entity in (north, gate, harness.kim, harness.support):
        rename_change = harness.update_entity(entity, name=MARKUP, memo=MARKUP)
    gemini.set_script(
        make_tool_call("propose_update_device", id=str(gate.id), location=MARKUP), MARKUP
    )
    page = open_page(f"/devices/{gate.id}")

    def assert_markup_escaped(scope):
        expect(scope).to_contain_text(MARKUP)
        expect(page.locator("#injected")).to_have_count(0)

    page.get_by_role("combobox", name="Group").click()
    assert_markup_escaped(page.locator("[role=option]"))
    click_button(page, "Delete")
    assert_markup_escaped(get_sheet(page).locator("kbd"))
    click_button(get_sheet(page), "Close")
    click_button(page, "Panel")
    panel = send_chat_message(page, f"/assistant {MARKUP}")
    assert_markup_escaped(panel.locator(".reply"))
    assert_markup_escaped(panel.locator(".plan ins"))
    for path in (
        "/",
        "/devices",
        f"/groups/{north.id}",
        "/board",
        f"/history/{rename_change.number}",
    ):
        page.goto(path)
        assert_markup_escaped(page.locator("main"))
