"""The official SDK, serving stateless requests. It takes 0.6 s to import."""

import contextlib
import importlib.metadata
import sys
from collections import defaultdict
from typing import Any, Literal

import attrs
import msgspec
import trio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Send

from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, TrilogueError

from ..errors import log_crash
from . import results
from .hangups import Hangups
from .toolbox import Toolbox

_EXCHANGE = "trilogue.exchange"


@attrs.frozen
class _Exchange:
    toolbox: Toolbox
    call: trio.CancelScope = attrs.field(factory=trio.CancelScope)


@attrs.frozen
class _Cancelled:
    requestId: int | str  # noqa: N815


@attrs.frozen
class _Cancellation:
    method: Literal["notifications/cancelled"]
    params: _Cancelled


class Protocol:
    def __init__(self) -> None:
        server: Server[Any] = Server(
            "trilogue",
            version=importlib.metadata.version("trilogue"),
            on_list_tools=self._list,
            # No tool takes an argument from a header. Left unset, every call would list the tools.
            get_tool_input_schema=lambda name: None,
        )
        server.add_request_handler("tools/call", types.CallToolRequestParams, self._call)
        server.middleware.clear()  # The SDK's spans would bypass our opt-in and redaction.
        self._manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=sys.maxsize
        )
        self._hangups = Hangups()
        self._running: dict[tuple[Caller, object], list[trio.CancelScope]] = defaultdict(list)

    async def start(self) -> None:
        """A host runs no lifespan for a mounted app, so the SDK lives in a system task."""
        started = trio.Event()

        async def run() -> None:
            async with self._manager.run():
                started.set()
                await self._hangups.run()

        trio.lowlevel.spawn_system_task(run, name="mcp")
        await started.wait()

    async def serve(self, toolbox: Toolbox, request: Request, body: bytes, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await trio.sleep_forever()

        if b"cancelled" in body:
            self._heed_cancellation(toolbox.caller, body)
        exchange = _Exchange(toolbox)
        with self._hangups.cancelling(exchange.call, request.receive):
            await self._manager.handle_request({**request.scope, _EXCHANGE: exchange}, replay, send)

    async def _list(self, context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult.model_validate(
                {"tools": await _of(context).toolbox.listed()}
            )
        except TrilogueError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None
        except Exception as error:  # The SDK would log its text, and send it.
            log_crash(error)
            raise MCPError(types.INTERNAL_ERROR, "The log tells what failed.") from None

    async def _call(
        self, context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> results.Result:
        exchange = _of(context)
        toolbox, scope = exchange.toolbox, exchange.call
        key = toolbox.caller, context.request_id
        self._running[key].append(scope)
        try:
            with scope:
                result = await toolbox.call(call.name, call.arguments or {})
        finally:
            self._running[key].remove(scope)
            if not self._running[key]:
                del self._running[key]
        if scope.cancelled_caught:
            result = results.failure(Code.INVALID, "It was cancelled, and may have taken effect.")
        return result

    def _heed_cancellation(self, caller: Caller, body: bytes) -> None:
        """Before 2026, a client cancels with a second request and may leave the first one open.

        With no state, the SDK cannot connect the two.
        """
        with contextlib.suppress(ValueError, RecursionError):
            notice = msgspec.json.decode(body, type=_Cancellation)
            scopes = self._running.get((caller, notice.params.requestId), [])
            if len(scopes) == 1:  # Clients that share a token can share an id too.
                scopes[0].cancel()


def _of(context: ServerRequestContext[Any]) -> _Exchange:
    assert context.request is not None
    exchange: _Exchange = context.request.scope[_EXCHANGE]
    return exchange
