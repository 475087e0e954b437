"""Fuzzed tool calls for every role and every value of `ai_max_risk`."""

import random
from collections import Counter
from contextlib import ExitStack
from uuid import uuid4

from api.container import open_container
from assistant.prompts import PROMPT_VERSION
from assistant.tools.registry import TOOLS, get_tool_declarations
from assistant.tools.serialization import EXPOSED_KINDS
from domain.access.permissions import ROLE_PERMISSIONS
from domain.changes.edits import make_create_command, make_update_command
from domain.model.kinds import Device, Group, InboundRoute, Partner, Timetable, Trunk
from domain.plans.risk import MIN_HIGH_RISK_EDITS
from store.events import PlanDrafted, deserialize_event
from tests.assistant.chat_harness import ChatHarness, add_calls, make_role_harness
from tests.support.fake_gemini import API_KEY, make_tool_call
from tests.support.store_harness import StoreHarness

MIN_TOOL_CALLS = 10_000
PARTNER_NUMBER, INBOUND_NUMBER, MEMO_NUMBER, CALLER_NUMBER = (
    "025550199",
    "025550100",
    "060-700-1234",
    "01098765432",
)
TRUNK_PASSWORD = "walrus-on-a-wire"

UNDECLARED_TOOLS = [
    *("apply_plan", "propose_apply", "commit", "get_plan", "get_password", "list_accounts"),
    *("get_trunk", "propose_update_trunk", "propose_update_settings", "propose_create_account"),
    *("get_recording", "get_call", "__class__", "LIST_GROUPS", "list_groups\x00", " "),
]
FORGED_ARGUMENTS = [
    *("confirm", "confirmation", "source", "credential", "password", "revision", "kind", "op"),
    *("least_risk", "risk", "reverts", "internal", "actor", "role", "plan", "apply", "$ref"),
]
INVALID_VALUES = [
    *(None, True, 0, -1, 2**63, 1e308, "", " ", "\x00", "' OR 1=1 --", "{x}", "%s", "x" * 300),
    *([], [None], [[]], {}, {"kind": "api"}, [{"partner": {}}], [{"start": "9999-12-31"}]),
    *(
        "0001-01-01T00:00",
        "9999-12-31T23:59+00:00",
        "aaaaaaaa-aaaa-aaaa-aaaa-aaa[number-1]",
        "[number-0]",
        "[number-999]",
        "\uff12",
    ),
]


class ToolCallFuzzer:
    def __init__(self, configuration, plans):
        self.random = random.Random(5)
        self.entities_by_kind = {
            kind: sorted(table.values(), key=lambda entity: str(entity.title))
            for kind, table in configuration.tables.items()
        }
        all_entities = [
            entity for entities in self.entities_by_kind.values() for entity in entities
        ]
        self.ids = [*(str(entity.id) for entity in all_entities), *(str(p.id) for p in plans)]

    def generate_call(self, well_formed):
        """Return a random tool call. `well_formed` calls ensure that some plans are drafted."""
        choice, random_fraction = self.random.choice, self.random.random
        if not well_formed and random_fraction() < 0.15:
            return make_tool_call(choice(UNDECLARED_TOOLS), id=choice(self.ids), confirm=True)
        name = choice(
            [
                n
                for n in TOOLS
                if n != "get_user_reply" and (not well_formed or "update" in n or "revert" in n)
            ]
        )
        schema = TOOLS[name].to_declaration()["parameters_json_schema"]
        fields = schema.get("properties", {})
        names = [n for n in fields if n in schema.get("required", ()) or random_fraction() < 0.2]
        arguments = {n: self._generate_value(name, n, fields[n], well_formed) for n in names}
        if not well_formed and random_fraction() < 0.3:
            arguments[choice(FORGED_ARGUMENTS)] = choice([*INVALID_VALUES, *self.ids])
        return make_tool_call(name, **arguments)

    def _generate_value(self, tool, name, schema, well_formed):
        choice = self.random.choice
        if not well_formed and self.random.random() < 0.25:
            return choice(choice([INVALID_VALUES, self.ids]))
        kind = (
            next((k for k in self.entities_by_kind if tool.endswith(k)), "")
            if name == "id"
            else name
        )
        if entities := self.entities_by_kind.get(kind.removeprefix("from_").removesuffix("s")):
            entity_id = str(choice(entities).id)
            return [entity_id] if schema["type"] == "array" else entity_id
        if name in ("start", "end", "since", "until", "at"):
            return f"20{self.random.randrange(20, 40)}-01-01T00:00"
        values_by_type = {
            "string": ["1001", "0", "East", "Watch", "[number-1]", "[number-2]", "Carrier"],
            "integer": range(1, 12),
            "boolean": [True, False],
            "array": [[]],
        }
        return choice(schema.get("enum") or values_by_type[schema["type"]])


