"""Forms preserve unsaved input in Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect

from domain.model.kinds import Group, Timetable
from tests.api.web.page_actions import (
    apply_card,
    click_button,
    get_sheet,
    get_textbox,
    select_option,
)
from tests.support.servers import wait_until


@contextmanager
def delay_post(page, path):
    """Delay the next POST to `path` until the block exits."""
    pending_routes = []

    def intercept_request(route):
        if pending_routes or route.request.method != "POST":
            route.continue_()
        else:
            pending_routes.append(route)

    page.route(f"**{path}", intercept_request)
    yield
    wait_until(lambda: page.evaluate("1") and pending_routes)[0].continue_()


def test_validation_error_is_shown_at_field_and_input_is_preserved(open_page, harness):
    page = open_page("/devices/new")
    get_textbox(page, "Name").fill("Lift")
    get_textbox(page, "Number").fill("1001")
    select_option(page, "Group", "nor")
    click_button(page, "Review")

    expect(page.locator("[data-field=number] .error")).to_contain_text("Gate")
    expect(get_textbox(page, "Number")).to_be_focused()
    get_textbox(page, "Number").fill("0101")
    click_button(page, "Review")
    apply_card(get_sheet(page))
    page.keyboard.press("Escape")

    expect(page.locator("main h1")).to_have_text("Lift")
    device = harness.configuration.find_by_unique_key("number", "0101")
    assert (device.group, device.sip_username) == (harness.north.id, "0101")


def test_concurrent_edit_is_displayed_and_conflict_preserves_input(open_page, harness):
    page = open_page(f"/devices/{harness.gate.id}")
    get_textbox(page, "Location").fill("Mine")

    harness.update_entity(harness.gate, name="East Gate", location="Theirs")

    expect(get_textbox(page, "Name")).to_have_value("East Gate")
    expect(get_textbox(page, "Location")).to_be_focused()
    click_button(page, "Save")
    expect(page.locator("[data-field=location] .error")).to_contain_text("Theirs")
    assert harness.gate.location == "Theirs"
    click_button(page, "Save")
    expect(page.locator("#toasts")).to_contain_text("Saved")
    assert (harness.gate.name, harness.gate.location) == ("East Gate", "Mine")

    get_textbox(page, "Location").fill("Mine again")
    get_textbox(page, "Location").press("Enter")
    expect(page.locator("main")).to_contain_text("Mine → Mine again")


def test_deleted_entity_form_preserves_input_and_offers_restore(open_page, harness):
    page = open_page(f"/devices/{harness.gate.id}")
    get_textbox(page, "Memo").fill("Ring twice")

    harness.delete_entity(harness.gate)

    click_button(page, "Bring it back")
    apply_card(get_sheet(page))
    click_button(get_sheet(page), "Close")
    click_button(page, "Save")
    expect(page.locator("#toasts")).to_contain_text("Saved")
    assert harness.gate.memo == "Ring twice"


def test_removing_period_leaves_other_periods_unchanged(open_page, harness):
    harness.update_entity(harness.configuration.settings, time_zone="America/New_York")
    removed_period = {"start": "2030-05-06T18:00", "end": "2030-05-07T09:00"}
    repeated_hour = {"start": "2030-11-03T01:30:00-05:00", "end": "2030-11-03T09:00:00-05:00"}
    period_with_seconds = {"start": "2030-12-01T18:00:45", "end": "2030-12-02T09:00"}
    harness.update_entity(
        harness.north, overrides=[removed_period, repeated_hour, period_with_seconds]
    )
    _, second, third = harness.configuration.get(Group, harness.north.id).overrides
    page = open_page(f"/groups/{harness.north.id}")

    click_button(page.locator("[data-row]").first, "Remove")
    page.locator("[data-row] [data-field=end] input").last.fill("2030-12-02T10:00")
    click_button(page, "Save")
    apply_card(get_sheet(page))

    unchanged_period, extended_period = harness.configuration.get(Group, harness.north.id).overrides
    assert (unchanged_period, extended_period.start, extended_period.end.hour) == (
        second,
        third.start,
        10,
    )


def test_unselected_member_text_blocks_save(open_page, harness):
    page, head = open_page(f"/queues/{harness.support.id}"), harness.head
    members = page.get_by_role("combobox", name="Members", exact=True)

    members.fill("Nobody")
    get_textbox(page, "Memo").fill("One more member")
    click_button(page, "Save")

    expect(members).to_have_attribute("aria-invalid", "true")
    assert harness.head == head


def test_input_during_pending_save_is_preserved(open_page, harness):
    page = open_page(path := f"/devices/{harness.gate.id}")
    get_textbox(page, "Name").fill("East Gate")
    get_textbox(page, "Location").fill("Tower")

    with delay_post(page, path):
        click_button(page, "Save")
        get_textbox(page, "Location").fill("Tower A")
        get_textbox(page, "Memo").fill("Ring twice")
        get_textbox(page, "Reason").fill("Refit")

    expect(page.locator("main h1")).to_have_text("East Gate")
    assert (harness.gate.location, harness.gate.memo) == ("Tower", "")
    expect(page.locator("[data-dirty]")).to_have_count(2)
    click_button(page, "Save")
    expect(page.locator("main")).to_contain_text("Tower → Tower A")
    saved = harness.container.history.get_change(harness.actor, harness.head)
    assert (harness.gate.location, harness.gate.memo, saved.reason) == (
        "Tower A",
        "Ring twice",
        "Refit",
    )


def test_input_during_pending_draft_is_preserved_after_apply(open_page, harness):
    page = open_page(path := f"/groups/{harness.north.id}")
    page.get_by_role("switch", name="Recording").uncheck()

    with delay_post(page, path):
        click_button(page, "Save")
        get_textbox(page, "Memo").fill("Asked for by the site")

    apply_card(get_sheet(page))
    click_button(get_sheet(page), "Close")
    expect(page.locator(".call-flow")).to_contain_text("Not recorded")
    expect(get_textbox(page, "Memo")).to_have_value("Asked for by the site")


def test_input_during_pending_grid_selection_is_preserved(open_page, harness):
    sunday = {"days": ["sun"], "start": "10:00", "end": "12:00"}
    page = open_page(
        f"/timetables/{harness.create_entity(Timetable, name='Nights', weekly=[sunday]).id}"
    )

    with delay_post(page, "/timetables/week"):
        page.locator(".week-grid").click(position={"x": 1, "y": 1})
        get_textbox(page, "End").fill("13:00")

    expect(get_textbox(page, "End").first).to_have_value("00:30")
    expect(get_textbox(page, "End").last).to_have_value("13:00")
