import csv
import io
from contextlib import closing

from domain.model.kinds import Device, Group
from tests.support.servers import create_session_client, run_cli

DEVICE_CSV = "번호;이름;그룹\r\n0101;승강기;North\r\n"


def parse_csv(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def test_upload_drafts_plan_and_separate_request_applies_it(admin, harness):
    plan = admin.post("/api/devices/import", content=DEVICE_CSV.encode("cp949"))

    assert (plan.status_code, plan.json()["source"]["kind"]) == (201, "import")
    assert harness.configuration.find_by_unique_key("number", "0101") is None
    admin.post(f"/api/plans/{plan.json()['id']}/apply").raise_for_status()
    export_response = admin.get("/api/devices/export", params={"group": "North"})
    assert [(row["number"], row["name"]) for row in parse_csv(export_response.content)] == [
        ("0101", "승강기"),
        ("1001", "Gate"),
    ]
    for export_path, plan_path in [
        ("/api/devices/export?format=xlsx", "/api/devices/import"),
        ("/api/agents/export?queue=Support", "/api/agents/import"),
        ("/api/config", "/api/config/plan"),
    ]:
        assert admin.post(plan_path, content=admin.get(export_path).content).json()["changes"] == []


def test_invalid_upload_reports_row_errors(admin):
    response = admin.post("/api/devices/import", content=DEVICE_CSV + "\r\nx;A;North")

    assert response.status_code == 422
    assert [(error["index"], error["field"]) for error in response.json()["errors"]] == [
        (4, "number")
    ]
    assert "as the body" in admin.post("/api/devices/import", files={"file": DEVICE_CSV}).text
    assert admin.post("/api/devices/import?encoding=ascii", content=DEVICE_CSV).status_code == 422


def test_credential_export_requires_admin_and_is_logged(address, admin, harness):
    south = harness.create_entity(Group, name="South", queue=harness.support.id)
    harness.create_entity(Device, name="Elsewhere", number="1002", group=south.id)
    password = harness.store.secret_store.get_secret(harness.gate.credential)
    with closing(create_session_client(address, harness.create_account("operator"))) as operator:
        head = harness.head
        assert operator.post("/api/devices/credentials?group=North").status_code == 403
        assert password not in operator.get("/api/devices/export").text
    assert admin.post("/api/devices/credentials?group=").status_code == 404

    response = admin.post("/api/devices/credentials?group=North")

    assert response.headers["cache-control"] == "no-store"
    assert parse_csv(response.content) == [
        {"number": "1001", "name": "Gate", "sip_username": "1001", "sip_password": password}
    ]
    change_text = admin.get(f"/api/changes/{head + 1}").text
    assert harness.head == head + 1 and "group North" in change_text and password not in change_text


def test_cli_imports_devices_and_writes_credentials_with_mode_600(settings, harness, tmp_path):
    (input_path := tmp_path / "in.csv").write_bytes(DEVICE_CSV.encode("utf-16"))
    (credentials_path := tmp_path / "logins.csv").touch(mode=0o644)

    import_result = run_cli(settings, "devices", "import", input_path, "--apply")
    run_cli(settings, "devices", "credentials", credentials_path, "--group", "North")

    assert "Stored as change" in import_result.stdout
    assert [row["number"] for row in parse_csv(credentials_path.read_bytes())] == ["0101", "1001"]
    assert credentials_path.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "logins.csv"]


def test_cli_drafts_plan_from_edited_configuration(settings, harness):
    edited_yaml = run_cli(settings, "config", "export").stdout.replace(
        "location: B1", "location: B2"
    )

    plan_result = run_cli(settings, "config", "plan", "-", input=edited_yaml)

    assert "B1 → B2" in plan_result.stdout and "Nothing has changed yet" in plan_result.stdout
    assert harness.gate.location == "B1"
