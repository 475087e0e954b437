"""Real Switchbook servers on loopback, and clients for them."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
from pydantic import SecretStr

from api.server import create_listener, get_listener_url, open_http_server
from tests.support.store_harness import PASSWORD

PROJECT_ROOT = Path(__file__).parents[2]
SWITCHBOOK_COMMAND = [sys.executable, "-m", "api.cli"]


def wait_until(predicate, timeout_seconds=20):
    """Poll `predicate` and return its first truthy result. Fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"predicate is still false after {timeout_seconds} s"
        time.sleep(0.02)
    return result


def build_environment(settings):
    """Return environment variables that give a subprocess exactly `settings`."""
    environment = {
        name: value
        for name, value in os.environ.items()
        # Importing Polars exports _RJEM_MALLOC_CONF, which would override the subprocess's own.
        if not name.startswith(("SWITCHBOOK_", "GEMINI_", "_RJEM_"))
    }
    for name in settings.model_fields_set:
        value = getattr(settings, name)
        if value is not None:
            value = value.get_secret_value() if isinstance(value, SecretStr) else value
            variable = name if name == "gemini_api_key" else f"switchbook_{name}"
            environment[variable.upper()] = (
                " ".join(value) if isinstance(value, tuple) else str(value)
            )
    return environment | {"PYTHONPATH": str(PROJECT_ROOT), "LC_ALL": "C.UTF-8"}


def run_cli(settings, *arguments, input=""):
    """Run the `switchbook` command and return its CompletedProcess."""
    return subprocess.run(
        [*SWITCHBOOK_COMMAND, *map(str, arguments)],
        env=build_environment(settings),
        input=input,
        capture_output=True,
        text=True,
    )


@contextmanager
def serve_in_thread(container):
    """Run an HTTP server and its workers in a thread. Yield the base URL."""
    with create_listener("127.0.0.1", 0) as listener, open_http_server(container) as server:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield get_listener_url(listener)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serve_in_subprocess(settings):
    """Run `switchbook serve` in a subprocess. Yield the process and the base URL."""
    command = [*SWITCHBOOK_COMMAND, "serve", "--port", "0"]
    with subprocess.Popen(
        command, env=build_environment(settings), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def create_anonymous_client(address):
    return httpx2.Client(base_url=address, timeout=60, trust_env=False, verify=False)


def create_session_client(address, name="admin", password=PASSWORD):
    client = create_anonymous_client(address)
    response = client.post("/api/session", json={"username": name, "password": password})
    client.headers["X-CSRF-Token"] = response.raise_for_status().json()["csrf_token"]
    return client


def create_token_client(address, token):
    client = create_anonymous_client(address)
    client.headers["Authorization"] = f"Bearer {token}"
    return client
