"""Back-pressure for one account: how many conversations are live, and how fast input is taken.

Each preset has a room with a fixed number of seats, and a live actor takes one. A conversation
that finds its room full waits in line as its id alone: its messages are on disk. So a slow model
fills its own room, and holds up neither another preset nor the intake.

Both sides of a line are paced by trips round the event loop, which take next to no time while the
process has any to spare. Letting in a few for each trip keeps the trips short, so that a pause is
heard. And while a line is long, input is taken no faster than a busy process would answer it.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import NoReturn

import trio

from trilogue.supervision import Mailbox

_SEATED_PER_TRIP = 2
_TRIPS_PER_MESSAGE = 2  # An account that sends 16 at a time ends a turn about this often.
_LONG_LINE = 100
PATIENCE = 2.0
"""The longest that input is held back. Platforms wait three seconds or more for their answer."""


class Room:
    __slots__ = ("_bell", "_resting", "_seated", "_size", "line")

    def __init__(self, size: int, bell: Mailbox[None]) -> None:
        self.line = OrderedDict[int, None]()
        """Scopes, by id. One that is here starts no turn, even if it has an actor."""
        self._seated: dict[int, object] = {}
        self._resting = OrderedDict[int, None]()
        self._size, self._bell = size, bell

    @property
    def is_crowded(self) -> bool:
        return bool(self.line) or len(self._seated) >= self._size

    def join(self, scope_id: int) -> None:
        self.line[scope_id] = None
        self._bell.offer(None)

    def sit(self, scope_id: int, actor: object) -> None:
        self._seated[scope_id] = actor

    def rest(self, scope_id: int) -> None:
        """The actor may have fallen idle, in which case it can give up its seat."""
        self._resting[scope_id] = None
        if self.line:
            self._bell.offer(None)

    def leave(self, scope_id: int, actor: object) -> None:
        if self._seated.get(scope_id, actor) is actor:  # Or else a successor has the seat.
            self._seated.pop(scope_id, None)
            self._resting.pop(scope_id, None)
            if self.line:
                self._bell.offer(None)

    def find_seat(self, retire_if_idle: Callable[[int], bool]) -> bool:
        while len(self._seated) >= self._size and self._resting:
            scope_id, _ = self._resting.popitem(last=False)
            if scope_id in self._seated and retire_if_idle(scope_id):
                del self._seated[scope_id]
        return len(self._seated) < self._size


class Seats:
    def __init__(self, size: int) -> None:
        self._size = size
        self._rooms: dict[str | None, Room] = {}
        self._bell: Mailbox[None] = Mailbox(1)
        self._intake = trio.StrictFIFOLock()

    def room(self, preset: str | None) -> Room:
        if preset not in self._rooms:
            self._rooms[preset] = Room(self._size, self._bell)
        return self._rooms[preset]

    async def keep_pace(self, messages: int) -> bool:
        """Leave the turns their share of the process. False if that takes too long."""
        if all(len(room.line) < _LONG_LINE for room in self._rooms.values()):
            return True
        with trio.move_on_after(PATIENCE):
            async with self._intake:
                for _ in range(messages * _TRIPS_PER_MESSAGE):
                    await trio.lowlevel.checkpoint()
                return True
        return False

    async def usher(
        self, wake: Callable[[int], None], retire_if_idle: Callable[[int], bool]
    ) -> NoReturn:
        while True:
            await self._bell.receive()
            for room in list(self._rooms.values()):
                for _ in range(_SEATED_PER_TRIP):
                    if room.line and room.find_seat(retire_if_idle):
                        wake(room.line.popitem(last=False)[0])
                        self._bell.offer(None)