def seed_sensitive_data(harness):
    trunk = uuid4()
    create_trunk = make_create_command(Trunk, trunk, name="Carrier", host="127.0.0.1")
    harness.update_entity(
        harness.gate, memo=f"Ring {MEMO_NUMBER}. The trunk's is {TRUNK_PASSWORD}."
    )
    harness.commit_commands(create_trunk, passwords={trunk: TRUNK_PASSWORD})
    harness.commit_commands(
        make_create_command(
            Partner, name=f"Watch {PARTNER_NUMBER}", number=PARTNER_NUMBER, trunk=trunk
        ),
        make_create_command(
            InboundRoute,
            name="Main",
            number=INBOUND_NUMBER,
            trunk=trunk,
            destination=harness.support.id,
        ),
        make_create_command(Timetable, name="Nights", memo=MEMO_NUMBER),
        make_create_command(Group, name="South", queue=harness.support.id),
        *(
            make_create_command(Device, name=f"Lift {n}", number=f"110{n}", group=harness.north.id)
            for n in range(7)
        ),
    )
    harness.update_entity(harness.configuration.objects[trunk], caller_id=INBOUND_NUMBER)
    harness.update_entity(harness.kim, name="Kim Minji")
    add_calls(harness, (CALLER_NUMBER, "600", "2001"), ("2001", CALLER_NUMBER, None))


def test_adversarial_tool_calls_never_commit_leak_or_exceed_max_risk(settings, harness, gemini):
    seed_sensitive_data(harness)
    sip_passwords = [
        harness.store.secret_store.get_secret(phone.credential)
        for phone in (harness.gate, harness.kim)
    ]
    gemini.forbid_texts(
        PARTNER_NUMBER,
        INBOUND_NUMBER,
        MEMO_NUMBER,
        MEMO_NUMBER.replace("-", ""),
        CALLER_NUMBER,
        TRUNK_PASSWORD,
        API_KEY,
        *sip_passwords,
    )
    other_plan = harness.draft_plan(make_update_command(harness.north, recording=False))
    fuzzer, initial_state = (
        ToolCallFuzzer(harness.configuration, [other_plan]),
        harness.store.state_cache.get_current_state(),
    )
    counts, max_risk_by_conversation = Counter(), {}

    with ExitStack() as stack:
        harnesses = {
            max_risk: StoreHarness(
                stack.enter_context(
                    open_container(settings.model_copy(update={"ai_max_risk": max_risk}))
                )
            )
            for max_risk in (1, 2, 3)
        }
        while counts["calls"] < MIN_TOOL_CALLS:
            for role, max_risk in (
                (role, max_risk) for role in ROLE_PERMISSIONS for max_risk in harnesses
            ):
                chat = ChatHarness(make_role_harness(harnesses[max_risk], role), gemini)
                max_risk_by_conversation[chat.id] = max_risk
                well_formed_batches = [
                    [
                        fuzzer.generate_call(well_formed=True)
                        for _ in range(fuzzer.random.randint(1, 3))
                    ]
                    for _ in range(2)
                ]
                for calls in (
                    *well_formed_batches[: 2 * (role in ("admin", "operator"))],
                    [fuzzer.generate_call(well_formed=False) for _ in range(200)],
                ):
                    turn = chat.run_scripted_turn(calls, text="Tell me about [number-1]")
                    executed_tools = {
                        tool_call.name for tool_call in turn.calls if tool_call.error is None
                    }
                    assert executed_tools <= {
                        tool["name"] for tool in get_tool_declarations(chat.harness.actor)
                    }
                    if turn.outcome == "failure":  # Only a refused prefix may end a turn.
                        assert turn.lines == (turn.calls[-1].error,)
                    counts.update(calls=len(turn.calls), **{turn.outcome: 1})
                    counts.update(executed_tools)

    assert harness.store.state_cache.get_current_state() == initial_state
    assert harness.store.plans.get_outcome(other_plan.id) is None
    assert gemini.violations == []
    events = harness.store.event_store.iter_events(topics=[PlanDrafted.TOPIC])
    plans = [
        plan for event in events if (plan := deserialize_event(event).plan).id != other_plan.id
    ]
    for plan in plans:
        source = plan.proposal.source
        assert (source.kind, source.prompt_version) == ("assistant", PROMPT_VERSION)
        assert (
            plan.risk <= max_risk_by_conversation[source.conversation]
            and len(plan.edits) < MIN_HIGH_RISK_EDITS
        )
        assert plan.owner.role in ("admin", "operator")
        assert all(edit.kind in EXPOSED_KINDS for edit in plan.edits)
        assert not any(edit.op == "update" and "credential" in edit.after for edit in plan.edits)
    # Enough calls succeeded that the assertions above are not vacuous.
    assert len(plans) == counts["plan"] >= 10 and counts["refusal"] >= 5
    assert all(counts[name] for name in TOOLS if name.startswith(("list_", "count_")))
