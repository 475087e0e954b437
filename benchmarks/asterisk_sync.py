"""Latency from applying a change over HTTP until it is confirmed live on a real Asterisk."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import accumulate, count
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any
from uuid import UUID, uuid4

from api.demo.runner import add_asterisk_settings
from benchmarks.harness import BenchmarkContext, BenchmarkResult, measure_seconds
from projections.asterisk.ami import AmiClient
from projections.asterisk.embedded import EmbeddedAsterisk, run_embedded_asterisk
from projections.asterisk.generated_files import DIALPLAN_FILE, PJSIP_FILE, GeneratedFile
from tests.support.servers import create_session_client, serve_in_subprocess, wait_until

CommandPayloads = list[dict[str, Any]]
SINGLE_ADD_RUNS, BULK_ADD_RUNS = 5, 3
"""Run counts for adding one device and for adding 1,000 devices."""


def _build_update(kind: str, id: str, **fields: object) -> CommandPayloads:
    return [{"op": "update", "kind": kind, "id": id, "fields": fields}]


class SyncBenchmarkClient:
    """An HTTP client of a server that is connected to Asterisk."""

    def __init__(self, context: BenchmarkContext, address: str) -> None:
        self.bench, self.client = context, create_session_client(address)
        wait_until(lambda: (status := self.get_json("pbx"))["live_change"] == status["head"], 300)
        self.groups, self.devices = (
            [item["id"] for item in self.get_json(f"{kind}?limit=50")["items"]]
            for kind in ("groups", "devices")
        )
        self._numbers, self._edit_counter = count(500_000, 1000), count()
        self.timetable, self.rule = self._create_timetable_and_rule()

    def _create_timetable_and_rule(self) -> tuple[str, str]:
        """Create a timetable that every group uses and an outbound rule. Return their ids."""
        trunk, partner, timetable, rule = (str(uuid4()) for _ in range(4))
        entities = [
            ("trunk", trunk, {"host": "127.0.0.1", "port": 5999}),
            ("partner", partner, {"trunk": trunk, "number": "0212345678"}),
            ("timetable", timetable, {}),
            ("outbound_rule", rule, {"trunk": trunk, "pattern": "_0X."}),
        ]
        commands: CommandPayloads = [
            {"op": "create", "kind": kind, "id": id, "fields": {"name": "Outside", **fields}}
            for kind, id, fields in entities
        ]
        for group in self.get_json("groups?limit=500")["items"]:
            commands += _build_update("group", group["id"], partner=partner, timetable=timetable)
        self.measure_apply(commands)
        return timetable, rule

    def get_json(self, path: str) -> Any:
        return self.client.get(f"/api/{path}").raise_for_status().json()

    def measure_apply(self, commands: CommandPayloads) -> float:
        """Return the seconds from applying `commands` until they are live, excluding drafting."""
        plan = self.client.post("/api/plans", json={"commands": commands}).raise_for_status().json()

        def apply_plan() -> None:
            apply_request = {"confirmation": plan["confirmation"]}
            change = self.client.post(
                f"/api/plans/{plan['id']}/apply?wait=live", json=apply_request
            )
            assert change.json()["live"]

        return measure_seconds(apply_plan)

    def build_recording_toggle(self) -> CommandPayloads:
        group = self.get_json(f"groups/{self.bench.random.choice(self.groups)}")
        return _build_update("group", group["id"], recording=not group["recording"])

    def build_device_move(self) -> CommandPayloads:
        device = self.get_json(f"devices/{self.bench.random.choice(self.devices)}")
        other_group = next(id for id in self.groups if id != device["group"])
        return _build_update("device", device["id"], group=other_group)

    def build_hours_update(self) -> CommandPayloads:
        hours = {
            "days": ["mon", "fri"],
            "start": f"{next(self._edit_counter) % 12:02}:00",
            "end": "18:00",
        }
        return _build_update("timetable", self.timetable, weekly=[hours])

    def build_rule_update(self) -> CommandPayloads:
        return _build_update("outbound_rule", self.rule, prepend=str(next(self._edit_counter)))

    def build_device_creates(self, device_count: int) -> CommandPayloads:
        groups = list(map(UUID, self.groups))
        commands = self.bench.build_device_commands(groups, device_count, next(self._numbers))
        return [command.model_dump(mode="json") | {"id": str(uuid4())} for command in commands]

    def measure_bulk_add(self) -> float:
        """Time adding 1,000 devices, then delete them so that each run starts at the same size."""
        commands = self.build_device_creates(1000)
        seconds = self.measure_apply(commands)
        self.measure_apply(
            [{"op": "delete", "kind": "device", "id": command["id"]} for command in commands]
        )
        return seconds

    def measure_median(
        self, build_commands: Callable[[], CommandPayloads], run_count: int
    ) -> float:
        return median(self.measure_apply(build_commands()) for _ in range(run_count))


@contextmanager
def _start_asterisk(context: BenchmarkContext) -> Iterator[EmbeddedAsterisk]:
    with run_embedded_asterisk(Path(mkdtemp(dir=context.directory))) as asterisk:
        yield asterisk


@contextmanager
def _start_deployment(
    context: BenchmarkContext, device_count: int
) -> Iterator[SyncBenchmarkClient]:
    with (
        _start_asterisk(context) as asterisk,
        serve_in_subprocess(
            add_asterisk_settings(asterisk, context.create_store(device_count))
        ) as (
            _,
            address,
        ),
    ):
        yield SyncBenchmarkClient(context, address)


def _measure_baseline_reloads(
    context: BenchmarkContext, file: GeneratedFile, texts: Iterable[str]
) -> list[float]:
    with _start_asterisk(context) as asterisk, closing(AmiClient(asterisk.ami_url)) as ami:
        ami.open()

        def measure_reload(text: str) -> float:
            file.write(asterisk.config_dir, text)
            return measure_seconds(lambda: ami.reload_module(file.module, 300))

        return list(map(measure_reload, texts))


def _render_baseline_pjsip(device_count: int) -> str:
    """Render the minimal PJSIP configuration with which each device can register and call."""
    return "".join(
        f"[{number}]\ntype=endpoint\ncontext=bare\nallow=!all,ulaw\nauth={number}\naors={number}\n"
        f"[{number}]\ntype=aor\nmax_contacts=1\n[{number}]\ntype=auth\nusername={number}\npassword=secret{number}\n"
        for number in range(100_000, 100_000 + device_count)
    )


def _render_baseline_dialplan(device_count: int) -> str:
    return "[bare]\n" + "".join(
        f"exten => {number},1,Set(CALLERID(name)=Device {number})\n"
        f" same => n,MixMonitor({number}.wav,b)\n"
        " same => n,Queue(support)\n same => n,Hangup()\n"
        for number in range(100_000, 100_000 + device_count)
    )


def run(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    max_devices = context.max_devices
    # A process's first PJSIP reloads take as little as half the time of later ones, so the baseline
    # Asterisk loads the same sizes in the same order as the one that Switchbook controls.
    sizes = accumulate([max_devices, *[1] * SINGLE_ADD_RUNS, *[1000, -1000] * BULK_ADD_RUNS])
    _, *reload_seconds = _measure_baseline_reloads(
        context, PJSIP_FILE, map(_render_baseline_pjsip, sizes)
    )
    pjsip_seconds, bulk_pjsip_seconds = (
        median(reload_seconds[:SINGLE_ADD_RUNS]),
        median(reload_seconds[SINGLE_ADD_RUNS::2]),
    )
    full_reload_seconds = pjsip_seconds + median(
        _measure_baseline_reloads(
            context, DIALPLAN_FILE, [_render_baseline_dialplan(max_devices)] * 4
        )[1:]
    )
    command_builders = {
        "Recording": SyncBenchmarkClient.build_recording_toggle,
        "Timetable": SyncBenchmarkClient.build_hours_update,
        "Group move": SyncBenchmarkClient.build_device_move,
        "Outbound rule": SyncBenchmarkClient.build_rule_update,
    }

    def measure_routing_changes(client: SyncBenchmarkClient) -> dict[str, float]:
        return {
            name: client.measure_median(partial(build_commands, client), 100)
            for name, build_commands in command_builders.items()
        }

    with _start_deployment(context, 100) as client:
        small_timings = measure_routing_changes(client)
    with _start_deployment(context, max_devices) as client:
        for name, seconds in measure_routing_changes(client).items():
            label = f"{name}: apply to live ({max_devices:,} devices)"
            yield BenchmarkResult(
                label, seconds, full_reload_seconds, "bare reload of PJSIP and dialplan", 0.01
            )
            yield BenchmarkResult(label, seconds, small_timings[name], "100 devices", 2)
        single_add_seconds = client.measure_median(
            lambda: client.build_device_creates(1), SINGLE_ADD_RUNS
        )
        bulk_add_seconds = median(client.measure_bulk_add() for _ in range(BULK_ADD_RUNS))
    yield BenchmarkResult(
        f"Add a device: apply to live ({max_devices:,})",
        single_add_seconds,
        pjsip_seconds,
        "bare PJSIP reload",
        1.25,
    )
    yield BenchmarkResult(
        "Add 1,000 devices: apply to live",
        bulk_add_seconds,
        bulk_pjsip_seconds,
        "bare PJSIP reload",
        1.25,
    )
