"""The rhythm of a long poll, and of a listener that has nothing to poll."""

from collections.abc import Awaitable, Callable
from typing import NoReturn

import trio

from trilogue.domain.messages import Page

from .protocol import Inbox

WAIT = 20
"""Seconds for which a server is asked to hold a poll."""
GRACE = 10
"""Seconds past the wait after which the connection counts as dead."""
_IDLE_INTERVAL = 0.25
_CHECK_INTERVAL = 60


async def long_poll(poll: Callable[[int], Awaitable[bool]]) -> NoReturn:
    """Call `poll(seconds to wait)` for ever. It returns whether the cursor moved."""
    wait = 0  # The first answer proves the listener usable, so it is asked for at once.
    while True:
        started = trio.current_time()
        if not await poll(wait) and wait:
            # A server that does not hold the poll must not make us spin.
            await trio.sleep_until(started + _IDLE_INTERVAL)
        wait = WAIT


async def stand_watch(inbox: Inbox, check: Callable[[], Awaitable[object]] | None) -> NoReturn:
    """Be the listener of an account whose messages are pushed. `check` raises if they cannot be."""
    while True:
        await inbox.store(Page())
        await trio.sleep(_CHECK_INTERVAL)
        if check:
            await check()
