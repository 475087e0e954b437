"""Display links show the wallboard without a session, and nothing else."""

import re
from contextlib import closing

from playwright.sync_api import expect

from projections.asterisk.queue_activity import WaitingCaller
from tests.support.servers import create_anonymous_client, create_token_client, run_cli
from tests.support.store_harness import PASSWORD


def test_display_follows_changes_for_years_until_revoked(open_page, harness, clock):
    admin_page = open_page("/board")
    admin_page.get_by_role("link", name="Display links").click()
    admin_page.get_by_role("button", name="New display link").click()
    admin_page.get_by_role("textbox", name="Name", exact=True).fill("Lobby")
    admin_page.get_by_role("button", name="Create").click()
    display = open_page(admin_page.locator("code.secret").inner_text(), name=None)
    admin_page.close()

    clock.advance(days=3650)
    harness.update_entity(harness.kim, name="Kim Minji")
    expect(display.locator(".agent")).to_contain_text("Kim Minji")
    expect(display.locator("a, form")).to_have_count(0)
    display.route(
        "**/display/*",
        lambda route: route.fulfill(json={"status": 503}, content_type="application/problem+json"),
    )
    expect(display.locator("#offline")).to_be_visible()
    display.unroute("**/display/*")
    expect(display.locator("#offline")).to_be_hidden()

    admin_page = open_page("/board/links")
    expect(admin_page.locator(".item-list")).to_contain_text("Last used")
    admin_page.get_by_role("button", name="Revoke").click()
    expect(display.locator("main")).to_have_text(re.compile("^This display link is not valid"))


def test_link_opens_nothing_else_and_is_stored_only_as_hash(admin, address, container, settings):
    link = admin.post("/api/display-links", json={"name": "Lobby"}).json()
    token = link["path"].rpartition("/")[2]
    api_token = admin.post("/api/tokens", json={"name": "script", "role": "admin"}).json()["token"]

    with (
        closing(create_anonymous_client(address)) as display,
        closing(create_token_client(address, token)) as script,
    ):
        response = display.get(link["path"])
        assert "Support" in response.text and "set-cookie" not in response.headers
        assert script.get("/api/pbx/board").status_code == 401
        for path in (link["path"][:-1], f"/display/{api_token}"):
            assert display.get(path).status_code == 404
        for name in ("Lobby", "", PASSWORD):
            assert admin.post("/api/display-links", json={"name": name}).status_code == 422
        stored_text = str(container.database.fetch_all("SELECT * FROM display_links"))
        assert token[-20:] not in stored_text + admin.get("/api/display-links").text

        run_cli(settings, "display", "revoke", "Lobby").check_returncode()

        assert display.get(link["path"]).status_code == 404
    assert admin.delete(f"/api/display-links/{link['id']}").status_code == 404
    history = admin.get("/api/changes").text
    assert "Created the display link Lobby." in history and "Revoked the display link" in history


def test_display_names_own_phones_but_no_outside_caller(admin, harness, clock, monkeypatch):
    caller_ids = [("01055501234", "Park Jisoo"), (harness.gate.number, "Spoofed")]
    waiting = [
        WaitingCaller(number=number, name=name, since=clock()) for number, name in caller_ids
    ]
    board = harness.container.board
    wallboard = board.get_wallboard(harness.container.state.configuration)
    queues = [queue.model_copy(update={"waiting": waiting}) for queue in wallboard.queues]
    monkeypatch.setattr(
        board, "get_wallboard", lambda _: wallboard.model_copy(update={"queues": queues})
    )
    path = admin.post("/api/display-links", json={"name": "Lobby"}).json()["path"]

    page = admin.get(path).text

    assert "Outside caller" in page and harness.gate.name in page
    assert [text for text in ("01055501234", "Park Jisoo", "Spoofed") if text in page] == []
    assert "Park Jisoo" in admin.get("/board").text
