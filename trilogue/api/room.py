"""The memory that the large bodies of one app's requests share."""

import trio
from starlette.types import ASGIApp, Receive, Scope, Send

MOST_HELD = 128 * 2**20
SMALL_BODY = 16 * 2**10
"""One of these costs no more than its connection. It takes no room, so a pause is always heard."""
SHARE = "trilogue.share"
"""The key of a request's `Share` in the ASGI scope."""


class Room:
    def __init__(self) -> None:
        self.held = 0
        self.arriving: dict[Share, trio.CancelScope] = {}  # The oldest first.


class Share:
    """One body's part of the room, which it keeps until its request is answered."""

    __slots__ = ("_room", "is_evicted", "size")

    def __init__(self, room: Room) -> None:
        self._room, self.size, self.is_evicted = room, 0, False

    def grow(self, size: int, reading: trio.CancelScope) -> None:
        """Make room by cancelling the reads that began first, which may include this one.

        If the newest gave way, a few strangers who never finish could shut everyone else out.
        """
        if self.is_evicted:
            return
        room = self._room
        room.arriving[self] = reading
        room.held, self.size = room.held + size - self.size, size
        while room.held > MOST_HELD:
            oldest = next(iter(room.arriving))
            room.arriving[oldest].cancel()
            oldest.is_evicted = True
            oldest.release()

    def stop_growing(self) -> None:
        self._room.arriving.pop(self, None)

    def release(self) -> None:
        self.stop_growing()
        self._room.held -= self.size
        self.size = 0


def sharing_room(app: ASGIApp) -> ASGIApp:
    room = Room()

    async def with_a_share(scope: Scope, receive: Receive, send: Send) -> None:
        share = Share(room)
        try:
            await app({**scope, SHARE: share}, receive, send)
        finally:
            if share.size:
                share.release()

    return with_a_share
