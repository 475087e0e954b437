import csv
import json
from contextlib import closing
from datetime import timedelta

import pytest

from api.container import open_container
from api.demo.call_generator import seed_demo_calls
from api.demo.seeding import seed_demo_store
from api.settings import EnvironmentSettings
from application.calls import queries
from domain.errors import ForbiddenError
from domain.model.kinds import Trunk
from projections.calls.queries.filters import CallFilter
from tests.support.call_records import (
    CdrHarness,
    format_master_csv,
    make_cdr,
    make_live_cdr,
    make_unanswered_cdr,
    parse_utc,
    store_live_cdrs,
)
from tests.support.servers import create_session_client, run_cli
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

AUDIO_BYTES = bytes(range(256))


@pytest.fixture
def settings(settings, tmp_path):
    (tmp_path / "monitor").mkdir()
    (tmp_path / "monitor/1.wav").write_bytes(AUDIO_BYTES)
    return settings.model_copy(update={"recordings_dir": tmp_path / "monitor"})


@pytest.fixture
def cdr_harness(container, tmp_path):
    return CdrHarness(container, tmp_path)


def store_recorded_calls(harness, *paths):
    now = harness.store.clock() - timedelta(minutes=1)
    cdrs = (
        make_live_cdr(harness.gate, n, now, notes=f";recording={path}")
        for n, path in enumerate(paths)
    )
    store_live_cdrs(harness.container, *cdrs)


def test_timeline_shows_trunk_name_only_with_permission(container, harness):
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    channel = f"PJSIP/switchbook-trunk-{trunk.id.hex}-00000002"
    store_live_cdrs(
        container, make_live_cdr(harness.gate, 1, parse_utc("2025-03-03"), dstchannel=channel)
    )
    supervisor = harness.sign_in(harness.create_account("supervisor")).actor

    legs = [container.calls.get_call(actor, 1).timeline[0] for actor in (HOST_ACTOR, supervisor)]

    assert [leg.rang for leg in legs] == ["Carrier", None]


def test_dates_and_naive_times_use_site_time_zone(admin, cdr_harness):
    cdr_harness.import_files(
        format_master_csv(
            make_cdr(1, "2025-03-02 16:30:00", "UTC"),
            make_unanswered_cdr(2, at="2025-03-04 16:30:00", zone="UTC"),
        ),
        time_zone="UTC",
    )

    def get_daily_statistics(**query):
        items = admin.get("/api/calls/stats", params=query).json()["items"]
        return [(day["key"], day["calls"], day["missed"], day["service_level"]) for day in items]

    march_3, march_5 = ("2025-03-03", 1, 0, 1), ("2025-03-05", 1, 1, 0)
    assert (
        get_daily_statistics()
        == get_daily_statistics(since="", until="", by="day")
        == [march_3, march_5]
    )
    assert get_daily_statistics(since="1970-01-01", until="9999-12-31") == [march_3, march_5]
    assert get_daily_statistics(since="2025-03-03", until="2025-03-05") == [march_3]
    assert (
        get_daily_statistics(since="2025-03-03T01:30:01")
        == get_daily_statistics(since="2025-03-02T16:30:01Z")
        == [march_5]
    )
    assert get_daily_statistics(since="2025-03-04", until="2025-03-06", zeros=True) == [
        ("2025-03-04", 0, 0, None),
        march_5,
    ]
    assert cdr_harness.container.calls.get_heat_map(HOST_ACTOR, CallFilter())[0][1].calls == 1


def test_invalid_query_names_field(admin):
    paths_by_field = {
        "after": "calls?after=x",
        "until": "calls?since=2025-03-02&until=2025-03-01",
        "since": "calls/export?since=yesterday",
        "number": "calls?number=%00",
        "by": "calls/stats?by=hour&zeros=true&since=1980-01-01&until=2080-01-01",
    }

    for field, path in paths_by_field.items():
        response = admin.get(f"/api/{path}")
        assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)
    assert admin.get("/api/calls/7").status_code == 404
    assert admin.get(f"/api/calls?after=1.{10**30}").json()["items"] == []


def test_call_is_found_by_formatted_number_and_includes_legs(admin, cdr_harness):
    first_leg = make_unanswered_cdr(1)
    second_leg = make_cdr(
        2, "2025-03-03 09:00:25", linkedid=first_leg["linkedid"], dstchannel="SIP/102-0a"
    )
    cdr_harness.import_files(
        format_master_csv(second_leg, first_leg, make_cdr(3, src="0319998888"))
    )

    (call,) = admin.get("/api/calls", params={"number": "(02) 1234-5678"}).json()["items"]

    assert (call["started_at"], call["group"]) == ("2025-03-03T09:00:00+09:00", None)
    legs = admin.get(f"/api/calls/{call['id']}").json()["timeline"]
    assert [(leg["offset_seconds"], leg["answered_by"]) for leg in legs] == [(0, None), (25, "102")]


