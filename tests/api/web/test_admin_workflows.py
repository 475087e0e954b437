"""Admin workflows in Chromium."""

import threading

from playwright.sync_api import expect

from domain.changes.edits import make_create_command
from domain.model.accounts import Account
from domain.model.kinds import Agent, Device, Group, Timetable
from projections.history.search import ChangeFilter
from tests.api.web.page_actions import (
    apply_card,
    click_button,
    click_link,
    get_sheet,
    get_textbox,
    select_option,
    send_chat_message,
    upload_file,
)
from tests.support.fake_gemini import make_tool_call
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, PASSWORD


def get_latest_change(harness):
    return harness.container.history.list_changes(HOST_ACTOR, ChangeFilter(), limit=1).items[0]


def test_import_edit_assistant_apply_and_undo_workflow(open_page, harness, gemini):
    page = open_page("/devices", name=None)
    get_textbox(page, "Username").fill("admin")
    get_textbox(page, "Password").fill(PASSWORD)
    click_button(page, "Sign in")

    click_button(page, "Import")
    dialog = page.locator("#import")
    upload_file(dialog, "site.csv", "Number,Name,Group\n1002,Lift,Nowhere\n")
    click_button(dialog, "Preview")
    expect(dialog).to_contain_text("row 2")
    upload_file(dialog, "site.csv", "Number,Name,Group\n1002,Lift,North\n1003,Door,North\n")
    click_button(dialog, "Preview")
    expect(get_sheet(page)).to_contain_text("Create device Door")
    assert harness.configuration.find_by_unique_key("number", "1002") is None
    apply_card(get_sheet(page))
    click_button(get_sheet(page), "Close")

    click_link(page.locator("main"), "Lift")
    get_textbox(page, "Location").fill("Tower A")
    click_button(page, "Save")
    expect(page.locator("#toasts")).to_contain_text("Saved as change")
    assert harness.configuration.find_by_unique_key("number", "1002").location == "Tower A"
    assert get_latest_change(harness).source.kind == "web"

    gemini.set_script(
        make_tool_call("propose_update_group", id="North", recording=False), "Have a look."
    )
    click_button(page, "Panel")
    click_button(page, "Assistant")
    panel = send_chat_message(page, "Stop recording North")
    expect(panel).to_contain_text("recorded → not recorded")
    assert harness.north.recording

    click_link(page.get_by_role("navigation", name="Menu"), "Groups")
    expect(page.locator("main h1")).to_contain_text("Groups")
    expect(panel).to_contain_text("Have a look.")
    apply_card(panel.locator(".plan"))
    expect(page.locator("main tbody .boolean-value").first).to_have_text("off")
    assert get_latest_change(harness).source.kind == "assistant"

    click_button(panel, "Undo")
    apply_card(get_sheet(page))
    assert harness.north.recording


def test_stale_card_shows_conflicting_edit_and_redrafts_for_trial(open_page, harness):
    page = open_page(f"/groups/{harness.north.id}")
    page.get_by_role("switch", name="Recording").uncheck()
    click_button(page, "Save")
    expect(get_sheet(page)).to_contain_text("Risk 2")

    harness.update_entity(harness.north, memo="Call first")

    expect(get_sheet(page)).to_contain_text("Call first")
    click_button(get_sheet(page), "Draft again")
    click_button(get_sheet(page), "Apply on trial")
    expect(get_sheet(page)).to_contain_text("reverts by itself")
    assert not harness.north.recording
    click_button(get_sheet(page), "Keep it")
    expect(get_sheet(page)).not_to_contain_text("reverts by itself")
    assert not harness.container.state.trials


def test_bulk_edit_updates_only_edited_field_of_all_matches(open_page, harness):
    south = harness.create_entity(Group, name="South", queue=harness.support.id)
    lifts = (
        make_create_command(
            Device, name=f"Lift {n}", number=str(3000 + n), group=harness.north.id, location="Shaft"
        )
        for n in range(60)
    )
    harness.commit_commands(*lifts)
    page = open_page("/devices")
    page.keyboard.press("/")
    page.keyboard.type("lift")
    expect(page.locator("h1 .total")).to_have_text("60")

    page.get_by_label("Select every row").check()
    page.get_by_label("All 60").check()
    click_button(page, "Edit")
    select_option(get_sheet(page), "Group", "South")
    click_button(get_sheet(page), "Review")
    click_button(get_sheet(page), "Apply")
    expect(get_sheet(page).locator("[aria-invalid]")).to_be_visible()
    apply_card(get_sheet(page))

    moved_devices = list(harness.configuration.iter_referrers(south.id, Device))
    assert (len(moved_devices), {device.location for device in moved_devices}) == (60, {"Shaft"})
    assert harness.gate.group == harness.north.id


