"""The plan card in Chromium, with the same plan through the API and the command line."""

from datetime import timedelta
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from api.cli.output.plan_printer import print_plan
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.model.kinds import Device
from tests.api.web.page_actions import click_button, get_sheet, refresh_page, upload_file


def open_deletion_card(open_page, harness):
    page = open_page(f"/devices/{harness.gate.id}")
    click_button(page, "Delete")
    expect(get_sheet(page).locator("h3")).to_have_text("Delete device Gate (1001, North)")
    return page, get_sheet(page)


def click_and_wait_for_phrase_error(card, button_name):
    with card.page.expect_response("**/apply"):
        click_button(card, button_name)
    expect(card.locator("[aria-invalid]")).to_be_focused()


def submit_phrase_with_enter(card):
    card.get_by_role("textbox").fill(card.locator("kbd").inner_text())
    card.get_by_role("textbox").press("Enter")
    expect(card).to_contain_text("Stored as change")


def get_trial_minutes(harness):
    deadlines = harness.container.state.trials.values()
    return [
        round((deadline - harness.store.clock()) / timedelta(minutes=5)) * 5
        for deadline in deadlines
    ]


@pytest.mark.parametrize(
    ("clicked_buttons", "expected_minutes"),
    [([], []), (["Apply on trial"], [15]), (["Apply on trial", "Apply"], [])],
)
def test_enter_activates_last_clicked_button(open_page, harness, clicked_buttons, expected_minutes):
    page, card = open_deletion_card(open_page, harness)
    for button_name in clicked_buttons:
        click_and_wait_for_phrase_error(card, button_name)
    refresh_page(page)

    submit_phrase_with_enter(card)

    assert harness.gate is None
    assert get_trial_minutes(harness) == expected_minutes


def test_enter_applies_on_trial_after_selecting_trial_length(open_page, harness):
    _, card = open_deletion_card(open_page, harness)
    card.get_by_label("Length of the trial").select_option("60")

    submit_phrase_with_enter(card)

    assert get_trial_minutes(harness) == [60]


def test_import_card_shows_overwritten_device_first(open_page):
    page = open_page("/devices")
    rows = "".join(f"{3000 + index},N{index},North\n" for index in range(12))
    click_button(page, "Import")
    upload_file(page.locator("#import"), "site.csv", f"Number,Name,Group\n{rows}1001,Lift,North\n")
    click_button(page.locator("#import"), "Preview")

    expect(get_sheet(page).locator("h3")).to_have_text("1 change, 12 creations")
    first_edit = get_sheet(page).locator(".diff").first
    expect(first_edit.locator("h4")).to_have_text("Change device Lift (1001, North)")
    expect(first_edit.locator("del")).to_have_text("Gate")


@pytest.fixture
def mixed_plan(harness):
    lift = harness.create_entity(Device, name="Lift", number="1002", group=harness.north.id)
    creations = (
        make_create_command(
            Device, uuid4(), name=f"N{index}", number=str(3000 + index), group=harness.north.id
        )
        for index in range(25)
    )
    return harness.draft_plan(
        *creations, make_update_command(harness.gate, location="B2"), make_delete_command(lift)
    )


EXPECTED_HEADLINES = [
    "Delete device Lift (1002, North)",
    "Change device Gate (1001, North)",
    "Create device N0 (3000, North)",
]


def test_api_counts_operations_and_lists_destructive_edits_first(admin, mixed_plan):
    url = f"/api/plans/{mixed_plan.id}"
    view = admin.get(url).json()
    korean_view = admin.get(url, headers={"Accept-Language": "ko"}).json()

    assert view["summary"] == "1 deletion, 1 change, 25 creations"
    assert view["counts"] == {"delete": 1, "update": 1, "create": 25}
    assert [edit["headline"] for edit in view["changes"][:3]] == EXPECTED_HEADLINES
    assert korean_view["summary"] == "삭제 1건, 변경 1건, 생성 25건"


def test_command_line_counts_operations_and_prints_destructive_edits_first(mixed_plan, capsys):
    print_plan(mixed_plan)

    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert lines[1] == "1 deletion, 1 change, 25 creations"
    assert [line for line in lines if " device " in line][:3] == EXPECTED_HEADLINES
    assert "Not shown: 7 creations" in lines
