"""Calls are routed during configuration changes and while Switchbook is stopped."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from uuid import uuid4

from api.container import open_container
from api.demo.runner import add_asterisk_settings
from api.settings import EnvironmentSettings
from api.workers import run_pbx_worker
from domain.changes.edits import make_create_command, make_delete_command, make_update_command
from domain.model.kinds import Agent, Device, Group, Queue
from tests.support.asterisk_harness import AsteriskHarness, complete_call, wait_until_connected
from tests.support.store_harness import StoreHarness, seed_store

CALLER_COUNT, CALLS_PER_CALLER = 4, 75


def test_calls_during_changes_are_not_dropped_or_misrouted(harness, asterisk_harness):
    """Each device routes to its own agent while its group and queue are repeatedly replaced."""
    agents = [
        harness.create_entity(Agent, name=f"A{index}", number=f"21{index}")
        for index in range(CALLER_COUNT)
    ]
    devices = [
        harness.create_entity(Device, name=f"D{index}", number=f"13{index}", group=harness.north.id)
        for index in range(CALLER_COUNT)
    ]
    numbers, finished, previous_ids = count(7000), threading.Event(), {}

    def replace_group_and_queue(index):
        queue = make_create_command(
            Queue, uuid4(), name="Q", number=str(next(numbers)), members=[agents[index].id]
        )
        group = make_create_command(
            Group, uuid4(), name="G", queue=queue.id, recording=next(numbers) % 3 == 0
        )
        device = harness.configuration.objects[devices[index].id]
        delete_commands = [
            make_delete_command(harness.configuration.objects[id])
            for id in previous_ids.get(index, ())
        ]
        harness.commit_commands(
            queue, group, make_update_command(device, group=group.id), *delete_commands
        )
        previous_ids[index] = group.id, queue.id

    def commit_changes_until_finished():
        iteration = 0
        while not finished.is_set():
            iteration += 1
            replace_group_and_queue(iteration % CALLER_COUNT)
            if iteration % 5 == 0:
                harness.create_entity(
                    Device, name="New", number=str(next(numbers)), group=harness.north.id
                )
            asterisk_harness.wait_until_live()
        return iteration

    def place_calls(device, agent):
        for _ in range(CALLS_PER_CALLER):
            call, incoming_call = device.dial("0"), agent.wait_for_call().answer()
            assert call.wait_for_final_status() == 200
            wait_until_connected(call, incoming_call)
            call.hang_up()
            incoming_call.wait_until_ended()
            asterisk_harness.wait_until_free(agent)

    for index in range(CALLER_COUNT):
        replace_group_and_queue(index)
    device_phones, agent_phones = (
        [*map(asterisk_harness.create_phone, entities)] for entities in (devices, agents)
    )
    unrelated_phone = asterisk_harness.create_phone(harness.kim)

    with ThreadPoolExecutor(CALLER_COUNT + 1) as pool:
        iteration_count = pool.submit(commit_changes_until_finished)
        try:
            list(pool.map(place_calls, device_phones, agent_phones))
        finally:
            finished.set()

    assert iteration_count.result() >= 20
    assert unrelated_phone.received_calls == []
    for device, agent in zip(devices, agent_phones, strict=True):
        assert [call.caller_number for call in agent.received_calls] == [
            device.number
        ] * CALLS_PER_CALLER


def test_calls_and_pauses_survive_switchbook_shutdown_and_asterisk_restart(asterisk, tmp_path):
    with open_container(
        add_asterisk_settings(asterisk, EnvironmentSettings(data=tmp_path)), initialize=True
    ) as container:
        seed_store(container)
        harness = StoreHarness(container)
        lee = harness.create_entity(Agent, name="Lee", number="2002")
        harness.update_entity(harness.support, members=[harness.kim.id, lee.id])
        asterisk_harness = AsteriskHarness(harness, asterisk)
        with run_pbx_worker(container):
            gate, kim, lee = map(asterisk_harness.create_phone, (harness.gate, harness.kim, lee))
            container.pbx.set_agent_paused(harness.actor, harness.kim.id, True)
    assert not (tmp_path / "postgres/cluster/postmaster.pid").exists()

    with closing(asterisk_harness):
        complete_call(gate.dial("0"), lee.wait_for_call())
        asterisk.stop()
        asterisk.start()
        complete_call(gate.dial("0"), lee.wait_for_call())

        assert (kim.received_calls, len(asterisk_harness.list_recordings())) == ([], 2)
