"""The rhythm of a long poll."""

from collections.abc import Awaitable, Callable
from typing import NoReturn

import trio

WAIT = 20
"""Seconds for which a server is asked to hold a poll."""
GRACE = 10
"""Seconds past the wait after which the connection counts as dead."""
_IDLE_INTERVAL = 0.25


async def long_poll(poll: Callable[[int], Awaitable[bool]]) -> NoReturn:
    """Call `poll(seconds to wait)` for ever. It returns whether the cursor moved."""
    wait = 0  # The first answer proves the listener usable, so it is asked for at once.
    while True:
        started = trio.current_time()
        if not await poll(wait) and wait:
            # A server that does not hold the poll must not make us spin.
            await trio.sleep_until(started + _IDLE_INTERVAL)
        wait = WAIT
