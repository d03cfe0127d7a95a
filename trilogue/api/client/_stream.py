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


@attrs.frozen
class _Link:
    socket: trio_websocket.WebSocketConnection
    use: trio.CancelScope
    """Once it is cancelled, frames still unread here come again on the next link."""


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
    """`run` keeps a websocket open. The subscriber's own task reads it, which saves a hand-over."""

    def __init__(self, subscription: Subscription, get_ticket: GetTicket) -> None:
        self._subscription, self._get_ticket = subscription, get_ticket
        self._after = subscription.after
        self._hand_over, self._links = trio.open_memory_channel[_Link](0)
        self._link: _Link | None = None
        self._tried = trio.Event()
        self._failure: TrilogueError | None = None
        self._delay = _FIRST_DELAY

    def __aiter__(self) -> "_Stream":
        return self

    async def __anext__(self) -> Frame:
        while True:
            while (link := self._link) is None or link.use.cancel_called:
                self._link = await self._next_link()
            try:
                text = await link.socket.get_message()
                heading = decode(text, _Heading)
                known = FRAMES.get(heading.type)  # A newer server may know more of them.
                frame: Frame | None = decode(text, known) if known else None
            except (trio_websocket.ConnectionClosed, TrilogueError):
                link.use.cancel()
                continue
            self._after, self._delay = heading.position, _FIRST_DELAY
            if frame:
                return frame

    async def _next_link(self) -> _Link:
        with contextlib.suppress(trio.EndOfChannel):
            return await self._links.receive()
        raise self._failure or StopAsyncIteration

    async def opened(self) -> None:
        await self._tried.wait()
        if self._failure:
            raise self._failure

    async def run(self) -> None:
        with self._hand_over:
            while True:
                try:
                    await self._connect_and_lend()
                except TrilogueError as error:
                    if error.code in _FINAL or not self._tried.is_set():
                        self._failure = error
                        self._tried.set()
                        return
                await trio.sleep(random.uniform(self._delay / 2, self._delay))
                self._delay = min(2 * self._delay, _LONGEST_DELAY)

    async def _connect_and_lend(self) -> None:
        # The ticket's request also finds out at once that a server is gone. The websocket library
        # would wait out its timeout on a connection that is closed during the handshake.
        url, ticket = await self._get_ticket()
        query = _query(attrs.evolve(self._subscription, after=self._after), ticket)
        try:
            async with open_socket(f"{url}/events?{query}") as socket:
                self._tried.set()
                async with open_plain_nursery() as nursery:
                    nursery.start_soon(_until_silent, socket, nursery.cancel_scope)
                    await self._hand_over.send(_Link(socket, nursery.cancel_scope))
                    await trio.sleep_forever()
        except trio_websocket.ConnectionRejected as rejection:
            if rejection.status_code == 401:  # The next request tells whether the token is bad.
                raise unreachable(url, "it no longer knows the ticket that it gave") from None
            raise refusal(url, rejection.status_code, rejection.body or b"") from None
        except (OSError, trio.TooSlowError, trio_websocket.ConnectionClosed):
            raise unreachable(url, "the websocket failed") from None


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
