"""A TCP relay that can fail as networks do."""

import contextlib
import functools
from collections.abc import AsyncIterator

import attrs
import trio

from trilogue.supervision import open_plain_nursery


@attrs.define(eq=False)
class Link:
    """One connection through the relay."""

    life: trio.CancelScope
    requests: bytearray = attrs.field(factory=bytearray)
    silent: bool = False
    doomed: bool = False


class Wire:
    """Stands at `url`, in front of a server on loopback."""

    def __init__(self, target: str) -> None:
        self.url = ""
        self.requests = bytearray()
        """Every byte that clients have sent."""
        self.links: list[Link] = []
        """Every connection so far."""
        self.half_open = False
        """While true, answers are swallowed and nothing hangs up."""
        self.lose_answer_to: bytes | None = None
        """The next request with these bytes arrives, and its answer is cut."""
        self._port = int(target.rpartition(":")[2])

    @property
    def connections(self) -> int:
        return len(self.links)

    def cut(self) -> None:
        for link in self.links:
            link.life.cancel()

    def silence(self) -> None:
        """The open connections carry no more answers, and no hang-up. New ones work."""
        for link in self.links:
            link.silent = True

    async def relay(self, client: trio.SocketStream) -> None:
        async with trio.open_nursery() as nursery:
            self.links.append(link := Link(nursery.cancel_scope))
            async with await trio.open_tcp_stream("127.0.0.1", self._port) as server:
                nursery.start_soon(self._carry_answers, server, client, link)
                await self._carry_requests(client, server, link)

    async def _carry_requests(
        self, client: trio.SocketStream, server: trio.SocketStream, link: Link
    ) -> None:
        with contextlib.suppress(trio.BrokenResourceError):
            async for data in client:
                self.requests += data
                link.requests += data
                if self.lose_answer_to and self.lose_answer_to in data:
                    self.lose_answer_to, link.doomed = None, True
                if not link.silent:
                    await server.send_all(data)
        link.life.cancel()

    async def _carry_answers(
        self, server: trio.SocketStream, client: trio.SocketStream, link: Link
    ) -> None:
        with contextlib.suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            async for data in server:
                link.silent |= self.half_open
                if link.doomed:
                    break
                if not link.silent:
                    await client.send_all(data)
        if not link.silent:
            link.life.cancel()


@contextlib.asynccontextmanager
async def wired(target: str) -> AsyncIterator[Wire]:
    """A relay to the server at this URL, for the length of a block."""
    wire = Wire(target)
    async with open_plain_nursery() as nursery:
        serve = functools.partial(trio.serve_tcp, wire.relay, 0, host="127.0.0.1")
        [listener] = await nursery.start(serve)
        wire.url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        yield wire
        nursery.cancel_scope.cancel()