def test_export_includes_every_call_and_escapes_formulas(admin, harness, monkeypatch):
    monkeypatch.setattr(queries, "_EXPORT_BATCH_ROWS", 2)
    started_at = parse_utc("2025-03-03")
    store_live_cdrs(
        harness.container,
        *(make_live_cdr(harness.gate, n, started_at, clid='"=1+1" <1001>') for n in range(5)),
    )
    harness.delete_entity(harness.gate)

    lines = admin.get("/api/calls/export").content.decode("utf-8-sig").splitlines()

    columns = ("started_at", "utc_offset", "caller_name", "device")
    assert [[row[column] for column in columns] for row in csv.DictReader(lines)] == [
        ["2025-03-03 09:00:00", "UTC+09:00", "'=1+1", "Gate"]
    ] * 5


def test_playback_requires_permission_and_is_logged_once(address, harness, clock):
    store_recorded_calls(harness, "1.wav")
    roles = ("supervisor", "operator", "auditor")
    supervisor, operator, auditor = (
        create_session_client(address, harness.create_account(role)) for role in roles
    )
    with closing(supervisor), closing(operator), closing(auditor):
        assert operator.get("/api/calls").json()["items"][0]["recordings"] == 1
        assert operator.get("/api/recordings/1").status_code == 403
        for path in ("calls", "calls/1", "calls/stats", "calls/export", "recordings/1"):
            assert auditor.get(f"/api/{path}").status_code == 403
        with pytest.raises(ForbiddenError):
            harness.container.calls.export_csv(harness.sign_in("auditor").actor, CallFilter())
        head = harness.head

        partial_response = supervisor.get("/api/recordings/1", headers={"Range": "bytes=10-19"})
        assert (partial_response.status_code, partial_response.content) == (206, AUDIO_BYTES[10:20])
        assert supervisor.get("/api/recordings/1").content == AUDIO_BYTES
        clock.advance(minutes=2)
        supervisor.get("/api/recordings/1")

        assert harness.head == head + 2
        playback_change = auditor.get(f"/api/changes/{harness.head}").json()
        assert playback_change["actor"]["name"] == "supervisor"
        assert playback_change["summary"] == "Listened to recording 1 of call 1."


def test_recording_path_cannot_escape_recordings_directory(admin, harness, tmp_path):
    (tmp_path / "private.wav").write_bytes(AUDIO_BYTES)
    (tmp_path / "monitor/link.wav").symlink_to(tmp_path / "private.wav")
    (tmp_path / "monitor/page.html").write_bytes(AUDIO_BYTES)
    store_recorded_calls(
        harness, "1.wav", "../private.wav", tmp_path / "private.wav", "link.wav", "page.html"
    )

    statuses = [admin.get(f"/api/recordings/{id}").status_code for id in range(1, 6)]

    assert statuses == [200, 404, 404, 404, 404]


def test_plan_reports_rerouted_recent_calls(admin, harness):
    store_recorded_calls(harness, "1.wav", "2.wav")
    command = {"op": "update", "kind": "group", "id": str(harness.north.id)}
    body = {"commands": [command | {"fields": {"recording": False}}]}
    plan = admin.post("/api/plans", json=body).json()

    impact = admin.get(f"/api/plans/{plan['id']}/calls").json()

    assert (impact["calls"], impact["rerouted"]) == (2, 2)
    assert impact["text"].startswith("Of 2 calls in the last 30 days, 2 would")


def test_cli_imports_recordings_and_lists_shows_and_counts_calls(settings, cdr_harness, harness):
    cdr_harness.import_files(format_master_csv(make_cdr(userfield="audio:1.wav", src="\x1b[2J")))
    store_recorded_calls(harness, "1.wav")

    import_result = run_cli(settings, "recordings", "import", settings.recordings_dir)
    show_output = run_cli(settings, "calls", "show", 1).stdout
    call_list = json.loads(run_cli(settings, "calls", "list", "--group", "north", "--json").stdout)
    stats_output = run_cli(settings, "calls", "stats", "--by", "group").stdout

    assert "Matched: 1" in import_result.stdout
    assert "1.wav" in show_output and "\x1b" not in show_output
    assert [call["device"]["name"] for call in call_list["items"]] == ["Gate"]
    assert ["North", "1", "1", "0", "5.0", "20.0", "100%"] in map(
        str.split, stats_output.splitlines()
    )


def test_demo_seeds_six_weeks_of_calls_once_with_recordings(databases, tmp_path):
    with open_container(
        EnvironmentSettings(data=tmp_path, database_url=databases.create()), initialize=True
    ) as container:
        seed_demo_store(container)
        seed_demo_calls(container)
        statistics = container.calls.get_statistics(HOST_ACTOR, CallFilter())
        seed_demo_calls(container)

        page = container.calls.list_calls(HOST_ACTOR, CallFilter())
        assert len(statistics.items) >= 42 and page.total == statistics.overall.calls
        assert 0.02 < statistics.overall.missed / statistics.overall.calls < 0.2
        assert page.items[0].started_at < container.store.clock()
        recorded_call = next(call for call in page.items if call.recordings)
        (recording,) = container.calls.get_call(HOST_ACTOR, recorded_call.id).recording_files
        assert (
            container.recordings.play_recording(HOST_ACTOR, API_SOURCE, recording.id)
            .path.read_bytes()
            .startswith(b"RIFF")
        )
