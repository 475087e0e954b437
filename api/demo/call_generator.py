"""Generates six weeks of calls for the demo company, as Asterisk CDR rows."""

import csv
import io
import math
import struct
import wave
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from api.container import Container
from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Device, Group, InboundRoute, Partner, Phone, Queue, Trunk
from domain.routing.paths import ExternalStop, RouteStop
from domain.routing.resolver import Caller, route
from projections.asterisk.pjsip import TRUNK_PREFIX
from projections.calls.live_pbx import LIVE_PBX_NAME
from projections.calls.recordings.storage import RecordingLink, copy_recording, save_recording_links

_HISTORY_DAYS = 42
_RECORDED_CALL_COUNT = 12
_CALLS_PER_HOUR = (1, 1, 0, 0, 0, 1, 1, 3, 6, 6, 4, 4, 5, 4, 4, 4, 4, 5, 7, 6, 4, 3, 2, 1)
_SAMPLE_RATE_HZ = 8000

CdrCsvRow = list[str | int]


def seed_demo_calls(container: Container) -> None:
    """Load generated calls and recordings, unless the store already has calls."""
    if container.database.fetch_one("SELECT FROM calls LIMIT 1") is not None:
        return
    from projections.calls.live.ingestion import ingest_cdr_lines  # Polars is slow to import.

    configuration = container.state.configuration
    now = container.store.clock()
    csv_buffer = io.StringIO()
    rows = _CallGenerator(configuration, container.state.number, Random(6)).generate_rows(now)
    csv.writer(csv_buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(rows)
    with container.database.transaction() as connection, TemporaryDirectory() as directory:
        ingest_cdr_lines(
            connection, csv_buffer.getvalue().encode(), configuration, container.settings.node
        )
        recent_calls = connection.execute(
            """SELECT call_key, started_at FROM calls
            WHERE outcome = 'answered' AND group_id = ANY(%s) ORDER BY started_at DESC LIMIT %s""",
            [
                [group.id for group in configuration.all(Group) if group.recording],
                _RECORDED_CALL_COUNT,
            ],
        )
        path, checksum, _ = copy_recording(
            _write_chime_wav(Path(directory, "chime.wav")),
            container.recording_storage.import_directory,
        )
        file_fields = (path, checksum, container.settings.node, True)
        save_recording_links(
            connection,
            [
                RecordingLink(LIVE_PBX_NAME, key, started_at, f"{key}.wav", *file_fields)
                for key, started_at in map(dict.values, recent_calls)
            ],
        )


@dataclass(frozen=True)
class _RingAttempt:
    """The simulated result of ringing one stop of a call's path."""

    endpoint: Phone | Trunk
    ring_seconds: int
    answered: bool
    userfield_suffix: str


class _CallGenerator:
    """Simulates calls along the routes of `configuration`. `random` makes them reproducible."""

    def __init__(self, configuration: Configuration, change: int, random: Random) -> None:
        self._configuration = configuration
        self._change = change
        self._random = random
        self._devices = sorted(configuration.all(Device), key=lambda device: device.number)
        self._agents = sorted(configuration.all(Agent), key=lambda agent: agent.number)
        self._inbound_route = next(configuration.all(InboundRoute))
        # A few barriers and doors make most of the calls.
        self._weights = [random.lognormvariate(0, 1) for _ in self._devices]
        self._sequence_numbers = count(1)

    def generate_rows(self, now: datetime) -> Iterator[CdrCsvRow]:
        zone = ZoneInfo(self._configuration.settings.time_zone)
        last_hour = now.astimezone(UTC).replace(microsecond=0) - timedelta(minutes=70)
        for hours_ago in range(_HISTORY_DAYS * 24, -1, -1):
            hour = last_hour - timedelta(hours=hours_ago)
            local_time = (hour + timedelta(minutes=30)).astimezone(zone)
            mean_call_count = _CALLS_PER_HOUR[local_time.hour] * (
                0.6 if local_time.weekday() > 4 else 1
            )
            for _ in range(round((mean_call_count + 0.3) * self._random.uniform(0.3, 1.5))):
                yield from self._generate_call_rows(
                    hour + timedelta(seconds=self._random.randrange(3600))
                )

    def _choose_parties(self) -> tuple[Caller, str, str, str]:
        """Return a caller, its number, the dialled number and the CDR userfield suffix."""
        sample = self._random.random()
        external_number = f"02555{self._random.randrange(200, 999):04}"
        if sample < 0.08:
            assert self._inbound_route.trunk
            trunk = self._configuration.get(Trunk, self._inbound_route.trunk)
            return trunk, external_number, self._inbound_route.number, ""
        if sample < 0.14:
            agent = self._random.choice(self._agents)
            return agent, agent.number, external_number, f";agent={agent.id.hex}"
        (device,) = self._random.choices(self._devices, self._weights)
        return device, device.number, "0", f";device={device.id.hex};group={device.group.hex}"

    def _generate_call_rows(self, start: datetime) -> Iterator[CdrCsvRow]:
        caller, number, dialled, caller_userfield = self._choose_parties()
        unique_id = f"{start.timestamp():.0f}.{next(self._sequence_numbers)}"
        channel = self._generate_channel_name(caller)
        name = "" if isinstance(caller, Trunk) else caller.name
        for stop in route(self._configuration, caller, dialled, start).list_answering_stops(
            self._configuration
        ):
            attempt = self._generate_attempt(stop)
            talk_seconds = attempt.answered * min(280, 10 + round(self._random.expovariate(1 / 50)))
            answer_time = start + timedelta(seconds=attempt.ring_seconds)
            end_time = answer_time + timedelta(seconds=talk_seconds)
            times = [
                f"{timestamp:%Y-%m-%d %H:%M:%S}" for timestamp in (start, answer_time, end_time)
            ]
            yield [
                *("", number, dialled, "switchbook-call-v1", f'"{name}" <{number}>'),
                *(channel, self._generate_channel_name(attempt.endpoint)),
                *("Queue" if isinstance(stop, Queue) else "Dial", ""),
                *(times[0], times[1] * attempt.answered, times[2]),
                *(attempt.ring_seconds + talk_seconds, talk_seconds),
                *("ANSWERED" if attempt.answered else "NO ANSWER", "DOCUMENTATION", unique_id),
                *(
                    f"change={self._change}{caller_userfield}{attempt.userfield_suffix}",
                    "",
                    unique_id,
                    next(self._sequence_numbers),
                ),
            ]
            if attempt.answered or self._random.random() < 0.6:
                return
            start = end_time

    def _generate_attempt(self, stop: RouteStop) -> _RingAttempt:
        answered = self._random.random() < 0.88
        ring_seconds = (
            2 + round(self._random.expovariate(1 / 7)) if answered else self._random.randint(8, 30)
        )
        if isinstance(stop, ExternalStop):
            return _RingAttempt(stop.trunk, ring_seconds, answered, "")
        answerer = stop
        queue_userfield = ""
        if isinstance(answerer, Queue):
            queue_userfield = f";queue={answerer.id.hex}"
            answerer = self._configuration.get(Agent, self._random.choice(answerer.members))
        endpoint = (
            self._configuration.get(Trunk, answerer.trunk)
            if isinstance(answerer, Partner)
            else answerer
        )
        return _RingAttempt(
            endpoint,
            ring_seconds,
            answered,
            queue_userfield + f";answerer={answerer.id.hex}" * answered,
        )

    def _generate_channel_name(self, endpoint: Phone | Trunk) -> str:
        name = (
            TRUNK_PREFIX + endpoint.id.hex if isinstance(endpoint, Trunk) else endpoint.sip_username
        )
        return f"PJSIP/{name}-{next(self._sequence_numbers):08x}"


def _write_chime_wav(path: Path) -> Path:
    """Write a three-second doorbell chime to `path`, and return `path`."""
    samples = [
        round(9000 * math.exp(-3 * seconds) * math.sin(math.tau * frequency_hz * seconds))
        for frequency_hz in (659, 523, 392)
        for seconds in (index / _SAMPLE_RATE_HZ for index in range(_SAMPLE_RATE_HZ))
    ]
    with wave.open(str(path), "wb") as wav_file:
        wav_file.setparams((1, 2, _SAMPLE_RATE_HZ, 0, "NONE", ""))
        wav_file.writeframes(struct.pack(f"<{len(samples)}h", *samples))
    return path
