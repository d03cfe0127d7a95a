"""A websocket of JSON frames, for platforms that push their messages over one."""

import contextlib
import json
from collections.abc import AsyncIterator, Collection, Iterator
from typing import Any

import httpx
import trio
import trio_websocket

from trilogue.supervision import open_plain_nursery

from .http import is_within
from .loose import Loose, parse
from .protocol import TransportError

MAX_FRAME = 4 * 2**20
PING_INTERVAL = 20
PATIENCE = 20
"""Seconds allowed for connecting, for writing a frame, and for the answer to a ping."""
_QUEUED_FRAMES = 16

_Stream = trio.SocketStream | trio.SSLStream[trio.SocketStream]


class Socket:
    def __init__(self, link: trio_websocket.WebSocketConnection) -> None:
        self._link = link
        self._frames = 0

    async def receive(self) -> Loose:
        """The next frame that is JSON."""
        while True:
            with _failing_as("The websocket was closed"):
                frame = await self._link.get_message()
            self._frames += 1
            with contextlib.suppress(ValueError):
                return Loose(parse(frame))

    async def send(self, value: Any) -> None:
        frame = json.dumps(value)
        with _failing_as("The websocket took no more frames"), trio.fail_after(PATIENCE):
            await self._link.send_message(frame)

    async def _watch(self) -> None:
        """Raise once the other side is silent. A pong can wait behind a backlog of frames."""
        # A closed link is left for `receive` to report, after the frames that came before.
        with contextlib.suppress(trio_websocket.ConnectionClosed):
            while True:
                await trio.sleep(PING_INTERVAL)
                frames = self._frames
                with trio.move_on_after(PATIENCE) as waiting:
                    await self._link.ping()
                if waiting.cancelled_caught and frames == self._frames:
                    raise TransportError("The websocket has gone silent")


@contextlib.asynccontextmanager
async def open_socket(url: str, *, hosts: Collection[str]) -> AsyncIterator[Socket]:
    """Connect, if `is_within(url, hosts)`. Any fault is a `TransportError` without the URL.

    The library's own opener is not used, as it leaks the socket when it is refused or broken.
    """
    if not is_within(url, hosts):
        raise TransportError("The websocket is not on one of the platform's own hosts")
    target = httpx.URL(url)
    with _failing_as("Could not connect"), trio.fail_after(PATIENCE):
        stream = await _connect(target)
    try:
        async with open_plain_nursery() as nursery:
            with _failing_as("The websocket was refused"), trio.fail_after(PATIENCE):
                socket: Socket = await nursery.start(_run, stream, target)
            nursery.start_soon(socket._watch)
            yield socket
            nursery.cancel_scope.cancel()
    finally:
        await trio.aclose_forcefully(stream)


async def _connect(url: httpx.URL) -> _Stream:
    if url.scheme in ("ws", "http"):
        return await trio.open_tcp_stream(url.host, url.port or 80)
    return await trio.open_ssl_over_tcp_stream(url.host, url.port or 443, https_compatible=True)


async def _run(stream: _Stream, url: httpx.URL, task_status: trio.TaskStatus[Socket]) -> None:
    """Hand over the socket once it is open, and host the library's reader until that ends."""

    async def shake_hands(reading: trio.Nursery, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()
        link = await trio_websocket.wrap_client_stream(
            reading,
            stream,
            url.netloc.decode(),
            url.raw_path.decode(),
            message_queue_size=_QUEUED_FRAMES,
            max_message_size=MAX_FRAME,
            receive_buffer_size=2**16,
        )
        hand_over(Socket(link))

    hand_over = task_status.started
    with _failing_as("The websocket broke"):
        async with trio.open_nursery() as opening:
            async with trio.open_nursery() as reading:
                await opening.start(shake_hands, reading)
            # After a hang-up the library would wait for the handshake for ever. Ending
            # without a socket makes `nursery.start` raise instead.
            opening.cancel_scope.cancel()


@contextlib.contextmanager
def _failing_as(problem: str) -> Iterator[None]:
    try:
        yield
    except trio.TooSlowError:
        raise TransportError(f"The websocket did not answer within {PATIENCE} s") from None
    except Exception:  # The libraries' errors are of many kinds, and may quote the server.
        raise TransportError(problem) from None
