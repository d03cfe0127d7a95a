"""Cancels a call whose client has gone."""

import contextlib
from collections.abc import Iterator

import attrs
import trio
from starlette.types import Receive

from trilogue.supervision import Mailbox

from ..streaming import until_disconnected

_UNWATCHED = 0.05


@attrs.frozen(eq=False)
class _Request:
    receive: Receive
    call: trio.CancelScope
    watch: trio.CancelScope = attrs.field(factory=trio.CancelScope)


class Hangups:
    """Listening takes a task, which costs more than most calls do. So only slow ones get one."""

    def __init__(self) -> None:
        self._unwatched: set[_Request] = set()
        self._bell: Mailbox[None] = Mailbox(1)

    @contextlib.contextmanager
    def cancelling(self, call: trio.CancelScope, receive: Receive) -> Iterator[None]:
        """Cancel `call` if the client hangs up, and in any case when the block ends."""
        self._unwatched.add(request := _Request(receive, call))
        self._bell.offer(None)
        try:
            yield
        finally:
            self._unwatched.discard(request)
            request.watch.cancel()
            call.cancel()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                await self._bell.receive()
                slow = set(self._unwatched)
                await trio.sleep(_UNWATCHED)
                slow &= self._unwatched
                self._unwatched -= slow
                for request in slow:
                    nursery.start_soon(_watch, request)


async def _watch(request: _Request) -> None:
    # A connection that fails has hung up too, and must not take this task's siblings with it.
    with request.watch, contextlib.suppress(Exception):
        await until_disconnected(request.receive)
    request.call.cancel()
