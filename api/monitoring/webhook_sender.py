"""Sends the outbox's notifications to the webhook."""

from collections.abc import Sequence
from uuid import uuid5

from api.monitoring.webhook_client import WebhookClient
from api.views.alerts import build_alert_view
from application.alerts.service import ListedAlert
from application.alerts.store_checks import serialize_node
from domain.alerts.alert import Alert, AlertCode
from domain.alerts.notification import Notification
from domain.messages import ENGLISH_TRANSLATIONS
from projections.asterisk.nodes import NodeRegistry
from store.reader import StoreReader


class WebhookSender:
    """Posts each notification, and also `pbx.behind` or `pbx.caught_up` for a `pbx_behind`."""

    id = "webhook"
    name = "Webhook"
    max_batch_size = 1

    def __init__(self, client: WebhookClient, store: StoreReader, nodes: NodeRegistry) -> None:
        self._client = client
        self._store = store
        self._nodes = nodes

    def send_notifications(self, notifications: Sequence[Notification]) -> None:
        (notification,) = notifications
        alert = notification.alert
        data = notification.data | {"text": notification.body.render()}
        if alert:
            view = build_alert_view(ListedAlert(alert, None), ENGLISH_TRANSLATIONS)
            data = view.model_dump(mode="json")
        self._client.send_event(notification.id, notification.type, notification.at, data)
        if alert and alert.condition.code is AlertCode.PBX_BEHIND:
            self._send_lag_event(notification, alert)

    def _send_lag_event(self, notification: Notification, alert: Alert) -> None:
        id = uuid5(notification.id, "lag")
        if not alert.cleared_at:
            self._client.send_event(id, "pbx.behind", notification.at, alert.condition.details)
            return
        for node in self._nodes.list_nodes(self._store.event_store, self._store.clock()):
            if node.name == alert.condition.id:
                self._client.send_event(id, "pbx.caught_up", notification.at, serialize_node(node))
