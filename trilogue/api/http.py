"""The operations, MCP, the events and the console, as one ASGI app."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, Router, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from trilogue.domain.access import INSPECTORS
from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.operations import operation_named
from trilogue.domain.shapes import build
from trilogue.domain.sparse import on_the_wire

from . import console, openapi
from .bodies import LARGE_BODIES, MAX_BODY, read_object
from .errors import answering_errors, json_response
from .events import EventStreams
from .following import SessionStreams
from .gate import TICKET_LIFETIME, Authenticate, Gate
from .health import Health
from .inbound import endpoint_route, push_route
from .mcp.endpoint import McpEndpoint
from .origins import check_origin, origins
from .records import Healthy, SignedIn, SignIn, Ticket
from .room import sharing_room
from .schemas import events_schema
from .served import Served

_MAX_SIGN_IN_BODY = 1024
_MCP_HEADERS = "mcp-protocol-version", "mcp-method", "mcp-name"


def asgi_app(
    runtime: Served,
    *,
    token: str | None = None,
    authenticate: Authenticate | None = None,
    allowed_origins: Sequence[str] = (),
    extra_routes: Sequence[BaseRoute] = (),
) -> ASGIApp:
    """Serve a runtime, at the root or mounted under a prefix.

    A caller with the bearer `token` acts as "admin". `authenticate` tells any other caller from the
    request's headers and cookies: it returns a `Caller`, the name of an admin, or `None` to refuse.
    Give at least one of them. The runtime's named tokens work in either case.

    Web pages may call only from the server's own address and from `allowed_origins`.
    `extra_routes` are served to every authenticated caller, who is their `request.user`.
    """
    if not (token or authenticate):
        raise ValueError("Give a token or an authenticate function: the API is never open.")
    allowed = origins(allowed_origins)
    gate, health = Gate(runtime, token, authenticate), Health(runtime)
    private = _router([*extra_routes, *_private_routes(runtime, gate, health)], _not_found)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        grant = await gate.admit(HTTPConnection(scope))
        await private({**scope, "user": grant.caller, "auth": grant}, receive, send)

    open_routes = [endpoint_route(runtime, gate), *_public_routes(gate, health), *console.routes()]
    public = _router(open_routes, guarded)
    for_pages = CORSMiddleware(
        answering_errors(public),
        allow_origins=allowed,
        allow_methods=["GET", "POST"],
        allow_headers=["authorization", "last-event-id", *_MCP_HEADERS],
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        is_from_a_page = any(name == b"origin" for name, _ in scope.get("headers", ()))
        if is_from_a_page:
            check_origin(HTTPConnection(scope), allowed)
        # Told that they are part of an app, routes raise their 405 and do not answer it as text.
        await (for_pages if is_from_a_page else public)({"app": app, **scope}, receive, send)

    return answering_errors(sharing_room(app))


def _public_routes(gate: Gate, health: Health) -> list[BaseRoute]:
    async def healthz(request: Request) -> Response:
        healthy = await health.is_healthy()
        return json_response(Healthy(healthy), 200 if healthy else 503)

    async def sign_in(request: Request) -> Response:
        code = build(SignIn, await read_object(request, _MAX_SIGN_IN_BODY)).code
        return json_response(SignedIn(gate.sign_in(code)))

    return [Route("/healthz", healthz), Route("/api/sign_in", sign_in, methods=["POST"])]


def _private_routes(runtime: Served, gate: Gate, health: Health) -> list[BaseRoute]:
    async def call(request: Request) -> Response:
        name = request.path_params["operation"]
        operation_named(name).check(request.user)  # Before the body is read.
        arguments = await read_object(request, LARGE_BODIES.get(name, MAX_BODY))
        caller = gate.recheck(request.auth)  # A slow body must not outlast its token.
        return json_response(on_the_wire(await runtime.call(name, arguments, caller=caller)))

    async def message(request: Request) -> Response:
        operation_named("message_send").check(request.user)
        arguments = await read_object(request) | {"to": request.path_params["session"]}
        caller = gate.recheck(request.auth)
        return json_response(await runtime.call("message_send", arguments, caller=caller))

    async def ticket(request: Request) -> Response:
        return json_response(Ticket(gate.issue_ticket(request.auth), TICKET_LIFETIME))

    async def metrics(request: Request) -> Response:
        from .metrics import Reading

        request.user.check_role(INSPECTORS, "/metrics")
        accounts = (await runtime.call("account_list", {}, caller=request.user)).items
        is_healthy = await health.is_healthy()
        return Reading(request.user, runtime.statistics(), accounts, is_healthy).response()

    return [
        Route("/mcp", McpEndpoint(runtime, gate), methods=["POST"]),
        Route("/api/ticket", ticket, methods=["POST"]),
        Route("/api/{operation}", call, methods=["POST"]),
        Route("/sessions/{session}/stream", SessionStreams(runtime, gate), methods=["GET"]),
        Route("/sessions/{session}/messages", message, methods=["POST"]),
        push_route(runtime, gate),
        WebSocketRoute("/events", EventStreams(runtime).serve),
        Route("/metrics", metrics),
        # Starlette runs plain functions in a thread, so making these does not hold up the chats.
        Route("/openapi.json", lambda request: json_response(openapi.document())),
        Route("/events.schema.json", lambda request: json_response(events_schema())),
    ]


def _router(routes: Sequence[BaseRoute], otherwise: ASGIApp) -> Router:
    return Router(routes, redirect_slashes=False, default=otherwise)


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    advice = "Operations are at /api/<operation>, and /events is a websocket."
    raise TrilogueError(Code.NOT_FOUND, f"Nothing is at this path. {advice}")
