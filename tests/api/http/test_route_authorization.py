"""Authorization of every route, for every role and for anonymous clients.

ALLOWED_CALLERS is written from the documented roles, independently of the server's permissions, so
that a mistake in either fails the test. A new route needs an entry.
"""

import re

import pytest
from fastapi import Depends, FastAPI

from api.app import get_shared_app
from api.http.policy import PublicPolicy
from tests.support.routes import fill_path_parameters, list_routes
from tests.support.servers import (
    create_anonymous_client,
    create_session_client,
    create_token_client,
)
from tests.support.store_harness import API_SOURCE, HOST_ACTOR, PASSWORD

ADMIN = {"admin"}
DRAFTERS = {"admin", "operator"}
READERS = {"admin", "operator", "auditor"}
AUDITORS = {"admin", "auditor"}
SUPERVISORS = {"admin", "supervisor"}
CALL_READERS = {"admin", "operator", "supervisor"}
ROLES = {"admin", "operator", "supervisor", "auditor"}
AUTHENTICATED = ROLES | {"newcomer"}
ANYONE = AUTHENTICATED | {"anonymous"}

DIRECTORY_KINDS = "(groups|devices|agents|queues)"
ROUTING_KINDS = (
    "(partners|timetables|trunks|inbound-routes|outbound-rules|outbound-prefixes"
    "|route-assertions|settings)"
)
KINDS = f"({DIRECTORY_KINDS}|{ROUTING_KINDS})"

# The first matching pattern applies. /api is omitted, so a page shares its API route's entry.
ALLOWED_CALLERS = {
    "GET /(healthz|openapi.json|sign-in|static/.*)|POST /(session|sign-in)": ANYONE,
    "DELETE /session|PUT /session/password|(GET|PUT) /password": AUTHENTICATED,
    "GET /(pulse|search|pick)?": ROLES,
    # Accounts, secrets and imports of calls
    r"\w+ /(accounts|tokens|cdr|calls/imports|calls/purges).*": ADMIN,
    f"(PUT|POST) /{KINDS}/(ID/password|credentials)": ADMIN,
    # Configuration
    f"GET /{DIRECTORY_KINDS}(/ID|/export)?": ROLES,
    f"GET /{ROUTING_KINDS}(/ID)?|GET /(route|check|config)"
    f"|GET /{KINDS}/ID/(calendar|week)": READERS,
    f"GET /{KINDS}/(new|bulk)": DRAFTERS,
    f"(POST|PATCH|DELETE) /{KINDS}(/ID|/bulk|/delete|/import|/week)?": DRAFTERS,
    "POST /(groups/ID/tonight|timetables/ID/holidays|config/plan)": DRAFTERS,
    "POST /route-assertions/presets/ID": DRAFTERS,
    # The assistant, which then offers each role only what it may read
    r"\w+ /assistant(/conversations.*|/usage|/completions)?": ROLES,
    "POST /panel(/ID)?|GET /history/conversations(/ID)?": ROLES,
    # Plans and history
    "GET /plans/ID/calls": CALL_READERS,
    r"\w+ /(audit|history)/(checkpoint|verify|verification)|GET /usage": AUDITORS,
    "GET /(changes.*|history.*|plans.*|trials|as-of/.*|diff|blame/ID|metrics)": READERS,
    "GET /audit/(export|public-key)": READERS,
    "POST /(assistant/)?plans.*|POST /(changes|history)(/ID)?/(revert|restore|keep)": DRAFTERS,
    # Change requests
    "GET /change-requests/ID/calls": DRAFTERS,
    "GET /change-requests.*": READERS,
    "POST /change-requests/ID/override": ADMIN,
    "POST /change-requests/ID/(approve|reject|withdraw|comments|redraft)": DRAFTERS,
    # The PBX
    "GET /pbx(/phones|/sites)?": ROLES,
    "GET /pbx/changes/ID": READERS,
    "PUT /agents/ID/pause": SUPERVISORS,
    "DELETE /(pbx/)?nodes/ID": ADMIN,
    # Alerts
    "GET /alerts(/silences|/cleared|/availability)?": ROLES,
    "GET /availability(/export)?|GET /pbx/endpoints/ID": ROLES,
    "POST /alerts/(ID/acknowledge|silences)|DELETE /alerts/silences/ID": DRAFTERS | SUPERVISORS,
    "GET /alerts/destinations|POST /alerts/test": ADMIN,
    r"\w+ /(display-links|board/links)(/ID)?|GET /system-log": ADMIN,
    "GET /display/ID": ANYONE,
    # Calls
    "GET /calls(/stats|/statistics|/export|/ID)?|GET /(pbx/)?board": CALL_READERS,
    "GET /(pbx|board)/calls": CALL_READERS,
    "DELETE /(pbx|board)/calls/ID": ADMIN,
    "GET /recordings/ID": SUPERVISORS,
}

