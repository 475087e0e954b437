from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant.direct.registry import DIRECT_COMMANDS
from domain.changes.edits import make_create_command
from domain.model.kinds import (
    Agent,
    Device,
    Group,
    OutboundPrefix,
    OutboundRule,
    Partner,
    Timetable,
    Trunk,
)
from tests.assistant.chat_harness import ChatHarness, make_role_harness
from tests.support.fake_gemini import make_tool_call
from tests.support.servers import run_cli


@pytest.fixture
def extra_entities(harness):
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    harness.commit_commands(
        make_create_command(Partner, name="Night Watch", number="025550199", trunk=trunk.id),
        make_create_command(Timetable, name="Nights"),
        make_create_command(Group, name="South Gate", queue=harness.support.id),
        make_create_command(Agent, name="O'Brien", number="2002"),
    )


def summarize_plan(plan):
    excluded_fields = {"credential"}
    return plan.risk, [
        (edit.op, edit.name, {k: v for k, v in edit.after.items() if k not in excluded_fields})
        for edit in plan.edits
    ]


EQUIVALENT_TOOL_CALLS = {
    "group north\xa0recording OFF": make_tool_call(
        "propose_update_group", id="North", recording=False
    ),
    "set device 1001 location=B2 name “East Gate”": make_tool_call(
        "propose_update_device", id=1001, location="B2", name="East Gate"
    ),
    "create device Lift number 0101 group North": make_tool_call(
        "propose_create_device", name="Lift", number="0101", group="North"
    ),
    "create outbound prefix Abroad prefix 00": make_tool_call(
        "propose_create_outbound_prefix", name="Abroad", prefix="00"
    ),
    "delete device 1001": make_tool_call("propose_delete_device", id="Gate"),
    'move 1001 to "South Gate"': make_tool_call(
        "propose_move_devices", devices=["1001"], group="South Gate"
    ),
    "move group North to South Gate": make_tool_call(
        "propose_move_devices", from_group="North", group="South Gate"
    ),
    "add O'Brien to Support": make_tool_call(
        "propose_add_queue_members", queue="600", agents=["2002"]
    ),
    "remove 2001 from queue 600": make_tool_call(
        "propose_remove_queue_members", queue="600", agents=["Kim"]
    ),
    "queue Support members 2002,Kim strategy linear": make_tool_call(
        "propose_update_queue", id="Support", members=["2002", "2001"], strategy="linear"
    ),
    'timetable Nights weekly "Fri-Mon 18:00-9:00, wed 00:00-24:00"': make_tool_call(
        "propose_update_timetable",
        id="Nights",
        weekly=[
            {"days": ["fri", "sat", "sun", "mon"], "start": "18:00", "end": "09:00"},
            {"days": ["wed"], "start": "00:00", "end": "24:00"},
        ],
    ),
    "timetable Nights dated \"start 2090-05-05 name 'A day'; start 2090-06-06\"": make_tool_call(
        "propose_update_timetable",
        id="Nights",
        dated=[{"start": "2090-05-05", "name": "A day"}, {"start": "2090-06-06"}],
    ),
    "dated Nights start 2090-05-05 active off": make_tool_call(
        "propose_dated_period", timetable="Nights", start="2090-05-05", active=False
    ),
    "override North start 2090-03-05T15:00 end 2090-03-08T07:00 "
    'partner "Night Watch"': make_tool_call(
        "propose_override",
        group="North",
        start="2090-03-05T15:00",
        end="2090-03-08T07:00",
        partner="Night Watch",
    ),
    "holidays Nights country kr": make_tool_call(
        "propose_holidays", timetable="Nights", country="KR"
    ),
}


def test_direct_command_and_tool_draft_same_plan(chat, harness, extra_entities):
    head = harness.head
    for line, tool_call in EQUIVALENT_TOOL_CALLS.items():
        direct_plan, tool_plan = (
            chat.get_plan(chat.send_message(line)),
            chat.get_plan(chat.run_scripted_turn(tool_call)),
        )

        assert summarize_plan(direct_plan) == summarize_plan(tool_plan), line
        assert (direct_plan.proposal.source.kind, tool_plan.proposal.source.kind) == (
            "api",
            "assistant",
        )
    assert harness.head == head


