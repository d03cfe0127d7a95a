"""One connection to an MCP server, on the official SDK. No fault quotes the server's own words."""

import contextlib
import logging
import math
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, cast

import mcp
import mcp_types
import trio
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from trilogue.domain.errors import first_cause
from trilogue.domain.imports import ImportedTool, ServerAccess, ToolReply
from trilogue.supervision import open_plain_nursery
from trilogue.transports.protocol import Authorize, TransportError

from .pipes import open_pipes
from .protocol import NotCalled, Unanswered
from .web import EXCHANGE, Exchange, open_web

MOST_TOOLS = 1000
PATIENCE = 60.0
"""Seconds for a server to start. A launcher may have to download it first."""

# These log URLs and what servers say. Only our own connections are silenced, and not a host's.
for _name in ("client", "httpx2", "mcp.client.streamable_http", "mcp.shared.jsonrpc_dispatcher"):
    logging.getLogger(_name).addFilter(lambda _: EXCHANGE.get() is None)


class Client:
    def __init__(self, sdk: mcp.Client, access: ServerAccess) -> None:
        self._sdk, self._access = sdk, access

    async def tools(self, alias: str) -> tuple[ImportedTool, ...]:
        if self._sdk.server_capabilities.tools is None:
            return ()
        found: dict[str, mcp_types.Tool] = {}
        cursor = None
        while True:
            page, before = await self._sdk.list_tools(cursor=cursor), len(found)
            found |= {tool.name: tool for tool in page.tools}
            if len(found) > MOST_TOOLS:
                raise TransportError(f"It has more than {MOST_TOOLS:,} tools")
            if not (cursor := page.next_cursor) or len(found) == before:
                break
        return tuple(
            ImportedTool(
                alias=alias, name=name, description=t.description or "", inputSchema=t.input_schema
            )
            for name, t in sorted(found.items())
        )

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        meta: Mapping[str, Any] | None,
        authorize: Authorize | None,
    ) -> ToolReply:
        """Raises `NotCalled`, `Unanswered`, or whatever `authorize` does."""
        exchange = Exchange()
        async with open_plain_nursery() as nursery:
            if self._access.url:
                nursery.start_soon(exchange.admit, authorize)
            else:  # A pipe is always in hand.
                if authorize:
                    await authorize()
                exchange.is_allowed = True
            restore = EXCHANGE.set(exchange)
            try:
                with trio.move_on_after(self._access.timeout):
                    return await self._call(tool, arguments, meta, exchange)
                raise _failure(exchange, f"No answer within {self._access.timeout:g} s")
            finally:
                EXCHANGE.reset(restore)
                nursery.cancel_scope.cancel()

    async def _call(
        self, tool: str, arguments: Mapping[str, Any], meta: Any, exchange: Exchange
    ) -> ToolReply:
        try:
            # The session makes exactly one request, where the SDK's `Client` may make several.
            result = await self._sdk.session.call_tool(tool, dict(arguments), meta=meta)
        except SessionNotFoundError:
            raise NotCalled("It has forgotten our session") from None
        except ConnectionClosedError:
            raise _failure(exchange, "The connection ended") from None
        except MCPError as error:
            if exchange.response and exchange.response.status not in (200, 400):
                raise _failure(exchange, "It refused the call") from None
            return ToolReply(content=[{"type": "text", "text": error.message}], isError=True)
        except (ValueError, RuntimeError):
            raise _failure(exchange, "Its answer was not a tool's result") from None
        return ToolReply(
            content=[
                block.model_dump(mode="json", by_alias=True, exclude_none=True)
                for block in result.content
            ],
            structuredContent=result.structured_content,
            isError=result.is_error,
        )


@contextlib.asynccontextmanager
async def open_client(
    access: ServerAccess, environ: Mapping[str, str], on_new_tools: Callable[[], object]
) -> AsyncIterator[Client]:
    """For a block that runs until a fault, each of which comes out as a `TransportError`."""

    async def notice(message: object) -> None:
        if isinstance(message, mcp_types.ToolListChangedNotification):
            on_new_tools()

    if access.url:
        bearer = {"authorization": f"Bearer {access.token}"} if access.token else {}
        wire = open_web(access.url, access.headers | access.secrets | bearer, access.timeout)
    else:
        inherited = {name: environ[name] for name in access.inherit_env if name in environ}
        wire = open_pipes(access.command, inherited | access.env | access.secrets, access.cwd)
    sdk = mcp.Client(
        cast(Any, wire), message_handler=notice, cache=None, validate_tool_results=False
    )
    restore = EXCHANGE.set(exchange := Exchange(is_allowed=True))
    cause = f"It did not start within {PATIENCE:g} s"
    try:
        with trio.move_on_after(PATIENCE) as life:
            async with sdk:
                life.deadline = math.inf
                try:
                    yield Client(sdk, access)
                except Exception as error:
                    cause = _cause(error, exchange)
                life.cancel()  # The SDK's goodbye to a server that hangs is then cut short.
    except Exception as error:
        cause = _cause(error, exchange)
    finally:
        EXCHANGE.reset(restore)
    raise TransportError(cause)


def _cause(raised: Exception, exchange: Exchange) -> str:
    if isinstance(error := first_cause(raised), TransportError):
        return str(error)
    return str(_failure(exchange, f"It does not speak MCP ({type(error).__name__})"))


def _failure(exchange: Exchange, otherwise: str) -> TransportError:
    if not exchange.is_allowed:
        return NotCalled(exchange.fault or otherwise)
    response = exchange.response
    if exchange.fault or response is None or response.status == 200:
        return Unanswered(exchange.fault or otherwise)
    if response.status == 429:
        return NotCalled("Its rate limit was reached", retry_after=response.retry_after)
    if response.status in (401, 403):
        return NotCalled(f"It rejects the credentials (HTTP {response.status})", lasting=True)
    return Unanswered(f"It answered with HTTP {response.status}")
