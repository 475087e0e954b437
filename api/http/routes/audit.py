"""Routes for the list of plans, history exports, checkpoints and log verification."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import PlainTextResponse, StreamingResponse

from api.http.file_transfer import build_attachment_headers
from api.http.parameters import QueryModel
from api.http.policy import AuditContext, ReadHistoryContext
from api.http.routing import create_router
from api.http.schemas.plans import PlanQuery
from api.views.common import PageView, build_page_view
from api.views.history import (
    HistoryViewBuilder,
    ListedPlanView,
    VerificationReportView,
    build_verification_report_view,
)
from application.audit.export import ExportFormat
from domain.frozen_model import FrozenModel
from migrations.spreadsheets.writer import MEDIA_TYPES
from projections.history.search import ChangeFilter
from store.hash_chain.checkpoints import Checkpoint

router = create_router("audit")


class ExportQuery(ChangeFilter, QueryModel):
    """The filter and the file format of a history export."""

    format: ExportFormat = "csv"


class VerifyLogRequest(FrozenModel):
    """An earlier checkpoint that the log must reach, if any."""

    checkpoint: Checkpoint | None = None


@router.get("/plans")
def list_plans(
    context: ReadHistoryContext, query: Annotated[PlanQuery, Query()]
) -> PageView[ListedPlanView]:
    """Newest first, in every state. Admins and auditors see everyone's."""
    page = context.container.plan_queries.list_plans(context.actor, query, query.after, query.limit)
    return build_page_view(page, HistoryViewBuilder(context.views).build_listed_plan_view)


@router.get("/audit/export", response_class=StreamingResponse)
def export_history(
    context: ReadHistoryContext, query: Annotated[ExportQuery, Query()]
) -> StreamingResponse:
    """CSV has a row for each changed field. JSON Lines, unfiltered, can be verified offline."""
    change_filter = ChangeFilter(**query.model_dump(exclude={"format"}))
    chunks = context.container.audit.export_history(
        context.actor, query.format, change_filter, context.translations
    )
    return StreamingResponse(
        chunks,
        media_type=MEDIA_TYPES["csv"] if query.format == "csv" else "application/jsonl",
        headers=build_attachment_headers(f"switchbook-history.{query.format}"),
    )


@router.get("/audit/public-key", response_class=PlainTextResponse)
def get_public_key(context: ReadHistoryContext) -> str:
    return context.container.audit.get_public_key_pem(context.actor)


@router.post("/audit/checkpoint")
def sign_checkpoint(context: AuditContext) -> Checkpoint:
    """Keep it where the database's administrators cannot reach."""
    return context.container.audit.sign_checkpoint(context.actor)


@router.post("/audit/verify")
def verify_log(
    context: AuditContext, body: VerifyLogRequest | None = None
) -> VerificationReportView:
    """Reads the whole log, which takes minutes when it is long."""
    checkpoints = [body.checkpoint] if body and body.checkpoint else []
    report = context.container.audit.verify_log(context.actor, checkpoints)
    return build_verification_report_view(report, context.translations)
