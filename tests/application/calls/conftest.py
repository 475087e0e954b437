import pytest

from tests.support.call_records import CdrHarness


@pytest.fixture
def cdr_harness(container, tmp_path):
    return CdrHarness(container, tmp_path)
