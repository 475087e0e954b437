"""Receives a CDR file as a request body, for the API and the console alike."""

from pathlib import Path
from tempfile import NamedTemporaryFile

from fastapi.concurrency import run_in_threadpool

from api.http.request_context import RequestContext
from api.http.routing import MEGABYTE, set_body_limit
from api.http.schemas.cdr import CdrUploadQuery
from api.views.common import build_translated_view
from api.views.imports import (
    ImportReportView,
)
from migrations.cdr.mapping_file import read_mapping
from projections.calls.import_models import (
    CdrImportOptions,
    CdrImportReport,
)

MAX_CDR_UPLOAD_BYTES = 8192 * MEGABYTE


async def import_request_body(context: RequestContext, query: CdrUploadQuery) -> ImportReportView:
    """Stream the request body to a temporary file, and import that."""
    set_body_limit(context.request, MAX_CDR_UPLOAD_BYTES)
    with NamedTemporaryFile() as upload:
        async for chunk in context.request.stream():
            await run_in_threadpool(upload.write, chunk)
        upload.flush()
        report = await run_in_threadpool(_import_file, context, Path(upload.name), query)
    return build_translated_view(ImportReportView, report, context.translations)


def _import_file(context: RequestContext, path: Path, query: CdrUploadQuery) -> CdrImportReport:
    arguments = query.model_dump(exclude={"name", "mapping"})
    if query.mapping:
        arguments["mapping"] = read_mapping(query.mapping.encode())
    options = CdrImportOptions(**arguments)
    return context.container.cdr_imports.import_upload(context.actor, path, query.name, options)
