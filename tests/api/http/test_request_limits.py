"""Size limits and read timeouts of HTTP requests."""

import json
import re
import socket
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from api.http import protocol
from api.http.json_body import parse_json_body
from domain.errors import MAX_FIELD_ERRORS
from domain.plans.proposal import MAX_COMMANDS_PER_PLAN
from tests.support.servers import (
    create_anonymous_client,
    create_session_client,
    serve_in_subprocess,
)

JSON_HEADERS = {"Content-Type": "application/json"}
SIGN_IN_HEADERS = b"POST /api/session HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"


def open_connection(address):
    return socket.create_connection(("127.0.0.1", urlsplit(address).port), timeout=30)


def read_until_closed(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def build_unknown_fields(count):
    return {f"f{index}": 0 for index in range(count)}


def build_plan(kind, fields, count=1):
    return {"commands": [{"op": "create", "kind": kind, "fields": fields}] * count}


def test_body_over_16_mb_is_rejected_by_content_length(address):
    request_prefix = (
        b"POST /api/session HTTP/1.1\r\nHost: switchbook\r\nContent-Type: application/json\r\n"
        b"Content-Length: %d\r\n\r\n{" % (16 * 2**20 + 1)
    )
    with socket.create_connection(("127.0.0.1", urlsplit(address).port), timeout=30) as connection:
        connection.sendall(request_prefix)

        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_oversized_or_deeply_nested_plan_is_rejected_without_write(container, admin):
    event_count = len(list(container.store.event_store.iter_events()))
    commands = [{"op": "create", "kind": "device"}] * (MAX_COMMANDS_PER_PLAN + 1)

    chunked_response = admin.post(
        "/api/plans", content=(b" " * 2**20 for _ in range(17)), headers=JSON_HEADERS
    )
    nested_response = admin.post(
        "/api/plans", content=b"[" * 100_000 + b"]" * 100_000, headers=JSON_HEADERS
    )
    long_response = admin.post("/api/plans", json={"commands": commands})

    assert (
        chunked_response.status_code,
        nested_response.status_code,
        long_response.status_code,
    ) == (413, 400, 422)
    assert "16 MB" in chunked_response.json()["detail"]
    assert str(MAX_COMMANDS_PER_PLAN) in long_response.json()["detail"].replace(",", "")
    assert len(list(container.store.event_store.iter_events())) == event_count


def test_large_body_is_not_read_before_authentication(address):
    with create_anonymous_client(address) as client:
        sign_in_response = client.post("/api/session", json=build_unknown_fields(200_000))
    with open_connection(address) as connection:
        headers = SIGN_IN_HEADERS.replace(b"session", b"plans")
        connection.sendall(headers + b"Content-Length: 1000000\r\n\r\n")

        assert connection.recv(100).startswith(b"HTTP/1.1 401")
    assert (sign_in_response.status_code, sign_in_response.json()["detail"]) == (
        413,
        "Send at most 16 KB.",
    )


OVERSIZED_JSON = {
    "empty commands": ("/api/plans", lambda: {"commands": [{}] * 2_000_000}, 413),
    "empty commands within the limit": ("/api/plans", lambda: {"commands": [{}] * 140_000}, 422),
    "unknown fields": ("/api/devices", lambda: build_unknown_fields(1_000_000), 413),
    "unknown fields beside commands": (
        "/api/plans",
        lambda: {"commands": []} | build_unknown_fields(100_000),
        413,
    ),
    "unknown fields within the limit": ("/api/accounts", lambda: build_unknown_fields(50_000), 422),
    "nested list": ("/api/plans", lambda: build_plan("timetable", {"dated": [{}] * 100_000}), 413),
    "many nested lists": (
        "/api/plans",
        lambda: build_plan("timetable", {"dated": [{}] * 4000}, count=30),
        422,
    ),
    "console form": ("/devices", lambda: {"fields": build_unknown_fields(100_000)}, 413),
    "long string": ("/api/devices", lambda: {"memo": "x" * 10_000_000}, 413),
    "long field name": ("/api/devices", lambda: {"x" * 10_000_000: 0}, 422),
}
OVERSIZED_YAML = {
    "entries": lambda: "devices: [" + "{}," * 1_000_000 + "]",
    "scalars": lambda: "devices: [" + "a," * 1_000_000 + "]",
    "nested list": lambda: "timetables: [{dated: [" + "{}," * 1_000_000 + "]}]",
    "unknown fields": lambda: "settings: " + json.dumps(build_unknown_fields(100_000)),
    "long string": lambda: "devices: [{memo: " + "x" * 1_000_000 + "}]",
}


def generate_oversized_requests():
    for case, (path, build_document, expected_status) in OVERSIZED_JSON.items():
        yield f"JSON {case}", path, json.dumps(build_document()), expected_status
    for case, build_text in OVERSIZED_YAML.items():
        yield f"YAML {case}", "/api/config/plan", build_text(), 413


def reset_peak_memory(pid):
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def read_peak_memory(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def test_oversized_bodies_are_rejected_within_100_mb(settings):
    with (
        serve_in_subprocess(settings) as (process, address),
        closing(create_session_client(address)) as client,
    ):
        for case, path, body, expected_status in generate_oversized_requests():
            reset_peak_memory(process.pid)
            baseline_bytes = read_peak_memory(process.pid)

            response = client.post(path, content=body, headers=JSON_HEADERS)

            assert response.status_code == expected_status, case
            assert len(response.content) < 500_000, case
            assert read_peak_memory(process.pid) - baseline_bytes < 100_000_000, case


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/plans", json.dumps(build_plan("device", {}, count=5000))),
        ("/api/config/plan", "devices:\n" + "- {group: missing}\n" * 5000),
    ],
    ids=["json", "yaml"],
)
def test_error_list_truncation_is_reported(admin, path, body):
    problem = admin.post(path, content=body, headers=JSON_HEADERS).json()

    assert len(problem["errors"]) == MAX_FIELD_ERRORS
    assert "more than 1000 problems" in problem["detail"].replace(",", "")


