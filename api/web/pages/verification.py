"""The page that verifies the log and downloads checkpoints."""

from fastapi import Response
from pydantic import Field

from api.http.file_transfer import build_attachment_headers
from api.http.policy import AuditContext
from api.web.rendering import render_template
from api.web.routing import create_page_router
from domain.frozen_model import FrozenModel
from store.hash_chain.checkpoints import parse_checkpoint

router = create_page_router()


class VerificationForm(FrozenModel):
    """The JSON text of an earlier checkpoint, or an empty string."""

    checkpoint: str = Field("", max_length=2000)


@router.get("/history/verification")
def render_verification_page(context: AuditContext) -> Response:
    return render_template(
        context,
        "verification.html",
        last_verification=context.container.audit.get_last_verification(context.actor),
    )


@router.post("/history/verification", status_code=204)
def verify_log(context: AuditContext, body: VerificationForm) -> None:
    checkpoints = [parse_checkpoint(body.checkpoint)] if body.checkpoint.strip() else []
    context.container.audit.record_verification(context.actor, checkpoints)


@router.post("/history/checkpoint")
def download_checkpoint(context: AuditContext) -> Response:
    checkpoint = context.container.audit.sign_checkpoint(context.actor)
    headers = build_attachment_headers(f"checkpoint-{checkpoint.number}.json")
    return Response(checkpoint.model_dump_json(), 200, headers, "application/json")
