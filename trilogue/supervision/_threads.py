"""Blocking work, kept off the event loop."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import trio

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_MOST_THREADS = 16
_limiter = trio.lowlevel.RunVar[trio.CapacityLimiter | None]("trilogue threads", None)


async def run_blocking(threads: bool, work: Callable[[*Ts], T], *args: *Ts) -> T:
    """Call `work` in a thread or, without `threads`, inline as a mock clock needs.

    The threads are counted apart from trio's own pool, which a host may have filled.
    """
    if not threads:
        return work(*args)
    if (limiter := _limiter.get()) is None:
        _limiter.set(limiter := trio.CapacityLimiter(_MOST_THREADS))
    return await trio.to_thread.run_sync(work, *args, limiter=limiter)
