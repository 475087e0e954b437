"""Prometheus metrics and log output."""

import json
import logging
import subprocess
import sys
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from api.container import open_container
from api.logging_config import create_formatter
from tests.support.fake_gemini import make_tool_call, run_fake_gemini
from tests.support.servers import (
    SWITCHBOOK_COMMAND,
    build_environment,
    create_anonymous_client,
    create_session_client,
    serve_in_thread,
)
from tests.support.store_harness import PASSWORD


def scrape_metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {
        (sample.name.removeprefix("switchbook_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_report_commits_lag_and_time_to_live_status(harness, admin, clock):
    fetch_all = harness.container.database.fetch_all
    fetch_all("INSERT INTO pbx_nodes (name, live_change) VALUES ('east', 2), ('west', 2)")
    clock.advance(seconds=-70)
    harness.update_entity(harness.gate, name="East Gate")
    clock.offset = timedelta()
    harness.update_entity(harness.gate, name="West Gate")
    fetch_all("UPDATE pbx_nodes SET live_change = 4 WHERE name = 'east'")

    metrics = scrape_metrics(admin)

    assert (metrics["last_change",], metrics["commit_seconds_count",]) == (4, 2)
    assert (metrics["pbx_lag_changes", "east"], metrics["pbx_lag_changes", "west"]) == (0, 2)
    assert metrics["pbx_lag_seconds", "east"] == 0
    assert 70 < metrics["pbx_lag_seconds", "west"] < 128
    assert metrics["live_seconds_bucket", "64.0", "east"] == 0
    assert (
        metrics["live_seconds_bucket", "128.0", "east"]
        == metrics["live_seconds_count", "east"]
        == 1
    )
    assert 70 < metrics["live_seconds_sum", "east"] < 128


def test_metrics_count_model_usage(settings):
    with (
        run_fake_gemini() as gemini,
        open_container(gemini.configure_settings(settings)) as container,
        serve_in_thread(container) as address,
    ):
        gemini.set_script(make_tool_call("list_groups"), "There is one group.")
        admin = create_session_client(address)
        conversation_id = admin.post("/api/assistant/conversations", json={}).json()["id"]
        path = f"/api/assistant/conversations/{conversation_id}/messages"
        admin.post(path, json={"text": "/assistant Which groups are there?"}).raise_for_status()

        metrics, model = scrape_metrics(admin), settings.ai_models[0]

    counts = [
        metrics[f"model_{counter}_total", model]
        for counter in ("questions", "requests", "failures")
    ]
    assert counts == [1, 2, 0]
    assert metrics["model_input_tokens_total", model] > 0


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_log_redacts_secrets_in_message_field_and_traceback(harness, log_format):
    secret_store = harness.store.secret_store
    sip_password, token = secret_store.get_secret(harness.gate.credential), f"sbk_{'0' * 32}_abcdef"
    try:
        raise ValueError(f"refused {sip_password} at ami://follower:hunter2@127.0.0.1")
    except ValueError:
        record = logging.LogRecord("store", 40, "", 0, "sent %s\nforged", (token,), sys.exc_info())
    record.reply = {"password": sip_password}

    output = create_formatter(log_format, secret_store.cached_search).format(record)

    assert not [secret for secret in (sip_password, token, "hunter2") if secret in output]
    assert "sent [secret] forged" in output and "ValueError: refused [secret]" in output


def test_json_log_records_sign_ins_without_submitted_credentials(settings):
    environment = build_environment(settings) | {"SWITCHBOOK_LOG_FORMAT": "json"}
    pipe_options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*SWITCHBOOK_COMMAND, "serve", "--port", "0"], env=environment, **pipe_options
    ) as process:
        try:
            with create_anonymous_client(process.stdout.readline().split()[-1]) as client:
                for name in (PASSWORD, "admin"):
                    client.post("/api/session", json={"username": name, "password": PASSWORD})
        finally:
            process.terminate()
        output = process.stderr.read()

    records = [json.loads(line) for line in output.splitlines()]
    assert [
        (record["level"], record["event"], record["account"])
        for record in records
        if "account" in record
    ] == [
        ("warning", "Wrong name or password", None),
        ("info", "Signed in", "admin"),
    ]
    assert PASSWORD not in output
