import re
from datetime import datetime, timedelta
from uuid import UUID

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from application.files import yaml_text
from application.files.config_export import render_configuration_file
from application.files.config_import import build_configuration_commands
from application.files.reference_index import ReferenceIndex
from application.files.service import Upload
from domain.changes.decision import decide_commands
from domain.changes.edits import make_create_command
from domain.errors import InvalidInputError, LimitExceededError
from domain.model import kinds
from domain.model.configuration import Configuration
from domain.model.kinds import PBX_KINDS, SETTINGS_ID

HANDWRITTEN_YAML = """\
settings: {time_zone: Europe/Oslo, country: NO}
trunks:
- {name: Carrier, host: 127.0.0.1, username: 007, register: yes}
partners:
- {name: Night, number: 0221, trunk: carrier}
timetables:
- name: Evenings
  weekly: [{days: [mon, tue], start: 18:00, end: 09:00}]
  dated: [{name: May Day, start: 2027-05-01}]
groups:
- name: North
  queue: 600
  overrides: [{start: 2027-03-01T18:00, end: 2027-03-02T09:00, partner: Night}]
devices:
- {name: no, number: 0101, group: North}
"""


def export_yaml(harness):
    return harness.container.files.export_configuration(harness.actor).decode()


def draft_import(harness, text):
    return harness.container.files.draft_configuration_import(harness.actor, Upload(text.encode()))


def summarize_edits(plan):
    return [
        (edit.op, edit.name, edit.after if edit.op == "update" else None) for edit in plan.edits
    ]


def test_export_is_readable_and_excludes_secrets_and_accounts(read_only_harness):
    text = export_yaml(read_only_harness)

    assert yaml.safe_load(text)["devices"] == [
        {"name": "Gate", "number": "1001", "sip_username": "1001", "enabled": True}
        | {"group": "North", "location": "B1", "id": str(read_only_harness.gate.id)}
    ]
    assert "  members: [Kim]\n" in text
    reference = read_only_harness.gate.credential
    for private_value in (
        read_only_harness.store.secret_store.get_secret(reference),
        str(reference),
        "admin",
    ):
        assert private_value not in text
    assert draft_import(read_only_harness, text).proposal.commands == ()


def test_rename_preserves_entity_and_references(read_only_harness):
    renamed_yaml = export_yaml(read_only_harness).replace("name: North", "name: South")
    expected = [("update", "South", {"name": "South"})]

    assert summarize_edits(draft_import(read_only_harness, renamed_yaml)) == expected
    assert (
        summarize_edits(
            draft_import(read_only_harness, renamed_yaml.replace("group: North", "group: South"))
        )
        == expected
    )


def test_entry_without_id_matches_by_number_or_name(read_only_harness):
    text = "".join(
        line for line in export_yaml(read_only_harness).splitlines(True) if " id: " not in line
    )

    plan = draft_import(read_only_harness, text.replace("name: Gate", "name: Door"))

    assert summarize_edits(plan) == [("update", "Door", {"name": "Door"})]


def test_omitted_field_resets_to_default_except_sip_username(read_only_harness):
    plan = draft_import(read_only_harness, "devices:\n- {name: Gate, number: 1002, group: North}")

    assert summarize_edits(plan) == [("update", "Gate", {"number": "1002", "location": ""})]
    assert "The file has no groups, so they are left alone." in map(str, plan.proposal.warnings)


@pytest.mark.parametrize("extra_yaml", ["", ", country: , time_zone: ", ", country: KR"])
def test_omitted_settings_preserve_time_zone_and_emergency_numbers(read_only_harness, extra_yaml):
    plan = draft_import(read_only_harness, f"settings: {{last_resort: Kim{extra_yaml}}}")

    assert summarize_edits(plan) == [
        ("update", "settings", {"last_resort": str(read_only_harness.kim.id)})
    ]


def test_explicit_emergency_numbers_survive_country_change(read_only_harness):
    numbers = ", ".join(read_only_harness.settings.emergency_numbers)

    plan = draft_import(
        read_only_harness, f"settings: {{country: NO, emergency_numbers: [{numbers}]}}"
    )

    assert summarize_edits(plan) == [("update", "settings", {"country": "NO"})]


