"""Records and extracts a whole installation: `NAME-installation.tar.xz`.

The archive holds:

    data/              a demo's data directory without its cluster: the key, recordings,
                       Asterisk's generated files, AstDB and Master.csv
    database.dump      every table, including those that a backup leaves empty
    switchbook.backup  the output of `switchbook backup`
    expected.json      what the recording program's API returned
"""

import csv
import json
import subprocess
import tarfile
import wave
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from api.container import open_container
from api.demo.runner import add_asterisk_settings
from api.settings import EnvironmentSettings
from domain.changes.edits import make_update_command
from projections.asterisk.embedded import run_embedded_asterisk
from store.embedded_postgres import run_embedded_postgres
from store.executables import find_postgres_program
from tests.support.call_records import format_master_csv, make_cdr, make_unanswered_cdr
from tests.support.fake_gemini import make_tool_call, run_fake_gemini
from tests.support.servers import create_session_client, run_cli, serve_in_thread, wait_until
from tests.support.sip_phone import SipPhone
from tests.support.store_harness import StoreHarness

INSTALLATION_ARCHIVES = sorted(Path(__file__).parent.glob("*-installation.tar.xz"))
YEASTAR_ACCOUNT_CODE = "73915-billing"

_YEASTAR_CSV = f"""\
datetime,src,dst,lastapp,duration,billable,disposition,calltype,accountcode
2025-04-03 09:00:00,101,0212345678,Dial,35,30,ANSWERED,Outbound,{YEASTAR_ACCOUNT_CODE}
2025-04-03 10:00:00,0212345678,101,Dial,12,0,NO ANSWER,Inbound,
"""
_ARCHIVED_PATTERNS = (
    "data/switchbook.key",
    "data/demo-password",
    "data/recordings",
    "data/asterisk/etc/switchbook_*",
    "data/asterisk/lib/astdb.sqlite3",
    "data/asterisk/log/cdr-csv/Master.csv",
    "data/asterisk/spool/monitor",
    "database.dump",
    "switchbook.backup",
    "expected.json",
)


def extract_installation(archive_path, output_directory):
    """Extract the archive, and return the contents of expected.json."""
    with tarfile.open(archive_path) as archive:
        # Python before 3.11.4 has no extraction filters.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(output_directory)
    return json.loads((output_directory / "expected.json").read_text())


def load_database(installation_directory, database_url):
    """Load database.dump as it was recorded, without running a migration."""
    options = ["--no-owner", "--no-acl", "--single-transaction", f"--dbname={database_url}"]
    dump_path = installation_directory / "database.dump"
    subprocess.run([find_postgres_program("pg_restore").path, *options, dump_path], check=True)


def extract_with_private_cluster(archive_path, output_directory):
    """Recreate the recorded data directory, cluster included, and return expected.json."""
    expected = extract_installation(archive_path, output_directory)
    with run_embedded_postgres(output_directory / "data") as database_url:
        load_database(output_directory, database_url)
    return expected


