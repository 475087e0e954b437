"""The demo's configuration: a fictional call centre in Seoul for car parks, flats and lifts."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from uuid import NAMESPACE_URL, UUID, uuid5

from domain.changes.edits import Command, make_create_command
from domain.model.configuration import Configuration
from domain.model.kinds import (
    SETTINGS_ID,
    Agent,
    Device,
    Group,
    InboundRoute,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Queue,
    Timetable,
    Trunk,
)
from domain.scheduling.public_holidays import make_fill_holidays_command

TIME_ZONE = "Asia/Seoul"
COUNTRY = "KR"

_AGENT_NAMES_BY_QUEUE = {
    "Support": ["Kim Minji", "Lee Junho", "Park Seoyeon", "Choi Hyunwoo"],
    "Parking": ["Jung Haeun", "Kang Doyun", "Yoon Jiwoo"],
    "Lifts": ["Han Sumin", "Oh Taeyang"],
}
_CAR_PARK_DEVICE_NAMES = ["Entry barrier", "Exit barrier", "Pay station", "Help point"]
_APARTMENT_DEVICE_NAMES = ["Lobby", "Side door", "Parcel room", "Help point"]
_LIFT_DEVICE_NAMES = ["Lift car", "Machine room"]
_SITES = [
    # group name, queue name, device names, device count, is recorded, has night cover
    ("North Gate", "Support", _APARTMENT_DEVICE_NAMES, 12, True, False),
    ("South Gate", "Support", _APARTMENT_DEVICE_NAMES, 8, True, False),
    ("Riverside Flats", "Support", _APARTMENT_DEVICE_NAMES, 24, True, True),
    ("한빛 아파트", "Support", ["공동현관", "경비실", "택배 보관함", "비상벨"], 20, False, True),
    ("Station Car Park", "Parking", _CAR_PARK_DEVICE_NAMES, 16, True, True),
    ("Market Car Park", "Parking", _CAR_PARK_DEVICE_NAMES, 12, True, True),
    ("Hospital Car Park", "Parking", _CAR_PARK_DEVICE_NAMES, 20, False, False),
    ("Harbour Tower Lifts", "Lifts", _LIFT_DEVICE_NAMES, 12, True, False),
    ("Library Lifts", "Lifts", _LIFT_DEVICE_NAMES, 4, True, False),
]


def make_demo_id(name: str) -> UUID:
    return uuid5(NAMESPACE_URL, f"switchbook:demo:{name}")


def generate_changes(
    get_configuration: Callable[[], Configuration], now: datetime
) -> Iterator[tuple[str, Iterable[Command]]]:
    """Yield the reason and commands of each change. Commit each before taking the next."""
    yield "Set up the call centre", _build_agent_and_queue_commands()
    yield "Connect the carrier", _build_carrier_commands()
    yield "Night cover contract", _build_night_cover_commands()
    yield "Public holidays", _build_holiday_commands(get_configuration, now)
    for site_index, (
        name,
        queue,
        device_names,
        device_count,
        recording,
        has_night_cover,
    ) in enumerate(_SITES):
        night_fields = (
            {"partner": make_demo_id("NightWatch"), "timetable": make_demo_id("nights")}
            if has_night_cover
            else {}
        )
        group = make_create_command(
            Group,
            make_demo_id(name),
            name=name,
            queue=make_demo_id(queue),
            recording=recording,
            **night_fields,
        )
        devices = (
            make_create_command(
                Device,
                name=f"{device_names[index % len(device_names)]} {index // len(device_names) + 1}",
                number=str(1001 + 100 * site_index + index),
                location=f"B{index // len(device_names) + 1}" if queue == "Parking" else "1F",
                group=make_demo_id(name),
            )
            for index in range(device_count)
        )
        yield f"New site: {name}", [group, *devices]


def _build_agent_and_queue_commands() -> Iterator[Command]:
    names = [name for member_names in _AGENT_NAMES_BY_QUEUE.values() for name in member_names]
    for number, name in enumerate(names, 2001):
        yield make_create_command(
            Agent, make_demo_id(name), name=name, number=str(number), outbound=True
        )
    for number, (queue, member_names) in enumerate(_AGENT_NAMES_BY_QUEUE.items(), 600):
        yield make_create_command(
            Queue,
            make_demo_id(queue),
            name=queue,
            number=str(number),
            members=[make_demo_id(name) for name in member_names],
            max_wait_seconds=30 if queue == "Lifts" else 90,
            overflow=None if queue == "Support" else make_demo_id("Support"),
        )


def _build_carrier_commands() -> Iterator[Command]:
    trunk = make_demo_id("carrier")
    yield make_create_command(
        Trunk, trunk, name="Carrier", host="127.0.0.1", port=5099, caller_id="025550100"
    )
    yield make_create_command(OutboundRule, name="National", pattern="_0X.", trunk=trunk)
    yield make_create_command(OutboundPrefix, name="National", prefix="0", action="allow")
    yield make_create_command(OutboundPrefix, name="International", prefix="00", action="deny")
    yield make_create_command(OutboundPrefix, name="Premium rate", prefix="060", action="deny")
    yield make_create_command(
        InboundRoute,
        name="Main line",
        trunk=trunk,
        number="025550100",
        destination=make_demo_id("Support"),
    )
    yield Command(op="update", kind="settings", id=SETTINGS_ID, fields={"emergency_trunk": trunk})


def _build_night_cover_commands() -> Iterator[Command]:
    yield make_create_command(
        Partner,
        make_demo_id("NightWatch"),
        name="NightWatch",
        number="025550199",
        trunk=make_demo_id("carrier"),
    )
    yield make_create_command(
        Timetable,
        make_demo_id("nights"),
        name="Nights and weekends",
        weekly=[
            {"days": ["mon", "tue", "wed", "thu", "fri"], "start": "18:00", "end": "09:00"},
            {"days": ["sat", "sun"], "start": "00:00", "end": "24:00"},
            {"days": ["mon"], "start": "00:00", "end": "09:00"},
        ],
    )
    last_resort = {"last_resort": make_demo_id("NightWatch")}
    yield Command(op="update", kind="settings", id=SETTINGS_ID, fields=last_resort)


def _build_holiday_commands(
    get_configuration: Callable[[], Configuration], now: datetime
) -> Iterator[Command]:
    yield make_fill_holidays_command(
        get_configuration(), get_configuration().get(Timetable, make_demo_id("nights")), now
    )