def test_handwritten_yaml_scalars_are_not_coerced(harness):
    gate = harness.gate

    change = harness.apply_plan(draft_import(harness, HANDWRITTEN_YAML))

    configuration = harness.configuration
    resolve_identifier = configuration.resolve_identifier
    assert change.source.kind == "import" and gate.id in configuration.deleted
    assert (configuration.settings.country, "113" in configuration.settings.emergency_numbers) == (
        "NO",
        True,
    )
    assert configuration.find_by_unique_key("number", "0101").name == "no"
    assert resolve_identifier(["trunk"], "Carrier").username == "007"
    evenings = resolve_identifier(["timetable"], "Evenings")
    assert (evenings.weekly[0].start, evenings.time_zone) == ("18:00", "Europe/Oslo")
    (override,) = harness.north.overrides
    assert override.start.isoformat() == "2027-03-01T18:00:00+01:00"
    assert override.partner == resolve_identifier(["partner"], "Night").id
    assert draft_import(harness, HANDWRITTEN_YAML).proposal.commands == ()


def test_each_invalid_entry_is_reported_by_line(read_only_harness):
    id = read_only_harness.gate.id
    text = f"""devices:
- {{name: Gate, number: 1001, group: North, id: {id}}}
- {{name: Copy, number: 1002, group: North, id: {id}}}
- {{name: A, number: 1003, group: Nowhere}}
- {{name: B, number: 1004, group: North, credential: {id}}}
- {{name: [C], number: 2001, group: North}}
- {{name: D, number: 600, group: North, id: 7}}
agents: []
"""

    with pytest.raises(InvalidInputError) as exc_info:
        draft_import(read_only_harness, text)

    assert [
        (field_error.index, field_error.field) for field_error in exc_info.value.field_errors
    ] == [
        (0, None),
        (3, "id"),
        (4, "group"),
        (5, "credential"),
        (6, "name"),
        (7, "id"),
        (7, "number"),
    ]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "one or more of these sections"),
        ("accounts: []", "one or more of these sections"),
        ("devices: Gate", "Write devices as"),
        ("settings:", "Write settings as"),
        ("a: &a [x, x]\nb: &b [*a, *a]", "Line 2: Write the value out"),
        ("devices: []\ndevices: []", "Line 2: Give each field once"),
        ("devices: " + "[" * 20 + "]" * 20, "nested too deeply"),
        ("devices: " + "[" * 100_000, "nest"),
        ("devices: !!python/object:dict {}", "starts with !"),
        ("devices:\n- name: a: b", "Line 2: This is not valid YAML"),
        ("devices: []\n---\nagents: []", "several documents"),
        ("devices: \x01", "control characters"),
        ("devices:\n\t- name: a", "Line 2: YAML needs ordinary spaces"),
        ("settings:\n  country:\xa0KR\n  time_zone: UTC", "YAML needs ordinary spaces"),
        ("agents: [{name: Kim, number: 2001, memo: Level 1, east}]", "east: There is no such"),
        ("agents: [{name: Kim, number: 2001, enabled:no}]", "There is no such field"),
    ],
    ids=range(16),
)
def test_malformed_file_is_rejected_with_reason(read_only_harness, text, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        draft_import(read_only_harness, text)


def test_long_section_dumps_as_one_list():
    items = [{"number": f"0{index}"} for index in range(250)]

    assert yaml.safe_load(yaml_text.dump_yaml_list("devices", iter(items))) == {"devices": items}


def test_file_exceeding_value_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(yaml_text, "MAX_VALUES", 100)

    with pytest.raises(LimitExceededError):
        yaml_text.load_yaml("- a\n" * 200)


AMBIGUOUS_YAML_SCALARS = [
    "NO",
    "no",
    "~",
    "null",
    "0101",
    "0109",
    "18:00",
    "1e3",
    "*a",
    "a #b",
    "a: b",
    "[",
    "정문😀",
]
NAMES = st.sampled_from([*AMBIGUOUS_YAML_SCALARS, "<<", "=", "2027-01-01", "!x", "1", "'"])
MEMOS = NAMES | st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters="\n\t"))
FIRST_DAY = datetime(2027, 3, 13)
UUID_PATTERN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@st.composite
def generate_configuration(draw):
    """Generate every kind, from a name pool small enough to collide with names and numbers."""
    numbers = iter(draw(st.permutations(["1", "01", "0101", "0109", *map(str, range(20, 26))])))
    ids = iter(draw(st.permutations([UUID(int=index) for index in range(1, 23)])))
    commands = []

    def create_entities(model, min_count, make_fields):
        created_ids = []
        for _ in range(draw(st.integers(min_count, 2))):
            commands.append(
                make_create_command(
                    model, next(ids), name=draw(NAMES), memo=draw(MEMOS), **make_fields()
                )
            )
            created_ids.append(commands[-1].id)
        return created_ids

    def draw_choice(*choices):
        return draw(st.sampled_from(choices))

    def draw_period():
        start = FIRST_DAY + timedelta(hours=draw(st.integers(0, 48)))
        return {"start": start, "end": start + timedelta(hours=3)}

    def draw_phone_fields():
        return {"number": next(numbers), "enabled": draw_choice(True, False)}

    ports, prefixes = iter([5060, 5061]), iter(["", "00"])
    trunks = create_entities(kinds.Trunk, 1, lambda: {"host": "127.0.0.1", "port": next(ports)})
    partners = create_entities(
        kinds.Partner, 0, lambda: {"number": "0101", "trunk": draw_choice(*trunks)}
    )
    agents = create_entities(kinds.Agent, 0, draw_phone_fields)
    weekly = {"days": ["mon"], "start": "18:00", "end": "24:00"}
    timetables = create_entities(
        kinds.Timetable, 0, lambda: {"weekly": [weekly], "dated": [draw_period()]}
    )
    queues = create_entities(
        kinds.Queue,
        1,
        lambda: {
            "number": next(numbers),
            "members": draw(st.permutations(agents)),
            "overflow": draw_choice(None, *agents, *partners),
        },
    )
    groups = create_entities(
        kinds.Group,
        1,
        lambda: {
            "queue": draw_choice(*queues),
            "timetable": draw_choice(None, *timetables),
            "overrides": [draw_period() | {"partner": draw_choice(None, *partners)}],
        },
    )
    devices = create_entities(
        kinds.Device, 0, lambda: draw_phone_fields() | {"group": draw_choice(*groups)}
    )
    create_entities(
        kinds.InboundRoute,
        0,
        lambda: {
            "trunk": draw_choice(*trunks),
            "number": f"+{len(commands)}",
            "destination": draw_choice(*queues, *agents, *devices),
        },
    )
    create_entities(
        kinds.OutboundRule,
        0,
        lambda: {"pattern": "_0X.", "trunk": draw_choice(*trunks), "prepend": "0"},
    )
    create_entities(kinds.OutboundPrefix, 0, lambda: {"prefix": next(prefixes), "action": "allow"})
    settings_command = make_create_command(
        kinds.Settings,
        SETTINGS_ID,
        time_zone=draw_choice("America/New_York", "Asia/Seoul"),
        country=draw_choice("NO", "KR"),
        emergency_numbers=draw_choice([], ["112"]),
        last_resort=draw_choice(None, *queues, *partners),
    )
    return decide_commands(Configuration(), [settings_command, *commands]).after


