"""Invariants of every page, checked over HTTP without a browser."""

import re
from contextlib import closing
from html import unescape

import pytest

from api.web.assets import get_assets_path
from api.web.formatting import compute_axis_maximum
from api.web.rendering import get_jinja_environment
from application.overview import OverviewCache
from domain.access.permissions import ROLE_PERMISSIONS
from domain.model.kinds import InboundRoute, OutboundPrefix, OutboundRule, Partner, Timetable, Trunk
from projections.asterisk.pjsip import TRUNK_PREFIX
from tests.support.call_records import make_live_cdr, store_live_cdrs
from tests.support.servers import create_anonymous_client, create_session_client

UUID_PATTERN = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
SCRIPT_HEADERS = {"X-Switchbook-Script": "1"}


@pytest.fixture
def entities_of_every_kind(harness):
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1").id
    partner = harness.create_entity(Partner, name="NightWatch", number="025550199", trunk=trunk).id
    nights = harness.create_entity(Timetable, name="Nights", dated=[{"start": "2030-05-05"}]).id
    harness.create_entity(
        InboundRoute, name="Main", trunk=trunk, number="1", destination=harness.support.id
    )
    harness.create_entity(OutboundRule, name="National", pattern="_0X.", trunk=trunk)
    harness.create_entity(OutboundPrefix, name="National", prefix="0", action="allow")
    override = {"start": "2030-05-06T18:00", "end": "2030-05-07T09:00", "partner": str(partner)}
    harness.revert_changes(harness.update_entity(harness.kim, outbound=True))
    harness.update_entity(harness.north, partner=partner, timetable=nights, overrides=[override])


def crawl_pages(client):
    """Follow links from `/` and yield one response per URL pattern."""
    pending_links, seen_patterns = ["/"], {"/"}
    while pending_links:
        response = client.get(pending_links.pop())
        yield response
        for link in map(
            unescape, re.findall(r'(?:href|data-open-dialog)="(/[^"]*)"', response.text)
        ):
            url_pattern = re.sub(r"=[^&]*", "", UUID_PATTERN.sub("", link))
            if url_pattern not in seen_patterns and not link.startswith(("/api/", "/static/")):
                seen_patterns.add(url_pattern)
                pending_links.append(link)


@pytest.mark.parametrize("role", ROLE_PERMISSIONS)
def test_links_are_permitted_for_role_and_pages_show_no_uuid(
    harness, address, entities_of_every_kind, role
):
    with closing(create_session_client(address, harness.create_account(role, "someone"))) as client:
        pages = list(crawl_pages(client))

    assert len(pages) > 15
    for page in pages:
        assert page.status_code == 200, page.url
        assert "script-src 'self';" in page.headers["content-security-policy"]
        assert not re.search(r"\s(style|on[a-z]+)=|<style|<script(?! type=.module. src)", page.text)
        assert not UUID_PATTERN.search(re.sub(r"<[^>]*>", "", page.text)), page.url


def test_supervisor_pages_omit_unreadable_names(harness, address, entities_of_every_kind):
    trunk, north, now = (
        harness.configuration.resolve_identifier(["trunk"], "Carrier"),
        harness.north,
        harness.store.clock(),
    )
    harness.update_entity(harness.support, overflow=north.partner)
    trunk_channel = {"dstchannel": f"PJSIP/{TRUNK_PREFIX}{trunk.id.hex}-01"}
    store_live_cdrs(
        harness.container,
        make_live_cdr(
            harness.gate, 1, now, notes=f";answerer={north.partner.hex}", **trunk_channel
        ),
        make_live_cdr(harness.gate, 2, now, disposition="NO ANSWER", billsec=0, **trunk_channel),
    )
    paths = (
        *("/groups", f"/groups/{north.id}", f"/queues/{harness.support.id}"),
        *(f"/devices?using={trunk.id}", "/calls", "/calls/1", "/calls/2"),
    )

    def find_visible_names(role):
        with closing(create_session_client(address, harness.create_account(role))) as client:
            pages = {path: client.get(path).raise_for_status().text for path in paths}
        return {path: re.findall("NightWatch|Nights|Carrier", page) for path, page in pages.items()}

    assert [path for path, names in find_visible_names("operator").items() if not names] == []
    assert find_visible_names("supervisor") == {path: [] for path in paths}