def record_installation(archive_path, populate_store, get_objects):
    """Record to `archive_path`. `populate_store` and `get_objects` receive the container."""
    with TemporaryDirectory() as temporary_directory, run_fake_gemini() as gemini:
        root = Path(temporary_directory)
        settings = gemini.configure_settings(EnvironmentSettings(data=root / "data", node="demo"))
        with (
            run_embedded_asterisk(settings.data / "asterisk") as asterisk,
            open_container(add_asterisk_settings(asterisk, settings), initialize=True) as container,
        ):
            password = populate_store(container)
            with (
                serve_in_thread(container) as address,
                closing(create_session_client(address, "admin", password)) as admin,
            ):
                phones = _record_live_call(container, admin, asterisk.sip_port)
                _import_calls(settings, root)
                expected = _record_conversation(admin, gemini) | _fetch_calls(admin)
                assert container.nodes.wait_until_live(
                    container.store.state_cache.get_current_state().number, 60
                )
            harness = StoreHarness(container)
            host_plan = harness.draft_plan(
                make_update_command(harness.gate, location="Drafted before the upgrade")
            )
            expected["host_plan_id"] = str(host_plan.id)
            expected |= {
                "phones": phones,
                "objects": get_objects(container),
                "head": container.state.number,
            }
            expected |= {"password": password, "recorded_at": container.store.clock().isoformat()}
            run_cli(settings, "backup", root / "switchbook.backup").check_returncode()
            options = ["--format=custom", "--compress=0", f"--file={root / 'database.dump'}"]
            subprocess.run(
                [find_postgres_program("pg_dump").path, *options, container.database.url],
                check=True,
            )
        (root / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(archive_path, "x:xz") as archive:
            for pattern in _ARCHIVED_PATTERNS:
                for path in sorted(root.glob(pattern)):
                    archive.add(path, path.relative_to(root))


def _record_live_call(container, admin, sip_port):
    """Make a recorded call from device 1001 to agent 2001. Return their SIP credentials."""
    phones = {}
    for kind, number in (("devices", "1001"), ("agents", "2001")):
        lines = admin.post(f"/api/{kind}/credentials").content.decode("utf-8-sig").splitlines()
        (row,) = (row for row in csv.DictReader(lines) if row["number"] == number)
        phones[number] = [row["sip_username"], row["sip_password"]]
    assert container.nodes.wait_until_live(
        container.store.state_cache.get_current_state().number, 60
    )
    with (
        closing(SipPhone(sip_port, *phones["1001"])) as gate,
        closing(SipPhone(sip_port, *phones["2001"])) as agent,
    ):
        assert (gate.register(), agent.register()) == (200, 200)
        outgoing_call, incoming_call = gate.dial("0"), agent.wait_for_call()
        incoming_call.answer()
        assert outgoing_call.wait_for_final_status() == 200
        outgoing_call.send_audio(1.2)
        outgoing_call.hang_up()
        incoming_call.wait_until_ended()
        # AstDB must not retain contacts whose ports will belong to another process.
        assert (gate.register(expires=0), agent.register(expires=0)) == (200, 200)
    wait_until(lambda: container.database.fetch_all("SELECT id FROM recordings"))
    return phones


def _import_calls(settings, root):
    answered_call = make_cdr(1, accountcode="sales")
    (root / "asterisk.csv").write_text(format_master_csv(answered_call, make_unanswered_cdr(2)))
    (root / "yeastar.csv").write_text(_YEASTAR_CSV)
    (root / "monitor").mkdir()
    with wave.open(str(root / f"monitor/{answered_call['uniqueid']}.wav"), "wb") as wav_file:
        wav_file.setparams((1, 2, 8000, 0, "NONE", ""))
        wav_file.writeframes(bytes(range(256)) * 8)
    for name in ("asterisk", "yeastar"):
        options = ["--pbx", f"old-{name}", "--time-zone", "Asia/Seoul"]
        run_cli(settings, "cdr", "import", root / f"{name}.csv", *options).check_returncode()
    run_cli(settings, "recordings", "import", root / "monitor").check_returncode()


def _record_conversation(admin, gemini):
    """Record a direct command, then a model turn whose plan stays pending."""
    gemini.set_script(
        make_tool_call("list_groups"),
        lambda request: make_tool_call(
            "propose_update_group", id=request.find_id("South Gate"), recording=False
        ),
        "계획을 확인해 주세요.",
    )
    conversation_id = admin.post("/api/assistant/conversations", json={}).json()["id"]
    path = f"/api/assistant/conversations/{conversation_id}"
    admin.post(f"{path}/messages", json={"text": "list queues"}).raise_for_status()
    turn = admin.post(f"{path}/messages", json={"text": "/assistant 남문 녹음을 꺼 줘"}).json()
    (plan,) = turn["plans"]
    return {"conversation": admin.get(path).json(), "assistant_plan": plan}


def _fetch_calls(admin):
    summaries = admin.get("/api/calls").json()["items"]
    return {"calls": [admin.get(f"/api/calls/{summary['id']}").json() for summary in summaries]}
