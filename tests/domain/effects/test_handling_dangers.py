"""Changes that keep a call's path, and which of them are dangers."""

import pytest

from domain.changes.decision import decide_commands
from domain.effects import compute_effects
from domain.effects.handling_dangers import HANDLING_RULES
from domain.errors import InvalidInputError
from domain.findings import check_configuration
from domain.model.kinds import PBX_KINDS, Group, Trunk
from tests.support.domain_harness import NOW, make_id, make_named_create_command

DESCRIPTIVE_FIELDS = {
    "id",
    "revision",
    "name",
    "memo",
    "location",
    "approval_min_risk",
    "expected_countries",
}
ROUTING_FIELDS = {
    "device": "number enabled group",
    "group": "queue recording partner timetable overrides device_calls",
    "agent": "number enabled outbound",
    "queue": "number members overflow",
    "partner": "number trunk fallback_trunks",
    "timetable": "time_zone weekly dated",
    "trunk": "number_format enabled",
    "inbound_route": "trunk number caller destination recording",
    "outbound_rule": "pattern trunk priority enabled strip prepend fallback_trunks",
    "outbound_prefix": "prefix action",
    "settings": "time_zone country emergency_numbers emergency_trunk last_resort "
    "emergency_fallback_trunks",
}


@pytest.mark.parametrize("kind", [kind for kind in PBX_KINDS if kind != "route_assertion"])
def test_every_field_is_classified(kind):
    """Every field must be in `HANDLING_RULES`, `ROUTING_FIELDS` or `DESCRIPTIVE_FIELDS`."""
    fields = {field.alias or name for name, field in PBX_KINDS[kind].model_fields.items()}
    classified = [*ROUTING_FIELDS.get(kind, "").split(), *HANDLING_RULES.get(kind, ())]

    assert sorted(fields - DESCRIPTIVE_FIELDS) == sorted(classified)


@pytest.mark.parametrize(
    ("name", "field", "old_value", "new_value", "expected"),
    [
        ("Gate", "sip_username", "1001", "gate", "SIP login"),
        ("Kim", "sip_username", "2001", "kim", "SIP login"),
        ("North", "codecs", ["ulaw", "alaw"], ["g729"], "removed codec"),
        ("North", "codecs", ["ulaw", "alaw"], ["ulaw"], "removed codec"),
        ("North", "codecs", ["ulaw"], ["ulaw", "opus"], "transcode"),
        ("North", "codecs", ["ulaw", "g729"], ["g729", "ulaw"], "transcode"),
        ("North", "codecs", ["g729", "ulaw"], ["ulaw", "g729"], None),
        ("North", "codecs", ["ulaw", "h264"], ["gsm", "ulaw"], None),
        ("North", "allowed_networks", [], ["127.0.1.0/24"], "outside the allowed networks"),
        ("North", "allowed_networks", ["127.0.1.0/24"], [], None),
        ("Kim", "allowed_networks", ["127.0.1.7", "::1"], ["127.0.1.0/24"], "allowed networks"),
        ("Kim", "allowed_networks", ["127.0.1.7"], ["::1", "127.0.1.0/24"], None),
        ("Kim", "max_outside_calls", 3, 1, None),
        ("North", "dtmf_mode", "auto", "info", None),
        ("North", "caller_id", "", "025550101", "new caller ID"),
        ("Gate", "caller_id", "025550101", "", "new caller ID"),
        ("Main", "forward_caller_id", False, True, "other people's numbers"),
        ("Main", "forward_caller_id", True, False, None),
        ("settings", "emergency_callback_minutes", 60, 0, "less time"),
        ("Support", "strategy", "ringall", "linear", None),
        ("Support", "wrapup_seconds", 0, 60, None),
        ("Support", "ring_seconds", 15, 4, "too short"),
        ("Support", "ring_seconds", 15, 5, None),
        ("Support", "ring_seconds", 1, 2, None),
        ("Support", "max_wait_seconds", 120, 1, "too short"),
        ("NightWatch", "ring_seconds", 25, 9, "too short"),
        ("NightWatch", "ring_seconds", 25, 10, None),
        ("NightWatch", "confirm", False, True, "press 1"),
        ("NightWatch", "confirm", True, False, None),
        ("Main", "host", "127.0.0.1", "localhost", "carrier accepts"),
        ("Main", "port", 5060, 5070, "carrier accepts"),
        ("Main", "username", "acme", "other", "carrier accepts"),
        ("Main", "register", True, False, "carrier accepts"),
        ("Main", "caller_id", "", "025550100", "carrier accepts"),
        ("Main", "port", 5060, None, "carrier accepts"),
        ("Main", "transport", "udp", "tls", "carrier accepts"),
        ("Main", "source_addresses", ["127.0.1.0/24"], ["127.0.1.7"], "removed source"),
        ("Main", "source_addresses", ["127.0.1.7"], ["127.0.1.0/24"], None),
        ("Main", "dtmf_mode", "auto", "info", "DTMF"),
        ("Main", "codecs", ["ulaw"], ["alaw"], "removed codec"),
        ("Main", "max_calls", 0, 30, "lower limit"),
        ("Main", "max_calls", 30, 2, "lower limit"),
        ("Main", "max_calls", 30, 0, None),
    ],
)
def test_change_that_can_stop_calls_is_dangerous(
    domain_harness, name, field, old_value, new_value, expected
):
    domain_harness.assign_night_partner()
    domain_harness.update_entity("Main", username="acme")
    domain_harness.update_entity(name, **{field: old_value})
    command = domain_harness.make_update_command(name, **{field: new_value})

    (effect,) = domain_harness.compute_effects(command)

    assert expected in str(effect.danger) if expected else effect.danger is None
    assert domain_harness.compute_risk(command) == (3 if expected or name == "Main" else 2)


