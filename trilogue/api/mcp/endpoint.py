"""`/mcp`: bounds a request, settles who makes it, and ends it when its client goes."""

from typing import TYPE_CHECKING

import trio
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.operations import OPERATIONS

from ..bodies import LARGE_BODIES, MAX_BODY, read_body
from ..gate import Gate
from ..served import Served
from ..streaming import until_disconnected
from .catalog import SEARCH, described
from .toolbox import Toolbox

if TYPE_CHECKING:
    from .sdk import Protocol

_DEFERRED = {None: None, "1": True, "0": False}


class McpEndpoint:
    def __init__(self, runtime: Served, gate: Gate) -> None:
        self._runtime, self._gate = runtime, gate
        self._protocol: Protocol | None = None
        self._loading = trio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        deferred = request.query_params.get("deferred")
        if deferred not in _DEFERRED:
            raise TrilogueError(Code.INVALID, "In the URL, 'deferred' must be 1 or 0.")
        body = bytes(await read_body(request, _body_limit(request)))
        protocol = self._protocol or await self._load()
        caller = self._gate.recheck(request.auth)  # A slow body must not outlast its token.
        toolbox = Toolbox(self._runtime, caller, _DEFERRED[deferred])
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await trio.sleep_forever()

        async def cancel_on_disconnect() -> None:
            await until_disconnected(receive)
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(cancel_on_disconnect)
            await protocol.serve(toolbox, scope, replay, send)
            nursery.cancel_scope.cancel()

    async def _load(self) -> "Protocol":
        async with self._loading:
            self._protocol = self._protocol or await trio.to_thread.run_sync(_slow_start)
        return self._protocol


def _slow_start() -> "Protocol":
    from .sdk import Protocol

    for name in [*OPERATIONS, SEARCH]:
        described(name)
    return Protocol()


def _body_limit(request: Request) -> int:
    """Since 2026 a client names the tool in a header, so the few large bodies can be told apart."""
    name = request.headers.get("mcp-name", "")
    is_large = name in LARGE_BODIES and OPERATIONS[name].admits(request.user)
    return LARGE_BODIES[name] if is_large else MAX_BODY
