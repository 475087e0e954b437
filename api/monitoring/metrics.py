"""Prometheus metrics. All but the commit time are read from the database at each scrape."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from projections.asterisk.nodes import NodeRegistry
from projections.history.trials import count_trials
from store.alerts.outbox import NotificationOutbox
from store.alerts.repository import AlertRepository
from store.store import Store

_BUCKET_EXPONENTS = range(-9, 9)
"""Powers of two, from 2 ms to 4 minutes."""
_NODE_GAUGES = {
    "connected": ("connected", "1 while a follower is running and reaches its Asterisk."),
    "lag_changes": ("lag", "Changes that are stored but not live."),
    "lag_seconds": ("lag_seconds", "How long the oldest change that is not live has waited."),
}
_MODEL_USAGE_COUNTERS = {
    "questions": "Questions put to the assistant.",
    "failures": "Questions that it failed to answer.",
    "requests": "Requests to the model service.",
    "seconds": "Time spent answering.",
    "input_tokens": "Tokens sent to the model.",
    "output_tokens": "Tokens that the model produced.",
}


def create_registry(store: Store, nodes: NodeRegistry, has_webhook: bool) -> CollectorRegistry:
    """Return the registry of all metrics, and start timing the commits of `store`."""
    registry = CollectorRegistry()
    commit_histogram = Histogram(
        "switchbook_commit_seconds",
        "From asking this server to commit a change until it is durable.",
        buckets=[2.0**exponent for exponent in _BUCKET_EXPONENTS],
        registry=registry,
    )
    store.committer.duration_observers.append(commit_histogram.observe)
    ProcessCollector(registry=registry)
    registry.register(_DatabaseCollector(store, nodes, has_webhook))
    return registry


class _DatabaseCollector(Collector):
    """Collects the metrics that all servers share, by querying the database."""

    def __init__(self, store: Store, nodes: NodeRegistry, has_webhook: bool) -> None:
        self._store = store
        self._nodes = nodes
        self._has_webhook = has_webhook
        self._fetch_rows = store.database.fetch_all

    def collect(self) -> Iterator[Metric]:
        head = self._store.state_cache.cached_state.number
        yield GaugeMetricFamily("switchbook_last_change", "The last change's number.", head)
        yield from self._collect_node_metrics()
        yield from self._collect_alert_metrics()
        yield self._collect_live_latency()
        yield from self._collect_model_usage()
        failed_count = count_trials(self._store.database, "failed")
        yield GaugeMetricFamily(
            "switchbook_failed_trials", "Trials that could not be reverted.", failed_count
        )
        if self._has_webhook:
            (webhook_position,) = self._fetch_rows("SELECT change FROM webhook_position")
            yield GaugeMetricFamily(
                "switchbook_webhook_lag_changes",
                "Changes that the webhook's receiver has not accepted.",
                max(head - webhook_position["change"], 0),
            )

    def _collect_node_metrics(self) -> Iterator[Metric]:
        nodes = self._nodes.list_nodes(self._store.event_store, self._store.clock())
        for name, (field, help_text) in _NODE_GAUGES.items():
            gauge = GaugeMetricFamily(f"switchbook_pbx_{name}", help_text, labels=["node"])
            for node in nodes:
                gauge.add_metric([node.name], float(getattr(node, field)))
            yield gauge

    def _collect_alert_metrics(self) -> Iterator[Metric]:
        database = self._store.database
        alerts = GaugeMetricFamily("switchbook_alerts_open", "Open alerts.", labels=["code"])
        for code, count in AlertRepository(database, self._store.clock).count_alerts().items():
            alerts.add_metric([code.value], count)
        yield alerts
        backlog = GaugeMetricFamily(
            "switchbook_notifications_pending",
            "Notifications that a destination has not accepted.",
            labels=["destination"],
        )
        pending_counts: Counter[str] = Counter()
        for destination in NotificationOutbox(database).list_destinations():
            pending_counts[destination.name] += destination.pending_count
        for name, count in pending_counts.items():
            backlog.add_metric([name], count)
        yield backlog

    def _collect_model_usage(self) -> Iterator[Metric]:
        rows = self._fetch_rows(
            """SELECT model, count(*) AS questions, count(*) FILTER (WHERE failed) AS failures,
                      sum(requests) AS requests, sum(milliseconds) / 1000.0 AS seconds,
                      sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
               FROM assistant_usage GROUP BY model"""
        )
        for name, help_text in _MODEL_USAGE_COUNTERS.items():
            counter = CounterMetricFamily(f"switchbook_model_{name}", help_text, labels=["model"])
            for row in rows:
                counter.add_metric([row["model"]], float(row[name]))
            yield counter

    def _collect_live_latency(self) -> Metric:
        histogram = HistogramMetricFamily(
            "switchbook_live_seconds", "From stored until read back from the PBX.", labels=["node"]
        )
        rows = self._fetch_rows("SELECT * FROM live_latency ORDER BY node")
        for node, group in groupby(rows, lambda row: row["node"]):
            node_rows = list(group)
            upper_bounds = [
                *((str(2.0**exponent), exponent) for exponent in _BUCKET_EXPONENTS),
                ("+Inf", float("inf")),
            ]
            buckets = [
                (label, sum(row["count"] for row in node_rows if row["bucket"] <= exponent))
                for label, exponent in upper_bounds
            ]
            histogram.add_metric([node], buckets, sum(row["seconds"] for row in node_rows))
        return histogram