def build_import_commands(text, configuration):
    batch = build_configuration_commands(yaml_text.load_yaml(text), configuration, ReferenceIndex())
    assert batch.field_errors == []
    return batch.commands


def dump_without_ids(configuration):
    """Dump the entities with each id replaced by its entity's name, since ids are per store."""
    return sorted(
        UUID_PATTERN.sub(
            lambda match: configuration.objects[UUID(match[0])].name,
            f"{kind} {entity.dump_fields()}",
        )
        for kind in PBX_KINDS
        for entity in configuration.tables[kind].values()
    )


@settings(max_examples=40)
@given(generate_configuration())
def test_export_round_trips_into_original_and_empty_store(original):
    text = render_configuration_file(original)
    empty_configuration = decide_commands(
        Configuration(), [make_create_command(kinds.Settings, SETTINGS_ID)]
    ).after

    imported = decide_commands(
        empty_configuration, build_import_commands(text, empty_configuration)
    ).after

    assert build_import_commands(text, original) == []
    assert render_configuration_file(imported) == text
    assert {id: entity.dump_fields() for id, entity in imported.objects.items()} == {
        id: entity.dump_fields() for id, entity in original.objects.items()
    }


@settings(max_examples=30)
@given(generate_configuration(), generate_configuration())
def test_import_converges_any_configuration_to_file(expected, initial):
    text = render_configuration_file(expected)

    imported = decide_commands(initial, build_import_commands(text, initial)).after

    assert dump_without_ids(imported) == dump_without_ids(expected)
    assert build_import_commands(text, imported) == []


def test_null_and_derived_trunk_ports_survive_another_import(harness):
    text = """\
trunks:
- {name: Srv, host: localhost, port: null}
- {name: Secure, host: localhost, transport: tls}
- {name: Plain, host: localhost}
"""

    harness.apply_plan(draft_import(harness, text))

    ports = {trunk.name: trunk.port for trunk in harness.configuration.all(kinds.Trunk)}
    assert ports == {"Srv": None, "Secure": 5061, "Plain": 5060}
    assert draft_import(harness, text).edits == ()
    assert draft_import(harness, export_yaml(harness)).edits == ()
