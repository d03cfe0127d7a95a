"""Taking a semaphore without a needless trip round the event loop."""

import trio


async def take_slot(slots: trio.Semaphore) -> None:
    """Like `acquire`, but it is no checkpoint if a slot is free."""
    try:
        slots.acquire_nowait()
    except trio.WouldBlock:
        await slots.acquire()
