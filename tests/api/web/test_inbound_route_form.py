"""An inbound route's form, in which rejecting calls is an explicit choice."""

from playwright.sync_api import expect

from domain.model.kinds import InboundRoute
from tests.api.web.page_actions import (
    apply_card,
    click_button,
    get_sheet,
    get_textbox,
    select_option,
)


def test_empty_destination_is_refused_until_rejecting_is_chosen(open_page, harness):
    page = open_page("/inbound-routes/new")
    form = page.locator("#object")
    destination_field = form.locator("[data-field=destination]")
    reject_switch = form.get_by_role("switch", name="Reject the call")
    get_textbox(form, "Name").fill("Old line")
    get_textbox(form, "Number").fill("025550100")
    click_button(form, "Review")
    expect(destination_field).to_contain_text("This is required.")

    reject_switch.check()
    click_button(form, "Review")
    apply_card(get_sheet(page))

    (route,) = harness.configuration.all(InboundRoute)
    assert route.destination is None

    page = open_page(f"/inbound-routes/{route.id}")
    form = page.locator("#object")
    expect(form.get_by_role("combobox", name="Destination")).to_be_hidden()
    form.get_by_role("switch", name="Reject the call").uncheck()
    click_button(form, "Save")
    expect(form.locator("[data-field=destination]")).to_contain_text("Use the id of an existing")

    select_option(form, "Destination", "Kim")
    click_button(form, "Save")
    apply_card(get_sheet(page))

    assert harness.configuration.objects[route.id].destination == harness.kim.id
