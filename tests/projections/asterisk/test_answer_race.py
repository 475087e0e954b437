"""A caller hangs up while a queue member's phone replaces its Local channel."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from domain.model.kinds import Agent, Device, Group, Queue
from tests.support.servers import wait_until

CALLER_COUNT, CALLS_PER_CALLER = 4, 100


def test_hangup_during_answer_leaks_no_channel_and_frees_agent(harness, asterisk_harness):
    def create_phones(index):
        agent = harness.create_entity(Agent, name=f"A{index}", number=f"21{index}")
        queue = harness.create_entity(
            Queue, name=f"Q{index}", number=f"70{index}", members=[agent.id]
        )
        group = harness.create_entity(Group, name=f"G{index}", queue=queue.id)
        device = harness.create_entity(
            Device, name=f"D{index}", number=f"13{index}", group=group.id
        )
        return asterisk_harness.create_phone(device), asterisk_harness.create_phone(agent)

    def place_calls(phones):
        device, agent = phones
        for index in range(CALLS_PER_CALLER):
            call, incoming_call = device.dial("0"), agent.wait_for_call()
            assert call.wait_for_final_status() == 200
            incoming_call.answer()
            # Offsets of 0 to 1.8 ms spread the hangups over the pickup.
            time.sleep(index % 10 * 0.0002)
            call.hang_up()
            incoming_call.wait_until_ended()
            asterisk_harness.wait_until_free(agent)

    def reload_until_finished():
        with asterisk_harness.open_ami() as ami:
            while not finished.wait(0.1):
                ami.reload_module("pbx_config.so", 20)
                ami.reload_module("app_queue.so", 20)

    phone_pairs, finished = [*map(create_phones, range(CALLER_COUNT))], threading.Event()

    with ThreadPoolExecutor(CALLER_COUNT + 1) as pool:
        reloads = pool.submit(reload_until_finished)
        try:
            list(pool.map(place_calls, phone_pairs))
        finally:
            finished.set()

    reloads.result()
    with asterisk_harness.open_ami() as ami:
        wait_until(lambda: not ami.fetch_event_list("CoreShowChannels"))
