"""Serves the console's stylesheets, scripts and icon."""

from fastapi import Response

from api.http.policy import PublicAccess
from api.web.assets import ASSET_MEDIA_TYPES, get_assets_path, load_assets
from api.web.routing import create_page_router
from domain.errors import NotFoundError
from domain.messages import make_message

router = create_page_router()


@router.get("/static/{digest}/{name}")
async def get_asset(_: PublicAccess, digest: str, name: str) -> Response:
    if name not in load_assets():
        raise NotFoundError(make_message("There is no such file."))
    # During an upgrade, a page from another server may request another version: never cache it.
    is_current = get_assets_path().endswith(f"/{digest}")
    headers = {"Cache-Control": "public, max-age=31536000, immutable" if is_current else "no-store"}
    return Response(load_assets()[name], 200, headers, ASSET_MEDIA_TYPES[name.rpartition(".")[2]])
