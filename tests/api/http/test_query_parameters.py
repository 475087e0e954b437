"""A write with an undeclared query parameter is rejected."""

from api.app import get_shared_app
from tests.support.routes import fill_path_parameters, list_routes
from tests.support.servers import create_anonymous_client


def test_every_write_route_rejects_unknown_query_parameter(admin):
    routes = [name for name, _ in list_routes(get_shared_app()) if not name.startswith("GET")]
    rejections = {}
    for route in routes:
        method, path = route.split()
        response = admin.request(method, fill_path_parameters(path), params={"misspelled": ""})
        rejections[route] = (
            response.status_code,
            [error["field"] for error in response.json()["errors"]],
        )

    assert "PATCH /api/settings" in routes
    assert rejections == dict.fromkeys(routes, (422, ["misspelled"]))


def test_unknown_query_parameter_commits_nothing(container, admin):
    group = admin.get("/api/groups").json()["items"][0]
    command = {"op": "update", "kind": "group", "id": group["id"], "fields": {"memo": "new"}}
    plan_url = f"/api/plans/{admin.post('/api/plans', json={'commands': [command]}).json()['id']}"
    head = container.store.event_store.get_head()

    trial_response = admin.post(f"{plan_url}/apply?trial_minutes=5")
    dry_run_response = admin.patch(
        f"/api/groups/{group['id']}?dry_run=true&reason=test",
        json={"memo": "new"},
        headers={"If-Match": str(group["revision"])},
    )

    assert (trial_response.status_code, dry_run_response.status_code) == (422, 422)
    assert trial_response.json()["detail"].startswith("trial_minutes: ")
    assert dry_run_response.json()["detail"].startswith("dry_run: ")
    assert "confirm, reason, wait" in dry_run_response.json()["detail"]
    assert container.store.event_store.get_head() == head
    assert admin.post(f"{plan_url}/apply?wait=live").status_code == 200


def test_authentication_is_checked_before_query_parameters(address):
    with create_anonymous_client(address) as client:
        assert client.post("/api/plans?dry_run=true").status_code == 401
