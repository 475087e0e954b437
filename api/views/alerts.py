"""JSON views of alerts and their delivery."""

from datetime import datetime
from gettext import NullTranslations

from pydantic import JsonValue

from application.alerts.service import DeliveryResult, ListedAlert
from domain.alerts.alert import AlertCode
from domain.frozen_model import FrozenModel


class AlertView(FrozenModel):
    """An alert. `number` identifies it, and `kind` and `id` identify its subject."""

    number: int
    code: AlertCode
    kind: str
    id: str
    since: datetime
    text: str
    details: dict[str, JsonValue]
    cleared_at: datetime | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    silenced_until: datetime | None


class DestinationView(FrozenModel):
    """A destination, with its undelivered notifications and why the last attempt failed."""

    name: str
    pending_count: int
    error: str | None


class DeliveryResultView(FrozenModel):
    """Whether one destination accepted the test notification."""

    name: str
    delivered: bool
    error: str | None


def build_alert_view(listed: ListedAlert, translations: NullTranslations) -> AlertView:
    alert, condition = listed.alert, listed.alert.condition
    return AlertView(
        number=alert.number,
        code=condition.code,
        kind=condition.kind,
        id=condition.id,
        since=alert.since,
        text=condition.text.render(translations),
        details=condition.details,
        cleared_at=alert.cleared_at,
        acknowledged_at=alert.acknowledged_at,
        acknowledged_by=alert.acknowledged_by,
        silenced_until=listed.silenced_until,
    )


def build_delivery_result_view(
    result: DeliveryResult, translations: NullTranslations
) -> DeliveryResultView:
    error = result.error.render(translations) if result.error else None
    return DeliveryResultView(name=result.name, delivered=not error, error=error)
