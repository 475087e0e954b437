"""The Prometheus scrape endpoint."""

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from api.http.policy import ReadHistoryContext
from api.http.routing import create_router

router = create_router("health", prefix="")


@router.get("/metrics", name="scrape", response_class=PlainTextResponse)
def get_metrics(context: ReadHistoryContext) -> PlainTextResponse:
    """Give Prometheus a token with the auditor role."""
    return PlainTextResponse(
        generate_latest(context.container.metrics), media_type=CONTENT_TYPE_LATEST
    )