def test_direct_mode_and_tool_require_subdivision(chat, extra_entities):
    tool_result = chat.run_tool_call(
        make_tool_call("propose_holidays", timetable="Nights", country="GB")
    )

    assert "ENG (England)" in chat.send_message("holidays Nights country GB").render_reply()
    assert "ENG (England)" in str(tool_result)
    (edit,) = chat.get_plan(chat.send_message("holidays Nights country GB subdivision ENG")).edits
    assert "Easter Monday [GB-ENG]" in [day["name"] for day in edit.after["dated"]]


def test_holiday_names_use_user_language(chat, extra_entities):
    chat.language = "ko"

    for turn in (
        chat.send_message("holidays Nights"),
        chat.run_scripted_turn(make_tool_call("propose_holidays", timetable="Nights")),
    ):
        assert "추석 [KR]" in [day["name"] for day in chat.get_plan(turn).edits[0].after["dated"]]


def test_direct_commands_edit_query_and_undo_without_model_requests(
    chat, harness, gemini, extra_entities
):
    chat.apply_plan(chat.send_message("queue Support overflow 2002"))
    chat.apply_plan(chat.send_message("queue Support overflow none"))
    chat.apply_plan(chat.send_message("settings last_resort Kim"))
    change = chat.apply_plan(chat.send_message('tonight North "Night Watch" start 20:00'))
    (override,) = harness.north.overrides

    assert override.end - override.start == timedelta(hours=13)
    assert (harness.support.overflow, harness.settings.last_resort) == (None, harness.kim.id)
    assert (
        "partner Night Watch"
        in chat.send_message(f"route 1001 at {override.start.isoformat()}").render_reply()
    )
    assert chat.send_message("history North").render_reply().startswith(f"{change.number} ")
    assert (
        "Overrides: (none) → " in chat.send_message(f"show change {change.number}").render_reply()
    )
    chat.apply_plan(chat.send_message(f"undo {change.number}"))
    assert not harness.north.overrides
    assert chat.send_message("show plans").render_reply().count(": applied") == 5
    assert chat.send_message("group North recording on").plan is None
    assert gemini.requests == []


def test_lists_are_aligned_searched_and_paged(chat, harness):
    north = harness.north.id
    harness.commit_commands(
        *(
            make_create_command(Device, name="비상벨", number=f"{n}", group=north)
            for n in range(3000, 3031)
        )
    )

    assert chat.send_message("show devices 비상벨 in North page 2").render_reply().splitlines() == [
        "name    number  enabled  group  location  caller_id",
        "비상벨  3030    on       North  (none)    (none)",
        "31 in all.",
    ]
    assert chat.send_message("devices").render_reply().endswith("32 in all. For more, add: page 2")
    assert (
        chat.send_message("show 1001").render_reply()
        == chat.send_message("device Gate").render_reply()
    )


def test_show_outbound_filters_rules_and_prefixes(chat, harness, extra_entities):
    trunk = harness.configuration.resolve_identifier(["trunk"], "Carrier").id
    for name, prefix in (("Seoul", "02"), ("Mobile", "010")):
        harness.create_entity(OutboundPrefix, name=name, prefix=prefix, action="allow")
        harness.create_entity(OutboundRule, name=name, pattern=f"_{prefix}X.", trunk=trunk)

    reply = chat.send_message("show outbound seoul").render_reply()

    assert (reply.count("Seoul"), reply.count("Mobile")) == (2, 0)


def test_invalid_command_returns_hint_and_no_plan(chat, extra_entities):
    expected_hints = {
        "shwo groups": "Did you mean show?",
        "please stop recording": "start with /assistant",
        "group South recording off": 'Did you mean "South Gate"?',
        "group North recroding off": "Did you mean recording?",
        "group North recording maybe": "Use one of: on, off.",
        "group North recording": "Give a value after recording.",
        "group North recording on recording off": "given twice",
        'group "North recording off': "not closed",
        "create device Lift": "number: This is required.",
        "create gruop East": "Did you mean group?",
        "move 1001": "move DEVICE … to GROUP",
        "timetable Nights weekly evenings": "mon-fri 18:00-09:00",
        "queue Support ring_seconds 0": "ring_seconds must be between 1 and 300, got 0.",
        "undo last": "must be an integer",
        "show Nroth": "Did you mean North?",
    }
    for line, expected_hint in expected_hints.items():
        turn = chat.send_message(line)

        assert (turn.outcome, turn.plan) == ("failure", None), line
        assert expected_hint in turn.render_reply()


