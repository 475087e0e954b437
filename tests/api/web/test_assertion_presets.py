"""The route assertions page."""

from playwright.sync_api import expect

from domain.model.kinds import Device, Group, Queue, RouteAssertion
from tests.api.web.page_actions import apply_card, click_button, click_link, get_sheet


def test_admin_adds_usual_assertions_and_is_then_refused(open_page, harness):
    queue = harness.create_entity(Queue, name="Unstaffed", number="601")
    south = harness.create_entity(Group, name="South", queue=queue.id)
    harness.create_entity(Device, name="Lift", number="1002", group=south.id)
    page = open_page("/")
    click_link(page, "Route assertions")

    click_button(page, "Every group reaches a person")
    card = get_sheet(page)
    expect(card).to_contain_text("South reaches a person does not hold, so it is left out.")
    apply_card(card)
    expect(page.locator("main tbody")).to_contain_text("North reaches a person")
    assert [item.subject for item in harness.configuration.all(RouteAssertion)] == [
        harness.north.id
    ]

    page.goto("/route-assertions")
    click_button(page, "Every group reaches a person")
    expect(page.locator("body")).to_contain_text("Nobody can answer at queue Unstaffed.")
    page.goto(f"/devices/{harness.gate.id}")
    page.get_by_label("Enabled").uncheck()
    click_button(page, "Save")
    expect(page.locator("body")).to_contain_text("Counterexample: a call from device Gate")
