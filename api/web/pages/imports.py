"""The page that imports, rolls back and reconciles a legacy PBX's call records."""

from typing import Annotated, get_args

from fastapi import Query, Response
from fastapi.concurrency import run_in_threadpool

from api.http.cdr_upload import import_request_body
from api.http.policy import AdminContext
from api.http.schemas.cdr import CdrUploadQuery, ImportIdPath
from api.views.imports import build_import_views, build_reconciliation_view
from api.web.rendering import render_template
from api.web.routing import create_page_router
from migrations.cdr.options import DateOrder, FormatName
from projections.calls.import_models import RollbackResult

router = create_page_router()


@router.get("/calls/imports")
def render_imports_page(context: AdminContext) -> Response:
    imports = context.container.cdr_imports.list_imports(context.actor)
    return render_template(
        context,
        "call_imports.html",
        imports=build_import_views(imports, context.translations),
        formats=get_args(FormatName),
        date_orders=get_args(DateOrder),
    )


@router.get("/calls/imports/totals")
def render_reconciliation(context: AdminContext) -> Response:
    """Render the monthly totals. A button requests them, because every call is counted."""
    months = context.container.cdr_imports.reconcile_with_imports(context.actor)
    return render_template(
        context, "partials/reconciliation.html", result=build_reconciliation_view(months)
    )


@router.post("/calls/imports")
async def import_calls(
    context: AdminContext, query: Annotated[CdrUploadQuery, Query()]
) -> Response:
    report = await import_request_body(context, query)
    return await run_in_threadpool(
        render_template, context, "partials/import_report.html", report=report
    )


@router.post("/calls/imports/{id:int}/rollback")
def roll_back_import(context: AdminContext, id: ImportIdPath) -> RollbackResult:
    return context.container.cdr_imports.roll_back_import(context.actor, id)
