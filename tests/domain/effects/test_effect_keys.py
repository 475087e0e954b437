"""A plan applies only while the keys of its effects equal those at drafting time."""

import pytest

from domain.model.kinds import Agent, Device, Group, OutboundPrefix, Queue
from tests.support.domain_harness import WEEKNIGHT_HOURS, make_named_create_command

PLANS = {
    "hand over": lambda harness: harness.make_update_command(
        "North", partner="NightWatch", timetable="Nights"
    ),
    "record": lambda harness: harness.make_update_command("North", recording=True),
    "peers": lambda harness: harness.make_update_command("North", device_calls=True),
    "overflow": lambda harness: harness.make_update_command("Support", overflow="NightWatch"),
    "member": lambda harness: harness.make_update_command("Support", members=["Kim"]),
    "device": lambda harness: make_named_create_command(
        Device, "Door", number="1003", group="North"
    ),
    "rule": lambda harness: harness.make_update_command("National", enabled=False),
}


def compute_effect_keys(domain_harness, plan):
    return {effect.key for effect in domain_harness.compute_effects(PLANS[plan](domain_harness))}


@pytest.mark.parametrize("plan", PLANS)
def test_keys_ignore_counts_names_and_unrelated_entities(domain_harness, plan):
    original_keys = compute_effect_keys(domain_harness, plan)

    domain_harness.commit_commands(
        *(
            domain_harness.make_update_command(name, name="X")
            for name in ("Kim", "Lee", "Nights", "Main", "Gate")
        )
    )
    domain_harness.commit_commands(
        make_named_create_command(Device, "First", number="1000", group="North"),
        make_named_create_command(Device, "Off", number="1009", group="North", enabled=False),
        make_named_create_command(Agent, "Park", number="2000", outbound=True),
        make_named_create_command(Agent, "Away", number="2009", enabled=False),
        make_named_create_command(Queue, "Sales", number="700", members=["Park"]),
        make_named_create_command(Group, "South", queue="Sales"),
        make_named_create_command(Device, "Far", number="3000", group="South"),
        make_named_create_command(OutboundPrefix, "Sevens", prefix="7", action="deny"),
    )

    assert original_keys and compute_effect_keys(domain_harness, plan) == original_keys


@pytest.mark.parametrize(
    ("plan", "make_concurrent_command"),
    [
        (
            "hand over",
            lambda harness: harness.make_update_command(
                "Nights", weekly=[WEEKNIGHT_HOURS | {"end": "08:59"}]
            ),
        ),
        (
            "hand over",
            lambda harness: harness.make_update_command("Nights", dated=[{"start": "2029-05-05"}]),
        ),
        (
            "hand over",
            lambda harness: harness.make_update_command("Nights", time_zone="Europe/Paris"),
        ),
        (
            "hand over",
            lambda harness: harness.make_update_command("NightWatch", number="0315550100"),
        ),
        ("hand over", lambda harness: harness.make_update_command("NightWatch", trunk="Spare")),
        ("member", lambda harness: harness.make_update_command("Kim", enabled=False)),
        ("device", lambda harness: harness.make_update_command("North", recording=True)),
        (
            "device",
            lambda harness: harness.make_update_command(
                "North", partner="NightWatch", timetable="Nights"
            ),
        ),
        (
            "rule",
            lambda harness: make_named_create_command(
                OutboundPrefix, "Premium", prefix="060", action="deny"
            ),
        ),
    ],
)
def test_keys_change_when_route_change_differs(domain_harness, plan, make_concurrent_command):
    original_keys = compute_effect_keys(domain_harness, plan)

    domain_harness.commit_commands(make_concurrent_command(domain_harness))

    assert compute_effect_keys(domain_harness, plan) != original_keys


def test_keys_change_when_another_group_is_affected(domain_harness):
    original_keys = compute_effect_keys(domain_harness, "overflow")

    domain_harness.create_entity(Group, "South", queue="Support")
    domain_harness.create_entity(Device, "Far", number="3000", group="South")

    assert compute_effect_keys(domain_harness, "overflow") != original_keys


PINNED_PLANS = PLANS | {
    "emergency": lambda harness: harness.make_update_command("settings", emergency_trunk=None),
    "unanswered": lambda harness: harness.make_update_command("Support", members=[]),
    "outside": lambda harness: harness.make_update_command("Lee", outbound=True),
    "delete": lambda harness: harness.make_delete_command("Gate"),
    "trunk": lambda harness: harness.make_update_command("Main", port=5070),
}
# Computed by bf4877f. Never change a value: waiting plans hold these keys.
RELEASED_KEYS = {
    "hand over": ["bfb0056932e1e17a92694cdd"],
    "record": ["3635b822c4890b73e5034f98", "8976caca723982078af9126b"],
    "peers": ["4153944e76e83f3a8874665b"],
    "overflow": ["851babf59b6cecaa059ac85a", "caa81ed4986030a962683425"],
    "member": ["983fd6dbc92e3c6575a878fd"],
    "device": ["0bb882eb91f29ce8ffb270c9", "adebcb638a850ed2d6b36b2b"],
    "rule": ["5f07a825f695cdc674e84b3e"],
    "emergency": ["bf35a71a66e82449f86ddf95", "eb741bfe5d33d8e4dd98fde3"],
    "unanswered": [
        "5eded5a16c7cd9e1bf1106b3",
        "63f368705b94750597f894a1",
        "968e40f001cfba35fb042f3e",
        "da6e47b876a768b9aa6747a0",
    ],
    "outside": ["6878713a00bfd1c76cebd5e2"],
    "delete": ["45ee2cb5015e5b549ae61a64", "804e601d4d6e792fc0f3d01c"],
    "trunk": ["feb25a0fa2fd2c54cb7124ef"],
}


@pytest.mark.parametrize("plan", PINNED_PLANS)
def test_keys_match_first_release(domain_harness, plan):
    effects = domain_harness.compute_effects(PINNED_PLANS[plan](domain_harness))

    assert sorted(effect.key for effect in effects) == RELEASED_KEYS[plan]
