"""CDR imports, SIP password exports and API tokens in Chromium."""

from playwright.sync_api import expect

from tests.api.web.page_actions import (
    apply_card,
    click_button,
    click_link,
    get_sheet,
    get_textbox,
    upload_file,
)
from tests.support.servers import create_token_client

MASTER_CSV = (
    '"","1001","600","default","Gate <1001>","SIP/1001-01","SIP/2001-02","Dial","SIP/2001",'
    '"2020-03-02 09:00:00","2020-03-02 09:00:05","2020-03-02 09:01:05",65,60,"ANSWERED","3"\n'
)


def test_cdr_preview_import_search_and_rollback(open_page):
    page = open_page("/calls/imports")
    main = page.locator("main")
    upload_file(main, "Master.csv", MASTER_CSV)
    get_textbox(page, "A name for the old PBX").fill("old")
    click_button(page, "Preview")
    expect(get_textbox(page, "Time zone")).to_have_attribute("aria-invalid", "true")
    get_textbox(page, "Time zone").fill("Asia/Seoul")
    click_button(page, "Preview")
    expect(get_sheet(page)).to_contain_text("Nothing was stored.")
    click_button(get_sheet(page), "Close")
    expect(main).to_contain_text("Nothing has been imported.")

    click_button(page, "Import")
    click_button(get_sheet(page), "Close")
    click_button(page, "Check the totals")
    expect(get_sheet(page)).to_contain_text("The store matches the files.")
    click_button(get_sheet(page), "Close")
    click_link(main, "Search")
    click_link(main, "2020-03-02 09:00:00")
    expect(main.locator(".description-list")).to_contain_text("1:00")

    page.goto("/calls/imports")
    click_button(page, "Roll back")
    expect(main).to_contain_text("Rolled back")


def test_sip_password_is_set_by_plan_and_appears_only_in_export(open_page, harness):
    page = open_page(f"/devices/{harness.gate.id}")
    click_button(page, "Set the SIP password")
    get_textbox(page, "New password").fill("open-sesame-77")
    click_button(page, "Review")
    apply_card(get_sheet(page))
    assert "open-sesame-77" not in page.content()

    page.goto("/devices")
    page.locator("summary", has_text="Export").click()
    click_button(page, "SIP passwords")
    page.get_by_label("Format").select_option("csv")
    with page.expect_download() as download:
        click_button(page.locator("#credentials"), "Export")

    assert "open-sesame-77" in download.value.path().read_text()


def test_token_is_shown_once_and_valid_until_revoked(open_page, address):
    page = open_page("/accounts")
    click_button(page, "New token")
    get_textbox(page.locator("#new-token"), "Name").fill("monitoring")
    click_button(page.locator("#new-token"), "Create")
    token = get_sheet(page).locator("code").inner_text()
    click_button(get_sheet(page), "Close")

    with create_token_client(address, token) as token_client:
        assert token_client.get("/api/devices").status_code == 200
        click_button(page, "Revoke")
        expect(page.locator("main")).to_contain_text("There are no tokens.")
        assert token_client.get("/api/devices").status_code == 401
    assert token not in page.content()
