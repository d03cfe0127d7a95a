"""Which web pages may call."""

import re
from collections.abc import Collection, Sequence

from starlette.requests import HTTPConnection

from trilogue.domain.errors import Code, TrilogueError

_ORIGIN = re.compile(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


def check_origin(request: HTTPConnection, allowed: Collection[str]) -> None:
    origin = request.headers.get("origin")
    if origin is not None and origin not in allowed and origin not in _own_origins(request):
        advice = "Pages of this origin are refused. Add it to allowed_origins."
        raise TrilogueError(Code.FOREIGN_ORIGIN, advice)


def _own_origins(request: HTTPConnection) -> list[str]:
    # From the socket, not the Host header, which a page sets by pointing its own name at us.
    host, port = request.scope.get("server") or ("", None)
    hosts = [host, "localhost"] if host in ("127.0.0.1", "::1") else [host]
    scheme = "https" if request.scope.get("scheme") in ("https", "wss") else "http"
    return [origin_of(scheme, each, port) for each in hosts if port]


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
