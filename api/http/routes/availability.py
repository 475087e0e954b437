"""Routes for the state of phones and trunks, and the monthly availability of sites."""

from typing import Annotated
from uuid import UUID

from fastapi import Query, Response

from api.http.file_transfer import build_table_response
from api.http.policy import ReadDirectoryContext
from api.http.routing import create_router
from application.alerts.availability import AvailabilityReport, EndpointHealth
from migrations.spreadsheets.writer import TableFormat

router = create_router("alerts")

MonthQuery = Annotated[str | None, Query(description="Such as 2027-01. Else the current month.")]


@router.get("/pbx/endpoints/{id}")
def get_endpoint_health(context: ReadDirectoryContext, id: UUID) -> EndpointHealth:
    """The state, last seen time, address and outages of a device, an agent or a trunk."""
    return context.container.availability.get_endpoint_health(context.actor, id)


@router.get("/availability")
def get_availability_report(
    context: ReadDirectoryContext, month: MonthQuery = None
) -> AvailabilityReport:
    return context.container.availability.build_report(context.actor, month)


@router.get("/availability/export", response_class=Response)
def export_availability_report(
    context: ReadDirectoryContext, month: MonthQuery = None, format: TableFormat = "csv"
) -> Response:
    report = context.container.availability.build_report(context.actor, month)
    return build_table_response(report.write_table(format), f"availability-{report.month}", format)