def test_arbitrary_input_gets_reply_and_commits_nothing(chat, harness, extra_entities):
    syntax_tokens = [
        token.strip("[]")
        for command in DIRECT_COMMANDS.values()
        for form in command.syntax_forms
        for token in form.split()
    ]
    argument_tokens = [
        "North",
        "1001",
        "Nights",
        "600",
        "device",
        "settings",
        "none",
        '""',
        "=",
        "-1",
        "9" * 30,
    ]
    token_strategy = st.sampled_from([*syntax_tokens, *argument_tokens * 6]) | st.text(max_size=3)
    head = harness.head

    @settings(max_examples=300)
    @given(
        st.sampled_from([*DIRECT_COMMANDS, "group", "settings"]),
        st.lists(token_strategy, max_size=5),
    )
    def check_line(verb, tokens):
        line = " ".join([verb, *tokens])
        assert chat.send_message(line).render_reply()
        assert chat.assistant.complete_line(harness.actor, line + " ").start <= len(line) + 1

    check_line()
    assert harness.head == head


def test_role_restricts_commands_help_and_completion(harness, gemini, extra_entities):
    harness.update_entity(
        harness.north,
        partner=harness.configuration.resolve_identifier(["partner"], "Night Watch").id,
    )
    chat = ChatHarness(make_role_harness(harness, "supervisor"), gemini)

    for line in ("group North recording off", "show partners", "history", "show settings"):
        assert "The supervisor role may not" in chat.send_message(line).render_reply()
    for line in ("show group North", "show Night", "help"):
        assert "Night Watch" not in chat.send_message(line).render_reply()
    assert "delete" not in chat.send_message("help").render_reply()
    assert chat.assistant.complete_line(chat.harness.actor, "show partner ").words == []


def test_completion_depends_on_preceding_tokens(chat, harness, extra_entities):
    expected_completions = {
        "gr": (0, ["group"]),
        "/d": (0, ["/direct"]),
        'group "South G': (6, ['"South Gate"']),
        "group North rec": (12, ["recording"]),
        'set group "South Gate" recording ': (33, ["on", "off"]),
        "queue 600 overflow nig": (19, ['"Night Watch"']),
        "show out": (
            5,
            ["outbound_rules", "outbound_prefixes", "outbound_rule", "outbound_prefix", "outbound"],
        ),
        "move 1001 ": (10, ["to", "1001"]),
        "add 2002 to ": (12, ["Support"]),
        "tonight North ": (14, ['"Night Watch"']),
    }
    for line, expected in expected_completions.items():
        completion = chat.assistant.complete_line(harness.actor, line)
        assert (completion.start, completion.words) == expected, line


def test_console_script_stops_at_first_failure(settings, harness, gemini):
    gemini.set_script(
        make_tool_call("propose_update_device", id="1001", name="East"), "Drafted.\x1b[2J"
    )
    script = [
        "\ufeff# As a Windows editor saves it\r",
        "group North recording off\r",
        "/apply",
        "/assistant Rename the gate",
        "/apply",
        "delete device 1001",
        "/apply the wrong phrase",
        "/apply delete device East",
    ]

    result = run_cli(settings, "console", input="\n".join(script))

    assert (result.returncode, result.stderr) == (1, "To apply this, type: delete device East\n")
    assert (harness.north.recording, harness.gate.name) == (False, "East")
    assert "Recording: on → off" in result.stdout and "\x1b" not in result.stdout
    assert (
        harness.container.history.get_change(harness.actor, harness.head - 1).source.kind == "cli"
    )


def test_command_mentioning_password_is_not_redacted(chat, harness):
    harness.create_entity(Group, name="Secret Garden", queue=harness.support.id)

    create_turn = chat.send_message('create device Lift-12 number 300001 group "Secret Garden"')
    memo_turn = chat.send_message('device 1001 memo "Password reset on 3 March, ticket INC-2041"')
    failed_turn = chat.send_message("show password Hunter2!")

    assert chat.get_plan(create_turn).edits[0].name == "Lift-12"
    assert chat.get_plan(memo_turn).edits[0].after == {
        "memo": "Password reset on 3 March, ticket INC-2041"
    }
    assert failed_turn.outcome == "failure" and "Hunter2" not in failed_turn.model_dump_json()
