"""Routes that list, acknowledge and silence alerts, and test their delivery."""

from typing import Annotated

from fastapi import Path, Query

from api.http.parameters import LimitQuery
from api.http.policy import AdminContext, ManageAlertsContext, ReadDirectoryContext
from api.http.routing import create_router
from api.views.alerts import (
    AlertView,
    DeliveryResultView,
    DestinationView,
    build_alert_view,
    build_delivery_result_view,
)
from api.views.common import PageView, build_page_view, build_single_page, build_translated_view
from application.alerts.service import SilenceRequest
from domain.alerts.alert import AlertState, Silence
from projections.pagination import MAX_CURSOR, MAX_PAGE_SIZE

router = create_router("alerts")

NumberPath = Annotated[int, Path(ge=0, le=MAX_CURSOR)]


@router.get("/alerts")
def list_alerts(
    context: ReadDirectoryContext,
    state: AlertState = "open",
    after: Annotated[int | None, Query(ge=0, le=MAX_CURSOR)] = None,
    limit: LimitQuery = MAX_PAGE_SIZE,
) -> PageView[AlertView]:
    """The alerts that the caller's role may read, newest first."""
    page = context.container.alerts.list_alerts(context.actor, state, after, limit)
    return build_page_view(page, lambda alert: build_alert_view(alert, context.translations))


@router.post("/alerts/{number}/acknowledge")
def acknowledge_alert(context: ManageAlertsContext, number: NumberPath) -> AlertView:
    """Records who is handling it. An event, such as an emergency call, is cleared by this."""
    alert = context.container.alerts.acknowledge_alert(context.actor, number)
    return build_alert_view(alert, context.translations)


@router.get("/alerts/silences")
def list_silences(context: ReadDirectoryContext) -> PageView[Silence]:
    return build_single_page(context.container.alerts.list_silences(context.actor))


@router.post("/alerts/silences", status_code=201)
def create_silence(context: ManageAlertsContext, request: SilenceRequest) -> Silence:
    """Matching alerts stay listed, and are sent only if they are still open when it ends."""
    return context.container.alerts.create_silence(context.actor, request)


@router.delete("/alerts/silences/{number}", status_code=204)
def end_silence(context: ManageAlertsContext, number: NumberPath) -> None:
    context.container.alerts.end_silence(context.actor, number)


@router.get("/alerts/destinations")
def list_destinations(context: AdminContext) -> PageView[DestinationView]:
    destinations = context.container.alerts.list_destinations(context.actor)
    return build_single_page(
        [
            build_translated_view(DestinationView, destination, context.translations)
            for destination in destinations
        ]
    )


@router.post("/alerts/test")
def send_test_notification(context: AdminContext) -> PageView[DeliveryResultView]:
    """Sends to each of this server's destinations at once. 409 if it has none."""
    results = context.container.alerts.send_test_notification(context.actor)
    return build_single_page(
        [build_delivery_result_view(result, context.translations) for result in results]
    )
