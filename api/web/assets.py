"""The console's static assets. Their URL contains their digest, so caches never expire."""

from functools import cache
from hashlib import sha256
from importlib.resources import files

ASSET_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@cache
def load_assets() -> dict[str, bytes]:
    """Return the assets by file name, with all stylesheets concatenated as console.css."""
    directory = files("api.web").joinpath("static")
    assets = {file.name: file.read_bytes() for file in sorted(directory.iterdir(), key=str)}
    stylesheets = [assets.pop(name) for name in list(assets) if name.endswith(".css")]
    return assets | {"console.css": b"\n".join(stylesheets)}


@cache
def get_assets_path() -> str:
    return "/static/" + sha256(b"".join(load_assets().values())).hexdigest()[:12]
