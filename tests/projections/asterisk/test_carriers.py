"""Real SIP calls with carriers that differ in addresses, accounts, headers and transports."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from domain.changes.edits import make_create_command, make_update_command
from domain.model.kinds import InboundRoute, OutboundPrefix, OutboundRule, Trunk
from projections.asterisk.embedded import EmbeddedAsterisk
from tests.projections.asterisk.follower_helpers import get_node_error
from tests.support.asterisk_harness import complete_call
from tests.support.dns_server import DnsServer
from tests.support.servers import wait_until
from tests.support.sip_carrier import SipCarrier, StreamCarrier, find_free_port
from tests.support.sip_phone import LOOPBACK_HOST

MAIN_NUMBER, SECOND_NUMBER, MOBILE_NUMBER = "+8225550200", "+8225550300", "01012345678"
PASSWORD = "k3;Xq9wLm2Zr"
SECURE_DOMAIN = "secure.carrier.example"


def write_certificate(path, domain):
    """Write a self-signed certificate for `domain`, with its key, and return `path`."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, domain)])
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(domain)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    key_text = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + key_text)
    return path


@pytest.fixture(scope="module")
def dns_server():
    with closing(DnsServer()) as server:
        yield server


@pytest.fixture(scope="module")
def trusted_certificate(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("tls") / "carrier.pem", SECURE_DOMAIN)


@pytest.fixture(scope="module")
def running_asterisk(tmp_path_factory, dns_server, trusted_certificate):
    """An Asterisk with TCP and TLS transports, whose SIP resolver asks only `dns_server`."""
    asterisk = EmbeddedAsterisk(tmp_path_factory.mktemp("carriers"))
    asterisk.tcp_port = find_free_port()
    additions = {
        "modules.conf": "load=res_resolver_unbound.so",
        "resolver_unbound.conf": "[general]\nhosts=\nresolv=\n"
        f"nameserver={LOOPBACK_HOST}@{dns_server.port}",
        "pjsip.conf": "[global](+)\nmax_initial_qualify_time=1\n"
        f"[tcp]\ntype=transport\nprotocol=tcp\nbind={LOOPBACK_HOST}:{asterisk.tcp_port}\n"
        f"[tls]\ntype=transport\nprotocol=tls\nbind={LOOPBACK_HOST}:{find_free_port()}\n"
        f"method=tlsv1_2\nverify_server=yes\nca_list_file={trusted_certificate}",
    }
    for name, text in additions.items():
        with (asterisk.config_dir / name).open("a") as file:
            file.write(text + "\n")
    try:
        asterisk.start()
        yield asterisk
    finally:
        asterisk.stop()


class CarrierFixture:
    """Creates carriers, and trunks whose calls ring the agent `kim`."""

    def __init__(self, harness, asterisk_harness):
        self._harness, self._asterisk_harness = harness, asterisk_harness
        harness.create_entity(OutboundPrefix, name="Mobile", prefix="010", action="allow")
        harness.update_entity(harness.kim, outbound=True)
        self.kim = asterisk_harness.create_phone(harness.kim)

    def create_carrier(self, carrier_class=SipCarrier, **options):
        asterisk = self._asterisk_harness.asterisk
        port = asterisk.sip_port if carrier_class is SipCarrier else asterisk.tcp_port
        return self._asterisk_harness.add_phone(carrier_class(port, **options))

    def create_trunk(self, carrier, number=MAIN_NUMBER, password=None, **fields):
        """Create a trunk with an inbound route for `number` and an outbound rule."""
        id = uuid4()
        fields = {"host": LOOPBACK_HOST, "port": carrier.port} | fields
        self._harness.commit_commands(
            make_create_command(Trunk, id, name=number, **fields),
            make_create_command(
                InboundRoute, name=number, trunk=id, number=number, destination=self._harness.kim.id
            ),
            make_create_command(OutboundRule, name=number, pattern="_010X.", trunk=id),
            passwords={id: password} if password else {},
        )
        self._asterisk_harness.wait_until_live()
        return self._harness.configuration.objects[id]

    def update_trunk(self, trunk, **fields):
        self._harness.update_entity(trunk, **fields)
        self._asterisk_harness.wait_until_live()

    def assert_rings(self, call):
        """Assert that `call` rings the agent, who declines it. Return the agent's call."""
        agent_call = self.kim.wait_for_call(5)
        agent_call.reject()
        call.wait_for_final_status()
        self._asterisk_harness.wait_until_idle()
        return agent_call


