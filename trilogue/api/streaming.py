"""What the streams share: a limit for each caller, and ways to end while a peer is stuck."""

import contextlib
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

import outcome
import trio
from starlette.requests import HTTPConnection
from starlette.types import Receive

from trilogue.domain.access import Caller
from trilogue.domain.errors import Code, TrilogueError

from .errors import log_crash

T = TypeVar("T")

STOPPING = "trilogue.stopping"
"""The key in the ASGI scope of a `trio.Event` that our own server sets before it stops."""


@contextlib.contextmanager
def counted(streams: Counter[Caller], caller: Caller, most: int) -> Iterator[None]:
    if streams[caller] >= most:
        raise TrilogueError(Code.TOO_MANY, f"This caller already has {most:,} event streams open.")
    streams[caller] += 1
    try:
        yield
    finally:
        streams -= Counter([caller])


async def until_disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def on_expiry(connection: HTTPConnection, result: T) -> T:
    await trio.sleep(max(0, connection.auth.expires_at - time.time()))
    return result


async def on_stop(connection: HTTPConnection, result: T) -> T:
    await connection.scope.get(STOPPING, trio.Event()).wait()
    return result


async def first(*waits: Callable[[], Awaitable[T]], crashed: T) -> T:
    results = []

    async def run(wait: Callable[[], Awaitable[T]]) -> None:
        try:
            results.append(await wait())
        except Exception as error:
            log_crash(error)
            results.append(crashed)
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for wait in waits:
            nursery.start_soon(run, wait)
    return results[0]


async def abandonable(write: Callable[[], Awaitable[T]]) -> T:
    """Run `write` in a task that a cancelled caller does not wait for.

    Hypercorn shields its writes, so a peer that never reads would hold this request, and the
    server's shutdown, for ever. Once the request returns it closes the socket, which ends the task.
    """
    scope, finished = trio.CancelScope(), trio.Event()
    results: list[outcome.Maybe[T]] = []

    async def run() -> None:
        with scope:
            results.append(await outcome.acapture(write))
        finished.set()

    trio.lowlevel.spawn_system_task(run, name=write)
    try:
        await finished.wait()
    finally:
        scope.cancel()
    return results[0].unwrap()
