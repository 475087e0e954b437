"""A trunk's addresses, its uniqueness, and the effects of disabling it."""

import pytest

from domain.errors import InvalidInputError
from domain.findings import check_configuration
from domain.model.kinds import InboundRoute, Trunk
from domain.routing.resolver import explain_route, route
from tests.support.domain_harness import NOW


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("source_addresses", ["0.0.0.0/0"], "at least 8, got 0"),
        ("source_addresses", ["127.0.0.1:5060"], "without a port"),
        ("source_addresses", ["carrier.example"], "IPv4 address or network"),
        ("outbound_proxy", "proxy.example:70000", "with or without :port"),
        ("outbound_proxy", "proxy.example\ncontext=other", "with or without :port"),
    ],
)
def test_invalid_address_is_refused(domain_harness, field, value, expected):
    with pytest.raises(InvalidInputError, match=expected):
        domain_harness.update_entity("Main", **{field: value})


def test_tls_port_defaults_to_5061(domain_harness):
    domain_harness.create_entity(Trunk, "Secure", host="localhost", transport="tls")
    domain_harness.create_entity(Trunk, "Srv", host="localhost", transport="tls", port=None)

    assert (domain_harness["Secure"].port, domain_harness["Srv"].port) == (5061, None)


def test_accounts_at_one_host_need_different_usernames(domain_harness):
    domain_harness.create_entity(Trunk, "First", host="localhost", username="a")
    domain_harness.create_entity(Trunk, "Second", host="localhost", username="b")

    with pytest.raises(InvalidInputError, match="a@localhost:5060 already belongs to trunk First"):
        domain_harness.update_entity("Second", username="a")


def test_disabling_trunk_rejects_its_incoming_calls(domain_harness):
    domain_harness.create_entity(Trunk, "Third", host="localhost")
    domain_harness.create_entity(
        InboundRoute, "Line", trunk="Third", number="025550300", destination="Support"
    )
    command = domain_harness.make_update_command("Third", enabled=False)

    (effect,) = domain_harness.compute_effects(command)

    assert effect.example.dialled == "025550300" and "rejected" in str(effect.text)
    assert domain_harness.compute_risk(command) == 3
    domain_harness.update_entity("Third", enabled=False)
    configuration = domain_harness.configuration
    resolved = route(configuration, domain_harness["Third"], "025550300", NOW)
    assert str(explain_route(configuration, resolved)[0]) == "The trunk Third is disabled."


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, False),
        ({"port": None}, True),
        ({"transport": "tcp"}, True),
        ({"transport": "tls", "source_addresses": ["127.0.0.1"]}, False),
        ({"transport": "tls", "username": "a", "register": True}, False),
        ({"transport": "tls", "enabled": False}, False),
    ],
)
def test_trunk_without_fixed_port_needs_sources(domain_harness, fields, expected):
    domain_harness.create_entity(Trunk, "Third", host="localhost", **fields)
    domain_harness.create_entity(
        InboundRoute, "Line", trunk="Third", number="025550300", destination="Support"
    )

    codes = [finding.code for finding in check_configuration(domain_harness.configuration, NOW)]

    assert ("no_source_addresses" in codes) == expected