@pytest.fixture
def carriers(harness, asterisk_harness):
    return CarrierFixture(harness, asterisk_harness)


def test_called_number_is_read_from_request_uri_or_to(carriers):
    carrier = carriers.create_carrier()
    trunk = carriers.create_trunk(carrier, username="acct7x")

    carriers.assert_rings(carrier.send_invite("acct7x", MAIN_NUMBER))
    carriers.assert_rings(carrier.send_invite(f"{MAIN_NUMBER};npdi;rn=+8220"))
    carriers.assert_rings(carrier.send_invite("", f"{MAIN_NUMBER};npdi"))
    carriers.assert_rings(carrier.send_invite(MAIN_NUMBER, SECOND_NUMBER))
    for request_user, to_user in [
        (SECOND_NUMBER, MAIN_NUMBER),
        ("acct7x", "acct7x"),
        ("acct7x", f"{MAIN_NUMBER}&,"),
    ]:
        assert carrier.send_invite(request_user, to_user).wait_for_final_status() == 403

    carriers.update_trunk(trunk, username="5550001")
    carriers.assert_rings(carrier.send_invite("5550001", MAIN_NUMBER))
    carriers.update_trunk(trunk, username=MAIN_NUMBER)
    carriers.assert_rings(carrier.send_invite(MAIN_NUMBER, SECOND_NUMBER))


def test_route_for_one_caller_does_not_make_to_the_called_number(harness, carriers):
    carrier = carriers.create_carrier()
    harness.create_entity(
        InboundRoute, name="VIP", caller=MOBILE_NUMBER, destination=harness.kim.id
    )
    carriers.create_trunk(carrier, username=MAIN_NUMBER)

    carriers.assert_rings(carrier.send_invite(MAIN_NUMBER, SECOND_NUMBER))


def test_asserted_identity_is_shown_unless_private(carriers):
    carrier = carriers.create_carrier()
    carriers.create_trunk(carrier)
    identity = {"P-Asserted-Identity": f'"Park" <sip:{MOBILE_NUMBER};cpc=ordinary@carrier.example>'}

    shown = carriers.assert_rings(carrier.send_invite(MAIN_NUMBER, **identity))
    private = carriers.assert_rings(carrier.send_invite(MAIN_NUMBER, **identity, Privacy="id"))

    assert (shown.caller_name, shown.caller_number) == ("Park", MOBILE_NUMBER)
    assert MOBILE_NUMBER not in str(private.invite.headers)


def test_source_addresses_match_any_port_but_never_a_phone(harness, asterisk_harness, carriers):
    carrier, other_port = carriers.create_carrier(), carriers.create_carrier()
    in_network = carriers.create_carrier(host="127.0.5.15")
    unlisted = carriers.create_carrier(host="127.0.5.150")
    trunk = carriers.create_trunk(carrier)
    assert other_port.dial(MAIN_NUMBER).wait_for_final_status() == 401

    carriers.update_trunk(trunk, source_addresses=[LOOPBACK_HOST, "127.0.4.0/23"])
    carriers.assert_rings(unlisted.dial(MAIN_NUMBER))
    carriers.update_trunk(trunk, source_addresses=[LOOPBACK_HOST, "127.0.5.8/29"])

    for source in (carrier, other_port, in_network):
        carriers.assert_rings(source.dial(MAIN_NUMBER))
    assert unlisted.dial(MAIN_NUMBER).wait_for_final_status() == 401
    second_via = {"v": "SIP/2.0/UDP 127.0.5.15;received=127.0.5.15;branch=z9hG4bK1"}
    assert unlisted.send_invite(MAIN_NUMBER, **second_via).wait_for_final_status() == 401
    gate = asterisk_harness.create_phone(harness.gate)
    call, agent_call = gate.dial("0"), carriers.kim.wait_for_call()
    assert agent_call.caller_number == harness.gate.number
    complete_call(call, agent_call)
    gate.password = "incorrect"
    assert gate.dial(MAIN_NUMBER).wait_for_final_status() == 401