def test_timetable_is_edited_with_week_grid_and_calendar(open_page, harness):
    nights = harness.create_entity(Timetable, name="Nights")
    page = open_page(f"/timetables/{nights.id}?month=2030-05-01")
    grid = page.locator(".week-grid").bounding_box()

    def move_mouse(day, hour):
        x_fraction, y_fraction = (hour + 0.25) / 24, (day + 0.5) / 7
        page.mouse.move(
            grid["x"] + grid["width"] * x_fraction, grid["y"] + grid["height"] * y_fraction
        )

    move_mouse(0, 18)
    page.mouse.down()
    move_mouse(4, 23.5)
    page.mouse.up()
    expect(get_textbox(page, "Start")).to_have_value("18:00")
    get_textbox(page, "End").fill("09:00")
    page.get_by_role("button", name="2030-05-05").click()
    click_button(page, "Save")
    apply_card(get_sheet(page))

    saved = harness.configuration.objects[nights.id].dump_fields()
    weekdays = ["mon", "tue", "wed", "thu", "fri"]
    assert saved["weekly"] == [{"days": weekdays, "start": "18:00", "end": "09:00"}]
    assert [(p["start"], p["end"]) for p in saved["dated"]] == [
        ("2030-05-05T00:00:00", "2030-05-06T00:00:00")
    ]


def test_queue_members_are_editable_in_mobile_viewport(open_page, harness):
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    page = open_page("/", viewport={"width": 360, "height": 720}, color_scheme="dark")
    click_button(page, "Menu")
    click_link(page.get_by_role("navigation", name="Menu"), "Queues")
    click_link(page, "Support")

    select_option(page, "Members", "2002")
    page.get_by_role("listitem").filter(has_text="Kim").get_by_label("Remove").click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    click_button(page, "Save")
    apply_card(get_sheet(page))

    assert harness.support.members == (lee.id,)


def test_revert_conflict_offers_reverting_later_changes(open_page, harness):
    first_change = harness.update_entity(harness.gate, location="B2")
    harness.update_entity(harness.gate, location="B3")
    page = open_page(f"/history/{first_change.number}")

    click_button(page, "Revert")
    click_button(get_sheet(page), "Revert the later changes too")
    apply_card(get_sheet(page))

    assert harness.gate.location == "B1"


def test_assistant_reply_arrives_after_navigation(open_page, gemini):
    release = threading.Event()
    gemini.set_script(lambda request: release.wait(60) and "There is one group.")
    page = open_page("/")
    click_button(page, "Panel")
    panel = send_chat_message(page, "show device 1001")
    expect(panel.locator(".by-direct .reply")).to_contain_text("Gate")
    assert gemini.requests == []

    send_chat_message(page, "/assistant How many groups?")
    expect(panel.locator(".progress-text")).not_to_have_text("Working…")
    page.goto("/agents")
    expect(panel.locator(".progress-text")).to_be_visible()
    release.set()

    expect(panel).to_contain_text("There is one group.")


def test_new_account_must_change_password(open_page, harness):
    page = open_page("/accounts")
    click_button(page, "New account")
    dialog = page.locator("#new-account")
    get_textbox(dialog, "Name").fill("mina")
    get_textbox(dialog, "First password").fill("first password")
    click_button(dialog, "Create")
    expect(page.locator("main")).to_contain_text("Must change password")
    assert get_latest_change(harness).source != API_SOURCE

    page = open_page("/groups", name=None)
    get_textbox(page, "Username").fill("mina")
    get_textbox(page, "Password").fill("a wrong password")
    click_button(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    get_textbox(page, "Password").fill("first password")
    click_button(page, "Sign in")
    get_textbox(page, "Present password").fill("first password")
    get_textbox(page, "New password").fill(PASSWORD)
    click_button(page, "Change password")

    expect(page.locator("main h1")).to_contain_text("Groups")


def test_command_is_not_sent_after_other_tab_switches_mode(open_page, gemini):
    page = open_page("/")
    click_button(page, "Panel")
    expect(page.locator(".panel.direct")).to_be_visible()
    other_tab = page.context.new_page()
    other_tab.goto("/")
    click_button(other_tab, "Assistant")
    expect(other_tab.locator(".panel.assistant")).to_be_visible()

    panel = send_chat_message(page, "show device 1001")

    expect(panel).to_contain_text("this was not sent")
    expect(get_textbox(panel, "Message")).to_have_value("show device 1001")
    assert gemini.requests == []


def test_account_rename_preserves_concurrent_disable(open_page, harness):
    harness.create_account("operator", "mina")
    mina = harness.configuration.find_by_unique_key("principal", "mina")
    page = open_page("/accounts")
    click_button(page.locator(f"li[data-key='{mina.id}']"), "Edit")
    dialog = page.locator("dialog[open]")
    dialog.get_by_role("combobox").select_option("admin")
    click_button(dialog, "Cancel")
    click_button(page.locator(f"li[data-key='{mina.id}']"), "Edit")

    harness.container.accounts.update_account(HOST_ACTOR, API_SOURCE, mina, {"enabled": False})
    get_textbox(dialog, "Name").fill("mina.kim")
    click_button(dialog, "Save")

    expect(dialog).to_have_count(0)
    saved = harness.configuration.get(Account, mina.id)
    assert (saved.name, saved.role, saved.enabled) == ("mina.kim", "operator", False)
    assert get_latest_change(harness).source.kind == "web"