def test_largest_plan_is_within_json_limits():
    """Brackets, commas and escapes inside strings are not counted as values."""
    fields = {"name": "N", "number": "1", "group": str(uuid4()), "location": "", "sip_username": ""}
    command = {"op": "update", "kind": "device", "id": str(uuid4()), "revision": 1}
    plan = {
        "commands": [command | {"fields": fields | {"memo": '\\",[{,[{,\\'}}]
        * MAX_COMMANDS_PER_PLAN
    }

    assert parse_json_body(json.dumps(plan).encode()) == plan


@pytest.fixture
def short_read_timeout(monkeypatch):
    monkeypatch.setattr(protocol, "READ_TIMEOUT_SECONDS", 0.5)


@pytest.mark.parametrize(
    ("request_bytes", "expected_status"),
    [
        (b"", b""),
        (SIGN_IN_HEADERS, b"408"),
        (SIGN_IN_HEADERS + b"Content-Length: 100\r\n\r\n{", b"408"),
    ],
    ids=["no request", "headers", "body"],
)
def test_stalled_connection_is_closed(address, short_read_timeout, request_bytes, expected_status):
    with open_connection(address) as connection:
        connection.sendall(request_bytes)

        assert read_until_closed(connection)[9:12] == expected_status


def test_slow_body_connection_is_closed_after_rejection(address, short_read_timeout):
    """Each byte cancels Uvicorn's keep-alive timeout."""
    with open_connection(address) as connection, pytest.raises(ConnectionError):
        connection.sendall(SIGN_IN_HEADERS + b"Content-Length: 1000000\r\n\r\n")
        for _ in range(600):
            connection.sendall(b" ")
            time.sleep(0.05)


def test_slow_response_does_not_time_out(container, address, short_read_timeout, monkeypatch):
    get_state = container.store.state_cache.get_current_state
    monkeypatch.setattr(
        container.store.state_cache, "get_current_state", lambda: time.sleep(1.2) or get_state()
    )

    with create_anonymous_client(address) as client:
        assert client.get("/healthz").status_code == 200


def test_oversized_headers_are_rejected(address):
    with open_connection(address) as connection:
        connection.sendall(
            (SIGN_IN_HEADERS + b"X-Padding: ").ljust(protocol.MAX_HEADER_BYTES, b"x")
        )

        assert read_until_closed(connection).startswith(b"HTTP/1.1 431")
