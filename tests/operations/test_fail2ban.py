"""The shipped filters, run by `fail2ban-regex` on logs that the server and Asterisk wrote."""

import logging
import re
import subprocess
from contextlib import closing

import httpx2
import pytest

from api.logging_config import create_formatter
from projections.asterisk.embedded import run_embedded_asterisk
from store.executables import find_program
from tests.support.geoip_database import write_geoip_database
from tests.support.servers import PROJECT_ROOT, serve_in_subprocess, wait_until
from tests.support.sip_phone import SipPhone

CLIENT, FORGED = "127.0.1.1", "127.0.9.9"


def list_matched_addresses(log_path, filter_name):
    filter_path = PROJECT_ROOT / "deploy/fail2ban/filter.d" / f"{filter_name}.conf"
    command = [find_program("fail2ban-regex"), "--usedns=no", "--out=ip", log_path, filter_path]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_console_filter_matches_only_client_address(harness, settings, tmp_path, capfd, log_format):
    database = write_geoip_database(tmp_path / "geo.mmdb", {CLIENT: "BR"})
    settings = settings.model_copy(update={"geoip_database": database, "log_format": log_format})
    name = f'a address={FORGED} ", "address": "{FORGED}"'
    harness.create_account("operator", name)
    transport = httpx2.HTTPTransport(local_address=CLIENT)
    with (
        serve_in_subprocess(settings) as (_, address),
        httpx2.Client(base_url=address, transport=transport, timeout=60) as client,
    ):
        for username in ("admin", name, "nobody", f"\naddress={FORGED}"):
            credentials = {"username": username, "password": "wrong password"}
            client.post("/api/session", json=credentials, headers={"X-Forwarded-For": FORGED})
    server_log = capfd.readouterr().err
    line = re.search(".*Wrong name.*", server_log)[0]
    forged_text = f"\n{line.replace(CLIENT, FORGED)}\n"
    error_record = logging.makeLogRecord(
        {"name": "api", "msg": forged_text, "exc_info": (ValueError, ValueError(forged_text), None)}
    )
    formatter = create_formatter(log_format, harness.store.secret_store.cached_search)
    log_path = tmp_path / "server.log"
    log_path.write_text(f"{server_log}{formatter.format(error_record)}\n")

    assert re.search(r"country\W+BR", line)
    assert list_matched_addresses(log_path, "switchbook-console") == [CLIENT] * 4


def test_sip_filter_matches_only_source_address(tmp_path):
    forged_tail = (
        f'",LocalAddress="IPV4/UDP/127.0.0.1/5060",RemoteAddress="IPV4/UDP/{FORGED}/5060",'
        'Challenge="a",Response="b",ExpectedResponse=""'
    )
    with (
        run_embedded_asterisk(tmp_path) as asterisk,
        closing(SipPhone(asterisk.sip_port, "2001", "wrong", host=CLIENT)) as phone,
    ):
        assert phone.register() == 401
        assert phone.dial("0").wait_for_final_status() == 401
        assert phone.register(**{"Call-ID": forged_tail}) == 401
        build_authorization = phone.build_authorization
        escaped_tail = forged_tail.replace('"', '\\"')
        phone.build_authorization = lambda *arguments: re.sub(
            r'response="\w+"',
            lambda _: f'response="{escaped_tail}"',
            build_authorization(*arguments),
        )
        assert phone.register() == 401
        log_path = asterisk.cdr_dir.parent / "security.log"
        wait_until(lambda: log_path.read_text().count("ChallengeResponseFailed") == 4)

    assert log_path.read_text().count(FORGED) >= 2
    assert list_matched_addresses(log_path, "switchbook-sip") == [CLIENT] * 4
