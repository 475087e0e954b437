"""The route tester takes the caller's number in the API, the console and the command line."""

import json

from domain.model.kinds import InboundRoute, Trunk
from tests.support.servers import run_cli

NUISANCE_NUMBER = "+821055550199"


def test_caller_number_selects_inbound_route(admin, harness, settings):
    harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    harness.create_entity(InboundRoute, name="All", number="", destination=harness.support.id)
    body = {"name": "Nuisance", "trunk": None, "caller": "01055550199", "destination": None}
    admin.post("/api/inbound-routes", json=body).raise_for_status()
    call = {"from": "Carrier", "to": "025550100"}
    nuisance_call = call | {"caller_number": NUISANCE_NUMBER}

    for path in ("/api/route", f"/api/as-of/{harness.head}/route"):
        assert admin.get(path, params=call).json()["outcome"] == "queue"
        assert admin.get(path, params=nuisance_call).json()["outcome"] == "rejected"
    assert admin.get(f"/api/route?from=Carrier&caller_number={NUISANCE_NUMBER}").status_code == 422
    assert "Nuisance rejects it" in admin.get("/route", params=nuisance_call).text
    for command in (["route"], ["history", "route", harness.head]):
        result = run_cli(
            settings, *command, "Carrier", "025550100", "--caller-number", "010-5555-0199", "--json"
        )
        assert json.loads(result.stdout)["outcome"] == "rejected"
