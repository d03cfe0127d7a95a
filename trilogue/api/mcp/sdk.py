"""The official SDK, serving one stateless request at a time. It takes 0.6 s to import."""

import importlib.metadata
import sys
from collections import defaultdict
from typing import Any

import trio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, TrilogueError

from ..errors import log_crash
from . import results
from .toolbox import Toolbox

_TOOLBOX = "trilogue.toolbox"


class Protocol:
    def __init__(self) -> None:
        self._server: Server[Any] = Server(
            "trilogue",
            version=importlib.metadata.version("trilogue"),
            on_list_tools=self._list,
            on_call_tool=self._call,
            # No tool takes an argument from a header. Left unset, every call would list the tools.
            get_tool_input_schema=lambda name: None,
        )
        self._server.middleware.clear()  # The SDK's spans would bypass our opt-in and redaction.
        self._server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._cancel
        )
        self._running: dict[tuple[Caller, object], list[trio.CancelScope]] = defaultdict(list)

    async def serve(self, toolbox: Toolbox, scope: Scope, receive: Receive, send: Send) -> None:
        # A manager for each request needs no lifespan, and no handler can outlive its request.
        manager = StreamableHTTPSessionManager(
            self._server, json_response=True, stateless=True, max_request_body_size=sys.maxsize
        )
        async with manager.run():
            await manager.handle_request({**scope, _TOOLBOX: toolbox}, receive, send)

    async def _list(self, context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult.model_validate({"tools": await _of(context).listed()})
        except TrilogueError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None
        except Exception as error:  # The SDK would log its text, and send it.
            log_crash(error)
            raise MCPError(types.INTERNAL_ERROR, "The log tells what failed.") from None

    async def _call(
        self, context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        toolbox, scope = _of(context), trio.CancelScope()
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
        return types.CallToolResult.model_validate(result)

    async def _cancel(
        self, context: ServerRequestContext[Any], notice: types.CancelledNotificationParams
    ) -> None:
        """Before 2026, a client cancels with a second request and may leave the first one open."""
        scopes = self._running.get((_of(context).caller, notice.request_id), [])
        if len(scopes) == 1:  # Clients that share a token can share an id too.
            scopes[0].cancel()


def _of(context: ServerRequestContext[Any]) -> Toolbox:
    assert context.request is not None
    toolbox: Toolbox = context.request.scope[_TOOLBOX]
    return toolbox
