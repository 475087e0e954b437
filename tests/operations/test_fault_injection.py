"""One round of the soak test, which injects every fault type once."""

from tests.operations.soak.faults import FAULTS
from tests.operations.soak.runner import run_soak_test


def test_faults_cause_no_lost_duplicated_or_inconsistent_change(tmp_path):
    problems, statistics = run_soak_test(tmp_path, len(FAULTS), seed=1)

    assert not problems, "\n".join(problems)
    assert statistics["acknowledged"] > 0
