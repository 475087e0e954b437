from playwright.sync_api import expect

from tests.api.web.page_actions import click_button, get_sheet, get_textbox


def test_empty_field_drafts_country_defaults(open_page, harness):
    harness.update_entity(harness.settings, country="ZA", emergency_numbers=["999"])
    page = open_page("/settings")

    get_textbox(page, "Emergency numbers").fill("")
    click_button(page, "Save")

    expect(get_sheet(page)).to_contain_text("112, 10111, 10177")
