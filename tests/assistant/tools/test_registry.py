import json
from dataclasses import replace

import pytest

from assistant.tools.registry import TOOLS, get_tool_declarations
from domain.access.permissions import SYSTEM_ACTOR
from domain.changes.edits import make_create_command
from domain.model.field_declarations import get_field_declarations
from domain.model.kinds import Device, Group, Partner, Trunk
from tests.assistant.chat_harness import ChatHarness, make_role_harness
from tests.support.fake_gemini import MAX_TOOL_SCHEMA_CHARACTERS, make_tool_call
from tests.support.store_harness import API_SOURCE, HOST_ACTOR

RENAME_CALL = make_tool_call("propose_update_device", id="1001", name="East")


def get_tool_names(role):
    actor = SYSTEM_ACTOR.model_copy(update={"role": role})
    return {tool["name"] for tool in get_tool_declarations(actor)}


def test_registry_is_complete_within_size_limit_and_only_reads_or_proposes():
    verbs = [name.partition("_")[0] for name in TOOLS]
    forbidden_terms = (
        "password",
        "account",
        "token",
        "trunk",
        "settings",
        "recording",
        "apply",
        "timeline",
    )

    assert get_tool_names("admin") == TOOLS.keys()
    assert set(verbs) == {"get", "list", "count", "propose"}
    assert len(verbs) >= 40 and verbs.count("propose") >= 25
    assert not [name for name in TOOLS for term in forbidden_terms if term in name]
    assert len(json.dumps(get_tool_declarations(SYSTEM_ACTOR))) < MAX_TOOL_SCHEMA_CHARACTERS


def test_field_omitted_from_create_tool_is_set_by_update_in_same_plan(chat):
    hours = [{"days": ["mon"], "start": "18:00", "end": "09:00"}]
    create_call = make_tool_call("propose_create_timetable", name="Nights")

    turn = chat.run_scripted_turn(
        [create_call, make_tool_call("propose_update_timetable", id="Nights", weekly=hours)]
    )

    assert list(TOOLS["propose_create_timetable"].parameters["properties"]) == ["name", "time_zone"]
    assert [(edit.op, edit.after["weekly"]) for edit in chat.get_plan(turn).edits] == [
        ("create", hours)
    ]


def test_tool_parameters_match_field_declarations():
    assert list(TOOLS["propose_update_group"].parameters["properties"]) == [
        "id",
        *get_field_declarations(Group),
    ]


@pytest.mark.parametrize(
    ("role", "allowed", "denied"),
    [("supervisor", "list_calls", "list_partners"), ("auditor", "list_changes", "list_calls")],
)
def test_role_receives_and_runs_only_permitted_tools(harness, gemini, role, allowed, denied):
    turn = ChatHarness(make_role_harness(harness, role), gemini).run_scripted_turn(
        [make_tool_call(allowed), make_tool_call(denied), RENAME_CALL]
    )

    sent_tools = gemini.requests[0].tools
    assert allowed in sent_tools and denied not in sent_tools
    assert not [name for name in sent_tools if name.startswith("propose_")]
    assert [tool_call.error is None for tool_call in turn.calls] == [True, False, False]
    assert turn.plan is None


def test_supervisor_tool_result_omits_unreadable_names(harness, gemini):
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    partner = harness.create_entity(Partner, name="Watch", number="025550199", trunk=trunk.id)
    harness.update_entity(harness.north, partner=partner.id)

    group = ChatHarness(make_role_harness(harness, "supervisor"), gemini).run_tool_call(
        make_tool_call("get_group", id="North")
    )

    assert group["partner"] == {"id": str(partner.id)}
    assert group["queue"] == {"number": "600", "name": "Support"}


@pytest.mark.parametrize("event", ["signed out", "password reset", "before the plan is stored"])
def test_session_ending_mid_turn_fails_turn(harness, gemini, event):
    user = harness.sign_in("admin")

    def end_session(request):
        if event == "password reset":
            account = harness.configuration.objects[user.actor.id]
            harness.container.accounts.set_password(
                HOST_ACTOR, API_SOURCE, account, "a temporary password"
            )
        else:
            harness.store.sessions.delete_session(user.actor)
        return "Done." if event == "before the plan is stored" else make_tool_call("list_groups")

    turn = ChatHarness(user, gemini).run_scripted_turn(RENAME_CALL, end_session)

    assert (turn.outcome, turn.plan, len(gemini.requests)) == ("failure", None, 2)
    assert "Sign in" in turn.render_reply()


def test_list_tools_search_paginate_and_return_total(chat, harness):
    south = harness.create_entity(Group, name="South", queue=harness.support.id).id
    harness.commit_commands(
        *(
            make_create_command(Device, name="Lift", number=f"{n}", group=south)
            for n in range(3000, 3060)
        )
    )

    first_page = chat.run_tool_call(make_tool_call("list_devices", group="South"))
    last_page = chat.run_tool_call(make_tool_call("list_devices", search="lift", offset=50))

    assert (len(first_page["items"]), first_page["total"], first_page["next_offset"]) == (
        25,
        60,
        25,
    )
    assert [item["number"] for item in last_page["items"]] == [str(n) for n in range(3050, 3060)]
    assert "next_offset" not in last_page


def test_tool_results_are_limited_per_question(chat, gemini):
    chat.assistant.limits = replace(chat.assistant.limits, max_result_bytes=1000)

    chat.run_scripted_turn([make_tool_call("list_devices")] * 10)

    results = gemini.requests[-1].results
    assert "items" in results[0] and "too much to read" in results[-1]["error"]


def test_route_policy_and_history_are_readable(chat, harness):
    harness.update_entity(
        harness.create_entity(Trunk, name="Carrier", host="sip.example"), username="our-account"
    )
    change = harness.update_entity(harness.north, recording=False)

    assert (
        "It is not recorded."
        in chat.run_tool_call(make_tool_call("get_route", caller="1001"))["steps"]
    )
    assert chat.run_tool_call(make_tool_call("get_outbound_policy"))["trunk_names"] == ["Carrier"]
    assert "our-account" not in json.dumps(chat.run_tool_call(make_tool_call("list_changes")))
    latest_change = chat.run_tool_call(make_tool_call("list_changes", object="North"))["items"][0]
    assert (latest_change["number"], latest_change["objects"][0]["after"]) == (
        change.number,
        {"recording": False},
    )


def test_invalid_argument_error_names_parameter(chat, gemini):
    turn = chat.run_scripted_turn(
        make_tool_call("propose_update_queue", id="600", ring_seconds="long"), RENAME_CALL
    )

    assert gemini.requests[1].result == {"error": "ring_seconds must be an integer."}
    assert [edit.kind for edit in chat.get_plan(turn).edits] == ["device"]
