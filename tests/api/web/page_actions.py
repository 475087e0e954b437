"""Playwright actions and locators shared by the browser tests."""

from playwright.sync_api import expect


def click_button(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def click_link(scope, name):
    scope.get_by_role("link", name=name, exact=True).click()


def get_textbox(scope, label):
    return scope.get_by_role("textbox", name=label, exact=True)


def select_option(scope, label, query):
    """Type `query` into the combobox, wait for the first match and press Enter."""
    field = scope.get_by_role("combobox", name=label, exact=True)
    field.fill(query)
    expect(scope.locator("[role=option][aria-selected=true]")).to_be_visible()
    field.press("Enter")


def refresh_page(page):
    """Run the console's live refresh and wait until the DOM is updated."""
    main_url = page.locator("script[type=module]").get_attribute("src")
    live_url = main_url.replace("main.js", "live-refresh.js")
    page.evaluate("async (url) => { await (await import(url)).refreshAll(); }", live_url)


def get_sheet(page):
    return page.locator("#sheet")


def apply_card(card):
    """Apply the plan on `card`, typing the confirmation phrase if one is required."""
    expect(card.get_by_role("button", name="Apply", exact=True)).to_be_visible()
    if card.locator("kbd").count():
        card.get_by_role("textbox").fill(card.locator("kbd").inner_text())
    click_button(card, "Apply")
    expect(card).to_contain_text("Stored as change")


def send_chat_message(page, text):
    panel = page.locator("#panel")
    expect(panel.locator(".panel:not([data-busy])")).to_be_visible()
    get_textbox(panel, "Message").fill(text)
    get_textbox(panel, "Message").press("Enter")
    return panel


def upload_file(scope, name, text):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    scope.locator("[type=file]").set_input_files(file)