def test_accounts_at_one_host_are_separate_trunks(carriers):
    carrier = carriers.create_carrier()
    carriers.create_trunk(carrier, username="acct7x")
    second = carriers.create_trunk(carrier, SECOND_NUMBER, username="acct.8y")

    for account, number in [("acct7x", MAIN_NUMBER), ("acct.8y", SECOND_NUMBER)]:
        carriers.assert_rings(carrier.send_invite(account, number))
        carriers.assert_rings(carrier.send_invite(number))
    assert carrier.send_invite("acct7x", SECOND_NUMBER).wait_for_final_status() == 403
    assert carrier.send_invite("acct.8y", MAIN_NUMBER).wait_for_final_status() == 403

    carriers.update_trunk(second, enabled=False)
    assert carrier.send_invite("acct.8y", SECOND_NUMBER).wait_for_final_status() == 403
    carriers.assert_rings(carrier.send_invite(MAIN_NUMBER))


def test_account_with_most_specific_route_applies_its_limit(carriers):
    carrier = carriers.create_carrier()
    carriers.create_trunk(carrier, "_+822555.", username="acct7x")
    carriers.create_trunk(carrier, "_+82255503XX", username="acct8y", max_calls=1)
    call, agent_call = carrier.dial(SECOND_NUMBER), carriers.kim.wait_for_call()

    assert carrier.dial(SECOND_NUMBER).wait_for_final_status() == 503
    other_account_call = carrier.dial(MAIN_NUMBER)
    carriers.kim.wait_for_call().reject()

    assert other_account_call.wait_for_final_status() != 503
    complete_call(call, agent_call)


def test_corrected_password_registers_and_disabling_unregisters(harness, carriers):
    carrier = carriers.create_carrier(account=("login9", PASSWORD))
    trunk = carriers.create_trunk(
        carrier, password="mistyped", username="acct7x", auth_username="login9", register=True
    )
    wait_until(lambda: carrier.rejected_registrations, 5)

    harness.commit_commands(make_update_command(trunk), passwords={trunk.id: PASSWORD})

    (registration,) = wait_until(lambda: carrier.registrations, 5)
    assert "sip:acct7x@" in registration["from"]
    line = re.search(r";line=\w+", registration["contact"])[0]
    other_address = carriers.create_carrier(host="127.0.5.15")
    carriers.assert_rings(other_address.send_invite("acct7x", MAIN_NUMBER, line))

    carriers.update_trunk(trunk, enabled=False)

    assert other_address.send_invite("acct7x", MAIN_NUMBER, line).wait_for_final_status() == 401
    assert carrier.dial(MAIN_NUMBER).wait_for_final_status() == 401
    wait_until(lambda: carrier.registrations[-1]["expires"] == "0", 5)


def test_outbound_proxy_carries_registration_keepalives_and_calls(carriers):
    proxy = carriers.create_carrier(account=("login9", PASSWORD))
    carriers.create_trunk(
        proxy,
        password=PASSWORD,
        host="ims.carrier.example",
        port=None,
        outbound_proxy=f"sip:{LOOPBACK_HOST}:{proxy.port};lr",
        username="acct7x",
        auth_username="login9",
        register=True,
    )
    wait_until(lambda: proxy.registrations and proxy.ping_count, 5)

    call = carriers.kim.dial(MOBILE_NUMBER)
    proxy.wait_for_call().reject(407, **{"Proxy-Authenticate": 'Digest realm="r", nonce="n"'})
    carrier_call = proxy.wait_for_call()

    assert carrier_call.invite.uri.startswith(f"sip:{MOBILE_NUMBER}@ims.carrier.example")
    assert proxy.is_authorized(carrier_call.invite)
    complete_call(call, carrier_call)
    carriers.assert_rings(proxy.dial(MAIN_NUMBER))


def test_carrier_that_ignores_keepalives_is_still_called(asterisk_harness, carriers):
    carrier = carriers.create_carrier()
    carrier.answers_pings = False
    carriers.create_trunk(carrier)
    asterisk = asterisk_harness.asterisk
    wait_until(
        lambda: re.search(r"keepalive.* Unavail", asterisk.run_command("pjsip show contacts"))
    )

    complete_call(carriers.kim.dial(MOBILE_NUMBER), carrier.wait_for_call())


