"""One unbroken stream of frames, out of as many websockets as it takes."""

import contextlib
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from urllib.parse import urlencode

import attrs
import trio
import trio_websocket

from trilogue.domain.errors import Code, TrilogueError
from trilogue.domain.events import FRAMES, Frame, Subscription
from trilogue.supervision import open_plain_nursery

from ._socket import open_socket
from ._wire import decode, refusal, unreachable

GetTicket = Callable[[], Awaitable[tuple[str, str]]]
"""Gives the server's URL, and a ticket to it."""

_FIRST_DELAY, _LONGEST_DELAY = 0.1, 5.0
_PING_INTERVAL = 20.0
_FINAL = {Code.UNAUTHORIZED, Code.FORBIDDEN, Code.FOREIGN_ORIGIN, Code.INVALID}


@attrs.frozen
class _Heading:
    type: str
    position: int


@contextlib.asynccontextmanager
async def follow(
    subscription: Subscription | None, get_ticket: GetTicket
) -> AsyncIterator[AsyncIterator[Frame]]:
    stream = _Stream(subscription or Subscription(), get_ticket)
    async with open_plain_nursery() as nursery:
        nursery.start_soon(stream.run)
        await stream.opened()
        yield stream
        nursery.cancel_scope.cancel()


class _Stream:
    def __init__(self, subscription: Subscription, get_ticket: GetTicket) -> None:
        self._subscription, self._get_ticket = subscription, get_ticket
        self._hand_over, self._frames = trio.open_memory_channel[Frame](0)
        self._tried = trio.Event()
        self._failure: TrilogueError | None = None
        self._delay = _FIRST_DELAY

    def __aiter__(self) -> "_Stream":
        return self

    async def __anext__(self) -> Frame:
        with contextlib.suppress(trio.EndOfChannel):
            return await self._frames.receive()
        raise self._failure or StopAsyncIteration

    async def opened(self) -> None:
        await self._tried.wait()
        if self._failure:
            raise self._failure

    async def run(self) -> None:
        with self._hand_over:
            while True:
                try:
                    await self._connect_and_relay()
                except TrilogueError as error:
                    if error.code in _FINAL or not self._tried.is_set():
                        self._failure = error
                        self._tried.set()
                        return
                await trio.sleep(random.uniform(self._delay / 2, self._delay))
                self._delay = min(2 * self._delay, _LONGEST_DELAY)

    async def _connect_and_relay(self) -> None:
        # The ticket's request also finds out at once that a server is gone. The websocket library
        # would wait out its timeout on a connection that is closed during the handshake.
        url, ticket = await self._get_ticket()
        try:
            async with open_socket(f"{url}/events?{_query(self._subscription, ticket)}") as socket:
                self._tried.set()
                async with open_plain_nursery() as nursery:
                    nursery.start_soon(_until_silent, socket, nursery.cancel_scope)
                    await self._relay(socket)
        except trio_websocket.ConnectionRejected as rejection:
            if rejection.status_code == 401:  # The next request tells whether the token is bad.
                raise unreachable(url, "it no longer knows the ticket that it gave") from None
            raise refusal(url, rejection.status_code, rejection.body or b"") from None
        except (OSError, trio.TooSlowError, trio_websocket.ConnectionClosed):
            raise unreachable(url, "the websocket failed") from None

    async def _relay(self, socket: trio_websocket.WebSocketConnection) -> None:
        while True:
            text = await socket.get_message()
            heading = decode(text, _Heading)
            if heading.type in FRAMES:  # A newer server may know more of them.
                await self._hand_over.send(decode(text, FRAMES[heading.type]))
            self._subscription = attrs.evolve(self._subscription, after=heading.position)
            self._delay = _FIRST_DELAY


async def _until_silent(socket: trio_websocket.WebSocketConnection, use: trio.CancelScope) -> None:
    """Cancel `use` once a ping goes unanswered."""
    with contextlib.suppress(trio_websocket.ConnectionClosed):
        while True:
            await trio.sleep(_PING_INTERVAL)
            use.relative_deadline = _PING_INTERVAL
            await socket.ping()
            use.deadline = float("inf")


def _query(subscription: Subscription, ticket: str) -> str:
    keys = attrs.asdict(subscription, filter=lambda _, value: value is not None)
    if "types" in keys:
        keys["types"] = ",".join(keys["types"])
    return urlencode({**keys, "ticket": ticket})
