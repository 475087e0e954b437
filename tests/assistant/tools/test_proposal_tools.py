import pytest

from api.container import open_container
from domain.changes.edits import make_create_command
from domain.model.kinds import Device, Group, Partner, Trunk
from domain.model.markers import Risk
from tests.assistant.chat_harness import ChatHarness
from tests.support.fake_gemini import make_question_call, make_refusal_call, make_tool_call
from tests.support.store_harness import StoreHarness


def make_rename_calls(numbers):
    return [make_tool_call("propose_update_device", id=str(n), name=f"New {n}") for n in numbers]


@pytest.fixture
def device_numbers(harness):
    numbers = range(1002, 1010)
    harness.commit_commands(
        *(
            make_create_command(Device, name="Old", number=str(n), group=harness.north.id)
            for n in numbers
        )
    )
    return numbers


def test_proposals_in_one_turn_form_one_plan_with_combined_risk(chat, device_numbers):
    single_plan = chat.get_plan(chat.run_scripted_turn(*make_rename_calls([1002])))
    combined_plan = chat.get_plan(chat.run_scripted_turn(*make_rename_calls([1002, 1003])))

    assert (single_plan.risk, combined_plan.risk, len(combined_plan.edits)) == (
        Risk.LOW,
        Risk.MEDIUM,
        2,
    )


def test_proposal_can_reference_earlier_proposals(chat, harness):
    chat.apply_plan(
        chat.run_scripted_turn(
            make_tool_call("propose_create_group", name="East", queue="Support"),
            make_tool_call("propose_create_agent", name="Lee", number="2002"),
            make_tool_call("propose_add_queue_members", queue="Support", agents=["Lee"]),
            make_tool_call("propose_remove_queue_members", queue="Support", agents=["Kim"]),
            make_tool_call("propose_move_devices", devices=["Gate"], group="East"),
        )
    )

    lee = harness.configuration.find_by_unique_key("number", "2002")
    assert harness.configuration.get(Group, harness.gate.group).name == "East"
    assert harness.support.members == (lee.id,)
    assert harness.store.secret_store.get_secret(lee.credential)


def test_two_numbers_can_be_swapped(chat, harness):
    gate, kim = str(harness.gate.id), str(harness.kim.id)
    swap_calls = [
        make_tool_call("propose_update_device", id=gate, number="2001"),
        make_tool_call("propose_update_agent", id=kim, number="1001"),
    ]

    chat.apply_plan(chat.run_scripted_turn(swap_calls))

    assert (harness.gate.number, harness.kim.number) == ("2001", "1001")


def test_concurrent_edit_is_not_overwritten(chat, harness, gemini):
    def edit_concurrently(request):
        harness.update_entity(harness.support, members=[])
        return make_tool_call("propose_add_queue_members", queue="Support", agents=["Lee"])

    chat.run_scripted_turn(
        make_tool_call("propose_create_agent", name="Lee", number="2002"), edit_concurrently
    )

    assert "Someone has changed queue Support" in gemini.requests[-1].result["error"]


def test_six_object_plan_requires_scope_confirmation(chat, gemini, device_numbers):
    scope_turn = chat.run_scripted_turn(
        make_rename_calls(device_numbers[:3]),
        make_rename_calls(device_numbers[3:6]),
        make_rename_calls(device_numbers[:6]),
        text="All",
    )

    assert (scope_turn.outcome, scope_turn.plan) == ("question", None)
    assert "6 objects: Change device Old (1002), " in str(scope_turn.notices[0])
    assert (gemini.requests[-1].result["count"], len(gemini.requests[-1].result["objects"])) == (
        6,
        6,
    )

    plan = chat.get_plan(chat.run_scripted_turn(make_rename_calls(device_numbers[:6]), text="Yes"))
    assert (plan.risk, plan.proposal.source.request) == (Risk.HIGH, "All\nYes")


