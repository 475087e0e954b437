"""Notifications: what the outbox carries to e-mail, chat and the webhook."""

from datetime import datetime
from typing import Literal
from uuid import UUID, uuid5

from pydantic import JsonValue

from domain.alerts.alert import Alert
from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message

ALERT_RAISED = "alert.raised"
ALERT_CLEARED = "alert.cleared"
_ID_NAMESPACE = UUID("a1e27500-0000-4000-8000-000000000001")


class Notification(FrozenModel):
    """One message. It is sent once for each distinct `type` and `key`."""

    type: str
    """The webhook's event type, such as "alert.raised"."""
    key: str
    at: datetime
    title: Message
    body: Message
    severity: Literal["info", "success", "failure"] = "info"
    data: dict[str, JsonValue] = {}  # noqa: RUF012
    """The webhook's payload, unless `alert` is set."""
    alert: Alert | None = None

    @property
    def id(self) -> UUID:
        return uuid5(_ID_NAMESPACE, f"{self.type} {self.key}")

    @property
    def ordering_key(self) -> str:
        """Notifications that share this are delivered in order."""
        if self.alert:
            return f"{self.alert.condition.code} {self.alert.condition.key}"
        return self.key


def build_alert_notification(alert: Alert, now: datetime) -> Notification:
    """Return the notification that `alert` is raised or, if it has `cleared_at`, is cleared."""
    text = alert.condition.text
    label = make_message(alert.policy.label)
    if alert.cleared_at:
        title = make_message("Cleared: {label}: {text}", label=label, text=text)
        body = make_message("Alert {number} is cleared: {text}", number=alert.number, text=text)
    else:
        title = make_message("{label}: {text}", label=label, text=text)
        body = make_message("Alert {number}: {text}", number=alert.number, text=text)
        if alert.is_flapping:
            body = make_message(
                "{text} This keeps recurring, so the alert stays open until it is stable.",
                text=body,
            )
    return Notification(
        type=ALERT_CLEARED if alert.cleared_at else ALERT_RAISED,
        # A restored backup reuses numbers, and a receiver must not drop those as duplicates.
        key=f"{alert.number} {alert.since.timestamp()}",
        at=now,
        title=title,
        body=body,
        severity="success" if alert.cleared_at else "failure",
        alert=alert,
    )
