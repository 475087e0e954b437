import pytest

from api.container import open_container
from tests.support.store_harness import StoreHarness


@pytest.fixture(scope="module")
def read_only_harness(create_store):
    """A module-scoped harness for tests that draft plans but commit no change."""
    with open_container(create_store()) as container:
        yield StoreHarness(container)
