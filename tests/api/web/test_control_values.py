"""A control sends the value that it displays, across live refreshes and form resets."""

import pytest
from playwright.sync_api import expect

from domain.model.kinds import Device, Group, Partner, Trunk
from tests.api.web.page_actions import click_button, get_sheet, refresh_page, select_option


@pytest.fixture
def south(harness):
    group = harness.create_entity(Group, name="South", queue=harness.support.id)
    harness.create_entity(Device, name="Lift", number="1002", group=group.id)
    return group


def get_combobox(scope, label):
    return scope.get_by_role("combobox", name=label, exact=True)


def open_export_dialog(page):
    page.locator("summary", has_text="Export").click()
    click_button(page, "SIP passwords")
    return page.locator("#credentials")


def export_device_names(dialog):
    with dialog.page.expect_download() as download:
        click_button(dialog, "Export")
    expect(dialog).to_be_hidden()
    text = download.value.path().read_text()
    return {name for name in ("Gate", "Lift") if name in text}


def test_password_export_matches_picker_after_refresh_and_reset(open_page, harness, south):
    page = open_page(f"/devices?using={harness.north.id}")
    dialog = open_export_dialog(page)
    select_option(dialog, "Group", "South")
    dialog.get_by_label("Format").select_option("csv")
    click_button(dialog, "Cancel")
    refresh_page(page)

    open_export_dialog(page)
    expect(get_combobox(dialog, "Group")).to_have_value("South")
    assert export_device_names(dialog) == {"Lift"}

    open_export_dialog(page)
    select_option(dialog, "Group", "South")
    dialog.locator("form").evaluate("form => form.reset()")
    dialog.get_by_label("Format").select_option("csv")
    expect(get_combobox(dialog, "Group")).to_have_value("North")
    assert export_device_names(dialog) == {"Gate"}


@pytest.mark.parametrize("typed_text", ["Nowhere", " "])
def test_password_export_rejects_unpicked_text_after_refresh(open_page, harness, typed_text):
    page = open_page(f"/devices?using={harness.north.id}")
    dialog = open_export_dialog(page)
    get_combobox(dialog, "Group").fill(typed_text)
    get_combobox(dialog, "Group").blur()
    click_button(dialog, "Cancel")
    refresh_page(page)
    head_number = harness.head

    open_export_dialog(page)
    click_button(dialog, "Export")

    expect(dialog).to_contain_text("No group is called")
    assert harness.head == head_number


def test_tonight_sends_displayed_partner(open_page, harness):
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    alpha, bravo, _ = (
        harness.create_entity(Partner, name=name, number=f"02555019{index}", trunk=trunk.id)
        for index, name in enumerate(["Alpha", "Bravo", "Charlie"])
    )
    harness.update_entity(harness.north, partner=alpha.id)
    page = open_page(f"/groups/{harness.north.id}")
    dialog = page.locator("#tonight")

    def assert_sends_displayed_partner(name):
        click_button(page, "Tonight only")
        expect(get_combobox(dialog, "Who answers")).to_have_value(name)
        click_button(dialog, "Review")
        expect(get_sheet(page).locator("ins")).to_contain_text(f"to {name}")
        click_button(get_sheet(page), "Close")
        click_button(dialog, "Cancel")

    harness.update_entity(harness.north, partner=bravo.id)
    refresh_page(page)
    assert_sends_displayed_partner("Bravo")

    click_button(page, "Tonight only")
    select_option(dialog, "Who answers", "Charlie")
    click_button(dialog, "Cancel")
    refresh_page(page)
    assert_sends_displayed_partner("Charlie")


def test_discard_restores_picked_id_with_displayed_name(open_page, harness, south):
    page = open_page(f"/devices/{harness.gate.id}")
    select_option(page, "Group", "South")
    refresh_page(page)
    expect(page.locator("[data-picked-id]")).to_have_value(str(south.id))

    click_button(page, "Discard")

    expect(get_combobox(page, "Group")).to_have_value("North")
    expect(page.locator("[data-picked-id]")).to_have_value(str(harness.north.id))


@pytest.mark.parametrize("key", ["Tab", "Enter"])
def test_filter_clears_unpicked_text(open_page, harness, key):
    page = open_page(f"/calls?group={harness.north.id}")
    get_combobox(page, "Group").fill("Nowhere")
    get_combobox(page, "Group").press(key)

    expect(get_combobox(page, "Group")).to_have_value("")
    expect(page).to_have_url("/calls")


def test_filter_select_displays_value_missing_from_its_options(open_page):
    page = open_page("/calls/statistics?days=14")

    expect(page.get_by_label("Period")).to_have_value("14")


def test_select_keeps_chosen_value_when_refresh_changes_options(open_page):
    page = open_page("/devices")
    dialog = open_export_dialog(page)
    select = dialog.get_by_label("Format")
    select.evaluate("select => select.prepend(new Option('Removed', 'removed'))")
    select.select_option("csv")
    click_button(dialog, "Cancel")

    refresh_page(page)

    expect(select.locator("option")).to_have_count(2)
    expect(select).to_have_value("csv")


def test_model_select_displays_model_of_current_conversation(open_page, container):
    default_model, other_model = container.settings.ai_models
    page = open_page("/devices")
    click_button(page, "Panel")
    click_button(page, "Assistant")
    select = page.get_by_label("Model", exact=True)
    expect(select).to_have_value(default_model)
    rejection = {"status": 409, "detail": "Rejected by the test.", "errors": []}
    page.route(
        "**/panel",
        lambda route: route.fulfill(json=rejection, content_type="application/problem+json"),
    )

    select.select_option(other_model)

    expect(page.locator("#toasts")).to_contain_text("Rejected by the test.")
    expect(select).to_have_value(default_model)
