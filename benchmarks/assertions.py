"""One-object edits over HTTP, with and without route assertions."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import httpx2

from benchmarks.harness import BenchmarkContext, BenchmarkResult, measure_median_seconds
from tests.support.servers import create_session_client, serve_in_subprocess

ASSERTION_COUNT = 100
_JsonObject = dict[str, Any]
_WEEKNIGHTS = {"days": ["mon", "tue", "wed", "thu", "fri"], "start": "18:00", "end": "09:00"}


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    run_count = 20 if context.quick else 200
    with serve_in_subprocess(context.create_store(context.max_devices)) as (_, address):
        client = create_session_client(address)
        edits, assertions = _prepare_store(client)

        def measure_edits() -> dict[str, float]:
            return {
                label: _measure_edit(client, path, field, values, run_count)
                for label, (path, field, values) in edits.items()
            }

        baseline = measure_edits()
        for index, fields in enumerate(assertions):
            _create_object(client, "route-assertions", name=f"Assertion {index}", **fields)
        for label, seconds in measure_edits().items():
            yield BenchmarkResult(
                f"{label}, {len(assertions)} assertions ({context.max_devices:,} devices)",
                seconds,
                baseline[label],
                "no assertions",
                2,
            )


def _prepare_store(
    client: httpx2.Client,
) -> tuple[dict[str, tuple[str, str, list[Any]]], list[_JsonObject]]:
    """Add routing. Return each edit as (path, field, two values), and the assertions' fields."""
    groups, agents, (queue,), (device, *_) = (
        [item["id"] for item in client.get(f"/api/{collection}?limit=60").json()["items"]]
        for collection in ("groups", "agents", "queues", "devices")
    )
    trunk = _create_object(client, "trunks", name="Main", host="127.0.0.1", enabled=True)
    partner = _create_object(client, "partners", name="Night", number="0215550100", trunk=trunk)
    nights = _create_object(client, "timetables", name="Nights", weekly=[_WEEKNIGHTS])
    _create_object(client, "agents", name="Dialler", number="2900", outbound=True)
    _create_object(client, "outbound-prefixes", name="Domestic", prefix="0", action="allow")
    _create_object(client, "outbound-prefixes", name="Premium", prefix="060")
    prefix = _create_object(client, "outbound-prefixes", name="Mobile", prefix="010")
    _create_object(client, "outbound-rules", name="National", pattern="_0X.", trunk=trunk)
    _create_object(client, "inbound-routes", name="Main", number="_02555X.", destination=queue)
    for group in groups:
        _update_object(client, f"/api/groups/{group}", partner=partner, timetable=nights)
    assertions: list[_JsonObject] = [
        *({"dialled": f"_060{index:02}X.", "expect": "rejected"} for index in range(15)),
        *({"subject": trunk, "dialled": f"0255501{index:02}"} for index in range(15)),
        *({"dialled": number, "expect": "answered_by_person"} for number in ("112", "119", "600")),
        {"dialled": "_0X.", "expect": "not_recorded"},
        {"subject": groups[0], "timetable": nights, "expect": "reaches", "target": partner},
    ]
    subjects = zip(range(ASSERTION_COUNT - len(assertions)), cycle(groups))
    assertions += [{"subject": group} for _, group in subjects]
    override = {"start": "2099-01-01T18:00", "end": "2099-01-02T09:00", "partner": partner}
    return {
        "Rename a device": (f"/api/devices/{device}", "name", ["East", "West"]),
        "Move a device": (f"/api/devices/{device}", "group", groups[:2]),
        "Hand a group over": (f"/api/groups/{groups[0]}", "overrides", [[override], []]),
        "Disable an agent": (f"/api/agents/{agents[0]}", "enabled", [False, True]),
        "Allow a prefix": (f"/api/outbound-prefixes/{prefix}", "action", ["allow", "deny"]),
        "Change the overflow of every call": (f"/api/queues/{queue}", "overflow", [partner, None]),
    }, assertions


def _create_object(client: httpx2.Client, collection: str, **fields: Any) -> str:
    response = client.post(f"/api/{collection}?confirm=true", json=fields)
    return str(response.raise_for_status().json()["id"])


def _update_object(client: httpx2.Client, path: str, revision: int = 0, **fields: Any) -> int:
    """Return the new revision. Without `revision`, the current one is fetched first."""
    headers = {"If-Match": f'"{revision or client.get(path).json()["revision"]}"'}
    response = client.patch(f"{path}?confirm=true", json=fields, headers=headers)
    return int(response.raise_for_status().json()["revision"])


def _measure_edit(
    client: httpx2.Client, path: str, field: str, values: list[Any], run_count: int
) -> float:
    """Return the median seconds of an edit that alternates between `values`."""
    revision = 0

    def edit_and_restore() -> None:
        nonlocal revision
        for value in values:
            revision = _update_object(client, path, revision, **{field: value})

    return measure_median_seconds(edit_and_restore, run_count) / len(values)