OUTCOMES = {
    401: "unauthenticated",
    "/sign-in": "unauthenticated",
    403: "forbidden",
    "/password": "forbidden",
    405: "not routed",
    500: "server error",
}


@pytest.fixture(scope="module")
def app():
    return get_shared_app()


@pytest.fixture(scope="module")
def routes(app):
    """All routes, with sign-out last because it ends the session."""
    return sorted(
        (name for name, _ in list_routes(app)), key=lambda name: name == "DELETE /api/session"
    )


def find_routes_without_single_policy(app):
    return [name for name, policies in list_routes(app) if len(policies) != 1]


def find_route_pattern(route):
    normalized_route = re.sub(r"{.*?}", "ID", route).replace(" /api/", " /")
    return next(
        (pattern for pattern in ALLOWED_CALLERS if re.fullmatch(pattern, normalized_route)), None
    )


def get_allowed_callers(route):
    return ALLOWED_CALLERS.get(find_route_pattern(route), set())


def request_outcome(client, route):
    """Request `route` without a body or a real id, and classify the response."""
    method, path = route.split()
    response = client.request(method, fill_path_parameters(path))
    redirect_path = response.headers.get("location", "").partition("?")[0]
    return OUTCOMES.get(response.status_code) or OUTCOMES.get(redirect_path, "allowed")


def generate_clients(harness, address):
    accounts = harness.container.accounts
    yield "anonymous", create_anonymous_client(address)
    accounts.create_account(HOST_ACTOR, API_SOURCE, {"name": "newcomer", "role": "admin"}, PASSWORD)
    yield "newcomer", create_session_client(address, "newcomer")
    for role in sorted(ROLES):
        yield role, create_session_client(address, harness.create_account(role, f"an {role}"))
    _, token = accounts.create_token(
        HOST_ACTOR, API_SOURCE, {"name": "script", "role": "supervisor"}
    )
    yield "supervisor", create_token_client(address, token)


def test_route_without_policy_is_detected():
    app = FastAPI(openapi_url=None)
    app.get("/declared", dependencies=[Depends(PublicPolicy())])(lambda: None)
    app.get("/forgotten")(lambda: None)
    app.mount("/mounted", FastAPI())

    assert find_routes_without_single_policy(app) == ["GET /forgotten", "ANY /mounted"]


def test_every_route_has_one_policy_and_table_entry(app, routes):
    assert find_routes_without_single_policy(app) == []
    assert [route for route in routes if find_route_pattern(route) is None] == []
    assert set(map(find_route_pattern, routes)) == set(ALLOWED_CALLERS)


def test_each_route_allows_exactly_expected_callers(harness, address, routes):
    mismatches = []
    for caller, client in generate_clients(harness, address):
        rejection = "unauthenticated" if caller == "anonymous" else "forbidden"
        for route in routes:
            expected = "allowed" if caller in get_allowed_callers(route) else rejection
            if (actual := request_outcome(client, route)) != expected:
                mismatches.append(f"{route} for {caller}: {actual}, not {expected}")

    assert not mismatches, "\n".join(mismatches)


def test_every_cookie_write_requires_csrf_token(admin, routes):
    del admin.headers["X-CSRF-Token"]
    write_routes = [
        route
        for route in routes
        if not route.startswith("GET") and get_allowed_callers(route) != ANYONE
    ]

    assert {route: request_outcome(admin, route) for route in write_routes} == dict.fromkeys(
        write_routes, "forbidden"
    )
