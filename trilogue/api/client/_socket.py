"""Opens a websocket. The library's own opener leaks the socket when it is refused or broken."""

import contextlib
from collections.abc import AsyncIterator, Sequence

import httpx
import trio
import trio_websocket

from trilogue.supervision import open_plain_nursery

_CONNECT_TIMEOUT = 10.0
_MAX_FRAME = 256 * 2**20
_QUEUED_FRAMES = 16


@contextlib.asynccontextmanager
async def open_socket(
    url: str, headers: Sequence[tuple[bytes, bytes]] = ()
) -> AsyncIterator[trio_websocket.WebSocketConnection]:
    """`url` starts with http or https."""
    parts = httpx.URL(url)
    stream: trio.SocketStream | trio.SSLStream[trio.SocketStream]
    with trio.fail_after(_CONNECT_TIMEOUT):
        if parts.scheme == "https":
            stream = await trio.open_ssl_over_tcp_stream(
                parts.host, parts.port or 443, https_compatible=True
            )
        else:
            stream = await trio.open_tcp_stream(parts.host, parts.port or 80)
    try:
        async with open_plain_nursery() as nursery:
            with trio.fail_after(_CONNECT_TIMEOUT):
                socket = await trio_websocket.wrap_client_stream(
                    nursery,
                    stream,
                    parts.netloc.decode(),
                    parts.raw_path.decode(),
                    extra_headers=list(headers),
                    message_queue_size=_QUEUED_FRAMES,
                    max_message_size=_MAX_FRAME,
                    receive_buffer_size=2**16,
                )
            yield socket
            nursery.cancel_scope.cancel()
    finally:
        await trio.aclose_forcefully(stream)
