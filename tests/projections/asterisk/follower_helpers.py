"""Runs a follower with custom options, and reads its node status."""

from contextlib import closing, contextmanager

from projections.asterisk.follower import FollowerOptions, run_pbx_follower
from tests.support.asterisk_harness import AsteriskHarness


@contextmanager
def run_follower(harness, asterisk, node="pbx1", **options):
    with (
        run_pbx_follower(
            harness.store, FollowerOptions(node, asterisk.config_dir, asterisk.ami_url, **options)
        ),
        closing(AsteriskHarness(harness, asterisk)) as asterisk_harness,
    ):
        asterisk_harness.wait_until_live()
        yield asterisk_harness


def get_not_live_reason(harness):
    return str(
        harness.container.nodes.explain_not_live(
            harness.store.event_store, harness.store.clock(), harness.head
        )
    )


def get_node_error(harness):
    (node,) = harness.container.nodes.list_nodes(harness.store.event_store, harness.store.clock())
    return str(node.error or "")


def list_drift_findings(harness):
    return [str(drift_record.finding) for drift_record in harness.container.nodes.list_drift()]
