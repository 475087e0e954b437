"""Fixtures for a store that drives a real Asterisk.

A conftest imports them with `from tests.support.asterisk_harness import *`. The `container`,
`harness` and `admin` fixtures then use a store that is configured for that Asterisk.
"""

import csv
from contextlib import closing

import pytest

from api.demo.runner import add_asterisk_settings
from api.workers import run_pbx_worker
from domain.model.kinds import Trunk
from projections.asterisk.ami import AmiClient, make_astdb_write_action
from projections.asterisk.embedded import run_embedded_asterisk
from projections.asterisk.owner_record import OWNER_KEY
from projections.asterisk.queue_activity import PAUSED_FAMILY, set_agent_paused
from projections.asterisk.queue_renderer import get_member_interface
from projections.asterisk.registrations import end_registrations, read_registrations
from store.state_cache import watch_event_store
from tests.support.call_records import ALL_COLUMNS
from tests.support.servers import wait_until
from tests.support.sip_phone import LOOPBACK_HOST, SipPhone

__all__ = ["asterisk", "asterisk_harness", "running_asterisk", "settings"]


@pytest.fixture(scope="session")
def running_asterisk(tmp_path_factory):
    with run_embedded_asterisk(tmp_path_factory.mktemp("asterisk")) as embedded_asterisk:
        yield embedded_asterisk


@pytest.fixture
def asterisk(running_asterisk):
    """The shared Asterisk. Teardown removes generated state, registrations, pauses and CDRs."""
    yield running_asterisk
    with closing(AmiClient(running_asterisk.ami_url)) as ami:
        ami.open()
        end_registrations(ami, read_registrations(ami).keys())
        for username in ami.get_astdb_tree(PAUSED_FAMILY):
            set_agent_paused(ami, username, False)
        ami.send_actions(
            [
                make_astdb_write_action(OWNER_KEY, None),
                {"Action": "DBDelTree", "Family": "switchbook"},
                {"Action": "DBDelTree", "Family": "switchbook-callbacks"},
            ]
        )
    for path in [
        *running_asterisk.config_dir.glob("switchbook_*"),
        *running_asterisk.cdr_dir.iterdir(),
        *_list_wav_files(running_asterisk),
    ]:
        path.unlink()


@pytest.fixture
def settings(create_store, databases, asterisk):
    store_settings = create_store()
    yield add_asterisk_settings(asterisk, store_settings)
    databases.drop(store_settings.database_url.get_secret_value())


@pytest.fixture
def asterisk_harness(harness, asterisk):
    """An `AsteriskHarness` with a live follower. A server's follower would be its standby."""
    with (
        watch_event_store(harness.container.database, harness.store.state_cache),
        run_pbx_worker(harness.container),
        closing(AsteriskHarness(harness, asterisk)) as pbx_harness,
    ):
        pbx_harness.wait_until_live()
        yield pbx_harness


def _list_wav_files(asterisk):
    return sorted(asterisk.recordings_dir.rglob("*.wav"))


class AsteriskHarness:
    def __init__(self, harness, asterisk):
        self.harness, self.asterisk, self._phones = harness, asterisk, []

    def wait_until_live(self):
        """Wait until the head change is live on Asterisk."""
        container = self.harness.container
        assert container.nodes.wait_until_live(self.harness.head, 30), (
            container.nodes.explain_not_live(
                container.store.event_store, container.store.clock(), self.harness.head
            )
        )

    def open_ami(self):
        """Return a context manager for an AMI client with Switchbook's permissions."""
        ami = AmiClient(self.asterisk.ami_url)
        ami.open()
        return closing(ami)

    def create_phone(self, entity, register=True, **options):
        """Wait until the head change is live, then open `entity`'s phone and register it."""
        self.wait_until_live()
        phone = self.open_phone(entity, **options)
        if register:
            assert phone.register() == 200
            self.wait_until_free(phone)
        return phone

    def open_phone(self, entity, **options):
        """Return a `SipPhone` with the credentials of `entity`, a device or an agent."""
        entity = self.harness.configuration.objects[entity.id]
        password = self.harness.store.secret_store.get_secret(entity.credential)
        phone = SipPhone(self.asterisk.sip_port, entity.sip_username, password, **options)
        self._phones.append(phone)
        return phone

    def wait_until_free(self, phone):
        """Wait until `phone` has a reachable contact and is available in all its queues."""
        interface = get_member_interface(phone.username)

        def is_free():
            contacts = ami.fetch_event_list("PJSIPShowContacts")
            rows = ami.fetch_event_list("QueueStatus", Member=interface)
            return any(
                f":{phone.port}" in contact["Uri"] and contact["Status"] == "Reachable"
                for contact in contacts
            ) and all(row.get("Status", "1") == "1" for row in rows)

        with self.open_ami() as ami:
            wait_until(is_free)

    def add_phone(self, phone):
        """Return `phone`, which is closed with the harness."""
        self._phones.append(phone)
        return phone

    def create_carrier(self, name="Carrier", **fields):
        """Create a trunk, and return it with the `SipPhone` that acts as its carrier."""
        carrier = SipPhone(self.asterisk.sip_port)
        self._phones.append(carrier)
        return self.harness.create_entity(
            Trunk, name=name, host=LOOPBACK_HOST, port=carrier.port, **fields
        ), carrier

    def count_channels(self):
        with self.open_ami() as ami:
            return sum(
                row["Channel"].startswith("PJSIP/")
                for row in ami.fetch_event_list("CoreShowChannels")
            )

    def wait_until_idle(self):
        wait_until(lambda: not self.count_channels())

    def list_recordings(self):
        """Wait for all calls to end, then return the WAV files that contain audio."""
        self.wait_until_idle()
        return [path for path in _list_wav_files(self.asterisk) if path.stat().st_size > 44]

    def read_cdrs(self):
        """Return the current rows of Master.csv."""
        path = self.asterisk.cdr_dir / "Master.csv"
        lines = path.read_text().splitlines() if path.exists() else []
        return list(csv.DictReader(lines, ALL_COLUMNS.split()))

    def close(self):
        with self.open_ami() as ami:
            hangup_actions = [{"Action": "Hangup", "Channel": "/^PJSIP/"}]
            wait_until(lambda: ami.send_actions(hangup_actions) and not self.count_channels())
        for phone in self._phones:
            phone.close()


def complete_call(caller, callee):
    """Answer `callee`, exchange audio in both directions, and hang up `caller`."""
    assert callee.answer() and caller.wait_for_final_status() == 200
    exchange_audio(caller, callee)
    caller.hang_up()
    callee.wait_until_ended()


def exchange_audio(first_call, second_call):
    """Send audio until both calls have received RTP packets."""
    first_call.audio_packet_count = second_call.audio_packet_count = 0
    wait_until(
        lambda: (
            first_call.send_audio(0.04)
            or second_call.send_audio(0.04)
            or min(first_call.audio_packet_count, second_call.audio_packet_count) > 2
        )
    )


def wait_until_connected(caller, callee):
    """Send audio from `caller` until `callee` receives it.

    A waiting device gets a 200 and ringback from Asterisk, so neither shows that a person answered.
    """
    callee.audio_packet_count = 0
    wait_until(lambda: caller.send_audio(0.02) or callee.audio_packet_count)
