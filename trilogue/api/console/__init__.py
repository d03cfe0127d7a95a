"""The operator's console: static files that hold nothing private, and so need no token."""

import functools
import hashlib
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

_STATIC = Path(__file__).with_name("static")

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

_HEADERS = {
    "Content-Security-Policy": "; ".join(
        [
            "default-src 'none'",
            "script-src 'self'",
            "style-src 'self'",
            "img-src 'self' blob:",
            "connect-src 'self'",
            "base-uri 'none'",
            "form-action 'none'",
            "frame-ancestors 'self'",
            # The browser itself then refuses to parse any string as markup.
            "require-trusted-types-for 'script'",
            "trusted-types 'none'",
        ]
    ),
    # Names carry no version, so a browser asks each time and an upgrade never mixes modules.
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def routes() -> list[BaseRoute]:
    """The page at `/`, and its files under `/console/`."""
    return [Route("/", _page), Route("/console/{name:path}", _asset)]


async def _page(request: Request) -> Response:
    return _respond(request, "index.html")


async def _asset(request: Request) -> Response:
    name = request.path_params["name"]
    if name == "index.html" or name not in _files():
        raise HTTPException(404)
    return _respond(request, name)


def _respond(request: Request, name: str) -> Response:
    body, etag = _files()[name]
    headers = {**_HEADERS, "ETag": etag}
    if etag in request.headers.get("If-None-Match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, media_type=_MEDIA_TYPES[Path(name).suffix], headers=headers)


@functools.cache
def _files() -> dict[str, tuple[bytes, str]]:
    """Each file with its entity tag. A request's path is only ever a key here."""
    bodies = {
        path.relative_to(_STATIC).as_posix(): path.read_bytes()
        for path in _STATIC.rglob("*")
        if path.suffix in _MEDIA_TYPES
    }
    return {
        name: (body, f'"{hashlib.sha256(body).hexdigest()[:32]}"') for name, body in bodies.items()
    }
