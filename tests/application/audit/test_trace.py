from datetime import UTC, datetime

from domain.changes.edits import make_update_command
from tests.support.asterisk_harness import *  # noqa: F403
from tests.support.store_harness import HOST_ACTOR


def test_trace_reports_when_change_became_live(harness, asterisk_harness):
    change = harness.apply_plan(
        harness.draft_plan(make_update_command(harness.north, recording=False))
    )
    asterisk_harness.wait_until_live()

    trace = harness.container.audit.trace_change(HOST_ACTOR, change.number)

    assert trace.live
    assert change.at < trace.live_at < datetime.now(UTC)