def test_templates_compile_in_every_language():
    for environment in map(get_jinja_environment, ("en", "ko")):
        assert [environment.get_template(name) for name in environment.list_templates()]


def test_anonymous_user_is_redirected_to_sign_in_without_open_redirect(address):
    with closing(create_anonymous_client(address)) as client:
        home = client.get("/", follow_redirects=True)
        sign_in_pages = [
            client.get("/sign-in", params={"next": external_url}).text
            for external_url in ("//other.test", "/\\other.test", "/\t/other.test", "javascript:x")
        ]

    assert (home.status_code, home.url.path) == (200, "/sign-in")
    assert all('data-redirect="/"' in page for page in sign_in_pages)


def test_forbidden_page_renders_html_with_reason(harness, address):
    with closing(create_session_client(address, harness.create_account("supervisor"))) as client:
        response = client.get("/trunks")
        picker_response = client.get("/pick?kinds=trunk+account+group", headers=SCRIPT_HEADERS)

    assert (response.status_code, response.headers["content-type"][:9]) == (403, "text/html")
    assert "The supervisor role may not read the configuration" in response.text
    assert "North" in picker_response.text
    assert "admin" not in picker_response.text


def test_error_response_is_html_for_browser_and_json_otherwise(admin, monkeypatch):
    monkeypatch.setattr(OverviewCache, "get_findings", lambda *_: {}["a detail for the log"])
    admin.headers["Connection"] = "close"  # The server closes the connection after a 500.
    browser_headers = {"Accept": "text/html,*/*;q=0.8"}

    for path, status in [("/nowhere", 404), ("/tokens", 405), ("/", 500)]:
        page = admin.get(path, headers=browser_headers)
        assert (page.status_code, page.headers["content-type"][:9]) == (status, "text/html")
        assert "script-src 'self';" in page.headers["content-security-policy"]
        assert "a detail for the log" not in page.text
        assert "problem+json" in admin.get(path, headers=SCRIPT_HEADERS).headers["content-type"]
    assert (
        "problem+json" in admin.get("/api/nowhere", headers=browser_headers).headers["content-type"]
    )


def test_operator_risk_3_card_has_no_apply_action(harness, address):
    with closing(create_session_client(address, harness.create_account("operator"))) as client:
        card = client.post("/devices/delete", json={"ids": [str(harness.gate.id)]}).text

    assert "Only an admin can apply" in card
    assert "/apply" not in card


def test_language_cookie_overrides_accept_language(admin):
    korean_headers = {"Accept-Language": "ko-KR,en;q=0.8"}
    assert '<html lang="ko"' in admin.get("/", headers=korean_headers).text
    admin.cookies.set("switchbook_language", "en")
    assert '<html lang="en"' in admin.get("/", headers=korean_headers).text


def test_tonight_and_holidays_return_card_without_committing(
    admin, harness, entities_of_every_kind
):
    head, north = harness.head, harness.north
    cards = [
        admin.post(f"/groups/{north.id}/tonight", json={"partner": None}),
        admin.post(f"/timetables/{north.timetable}/holidays", json={}),
    ]

    assert all('data-state="waiting"' in card.text and "/apply" in card.text for card in cards)
    assert harness.head == head


@pytest.mark.parametrize(
    ("max_value", "expected"), [(0, 2), (3, 4), (7.5, 8), (10, 10), (101, 200)]
)
def test_axis_maximum_rounds_up(max_value, expected):
    assert compute_axis_maximum(max_value) == expected


def test_only_current_version_assets_are_cached(admin):
    current_asset, outdated_asset = (
        admin.get(f"{path}/main.js") for path in (get_assets_path(), "/static/other")
    )

    assert "immutable" in current_asset.headers["cache-control"]
    assert outdated_asset.headers["cache-control"] == "no-store"
