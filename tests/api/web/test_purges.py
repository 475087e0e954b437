from datetime import timedelta

from playwright.sync_api import expect

from application.calls.purge_scheduler import PurgeScheduler
from projections.calls.queries.filters import CallFilter
from tests.api.web.page_actions import click_button, click_link
from tests.support.call_records import make_live_cdr, store_live_cdrs
from tests.support.store_harness import HOST_ACTOR


def test_admin_sees_counts_and_confirms_pending_purge(open_page, harness, container, clock):
    old_call = make_live_cdr(harness.gate, 1, clock() - timedelta(days=10))
    store_live_cdrs(container, old_call, make_live_cdr(harness.gate, 2, clock()))
    scheduler = PurgeScheduler(container.store, container.recording_storage, 3)
    scheduler.purge_or_defer()
    page = open_page("/devices")

    click_link(page, "A purge is waiting")
    expect(page.locator("main")).to_contain_text("Calls: 1 of 2. Recordings: 0.")
    click_button(page, "Confirm the purge")
    expect(page.locator("main")).to_contain_text("No purge is waiting")
    scheduler.purge_or_defer()

    assert container.calls.list_calls(HOST_ACTOR, CallFilter()).total == 1
