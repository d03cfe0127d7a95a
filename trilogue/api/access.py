"""Who may call, and from which web pages. Being on loopback proves nothing."""

import hmac
import re
from collections.abc import Awaitable, Callable, Collection, Sequence

from starlette.exceptions import HTTPException
from starlette.requests import Request

Authenticate = Callable[[Request], Awaitable[str | None]]

ADMIN = "admin"

_ORIGIN = re.compile(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


def has_token(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    return matches and scheme.lower() == "bearer"


async def identify(request: Request, token: str | None, authenticate: Authenticate | None) -> str:
    """The caller's name, under which its changes are recorded."""
    if token and has_token(request, token):
        return ADMIN
    if authenticate and (actor := await authenticate(request)):
        return actor
    if not token:
        raise HTTPException(401, "The request is not authenticated.")
    advice = "Send a valid token in the header 'Authorization: Bearer <token>'."
    raise HTTPException(401, advice, {"www-authenticate": "Bearer"})


def check_origin(request: Request, allowed: Collection[str]) -> None:
    origin = request.headers.get("origin")
    if origin is not None and origin not in allowed and origin not in _own_origins(request):
        raise HTTPException(403, "Pages of this origin are refused. Add it to allowed_origins.")


def _own_origins(request: Request) -> list[str]:
    # From the socket, not the Host header, which a page sets by pointing its own name at us.
    host, port = request.scope.get("server") or ("", None)
    hosts = [host, "localhost"] if host in ("127.0.0.1", "::1") else [host]
    return [origin_of(request.scope.get("scheme", "http"), h, port) for h in hosts if port]


def origin_of(scheme: str, host: str, port: int | str | None) -> str:
    """An address, spelled as a browser spells it in the Origin header."""
    host = f"[{host}]" if ":" in host else host
    is_default = port is None or str(port) == _DEFAULT_PORTS.get(scheme)
    return f"{scheme}://{host}" if is_default else f"{scheme}://{host}:{port}"


def origins(values: Sequence[str]) -> tuple[str, ...]:
    """Origins as people write them, in the spelling that a browser sends."""
    found = []
    for value in values:
        if not (match := _ORIGIN.fullmatch(value.strip().lower())):
            raise ValueError("Expected a list of origins such as 'https://example.com', no paths")
        found.append(origin_of(match[1], match[2].strip("[]"), match[3]))
    return tuple(found)
