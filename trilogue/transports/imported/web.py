"""Carries the SDK's requests over our own HTTP client, with its limits and its hook at the wire."""

import contextlib
import contextvars
from collections.abc import AsyncIterator, Mapping
from typing import Any

import attrs
import httpx2
import msgspec
import trio
from mcp.client.streamable_http import streamable_http_client

from trilogue.transports.http import HttpClient, Response
from trilogue.transports.protocol import Authorize, TransportError

from .pipes import LONGEST_MESSAGE


@attrs.define
class Exchange:
    """One request on its way. The SDK posts it from another task, in the caller's context."""

    is_allowed: bool = False
    fault: str | None = None
    response: Response | None = None
    _connected: trio.Event = attrs.field(factory=trio.Event)
    _decided: trio.Event = attrs.field(factory=trio.Event)

    async def admit(self, authorize: Authorize | None) -> None:
        """Run this beside the call, so that whatever cancels the call stops its request too."""
        try:
            await self._connected.wait()
            if authorize:
                await authorize()
            self.is_allowed = True
        finally:
            self._decided.set()

    async def wait_at_wire(self) -> None:
        self._connected.set()
        await self._decided.wait()
        if not self.is_allowed:
            raise TransportError("The call was withdrawn")


EXCHANGE: contextvars.ContextVar[Exchange | None] = contextvars.ContextVar("exchange", default=None)


@attrs.frozen
class _Frame:
    method: str | None = None


class _Carrier(httpx2.AsyncBaseTransport):
    def __init__(self, timeout: float) -> None:
        self._http, self._timeout = HttpClient(), timeout

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":  # The optional stream of a server's own news.
            return httpx2.Response(405)
        exchange = EXCHANGE.get() or Exchange(is_allowed=True)
        try:
            response = exchange.response = await self._http.request(
                request.method,
                str(request.url),
                content=await request.aread(),
                headers={**request.headers, "accept-encoding": "identity"},
                timeout=self._timeout,
                max_body=LONGEST_MESSAGE,
                authorize=None if exchange.is_allowed else exchange.wait_at_wire,
            )
        except TransportError as error:
            exchange.fault = str(error)
            raise httpx2.TransportError(exchange.fault) from None
        # Nothing is unpacked, as that would get round the limit.
        headers = [pair for pair in response.headers.raw if pair[0].lower() != b"content-encoding"]
        whole = httpx2.Response(
            response.status, headers=headers, content=response.body, request=request
        )
        is_stream = whole.headers.get("content-type", "").lower().startswith("text/event-stream")
        return await _as_json(whole) if is_stream and whole.status_code == 200 else whole

    async def aclose(self) -> None:
        await self._http.aclose()


async def _as_json(stream: httpx2.Response) -> httpx2.Response:
    """The answer among its events. The SDK would stop at that, and abandon its generators."""
    answer = ""
    async for event in httpx2.EventSource(stream, max_event_size=LONGEST_MESSAGE):
        with contextlib.suppress(ValueError, RecursionError):
            if not answer and msgspec.json.decode(event.data, type=_Frame).method is None:
                answer = event.data
    headers = {"content-type": "application/json"}
    if session := stream.headers.get("mcp-session-id"):
        headers["mcp-session-id"] = session
    return httpx2.Response(200, headers=headers, text=answer) if answer else stream


@contextlib.asynccontextmanager
async def open_web(
    url: str, headers: Mapping[str, str], timeout: float
) -> AsyncIterator[tuple[Any, Any]]:
    """A request that fails takes no other with it."""
    async with (
        contextlib.aclosing(_Carrier(timeout)) as carrier,
        streamable_http_client(
            url,
            http_client=httpx2.AsyncClient(transport=carrier, headers=headers, trust_env=False),
            max_sse_event_size=LONGEST_MESSAGE,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams
