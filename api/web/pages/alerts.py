"""The pages of alerts and site availability."""

from functools import partial
from typing import Annotated

from fastapi import Path, Query, Response

from api.http.policy import AdminContext, ManageAlertsContext, ReadDirectoryContext
from api.web.rendering import render_template
from api.web.routing import create_page_router
from application.alerts.service import SilenceRequest, can_silence
from application.authorization import is_authorized
from domain.access.permissions import Permission
from domain.alerts.alert import ALERT_POLICIES
from projections.pagination import MAX_CURSOR

router = create_page_router()

CursorQuery = Annotated[int | None, Query(ge=0, le=MAX_CURSOR)]
AlertNumberPath = Annotated[int, Path(ge=0, le=MAX_CURSOR)]


@router.get("/alerts")
def render_alerts_page(context: ReadDirectoryContext, after: CursorQuery = None) -> Response:
    alerts, actor = context.container.alerts, context.actor
    is_admin = is_authorized(actor, Permission.ADMINISTER)
    return render_template(
        context,
        "alerts.html",
        page=alerts.list_alerts(actor, "open", after),
        silences=alerts.list_silences(actor),
        destinations=alerts.list_destinations(actor) if is_admin else None,
        policies=ALERT_POLICIES,
        can_silence=partial(can_silence, actor),
    )


@router.get("/alerts/cleared")
def render_cleared_alerts_page(
    context: ReadDirectoryContext, after: CursorQuery = None
) -> Response:
    page = context.container.alerts.list_alerts(context.actor, "cleared", after)
    return render_template(context, "cleared_alerts.html", page=page)


@router.get("/alerts/availability")
def render_availability_page(context: ReadDirectoryContext, month: str | None = None) -> Response:
    report = context.container.availability.build_report(context.actor, month)
    return render_template(context, "availability.html", report=report)


@router.post("/alerts/{number}/acknowledge", status_code=204)
def acknowledge_alert(context: ManageAlertsContext, number: AlertNumberPath) -> None:
    context.container.alerts.acknowledge_alert(context.actor, number)


@router.post("/alerts/silences", status_code=204)
def create_silence(context: ManageAlertsContext, request: SilenceRequest) -> None:
    context.container.alerts.create_silence(context.actor, request)


@router.delete("/alerts/silences/{number}", status_code=204)
def end_silence(context: ManageAlertsContext, number: AlertNumberPath) -> None:
    context.container.alerts.end_silence(context.actor, number)


@router.post("/alerts/test")
def send_test_notification(context: AdminContext) -> Response:
    results = context.container.alerts.send_test_notification(context.actor)
    return render_template(context, "partials/delivery_results.html", results=results)
