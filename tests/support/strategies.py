"""Hypothesis strategies for complete, valid configurations and for changes to them.

Values come from small pools of numbers, times and dates, so that overlaps and collisions occur.
Hypothesis supplies the seeds; `ConfigurationGenerator` also works with a plain `random.Random`.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from random import Random
from uuid import UUID
from zoneinfo import ZoneInfo

from hypothesis import strategies as st

from domain.changes.decision import decide_commands
from domain.changes.edits import Command
from domain.errors import InvalidInputError, NotFoundError
from domain.model.configuration import KINDS, Configuration
from domain.model.kinds import SETTINGS_ID, Timetable
from domain.model.periods import WEEKDAYS

NOW = datetime(2027, 3, 10, 3, 20, 30, tzinfo=UTC)
"""DST transitions follow: New York on 14 March, London on 28 March, Lord Howe on 4 April."""

TIME_ZONES = [
    "Asia/Seoul",
    "Asia/Seoul",
    "America/New_York",
    "Europe/London",
    "Australia/Lord_Howe",
]
TIMES_OF_DAY = ["00:00", "01:30", "02:30", "09:00", "18:00"]
DATES = ["2027-03-09", "2027-03-10", "2027-03-13", "2027-03-14", "2027-03-15", "2027-03-28"]
INTERNAL_NUMBERS = ["10", "11", "12", "20", "21", "22", "01", "02", "100", "101", "200", "012", "1"]
EMERGENCY_NUMBERS = ["112", "119", "00", "2"]
PUBLIC_NUMBERS = ["025550100", "+8225550101", "10", "112"]
INBOUND_NUMBERS = [*PUBLIC_NUMBERS, "", "", "_X.", "_1X!", "_+82X.", "_02555010[01]"]
CALLER_CONDITIONS = ["01055550199", "+821055550199", "+12125550100", "10", "_010X.", "_+1X.", "_X."]
CALLER_NUMBERS = [
    *("", "10", "01055550199", "+821055550199", "00821055550199", "01055550100"),
    *("+12125550100", "2125550100", "00112125550101", "1+2"),
]
COUNTRIES = ["KR", "KR", "KR", "US", "IT"]
SPELLED_NUMBERS = [
    head + tail
    for head in ("", "0", "+", "+82", "+820", "0082", "00182", "00700", "001", "+1", "011", "+39")
    for tail in ("2", "10", "215550100", "15880000", "2125550100", "12125550100", "8221555")
]
"""Domestic and foreign numbers of `COUNTRIES`, in national and international spellings."""
PREFIXES = ["", "", "0", "0", "00", "01", "1", "2", "02", "021", "12", "0021", "001822", "1212"]
PATTERNS = ["_X.", "_X!", "_0X.", "_0!", "_02X.", "_[12]X", "_NX!", "_Z.", "011", "_X[0-1]X", "_."]
COUNT_RANGE_BY_KIND = {
    "trunk": (1, 3),
    "agent": (1, 3),
    "partner": (1, 2),
    "queue": (1, 3),
    "timetable": (1, 2),
    "group": (1, 2),
    "device": (1, 5),
    "inbound_route": (0, 4),
    "outbound_prefix": (0, 4),
    "outbound_rule": (0, 3),
}


class ConfigurationGenerator:
    def __init__(self, random):
        self.random = random

    def generate_configuration(self):
        configuration = self._try_decide(
            Configuration(), [self._generate_create(Configuration(), "settings")]
        ).after
        for kind, (min_count, max_count) in COUNT_RANGE_BY_KIND.items():
            target_count = self.random.randint(min_count, max_count)
            while len(configuration.tables[kind]) < target_count:
                if decision := self._try_decide(
                    configuration, [self._generate_create(configuration, kind)]
                ):
                    configuration = decision.after
        while not (
            decision := self._try_decide(
                configuration,
                [self._generate_update(configuration, configuration.settings, all_fields=True)],
            )
        ):
            pass
        return decision.after

    def generate_decision(self, before):
        """Return a decision with edits, from one to three random actions on `before`."""
        while True:
            commands = [
                command
                for _ in range(self._choose_one(1, 1, 1, 2, 3))
                for command in self._generate_commands(before)
            ]
            if (decision := self._try_decide(before, commands)) and decision.edits:
                return decision

    def _try_decide(self, configuration, commands):
        with suppress(InvalidInputError, NotFoundError):
            return decide_commands(configuration, commands)

    def _generate_commands(self, configuration):
        kind = self._choose_one(
            *COUNT_RANGE_BY_KIND, "settings", "group", "group", "device", "agent", "timetable"
        )
        existing = self._list_entities(configuration, kind)
        action = self._choose_one(*["update"] * 6, "create", "create", "delete", "swap")
        if action == "create" or not existing:
            return [self._generate_create(configuration, kind)]
        entity = self._choose_one(*existing)
        if action == "delete":
            return [Command(op="delete", kind=kind, id=entity.id)]
        if action == "swap" and kind in ("device", "agent", "queue"):
            other = self._choose_one(
                *self._list_entities(configuration, "device", "agent", "queue")
            )
            return [
                Command(
                    op="update", kind=target.kind, id=target.id, fields={"number": source.number}
                )
                for target, source in ((entity, other), (other, entity))
            ]
        return [self._generate_update(configuration, entity)]

    def _generate_create(self, configuration, kind):
        id = SETTINGS_ID if kind == "settings" else UUID(int=self.random.getrandbits(128))
        name_fields = {} if kind == "settings" else {"name": f"{kind[0].upper()}{id.hex[:4]}"}
        if kind in ("device", "agent"):
            name_fields["sip_username"] = f"u{id.hex[:8]}"
        return Command(
            op="create",
            kind=kind,
            id=id,
            fields=name_fields | self._generate_fields(configuration, kind),
        )

    def _generate_update(self, configuration, entity, all_fields=False):
        fields = self._generate_fields(configuration, entity.kind)
        names = (
            fields if all_fields else self.random.choices(list(fields), k=self._choose_one(1, 1, 2))
        )
        chosen_fields = {name: fields[name] for name in names}
        return Command(op="update", kind=entity.kind, id=entity.id, fields=chosen_fields)

    def _generate_fields(self, configuration, kind):
        choose_one, choose_subset = self._choose_one, self._choose_subset

        def choose_reference(*kinds, none_probability=0):
            ids = [entity.id for entity in self._list_entities(configuration, *kinds)]
            return choose_one(*ids) if ids and self.random.random() >= none_probability else None

        def choose_trunks():
            return choose_subset(
                [trunk.id for trunk in self._list_entities(configuration, "trunk")], 2
            )

        def choose_destination():
            return choose_reference("queue", "agent", "partner", none_probability=0.6)

        number, is_enabled, random_flag = (
            choose_one(*INTERNAL_NUMBERS),
            choose_one(*[True] * 4, False),
            choose_one(True, False),
        )
        match kind:
            case "settings":
                return {
                    "time_zone": choose_one(*TIME_ZONES),
                    "country": choose_one(*COUNTRIES),
                    "emergency_numbers": choose_subset(EMERGENCY_NUMBERS, 2),
                    "emergency_trunk": choose_reference("trunk", none_probability=0.4),
                    "emergency_fallback_trunks": choose_trunks(),
                    "last_resort": choose_destination(),
                }
            case "trunk":
                return {
                    "host": "127.0.0.1",
                    "port": self.random.randint(20_000, 20_100),
                    "number_format": choose_one("as_dialled", "as_dialled", "e164", "national"),
                    "enabled": is_enabled,
                    "caller_id": choose_one("", "025550000"),
                }
            case "agent":
                return {
                    "number": number,
                    "enabled": is_enabled,
                    "outbound": choose_one(True, True, False),
                }
            case "partner":
                return {
                    "number": choose_one("0215550100", "+82215550100", "0315550100", "15880000"),
                    "fallback_trunks": choose_trunks(),
                    "trunk": choose_reference("trunk"),
                }
            case "queue":
                members = choose_subset(
                    [agent.id for agent in self._list_entities(configuration, "agent")], 2
                )
                return {"number": number, "members": members, "overflow": choose_destination()}
            case "timetable":
                return {
                    "time_zone": choose_one(*TIME_ZONES),
                    "weekly": [
                        self._generate_weekly_hours() for _ in range(choose_one(0, 1, 1, 2))
                    ],
                    "dated": [
                        self._generate_period() | {"active": choose_one(True, False)}
                        for _ in range(choose_one(0, 1, 2))
                    ],
                }
            case "group":
                return {
                    "queue": choose_reference("queue"),
                    "recording": choose_one(True, False),
                    "partner": choose_reference("partner", none_probability=0.2),
                    "timetable": choose_reference("timetable", none_probability=0.2),
                    "overrides": [
                        self._generate_period()
                        | {"partner": choose_reference("partner", none_probability=0.4)}
                        for _ in range(choose_one(0, 0, 1, 2))
                    ],
                    "device_calls": random_flag,
                    "caller_id": choose_one("", "025550001", "+8225550002"),
                }
            case "device":
                return {
                    "number": number,
                    "group": choose_reference("group"),
                    "enabled": is_enabled,
                    "caller_id": choose_one("", "", "025550003"),
                }
            case "inbound_route":
                return {
                    "trunk": choose_reference("trunk", none_probability=0.4),
                    "number": choose_one(*INBOUND_NUMBERS),
                    "caller": choose_one("", choose_one(*CALLER_CONDITIONS)),
                    "destination": choose_reference(
                        "queue", "agent", "device", none_probability=0.2
                    ),
                    "recording": random_flag,
                }
            case "outbound_prefix":
                return {
                    "prefix": choose_one(*PREFIXES),
                    "action": choose_one("allow", "allow", "deny"),
                }
        return {
            "pattern": choose_one(*PATTERNS),
            "trunk": choose_reference("trunk"),
            "fallback_trunks": choose_trunks(),
            "priority": choose_one(1, 2, 2),
            "enabled": is_enabled,
            "strip": choose_one(0, 0, 1, 2),
            "prepend": choose_one("", "", "0", "02", "+1"),
        }

    def _generate_weekly_hours(self):
        start, end = self.random.sample(TIMES_OF_DAY, 2)
        days = self._choose_one(WEEKDAYS[:5], WEEKDAYS[5:], WEEKDAYS, ["sun"], ["mon", "wed"])
        return {"days": days, "start": start, "end": self._choose_one(end, end, end, "24:00")}

    def _generate_period(self):
        timestamps = [f"{day}T{time_of_day}" for day in DATES for time_of_day in TIMES_OF_DAY]
        start, end = sorted(self.random.sample(timestamps, 2))
        return {"start": start + self._choose_one("", "", ":30"), "end": end}

    def _list_entities(self, configuration, *kinds):
        return sorted(
            (entity for kind in kinds for entity in configuration.all(KINDS[kind])),
            key=lambda entity: entity.id,
        )

    def _choose_one(self, *choices):
        return self.random.choice(choices)

    def _choose_subset(self, choices, max_count):
        return self.random.sample(
            choices, min(len(choices), self._choose_one(0, *range(1, max_count + 1), 1))
        )


_generators = st.integers(0, 2**64).map(lambda seed: ConfigurationGenerator(Random(seed)))
configurations = _generators.map(ConfigurationGenerator.generate_configuration)
decisions = _generators.map(
    lambda generator: generator.generate_decision(generator.generate_configuration())
)


def list_transition_times(*configurations):
    """Return every period boundary and possible DST transition in the five weeks from `NOW`."""
    transitions = {NOW}
    for configuration in configurations:
        for group in configuration.all(KINDS["group"]):
            transitions.update(
                boundary
                for override in group.overrides
                for boundary in (override.start, override.end)
            )
        for timetable in configuration.all(Timetable):
            zone = ZoneInfo(timetable.time_zone)
            transitions.update(
                boundary
                for period in timetable.dated
                for boundary in period.get_utc_bounds(timetable.time_zone)
            )
            times_of_day = {"01:00", "02:00"}
            times_of_day.update(
                bound for hours in timetable.weekly for bound in (hours.start, hours.end)
            )
            for day_offset in range(35 if timetable.weekly else 0):
                for time_of_day in times_of_day:
                    day = (NOW + timedelta(day_offset)).date()
                    local_text = f"{day}T{time_of_day.replace('24:', '00:')}"
                    local_time = datetime.fromisoformat(local_text).replace(tzinfo=zone)
                    transitions.update(
                        local_time.replace(fold=fold).astimezone(UTC) for fold in (0, 1)
                    )
    return sorted(boundary.astimezone(UTC) for boundary in transitions if boundary >= NOW)
