"""Routes that import, roll back and reconcile a legacy PBX's call records."""

from typing import Annotated

from fastapi import Query

from api.http.cdr_upload import import_request_body
from api.http.file_transfer import FILE_BODY_OPENAPI
from api.http.policy import AdminContext
from api.http.routing import create_router
from api.http.schemas.cdr import CdrUploadQuery, ImportIdPath
from api.views.common import PageView, build_single_page
from api.views.imports import (
    ImportReportView,
    ImportView,
    ReconciliationView,
    build_import_views,
    build_reconciliation_view,
)
from projections.calls.import_models import (
    PbxName,
    RollbackResult,
)

router = create_router("imports")


@router.post("/cdr/imports", openapi_extra=FILE_BODY_OPENAPI)
async def import_calls(
    context: AdminContext, query: Annotated[CdrUploadQuery, Query()]
) -> ImportReportView:
    """The body is one file, gzipped or not. A 422 names any option that cannot be detected."""
    return await import_request_body(context, query)


@router.get("/cdr/imports")
def list_imports(context: AdminContext) -> PageView[ImportView]:
    """Newest first."""
    imports = context.container.cdr_imports.list_imports(context.actor)
    return build_single_page(build_import_views(imports, context.translations))


@router.post("/cdr/imports/{id:int}/rollback")
def roll_back_import(context: AdminContext, id: ImportIdPath) -> RollbackResult:
    """Removes the import's calls, except rows that a later import also contained."""
    return context.container.cdr_imports.roll_back_import(context.actor, id)


@router.get("/cdr/reconcile", name="reconcile")
def reconcile_imports(context: AdminContext, pbx: PbxName | None = None) -> ReconciliationView:
    """For each PBX and month: what the imports read, beside what the store holds."""
    return build_reconciliation_view(
        context.container.cdr_imports.reconcile_with_imports(context.actor, pbx)
    )
