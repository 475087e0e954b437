"""The alert conditions of the log: nodes that do not follow it, and trials that failed."""

from pydantic import JsonValue

from domain.alerts.alert import AlertCode, AlertCondition
from domain.messages import Message, make_message
from projections.asterisk.nodes import Node, NodeRegistry
from store.alerts.repository import AlertRepository
from store.reader import StoreReader

LAG_THRESHOLD_SECONDS = 60


class StoreChecks:
    """Reports `pbx_behind`, `pbx_unreachable` and `trial_failed`."""

    def __init__(self, store: StoreReader, nodes: NodeRegistry, alerts: AlertRepository) -> None:
        self._store = store
        self._nodes = nodes
        self._alerts = alerts

    def check_nodes(self) -> None:
        conditions = []
        for node in self._nodes.list_nodes(self._store.event_store, self._store.clock()):
            if node.live_change is None:
                continue
            reason = node.error or make_message("Asterisk is still loading it.")
            if node.lag_seconds >= LAG_THRESHOLD_SECONDS:
                text = make_message(
                    "Change {number} is not live on {node}. {reason}",
                    number=node.live_change + 1,
                    node=node.name,
                    reason=reason,
                )
                conditions.append(_build_node_condition(AlertCode.PBX_BEHIND, node, text))
            if not node.connected:
                text = make_message(
                    "The phones and trunks of {node} are not monitored. {reason}",
                    node=node.name,
                    reason=reason,
                )
                conditions.append(_build_node_condition(AlertCode.PBX_UNREACHABLE, node, text))
        self._alerts.reconcile_conditions(
            [AlertCode.PBX_BEHIND, AlertCode.PBX_UNREACHABLE], conditions
        )

    def check_trials(self) -> None:
        failed_trials = self._store.state_cache.get_current_state().failed_trials
        conditions = (
            AlertCondition(
                code=AlertCode.TRIAL_FAILED,
                key=str(number),
                kind="change",
                id=str(number),
                text=note.text,
            )
            for number, note in failed_trials.items()
        )
        self._alerts.reconcile_conditions([AlertCode.TRIAL_FAILED], conditions)


def serialize_node(node: Node) -> dict[str, JsonValue]:
    """Return the payload of the `pbx.behind` and `pbx.caught_up` webhooks."""
    fields = node.model_dump(include={"name", "connected", "live_change", "lag", "lag_seconds"})
    return fields | {"error": node.error.render() if node.error else None}


def _build_node_condition(code: AlertCode, node: Node, text: Message) -> AlertCondition:
    details = serialize_node(node) if code is AlertCode.PBX_BEHIND else {}
    return AlertCondition(
        code=code, key=node.name, kind="node", id=node.name, text=text, details=details
    )
