"""The readiness probe and the OpenAPI document, which need no authentication."""

from typing import Any

from fastapi import Request

from api.http.policy import PublicAccess
from api.http.routing import create_router

router = create_router("health", prefix="")


@router.get("/healthz", name="health")
def check_health(container: PublicAccess) -> dict[str, str]:
    """200 when this server has caught up with the log; 503 on a database outage or full disk."""
    container.health.check_readiness()
    return {"status": "ready"}


@router.get("/openapi.json", name="openapi", include_in_schema=False)
def get_openapi_document(container: PublicAccess, request: Request) -> Any:
    return request.app.openapi()
