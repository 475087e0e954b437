"""Chromium fixtures. A test that opens a page fails on any browser console error."""

import pytest
from playwright.sync_api import expect, sync_playwright

from store.executables import find_program
from tests.assistant.conftest import gemini, settings  # noqa: F401
from tests.support.store_harness import PASSWORD

CHROMIUM_FLAGS = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync"""
BROWSER_TIMEOUT_MILLISECONDS = 30_000

expect.set_options(timeout=BROWSER_TIMEOUT_MILLISECONDS)


@pytest.fixture(scope="module")
def browser():
    """Module-scoped, because Playwright occupies this thread's event loop while it runs."""
    chromium = find_program("chromium") or find_program("chromium-browser")
    assert chromium, "Install Chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS.split())


@pytest.fixture
def open_page(browser, address):
    """Return a function that opens `path` in a new context, signed in unless `name` is None."""
    contexts, console_errors = [], []

    def open_in_new_context(path, name="admin", **options):
        context = browser.new_context(base_url=address, **options)
        contexts.append(context)
        context.set_default_timeout(BROWSER_TIMEOUT_MILLISECONDS)
        if name:
            context.request.post("/api/session", data={"username": name, "password": PASSWORD})
        page = context.new_page()
        page.on(
            "console",
            lambda message: message.type == "error" and console_errors.append(message.text),
        )
        page.on("pageerror", console_errors.append)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(path)
        return page

    yield open_in_new_context
    for context in contexts:
        context.close()
    assert console_errors == []
