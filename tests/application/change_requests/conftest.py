import pytest

from tests.support.request_harness import RequestHarness


@pytest.fixture
def host(container):
    return RequestHarness(container)


@pytest.fixture
def alice(host):
    return host.sign_in("admin")


@pytest.fixture
def bob(host):
    return host.create_user("admin", "bob")


@pytest.fixture
def operator(host):
    return host.create_user("operator", "olga")
