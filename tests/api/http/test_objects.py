import pytest

from tests.support.servers import create_anonymous_client, create_session_client


def patch_entity(client, path, entity, fields, **query):
    headers = {"If-Match": f'"{entity.revision}"'}
    return client.patch(f"/api/{path}/{entity.id}", json=fields, headers=headers, params=query)


def test_object_response_has_fields_id_and_revision(admin, harness):
    fields = {"name": "Lift", "number": "0101", "group": str(harness.north.id)}

    response = admin.post("/api/devices", json=fields)

    defaults = {
        "memo": "",
        "sip_username": "0101",
        "enabled": True,
        "location": "",
        "caller_id": "",
    }
    assert response.status_code == 201
    assert response.json() == fields | defaults | {"id": response.json()["id"], "revision": 1}
    assert admin.get(f"/api/devices/{response.json()['id']}").json() == response.json()


def test_update_requires_current_revision(admin, harness):
    gate = harness.gate

    assert admin.patch(f"/api/devices/{gate.id}", json={"name": "A"}).status_code == 428
    assert patch_entity(admin, "devices", gate, {"name": "B"}).json()["revision"] == 2
    assert patch_entity(admin, "devices", gate, {"name": "C"}).status_code == 412
    assert harness.gate.name == "B"


def test_risk_3_requires_admin_and_confirmation(admin, address, harness):
    path, headers = f"/api/devices/{harness.gate.id}", {"If-Match": '"1"'}
    operator = create_session_client(address, harness.create_account("operator"))

    assert operator.delete(path + "?confirm=true", headers=headers).status_code == 403
    assert admin.delete(path, headers=headers).status_code == 428
    assert admin.delete(path + "?confirm=true", headers=headers).json()["risk"] == 3
    assert admin.get(path).status_code == 404


def test_invalid_input_names_field_and_writes_nothing(admin, harness):
    valid_fields = {"name": "Lift", "number": "1002", "group": str(harness.north.id)}
    event_count = len(list(harness.store.event_store.iter_events()))
    cases = [
        ("number", "2001"),
        ("number", "119"),
        ("number", 1002),
        ("number", "１００２"),  # noqa: RUF001
        ("name", "two\nlines"),
        ("name", "nul\0"),
        ("name", " "),
        ("group", str(harness.support.id)),
        ("group", "North"),
        ("sip_username", "a]\n[b"),
        ("credential", str(harness.gate.credential)),
        ("source", "assistant"),
    ]

    for field, value in cases:
        response = admin.post("/api/devices", json=valid_fields | {field: value})

        assert response.status_code == 422, (field, value)
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["errors"][0]["field"] == field
    assert len(list(harness.store.event_store.iter_events())) == event_count


@pytest.mark.parametrize(
    ("body", "status"), [(b'{"\\ud800": 1}', 400), (b"[]", 422)], ids=["surrogate", "list"]
)
def test_malformed_body_is_rejected(admin, body, status):
    response = admin.post("/api/queues", content=body, headers={"Content-Type": "application/json"})

    assert (response.status_code, response.json()["status"]) == (status, status)


def test_lists_are_ordered_by_number_paginated_and_searchable(admin, harness):
    for number in ("99", "1003", "1002"):
        fields = {"name": f"정문 {number}", "number": number, "group": str(harness.north.id)}
        admin.post("/api/devices", json=fields)

    first_page = admin.get("/api/devices?limit=3").json()
    second_page = admin.get("/api/devices", params={"limit": 3, "after": first_page["next"]}).json()

    numbers = [device["number"] for device in first_page["items"] + second_page["items"]]
    assert (numbers, first_page["total"], second_page["next"]) == (
        ["99", "1001", "1002", "1003"],
        4,
        None,
    )
    assert admin.get("/api/devices", params={"q": "정문 100"}).json()["total"] == 2


def test_draft_apply_and_revert(admin, harness):
    command = {"op": "update", "kind": "group", "id": str(harness.north.id)}
    plan = admin.post("/api/plans", json={"commands": [command | {"fields": {"recording": False}}]})
    assert (plan.json()["risk"], harness.north.recording) == (2, True)

    change = admin.post(f"/api/plans/{plan.json()['id']}/apply").json()
    assert admin.get("/api/route?from=1001&to=0").json()["recorded"] is False

    revert_plan = admin.post(f"/api/changes/{change['number']}/revert").json()
    admin.post(f"/api/plans/{revert_plan['id']}/apply", json={}).raise_for_status()

    history = admin.get("/api/changes", params={"object": str(harness.north.id)}).json()["items"]
    assert [(c["number"], c["reverts"]) for c in history] == [(4, [3]), (3, []), (2, [])]
    assert admin.get("/api/route?from=1001&to=0").json()["recorded"] is True


def test_openapi_schema_follows_field_declarations(address):
    paths = create_anonymous_client(address).get("/openapi.json").json()["paths"]

    body = paths["/api/outbound-rules"]["post"]["requestBody"]["content"]["application/json"]
    assert body["schema"]["required"] == ["name", "pattern", "trunk"]


def test_query_accepts_empty_values_and_common_timestamp_formats(admin):
    for query in (
        "source=&actor=&object=&since=&until=&after=",
        "since=1970-01-01T00:00:00Z&until=9999-12-31",
        "since=2020-03-01T18:00:00+09:00",
    ):
        assert admin.get(f"/api/changes?{query}").json()["total"] == 2, query
    assert admin.get("/api/changes?since=42").status_code == 422
    assert admin.get("/api/route?from=1001&to=0&at=2027-03-01T18:00+09:00").status_code == 200
    assert admin.get("/api/as-of/2099-01-01/route?from=1001&at=2027-03-01 18:00").status_code == 200


def test_form_content_type_error_names_json_header(admin):
    curl_default_headers = {"Content-Type": "application/x-www-form-urlencoded"}

    for path in ("/api/queues", "/api/plans"):
        response = admin.post(path, content=b'{"name": "Night"}', headers=curl_default_headers)

        assert "Content-Type: application/json" in response.json()["detail"]


def test_write_response_is_accepted_as_update_body(admin, harness):
    created_queue = admin.post(
        "/api/queues", json={"id": None, "name": "Night", "number": "601"}
    ).json()
    wait_live_body = created_queue | {"live": True, "name": "Late"}

    response = patch_entity(
        admin,
        "queues",
        harness.configuration.find_by_unique_key("number", "601"),
        wait_live_body,
    )

    assert response.json() == created_queue | {"name": "Late", "revision": 2}
