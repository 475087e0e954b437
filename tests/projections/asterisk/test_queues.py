"""Queues that change while callers wait, pauses, and the wallboard."""

from contextlib import closing

import pytest

from domain.changes.edits import make_delete_command, make_update_command
from domain.model.kinds import Agent, Partner, Queue
from projections.asterisk.generated_files import QUEUES_FILE
from tests.support.asterisk_harness import complete_call
from tests.support.servers import create_session_client, wait_until


@pytest.fixture
def lee(harness):
    return harness.create_entity(Agent, name="Lee", number="2002")


def get_wallboard(harness):
    return harness.container.board.get_wallboard(harness.configuration)


def list_paused_agents(harness):
    return [agent.name for agent in get_wallboard(harness).agents if agent.paused]


def dial_code(asterisk_harness, phone, code):
    call = phone.dial(code)
    assert call.wait_for_final_status() == 200
    call.hang_up()
    asterisk_harness.wait_until_free(phone)


def test_agent_pauses_and_resumes_by_dial_code(harness, asterisk_harness, lee):
    harness.update_entity(harness.support, overflow=lee.id)
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))

    dial_code(asterisk_harness, kim, "*78")
    complete_call(gate.dial("0"), lee.wait_for_call())
    wait_until(lambda: list_paused_agents(harness) == ["Kim"])

    dial_code(asterisk_harness, kim, "*79")
    complete_call(gate.dial("0"), kim.wait_for_call())
    wait_until(lambda: list_paused_agents(harness) == [])


def test_supervisor_can_pause_agent_and_operator_cannot(harness, asterisk_harness, address, lee):
    harness.update_entity(harness.support, overflow=lee.id)
    gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))
    url = f"/api/agents/{harness.kim.id}/pause"
    with closing(create_session_client(address, harness.create_account("operator"))) as operator:
        assert operator.put(url, json={"paused": True}).status_code == 403

    with closing(
        create_session_client(address, harness.create_account("supervisor"))
    ) as supervisor:
        for is_paused, answerer in ((True, lee), (False, kim)):
            assert supervisor.put(url, json={"paused": is_paused}).json() == {"paused": is_paused}
            assert supervisor.get("/api/pbx/board").json()["agents"][0]["paused"] is is_paused
            complete_call(gate.dial("0"), answerer.wait_for_call())


def test_wallboard_shows_waiting_callers_and_talking_agents(harness, asterisk_harness):
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )

    gate.dial("0"), kim.wait_for_call().answer()
    gate.dial("0")

    (caller,) = wait_until(
        lambda: (
            (wallboard := get_wallboard(harness)).agents[0].state == "talking"
            and wallboard.queues[0].waiting
        )
    )
    assert (caller.name, caller.number) == ("North Gate", "1001")


def test_adding_member_preserves_pauses_and_waiting_callers(harness, asterisk_harness, lee):
    park = harness.create_entity(Agent, name="Park", number="2003")
    harness.update_entity(harness.support, members=[harness.kim.id, park.id])
    gate, kim, lee_phone, park_phone = map(
        asterisk_harness.create_phone, (harness.gate, harness.kim, lee, park)
    )
    dial_code(asterisk_harness, park_phone, "*78")
    gate.dial("0"), kim.wait_for_call().answer()
    waiting_call = gate.dial("0")
    wait_until(lambda: get_wallboard(harness).queues[0].waiting)

    harness.update_entity(harness.support, members=[harness.kim.id, park.id, lee.id])

    complete_call(waiting_call, lee_phone.wait_for_call())
    assert (park_phone.received_calls, list_paused_agents(harness)) == ([], ["Park"])


def test_paused_agent_stays_paused_in_new_queue(harness, asterisk_harness, lee):
    gate, lee_phone = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(lee),
    )
    dial_code(asterisk_harness, lee_phone, "*78")

    harness.update_entity(harness.support, members=[lee.id])
    asterisk_harness.wait_until_live()

    assert (gate.dial("0").wait_for_final_status(), lee_phone.received_calls) == (480, [])


def test_deleted_queue_remains_until_callers_are_served(harness, asterisk_harness):
    old_queue, other_queue = (
        harness.support,
        harness.create_entity(Queue, name="Other", number="601"),
    )
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    _, active_call = gate.dial("0"), kim.wait_for_call().answer()
    waiting_call = gate.dial("0")
    wait_until(lambda: get_wallboard(harness).queues[1].waiting)

    harness.commit_commands(
        make_update_command(harness.north, queue=other_queue.id), make_delete_command(old_queue)
    )
    asterisk_harness.wait_until_live()
    active_call.hang_up()

    complete_call(waiting_call, kim.wait_for_call())
    harness.update_entity(other_queue, memo="any later change")
    asterisk_harness.wait_until_live()
    assert old_queue.id.hex not in QUEUES_FILE.read(asterisk_harness.asterisk.config_dir)


def test_call_is_rerouted_when_fallback_queue_is_deleted_while_ringing(harness, asterisk_harness):
    trunk, carrier = asterisk_harness.create_carrier()
    partner = harness.create_entity(Partner, name="Night", number="0215550100", trunk=trunk.id)
    permanent_override = {
        "start": "2000-01-01T00:00",
        "end": "2099-01-01T00:00",
        "partner": partner.id,
    }
    harness.update_entity(harness.north, overrides=[permanent_override])
    other_queue = harness.create_entity(Queue, name="Other", number="601", members=[harness.kim.id])
    gate, kim = (
        asterisk_harness.create_phone(harness.gate),
        asterisk_harness.create_phone(harness.kim),
    )
    call, incoming_call = gate.dial("0"), carrier.wait_for_call()

    harness.commit_commands(
        make_update_command(harness.north, queue=other_queue.id, overrides=[]),
        make_delete_command(harness.support),
    )
    asterisk_harness.wait_until_live()
    incoming_call.reject()

    complete_call(call, kim.wait_for_call())


def test_queue_changed_to_linear_rings_in_member_order(harness, asterisk_harness):
    agents = [
        harness.create_entity(Agent, name=f"A{index}", number=f"21{index}")
        for index in (7, 2, 9, 4)
    ]
    harness.update_entity(harness.support, members=[agent.id for agent in agents])
    gate, *phones = map(asterisk_harness.create_phone, (harness.gate, *agents))

    for order in (slice(None), slice(None, None, -1)):
        harness.update_entity(
            harness.support, strategy="linear", members=[agent.id for agent in agents[order]]
        )
        asterisk_harness.wait_until_live()
        for phone in phones[order][:3]:
            gate.dial("0"), phone.wait_for_call(5).answer()
        for phone in phones[order][:3]:
            phone.received_calls[-1].hang_up()
            asterisk_harness.wait_until_free(phone)
