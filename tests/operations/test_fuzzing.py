"""Seeded schemathesis against the test's own server, which has no PBX, model or webhook to call.

For a deeper search, set FUZZ_EXAMPLES (per route) and FUZZ_SEED.
"""

import os

import pytest
import requests
import schemathesis
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from hypothesis import Phase, given, seed, strategies
from hypothesis import settings as hypothesis_settings
from schemathesis import GenerationMode

from api.app import get_shared_app
from api.http.routing import get_collection_path
from domain.changes.edits import make_update_command
from domain.model.kinds import PBX_KINDS
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

EXAMPLE_COUNT = int(os.environ.get("FUZZ_EXAMPLES", "4"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))


@pytest.fixture
def session(harness, monkeypatch):
    monkeypatch.setattr("application.pbx.LIVE_TIMEOUT_SECONDS", 0)
    _, token = harness.container.accounts.create_token(
        HOST_ACTOR, API_SOURCE, {"name": "fuzz", "role": "admin"}
    )
    with requests.Session() as http_session:
        http_session.trust_env = False
        http_session.headers["Authorization"] = f"Bearer {token}"
        yield http_session


@pytest.fixture
def schema(monkeypatch):
    """The OpenAPI schema, including the console routes that the published one omits."""
    routes = [
        route_context.original_route
        for route_context in iter_route_contexts(get_shared_app().routes)
    ]
    with monkeypatch.context() as patch:
        for route in routes:
            patch.setattr(route, "include_in_schema", True)
        return schemathesis.openapi.from_dict(FastAPI(routes=routes).openapi())


def use_existing_resource(case, harness):
    """Make `case` refer to an existing resource, since a random id only produces 404."""
    parameters, path = case.path_parameters or {}, case.path.removeprefix("/api")
    if "number" in parameters:
        parameters["number"] = harness.head
    if "id" in parameters and "/plans/" in path:
        parameters["id"] = str(
            harness.draft_plan(make_update_command(harness.settings, country="US")).id
        )
    for model in PBX_KINDS.values():
        entity = min(
            harness.configuration.all(model), key=lambda candidate: candidate.revision, default=None
        )
        if entity and path.startswith(get_collection_path(model)) and case.method != "DELETE":
            parameters.update({"id": str(entity.id)} if "id" in parameters else {})
            case.headers = {**(case.headers or {}), "If-Match": f'"{entity.revision}"'}


def find_server_errors(operation, session, address, harness):
    failing_requests = []

    @seed(SEED)
    @hypothesis_settings(max_examples=EXAMPLE_COUNT, phases=[Phase.generate])
    @given(strategies.one_of(map(operation.as_strategy, GenerationMode)), strategies.booleans())
    def send_request(case, keep_random_ids):
        if not keep_random_ids:
            use_existing_resource(case, harness)
        response = case.call(address, session, allow_redirects=False, timeout=60)
        # 503 is expected: this server has no PBX or model.
        if response.status_code >= 500 and response.status_code != 503:
            failing_requests.append(case.as_curl_command())

    send_request()
    return failing_requests[:1]


@pytest.mark.timeout(60 * EXAMPLE_COUNT)
def test_no_request_causes_server_error(harness, address, session, schema):
    operations = [result.ok() for result in schema.get_all_operations()]

    failing_requests = [
        request
        for operation in operations
        for request in find_server_errors(operation, session, address, harness)
    ]

    assert len(operations) > 200
    assert not failing_requests, "\n".join(failing_requests)
