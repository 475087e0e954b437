"""Allowed networks, countries and authentication alerts, with real phones on loopback addresses."""

import pytest

from api.container import open_container
from domain.errors import InvalidInputError
from projections.asterisk.registrations import read_contacts
from tests.support.alert_email import *  # noqa: F403
from tests.support.asterisk_harness import complete_call
from tests.support.geoip_database import write_geoip_database
from tests.support.servers import wait_until
from tests.support.sip_phone import SipPhone
from tests.support.store_harness import HOST_ACTOR

HOME, ABROAD, BRANCH = "127.0.0.1", "127.0.1.1", "127.0.2.1"


@pytest.fixture
def container(settings, clock, tmp_path):
    path = write_geoip_database(tmp_path / "geo.mmdb", {HOME: "KR", ABROAD: "BR", BRANCH: "JP"})
    with open_container(
        settings.model_copy(update={"geoip_database": path}), clock=clock
    ) as opened:
        yield opened


def list_alert_texts(container, code):
    container.alert_monitor.run_checks()
    return [str(alert.condition.text) for alert in container.alert_repository.list_alerts([code])]


def test_allowed_networks_refuse_and_unregister_other_phones(harness, asterisk_harness):
    kim, gate = map(asterisk_harness.create_phone, (harness.kim, harness.gate))
    remote_kim = asterisk_harness.create_phone(harness.kim, host=ABROAD)
    remote_gate = asterisk_harness.open_phone(harness.gate, host=ABROAD)

    harness.update_entity(harness.kim, allowed_networks=["127.0.0.0/24", "::1"])
    harness.update_entity(harness.north, allowed_networks=[HOME])
    asterisk_harness.wait_until_live()

    with asterisk_harness.open_ami() as ami:
        assert [HOME in contact.uri for contact in read_contacts(ami)] == [True, True]
    for phone in (remote_kim, remote_gate):
        assert (phone.register(), phone.dial("600").wait_for_final_status()) == (401, 401)
    complete_call(gate.dial("0"), kim.wait_for_call())
    assert remote_kim.received_calls == []

    harness.update_entity(harness.kim, allowed_networks=[])
    asterisk_harness.wait_until_live()
    assert remote_kim.register() == 200
    for network in ("127.0.0.1/24", "localhost", "::1%a\nauth=", "127.0.0.1,::/0"):
        with pytest.raises(InvalidInputError, match="address or network"):
            harness.update_entity(harness.kim, allowed_networks=[network])


def test_unexpected_country_raises_alert(harness, container, asterisk_harness, wait_for_email):
    harness.update_entity(harness.settings, expected_countries=["jp"])
    asterisk_harness.create_phone(harness.gate, host=BRANCH)
    asterisk_harness.create_phone(harness.kim)

    remote_kim = asterisk_harness.create_phone(harness.kim, host=ABROAD)

    wait_until(
        lambda: remote_kim.register() and list_alert_texts(container, "unusual_registration")
    )
    wait_for_email(f"Unusual registration: The password of Kim (2001) was used from {ABROAD} (BR)")
    assert len(list_alert_texts(container, "unusual_registration")) == 1
    phones = wait_until(lambda: container.pbx.list_registered_phones(HOST_ACTOR).items)
    assert (phones[0].number, phones[0].country) == ("1001", "JP")
    container.alert_monitor.run_checks()
    assert container.availability.get_endpoint_health(HOST_ACTOR, harness.gate.id).country == "JP"

    # Events are stored in order, so this failure shows that no earlier success is still unread.
    asterisk_harness.add_phone(SipPhone(asterisk_harness.asterisk.sip_port, "x", "y")).register()
    wait_until(lambda: container.database.fetch_all("SELECT * FROM sip_auth_failures"))
    harness.import_passwords({harness.kim.id: "t7Vq-replaced-Zk29"})
    wait_for_email("Cleared: Unusual registration")


def test_repeated_failures_raise_alert(harness, container, asterisk_harness, wait_for_email):
    asterisk_harness.create_phone(harness.kim)
    gate = asterisk_harness.open_phone(harness.gate, host=ABROAD)
    stranger = asterisk_harness.open_phone(harness.kim, host=BRANCH)
    password, gate.password, stranger.username = gate.password, "mistyped", "nobody"

    def fail_until_alert_count(phone, count):
        def attempt_registrations():
            assert {phone.register() for _ in range(5)} == {401}
            return len(list_alert_texts(container, "sip_auth_failures")) == count

        wait_until(attempt_registrations)

    fail_until_alert_count(gate, 1)
    wait_for_email(f"SIP authentication failures: Repeated SIP attempts from {ABROAD} (BR)")
    gate.password = password
    assert gate.register() == 200
    wait_until(lambda: not container.database.fetch_all("SELECT * FROM sip_auth_failures"))
    wait_for_email("Cleared: SIP authentication failures")

    fail_until_alert_count(stranger, 1)
    assert "unknown username" in list_alert_texts(container, "sip_auth_failures")[0]
    wait_until(
        lambda: (
            container.store.clock.advance(minutes=11)
            or not list_alert_texts(container, "sip_auth_failures")
        )
    )