def test_scope_confirmation_covers_only_listed_objects_and_next_message(chat, device_numbers):
    delete_calls = [make_tool_call("propose_delete_device", id=str(n)) for n in device_numbers[:7]]

    assert chat.run_scripted_turn(make_rename_calls(device_numbers[:6])).plan is None
    assert chat.run_scripted_turn(make_rename_calls(device_numbers[:7])).plan is None
    assert chat.run_scripted_turn(delete_calls).plan is None
    chat.run_scripted_turn("Something else.")
    assert chat.run_scripted_turn(delete_calls).plan is None
    assert chat.run_scripted_turn(delete_calls).plan


def test_scope_confirmation_counts_new_objects_with_same_name(chat):
    create_calls = [
        make_tool_call("propose_create_device", name="Lift", number=f"30{n}", group="North")
        for n in range(7)
    ]

    assert [
        bool(chat.run_scripted_turn(tool_calls).plan)
        for tool_calls in (create_calls[:6], create_calls, create_calls)
    ] == [
        False,
        False,
        True,
    ]


def test_question_or_refusal_discards_draft(chat):
    question_turn = chat.run_scripted_turn(
        *make_rename_calls([1001]), make_question_call("Which gate?")
    )
    refusal_turn = chat.run_scripted_turn(
        [*make_rename_calls([1001]), make_refusal_call("Not that.")]
    )

    assert (question_turn.outcome, question_turn.render_reply(), question_turn.plan) == (
        "question",
        "Which gate?",
        None,
    )
    assert (refusal_turn.outcome, refusal_turn.plan) == ("refusal", None)


def test_exceeding_max_risk_discards_whole_draft(settings, gemini, device_numbers):
    with open_container(settings.model_copy(update={"ai_max_risk": 1})) as container:
        chat = ChatHarness(StoreHarness(container), gemini)
        turn = chat.run_scripted_turn(*make_rename_calls([1002, 1003, 1004]))

        assert (turn.outcome, turn.plan) == ("refusal", None)
        assert "only up to 1" in str(turn.notices[0])
        assert chat.run_scripted_turn(*make_rename_calls([1002])).plan
        assert chat.send_message("delete device 1002").plan


def test_revert_is_exclusive_high_risk_and_refused_for_trunks(chat, harness):
    rename_change = harness.update_entity(harness.gate, name="East")
    trunk_change = harness.update_entity(
        harness.create_entity(Trunk, name="Carrier", host="127.0.0.1"), port=5070
    )
    revert_call = make_tool_call("propose_revert", number=rename_change.number)

    plan = chat.get_plan(
        chat.run_scripted_turn(
            revert_call, make_tool_call("propose_update_group", id="North", recording=False)
        )
    )

    assert (plan.risk, [edit.after for edit in plan.edits]) == (Risk.HIGH, [{"name": "Gate"}])
    assert (
        chat.run_scripted_turn(make_tool_call("propose_revert", number=trunk_change.number)).outcome
        == "refusal"
    )


def test_plan_warns_of_external_number_not_typed_by_user(chat, harness):
    trunk = harness.create_entity(Trunk, name="Carrier", host="127.0.0.1")
    harness.create_entity(Partner, name="Watch", number="025550199", trunk=trunk.id)

    def draft_partner_update(text, **fields):
        plan = chat.get_plan(
            chat.run_scripted_turn(
                make_tool_call("propose_update_partner", id="Watch", **fields), text=text
            )
        )
        return plan.edits[0].after, [warning.values["number"] for warning in plan.proposal.warnings]

    assert draft_partner_update("Use 02-555-0123", number="[number-1]") == (
        {"number": "025550123"},
        [],
    )
    assert draft_partner_update("As I said", number="[number-1]")[1] == []
    assert draft_partner_update("Use 02-555-0123", number="5550123")[1] == ["5550123"]
    assert draft_partner_update("Anything", number="1588")[1] == ["1588"]
    assert draft_partner_update("Anything", memo="Ring 060-700-1234")[1] == ["060-700-1234"]
    assert draft_partner_update("Anything", ring_seconds=30, name="Watch 24")[1] == []
