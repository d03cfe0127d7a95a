"""The operations over HTTP, as an ASGI app."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from typing import Any, Protocol

import msgspec
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, TrilogueError, suggest
from trilogue.domain.operations import OPERATIONS

from .access import Authenticate, check_origin, identify, origins
from .errors import answering_errors, json_response

MAX_BODY = 2 * 2**20  # Room for the longest text with every character escaped.


class Served(Protocol):
    """What the app needs of a runtime."""

    @property
    def healthy(self) -> bool: ...

    async def call(self, name: str, arguments: Mapping[str, Any], *, caller: Caller) -> Any: ...


def asgi_app(
    operations: Served,
    *,
    token: str | None = None,
    authenticate: Authenticate | None = None,
    allowed_origins: Sequence[str] = (),
) -> ASGIApp:
    """Serve `POST /api/<operation>` and `GET /healthz`, at the root or mounted under a prefix.

    A caller with the bearer `token` acts as "admin". `authenticate` names any other caller from
    the request's headers and cookies, or returns `None` to refuse it. Give at least one of them.
    Web pages may call only from the server's own address and from `allowed_origins`.
    """
    if not (token or authenticate):
        raise ValueError("Give a token or an authenticate function: the API is never open.")
    allowed = origins(allowed_origins)

    async def health(request: Request) -> Response:
        healthy = operations.healthy
        return json_response({"healthy": healthy}, 200 if healthy else 503)

    async def call(request: Request) -> Response:
        name = request.path_params["operation"]
        if name not in OPERATIONS:
            message = f"There is no operation {name[:100]!r}. {suggest(name, OPERATIONS)}"
            raise TrilogueError(Code.OPERATION_NOT_FOUND, message)
        arguments = _parse(await _read(request))
        return json_response(await operations.call(name, arguments, caller=Caller(request.user)))

    private = _router(Route("/api/{operation}", call, methods=["POST"]), otherwise=_not_found)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        actor = await identify(Request(scope), token, authenticate)
        await private({**scope, "user": actor}, receive, send)

    routes = CORSMiddleware(
        answering_errors(_router(Route("/healthz", health), otherwise=guarded)),
        allow_origins=allowed,
        allow_methods=["GET", "POST"],
        allow_headers=["authorization"],
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
            return
        if scope["type"] == "http":
            check_origin(Request(scope), allowed)
        # Told that they are part of an app, routes raise their 405 and do not answer it as text.
        await routes({"app": app, **scope}, receive, send)

    return answering_errors(app)


def _router(*routes: Route, otherwise: ASGIApp) -> Router:
    return Router(routes, redirect_slashes=False, default=otherwise)


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    raise HTTPException(404, "Nothing is at this path. Operations are at /api/<operation>.")


async def _read(request: Request) -> bytearray:
    body = bytearray()
    try:
        async with aclosing(request.stream()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > MAX_BODY:
                    raise HTTPException(413, f"The body is larger than {MAX_BODY // 2**20} MiB.")
    except ClientDisconnect:
        raise TrilogueError(Code.INVALID, "The body was cut short.") from None
    return body


def _parse(body: bytearray) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body.strip() or b"{}", type=dict[str, Any])
    except RecursionError:
        problem = "it is nested too deeply"
    except ValueError as error:
        problem = str(error).replace("`", "")
    raise TrilogueError(Code.INVALID, f"The body must be a JSON object ({problem}).")
