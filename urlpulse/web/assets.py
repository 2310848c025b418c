"""The style sheet, the script and the icons."""

import hashlib
from functools import cache
from pathlib import Path

from aiohttp import web

_FOLDER = Path(__file__).with_name("static")
_TYPES = {
    "dashboard.css": "text/css",
    "dashboard.js": "text/javascript",
    "theme.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_JOINED = {"dashboard.css": "styles/*.css", "dashboard.js": "scripts/*.js"}


@cache
def _content(name: str) -> bytes:
    if name not in _JOINED:
        return (_FOLDER / name).read_bytes()
    parts = sorted(_FOLDER.glob(_JOINED[name]), key=lambda path: (path.stem != "base", path))
    return b"\n".join(part.read_bytes() for part in parts)


@cache
def address(name: str) -> str:
    """It changes with the content, so a browser may keep the file for ever."""
    return f"static/{name}?v={hashlib.sha256(_content(name)).hexdigest()[:10]}"


async def serve(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in _TYPES:
        raise web.HTTPNotFound
    # During a rolling upgrade, a page of one release may ask a process of another.
    is_current = address(name).endswith(f"?{request.query_string}")
    headers = {"Cache-Control": "max-age=31536000, immutable"} if is_current else None
    return web.Response(body=_content(name), content_type=_TYPES[name], charset="utf-8", headers=headers)


ROUTES = [web.get("/static/{name}", serve)]
