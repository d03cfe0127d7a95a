"""`/inbound` and `/inbound/<slug>`: webhooks. A push is on disk before it gets its 200."""

import typing
from collections.abc import Awaitable, Callable
from typing import cast

import attrs
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from trilogue.domain.access import ADMINS, is_internal
from trilogue.domain.endpoints import Mode, Routed
from trilogue.domain.errors import Code, TrilogueError
from trilogue.transports.webhook import BadSignature, Challenge, Malformed, Push

from .bodies import read_body
from .errors import answering_errors, json_response
from .gate import Gate
from .room import sharing_room
from .served import Served

MAX_PUSH = 4 * 2**20
_MODES = typing.get_args(Mode)
_RETRY_SOON = {"retry-after": "5"}

_Handler = Callable[[Request], Awaitable[Response]]


def inbound_app(runtime: Served, *, token: str | None = None) -> ASGIApp:
    """Serve `/inbound/<slug>` and nothing else: what may face the internet.

    An endpoint that has no secret takes the bearer `token`, or an admin's named token.
    """

    async def not_found(scope: Scope, receive: Receive, send: Send) -> None:
        raise TrilogueError(Code.NOT_FOUND, "Only /inbound/<slug> is served here.")

    router = Router([endpoint_route(runtime, Gate(runtime, token, None))], False, not_found)
    return answering_errors(sharing_room(router))


def endpoint_route(runtime: Served, gate: Gate) -> Route:
    async def receive(request: Request) -> Response:
        door = runtime.pushes.door(request.path_params["slug"])
        if grant := None if door.hook else await gate.admit(request):
            grant.caller.check_role(ADMINS, "A push")
            grant.caller.check_account(door.account.name)
        push = await read_push(request, runtime.pushes.now())
        if grant:
            gate.recheck(grant)  # A slow body must not outlast its token.
        return answer(await runtime.pushes.receive(door, push, mode_of(push.query.get("mode"))))

    return Route("/inbound/{slug}", _refusing(receive), methods=["GET", "POST"])


def push_route(runtime: Served, gate: Gate) -> Route:
    """`POST /inbound`, among routes whose caller is already known."""

    async def receive(request: Request) -> Response:
        request.user.check_role(ADMINS, "A push")
        push = await read_push(request, runtime.pushes.now())
        gate.recheck(request.auth)
        body = push.json()
        if not (alias := body["alias"].text.strip()):
            raise Malformed("missing_alias")
        if is_internal(alias) or len(alias) > 256:
            raise Malformed("invalid_alias")
        request.user.check_account(alias)
        mode = mode_of(body["mode"].value) or mode_of(push.query.get("mode"))
        door = await runtime.pushes.native_door(alias, push)
        return answer(await runtime.pushes.receive(door, push, mode))

    return Route("/inbound", _refusing(receive), methods=["POST"])


def _refusing(receive: _Handler) -> _Handler:
    async def handle(request: Request) -> Response:
        try:
            return await receive(request)
        except (BadSignature, Malformed, TrilogueError) as error:
            return refusal(error)

    return handle


async def read_push(request: Request, now: float) -> Push:
    return Push(
        method=request.method,
        query=request.query_params if request.scope["query_string"] else {},
        headers=request.headers,
        body=bytes(await read_body(request, MAX_PUSH)),
        now=now,
    )


def mode_of(given: object) -> Mode | None:
    if given is not None and given not in _MODES:
        raise Malformed("invalid_mode")
    return cast(Mode | None, given)


def answer(result: Challenge | Routed) -> Response:
    if isinstance(result, Challenge):
        headers = {"x-content-type-options": "nosniff"}
        return Response(result.body, 200, headers, result.content_type)
    return json_response(attrs.asdict(result, filter=lambda _, value: value is not None))


def refusal(error: BadSignature | Malformed | TrilogueError) -> Response:
    """Platforms retry a 5xx or a 429, and give up on any other refusal."""
    if isinstance(error, BadSignature):
        return json_response({"error": "bad_signature", "reason": str(error)}, 401)
    if isinstance(error, Malformed):
        return json_response({"error": str(error)}, 400)
    match error.code:
        case Code.ENDPOINT_NOT_FOUND:
            return json_response({"error": "unknown_inbound_endpoint"}, 404)
        case Code.UNSUPPORTED:
            return json_response({"error": "inbound_routing_not_configured"}, 501)
        case Code.TOO_MANY:
            return json_response({"error": "overloaded"}, 429, _RETRY_SOON)
        case Code.STORE_UNAVAILABLE | Code.ACCOUNT_UNAVAILABLE | Code.ACCOUNT_NOT_FOUND:
            return json_response({"error": "unavailable"}, 503, _RETRY_SOON)
    raise error
