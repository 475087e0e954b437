"""Each alert is raised and cleared by the real event on Asterisk, and sent to an SMTP server.

The tests advance the clock through the raise and clear delays, and make Asterisk ping at once.
"""

import signal
from contextlib import closing
from datetime import timedelta
from uuid import uuid4

from api.workers import run_pbx_worker
from domain.changes.edits import make_create_command
from domain.model.kinds import Device, Group, Queue, Trunk
from projections.asterisk.pjsip_trunks import get_keepalive_name
from tests.support.alert_email import *  # noqa: F403
from tests.support.asterisk_harness import AsteriskHarness
from tests.support.servers import run_cli, wait_until
from tests.support.sip_carrier import SipCarrier
from tests.support.sip_phone import LOOPBACK_HOST
from tests.support.store_harness import API_SOURCE, HOST_ACTOR


def ping_endpoints(asterisk_harness, names):
    with asterisk_harness.open_ami() as ami:
        ami.execute_actions([{"Action": "PJSIPQualify", "Endpoint": name} for name in names])


def wait_for_state(container, entities, state):
    def list_states():
        container.alert_monitor.run_checks()
        get_health = container.availability.get_endpoint_health
        return {get_health(HOST_ACTOR, entity.id).state for entity in entities}

    wait_until(lambda: list_states() == {state}, 40)


def test_dead_phones_and_carrier(smtp, asterisk_harness, harness, container, wait_for_email):
    south = harness.create_entity(Group, name="South", queue=harness.support.id)
    lifts = [
        harness.create_entity(Device, name="Lift", number=number, group=south.id)
        for number in ("3001", "3002", "3003")
    ]
    trunk, carrier = asterisk_harness.create_carrier()
    harness.update_entity(harness.settings, emergency_trunk=trunk.id)
    phone_entities = [harness.gate, harness.kim, *lifts]
    peers = [carrier, *map(asterisk_harness.create_phone, phone_entities)]
    names = [get_keepalive_name(trunk), *(phone.sip_username for phone in phone_entities)]
    subjects = [
        "Device offline: Gate (1001) at North, B1 is offline.",
        "Device offline: 3 devices at South are offline",
        "Agent unreachable: The phone of Kim (2001)",
        "Queue unstaffed: Every agent of Support (600)",
        "Trunk unreachable: The trunk Carrier",
    ]
    ping_endpoints(asterisk_harness, names)
    wait_for_state(container, [trunk, *phone_entities], "online")

    for peer in peers:
        peer.answers_pings = False
    ping_endpoints(asterisk_harness, names)
    wait_for_state(container, [trunk, *phone_entities], "unreachable")
    wait_for_email(*subjects)
    status = run_cli(container.settings, "pbx", "status")
    assert status.returncode == 1
    assert "The trunk Carrier does not respond. Emergency calls use it." in status.stdout

    for peer in peers:
        peer.answers_pings = True
    ping_endpoints(asterisk_harness, names)
    wait_for_state(container, [trunk, *phone_entities], "online")
    wait_for_email(*(f"Cleared: {subject.partition(': ')[0]}" for subject in subjects[2:]))
    wait_until(lambda: len(smtp.subjects) == 2 * len(subjects))
    health = container.availability.get_endpoint_health(HOST_ACTOR, harness.gate.id)
    assert (health.address, len(health.outages)) == (peers[1].contact_address, 1)
    assert container.pbx.get_status(HOST_ACTOR).down_trunks == []
    assert container.alert_repository.list_alerts() == []


def test_refused_registration(smtp, asterisk_harness, harness, asterisk, wait_for_email):
    with closing(SipCarrier(asterisk.sip_port, ("account", "the carrier's password"))) as carrier:
        trunk = harness.create_entity(
            Trunk, name="Carrier", host=LOOPBACK_HOST, port=carrier.port, username="account"
        )
        harness.update_entity(trunk, register=True)
        for password, prefix in (("a mistyped password", ""), (carrier.account[1], "Cleared: ")):
            harness.import_passwords({trunk.id: password})

            wait_for_email(f"{prefix}Trunk not registered: The carrier has not accepted")

        assert carrier.rejected_registrations


def test_emergency_call_without_follower(smtp, harness, container, asterisk, wait_for_email):
    with closing(AsteriskHarness(harness, asterisk)) as asterisk_harness:
        with run_pbx_worker(container):
            gate = asterisk_harness.create_phone(harness.gate)
            kim = asterisk_harness.create_phone(harness.kim)
        gate.dial("119")
        kim.wait_for_call()
    subject = "Emergency call: Gate (1001, North, B1) dialled the emergency number 119."

    with run_pbx_worker(container):
        wait_for_email(subject, advances_clock=False)
    (alert,) = container.alert_repository.list_alerts(["emergency_call"])
    container.alerts.acknowledge_alert(HOST_ACTOR, alert.number)

    wait_for_email(f"Cleared: {subject}", advances_clock=False)


def test_stopped_asterisk(smtp, asterisk_harness, harness, asterisk, wait_for_email):
    subjects = ["PBX is behind: Change 3 is not live", "PBX is out of reach: "]
    asterisk.stop(signal.SIGKILL)
    try:
        harness.update_entity(harness.north, recording=False)
        wait_for_email(*subjects)
    finally:
        asterisk.start()

    wait_for_email(*(f"Cleared: {subject}" for subject in subjects))


def test_failed_trial(smtp, harness, container, clock, wait_for_email):
    queue_id = uuid4()
    command = make_create_command(
        Queue, queue_id, name="Night", number="601", members=[harness.kim.id]
    )
    change = harness.apply_plan(harness.draft_plan(command), timedelta(minutes=5))
    harness.update_entity(harness.north, queue=queue_id)
    clock.advance(minutes=5)
    container.trials.revert_due_trials()
    wait_for_email("Trial failed: ")

    container.trials.keep_change(HOST_ACTOR, API_SOURCE, change.number)

    wait_for_email("Cleared: Trial failed: ")
