import pytest

from tests.support.domain_harness import DomainHarness


@pytest.fixture
def domain_harness():
    return DomainHarness()