def test_caller_id_header_moves_number_out_of_from(harness, asterisk_harness, carriers):
    carrier = carriers.create_carrier()
    trunk = carriers.create_trunk(carrier, username="acct7x@voice.example", caller_id=MAIN_NUMBER)
    harness.update_entity(harness.settings, emergency_trunk=trunk.id)
    harness.update_entity(harness.gate, name='정문 "A", \\${B}')
    gate = asterisk_harness.create_phone(harness.gate)
    identity = f'"North 정문 A, ${{B}}" <sip:{MAIN_NUMBER}@voice.example>'

    for header, expected in [
        ("from", (MAIN_NUMBER, "", "")),
        ("pai", ("acct7x", identity, "")),
        ("ppi", ("acct7x", "", identity)),
    ]:
        carriers.update_trunk(trunk, caller_id_header=header)
        call, carrier_call = gate.dial("119"), carrier.wait_for_call()
        complete_call(call, carrier_call)

        invite = carrier_call.invite
        assert expected == (
            carrier_call.caller_number,
            invite["p-asserted-identity"],
            invite["p-preferred-identity"],
        )


def test_tcp_trunk_registers_and_calls_both_ways(carriers):
    carrier, media_server = (carriers.create_carrier(StreamCarrier) for _ in range(2))
    carriers.create_trunk(
        carrier, transport="tcp", username="acct7x", register=True, source_addresses=[LOOPBACK_HOST]
    )
    wait_until(lambda: carrier.registrations, 5)

    complete_call(carriers.kim.dial(MOBILE_NUMBER), carrier.wait_for_call())
    complete_call(carrier.dial(MAIN_NUMBER), carriers.kim.wait_for_call())
    media_server.connect_to_pbx()
    carriers.assert_rings(media_server.dial(MAIN_NUMBER))


def test_null_port_follows_srv_record(carriers, dns_server):
    carrier = carriers.create_carrier()
    dns_server.add_service("_sip._udp.carrier.example", "edge.carrier.example", carrier.port)
    carriers.create_trunk(
        carrier, host="carrier.example", port=None, source_addresses=[LOOPBACK_HOST]
    )

    complete_call(carriers.kim.dial(MOBILE_NUMBER), carrier.wait_for_call())
    carriers.assert_rings(carrier.dial(MAIN_NUMBER))


def test_null_port_does_not_match_phones_at_host(harness, asterisk_harness, carriers, dns_server):
    carrier = carriers.create_carrier()
    dns_server.add_service("_sip._udp.localhost", "edge.carrier.example", carrier.port)
    carriers.create_trunk(carrier, host="localhost", port=None)
    gate = asterisk_harness.create_phone(harness.gate)

    complete_call(gate.dial("0"), carriers.kim.wait_for_call())


def create_tls_trunk(carriers, dns_server, certificate_path, domain):
    carrier = carriers.create_carrier(StreamCarrier, certificate_path=certificate_path)
    dns_server.add_service(f"_sips._tcp.{domain}", "edge.carrier.example", carrier.port)
    carriers.create_trunk(
        carrier, host=domain, port=None, transport="tls", source_addresses=[LOOPBACK_HOST]
    )
    return carrier


def test_tls_trunk_encrypts_audio_both_ways(harness, carriers, dns_server, trusted_certificate):
    carrier = create_tls_trunk(carriers, dns_server, trusted_certificate, SECURE_DOMAIN)

    call, carrier_call = carriers.kim.dial(MOBILE_NUMBER), carrier.wait_for_call()

    assert " RTP/SAVP " in carrier_call.invite.body
    complete_call(call, carrier_call)
    complete_call(carrier.dial(MAIN_NUMBER), carriers.kim.wait_for_call())
    assert carriers.create_carrier().dial(MAIN_NUMBER).wait_for_final_status() == 401
    assert get_node_error(harness) == ""


@pytest.mark.parametrize("fault", ["issuer", "name"])
def test_tls_trunk_refuses_invalid_certificate(
    carriers, dns_server, trusted_certificate, tmp_path, fault
):
    domain = f"{fault}.carrier.example"
    path = trusted_certificate if fault == "name" else write_certificate(tmp_path / "a.pem", domain)
    carrier = create_tls_trunk(carriers, dns_server, path, domain)

    assert carriers.kim.dial(MOBILE_NUMBER).wait_for_final_status() >= 400

    wait_until(lambda: carrier.closed_connection_count, 5)
    assert carrier.received_calls == []
