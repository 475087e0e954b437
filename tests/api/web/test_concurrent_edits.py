"""The console keeps another user's later changes, in Chromium."""

from playwright.sync_api import expect

from domain.model.kinds import Agent
from tests.api.web.page_actions import (
    apply_card,
    click_button,
    get_sheet,
    select_option,
    upload_file,
)
from tests.application.files.test_config_file import export_yaml


def test_members_added_in_an_open_form_and_elsewhere_are_both_kept(open_page, harness):
    lee = harness.create_entity(Agent, name="Lee", number="2002")
    park = harness.create_entity(Agent, name="Park", number="2003")
    page = open_page(f"/queues/{harness.support.id}")
    select_option(page, "Members", "Park")

    harness.update_entity(harness.support, members=[harness.kim.id, lee.id])
    click_button(page, "Save")
    apply_card(get_sheet(page))

    assert harness.support.members == (harness.kim.id, lee.id, park.id)


def test_import_lists_conflicts_until_the_user_chooses_to_overwrite(open_page, harness):
    text = export_yaml(harness)
    harness.update_entity(harness.gate, location="B2", memo="Moved")
    page = open_page("/settings")
    click_button(page, "Import")
    dialog = page.locator("#import")

    upload_file(dialog, "switchbook.yaml", text)
    click_button(dialog, "Preview")
    expect(dialog).to_contain_text("has since set Location of device Gate. It was made by tester")
    expect(dialog).to_contain_text("has since set Memo of device Gate")
    upload_file(dialog, "switchbook.yaml", text)
    dialog.get_by_role("combobox").select_option(label="Overwrite them")
    click_button(dialog, "Preview")
    apply_card(get_sheet(page))

    assert harness.gate.location == "B1"