@pytest.mark.parametrize("name", ["Gate", "Kim", "Main"])
def test_new_password_is_dangerous(domain_harness, name):
    internal_fields = {make_id(name): {"credential": make_id("password")}}

    (effect,) = compute_effects(
        decide_commands(
            domain_harness.configuration,
            [domain_harness.make_update_command(name)],
            internal_fields,
        ),
        NOW,
    )

    assert effect.danger


def test_moving_device_to_group_without_its_codec_is_dangerous(domain_harness):
    domain_harness.create_entity(Group, "South", queue="Support", codecs=["gsm"])

    assert (
        domain_harness.compute_risk(domain_harness.make_update_command("Gate", group="South")) == 3
    )
    assert (
        domain_harness.compute_risk(domain_harness.make_update_command("South", codecs=["ulaw"]))
        == 2
    )


def test_handling_danger_precedes_harmless_effects(domain_harness):
    effects = domain_harness.compute_effects(
        domain_harness.make_update_command("North", recording=True),
        domain_harness.make_update_command("Kim", sip_username="kim"),
    )

    assert [bool(effect.danger) for effect in effects[:2]] == [True, False]


def test_audio_codec_is_required(domain_harness):
    for command in (
        domain_harness.make_update_command("North", codecs=["h264"]),
        domain_harness.make_update_command("Main", codecs=["h264"]),
        make_named_create_command(Group, "South", queue="Support", codecs=["h264"]),
        make_named_create_command(Trunk, "Third", host="localhost", codecs=["h264"]),
    ):
        with pytest.raises(InvalidInputError, match="codecs: Calls need an audio codec"):
            domain_harness.decide_commands(command)


@pytest.mark.parametrize("name", ["North", "Main"])
def test_stored_video_only_codecs_load_and_produce_finding(domain_harness, name):
    entity = domain_harness[name]
    stored = entity.from_stored(
        entity.dump_fields() | {"codecs": ["h264"]}, id=entity.id, revision=2
    )
    domain_harness.configuration = domain_harness.configuration.with_entities([stored])

    domain_harness.update_entity(name, memo="An unrelated edit")

    findings = [
        finding
        for finding in check_configuration(domain_harness.configuration, NOW)
        if finding.code == "no_audio_codec"
    ]
    assert [(finding.severity, finding.subject.id) for finding in findings] == [
        ("error", entity.id)
    ]
