"""`/mcp`: bounds a request, settles who makes it, and hands it to the SDK."""

from typing import TYPE_CHECKING

import trio
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.operations import OPERATIONS

from ..bodies import LARGE_BODIES, MAX_BODY, read_body
from ..gate import Gate
from ..served import Served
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
        deferred = request.query_params.get("deferred") if scope["query_string"] else None
        if deferred not in _DEFERRED:
            raise TrilogueError(Code.INVALID, "In the URL, 'deferred' must be 1 or 0.")
        body = bytes(await read_body(request, _body_limit(request)))
        protocol = self._protocol or await self._load()
        caller = self._gate.recheck(request.auth)  # A slow body must not outlast its token.
        toolbox = Toolbox(self._runtime, caller, _DEFERRED[deferred])
        await protocol.serve(toolbox, request, body, send)

    async def _load(self) -> "Protocol":
        async with self._loading:
            if self._protocol is None:
                protocol = await trio.to_thread.run_sync(_prepare)
                await protocol.start()
                self._protocol = protocol
        return self._protocol


def _prepare() -> "Protocol":
    """Most of a second, which the event loop must not spend."""
    from .sdk import Protocol

    for name in [*OPERATIONS, SEARCH]:
        described(name)
    return Protocol()


def _body_limit(request: Request) -> int:
    """Since 2026 a client names the tool in a header, so the few large bodies can be told apart."""
    name = request.headers.get("mcp-name", "")
    is_large = name in LARGE_BODIES and OPERATIONS[name].admits(request.user)
    return LARGE_BODIES[name] if is_large else MAX_BODY
