"""Injects faults into a deployment under concurrent writes, and checks its invariants."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from random import Random

import httpx2

from domain.errors import UnavailableError
from projections.asterisk.ami import AMI_TIMEOUT_SECONDS
from tests.operations.soak import checks
from tests.operations.soak.alerts import AlertWorkload
from tests.operations.soak.deployment import start_deployment
from tests.operations.soak.faults import FAULTS, kill_asterisk, kill_server, pause_ami
from tests.operations.soak.writers import SoakWriter
from tests.support.servers import wait_until
from tests.support.store_harness import StoreHarness

WRITER_COUNT = 4
RECOVERY_TIMEOUT_SECONDS = 120


def run_soak_test(directory, fault_count, seed, report_progress=lambda line: None):
    """Return the violations and the statistics. Each round injects every fault type once."""
    random, problems, fault_counts = Random(seed), [], Counter()
    with start_deployment(directory) as deployment, ExitStack() as stack:
        first_change_number = StoreHarness(deployment.container).head + 1
        wait_for_recovery(deployment)
        alerts = AlertWorkload(deployment, stack)
        writers = [
            SoakWriter(deployment, index, Random(f"{seed} {index}"))
            for index in range(WRITER_COUNT)
        ]
        while fault_counts.total() < fault_count and not problems:
            pending_faults = random.sample(FAULTS, len(FAULTS))
            with run_writers(writers):
                while pending_faults:
                    concurrent_faults = [
                        pending_faults.pop() for _ in pending_faults[: random.randint(1, 2)]
                    ]
                    # After the first round, some pauses exceed the follower's AMI timeout.
                    exceeds_timeout = (
                        fault_counts[pause_ami.__name__] % 4 == 1 and pause_ami in concurrent_faults
                    )
                    alerts.place_emergency_call()
                    if kill_asterisk in concurrent_faults:
                        alerts.wait_until_calls_are_stored()
                    inject_faults(
                        deployment,
                        concurrent_faults,
                        random,
                        AMI_TIMEOUT_SECONDS + 2 if exceeds_timeout else 0,
                    )
                    fault_counts.update(fault.__name__ for fault in concurrent_faults)
            wait_for_recovery(deployment)
            # A later fault could make the follower repair what this round left wrong.
            problems += checks.check_asterisk_state(deployment)
            problems += checks.check_server_state(deployment)
            report_progress(
                f"{fault_counts.total()} faults, {StoreHarness(deployment.container).head} changes"
            )
        attempts = [attempt for writer in writers for attempt in writer.attempts]
        alerts.wait_until_delivered()
        problems += run_final_checks(deployment, attempts, first_change_number)
        problems += alerts.check_alerts(fault_counts[kill_server.__name__])
        alert_statistics = {
            "emergency calls": alerts.call_count,
            "alert messages repeated": alerts.count_repeats(),
        }
        return problems, {
            **fault_counts,
            **collect_statistics(deployment, attempts),
            **alert_statistics,
        }


@contextmanager
def run_writers(writers):
    stop_event = threading.Event()
    with ThreadPoolExecutor(len(writers)) as pool:
        futures = [pool.submit(writer.run, stop_event) for writer in writers]
        try:
            yield
        finally:
            stop_event.set()
        for future in futures:
            future.result()


def inject_faults(deployment, faults, random, extra_seconds):
    with ExitStack() as stack:
        for fault in faults:
            stack.enter_context(fault(deployment, random))
        time.sleep(random.uniform(0.1, 0.8) + extra_seconds)
    wait_for_recovery(deployment)


def wait_for_recovery(deployment):
    """Wait until a change through each server is live, so the next fault hits a healthy system."""

    def commit_via_server(server):
        with suppress(httpx2.TransportError, httpx2.HTTPStatusError):
            if address := server.address:
                path = f"{address}/api/agents/{deployment.agent_id}"
                headers = {
                    "If-Match": deployment.client.get(path).raise_for_status().headers["ETag"]
                }
                response = deployment.client.patch(
                    path, json={"memo": str(time.time())}, headers=headers
                )
                return int(response.raise_for_status().headers["Switchbook-Change"])
        return None

    def is_live():
        with suppress(UnavailableError):
            return deployment.container.nodes.get_last_live_change() >= last_change_number

    last_change_number = max(
        wait_until(partial(commit_via_server, server), RECOVERY_TIMEOUT_SECONDS)
        for server in deployment.servers
    )
    wait_until(is_live, RECOVERY_TIMEOUT_SECONDS)


def run_final_checks(deployment, attempts, first_change_number):
    head = StoreHarness(deployment.container).head
    wait_until(lambda: head in deployment.receiver.get_change_numbers(), RECOVERY_TIMEOUT_SECONDS)
    for projection in ("changes", "plans"):  # A read makes the projection catch up.
        deployment.client.get(
            f"{deployment.servers[0].address}/api/{projection}"
        ).raise_for_status()
    for service in deployment.services:
        service.close()
    yield from checks.check_acknowledgements(deployment, attempts)
    yield from checks.check_webhook_order(deployment, first_change_number)
    yield from checks.check_log_integrity(deployment)
    yield from checks.check_projection_rebuild(deployment)
    yield from checks.check_service_logs(deployment)


def collect_statistics(deployment, attempts):
    changes_by_reason, received_numbers = (
        checks.group_changes_by_reason(deployment),
        deployment.receiver.get_change_numbers(),
    )
    in_doubt_attempts = [
        attempt for attempt in attempts if attempt.in_doubt and not attempt.acknowledged
    ]
    follower_output = "".join(deployment.follower.output)
    return {
        "files refused as read-only": follower_output.count("Permission denied"),
        "files refused as too large": follower_output.count("File too large"),
        "writes tried": len(attempts),
        "acknowledged": sum(bool(attempt.acknowledged) for attempt in attempts),
        "left in doubt": len(in_doubt_attempts),
        "of those, stored": sum(
            bool(changes_by_reason[attempt.reason]) for attempt in in_doubt_attempts
        ),
        "webhook messages repeated": len(received_numbers) - len(set(received_numbers)),
    }
