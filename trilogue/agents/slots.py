"""Limits how many sessions run a program of their own, since each takes much memory."""

import contextlib
from collections.abc import AsyncIterator, Callable
from enum import IntEnum

import attrs
import structlog
import trio

_log = structlog.get_logger("trilogue")


class Loss(IntEnum):
    """What ending a program now would lose."""

    NOTHING = 0
    STATE = 1
    WORK = 2


@attrs.define(eq=False)
class Slot:
    limit: int
    """It is granted while fewer than this many are held."""
    loss: Callable[[], Loss]
    end: Callable[[], object]
    """Has its holder stop the program, and leave the block."""
    is_leaving: bool = False
    granted: trio.Event = attrs.Factory(trio.Event)


class Slots:
    def __init__(self) -> None:
        self._held: list[Slot] = []
        self._waiting: list[Slot] = []

    @contextlib.asynccontextmanager
    async def holding(self, slot: Slot) -> AsyncIterator[None]:
        self._waiting.append(slot)
        try:
            self.review()
            if not (slot.granted.is_set() or any(each.is_leaving for each in self._held)):
                _log.warning("a turn waits for sessions.max_programs", running=len(self._held))
            await slot.granted.wait()
            yield
        finally:
            (self._held if slot.granted.is_set() else self._waiting).remove(slot)
            self.review()

    def review(self) -> None:
        """Grant what is free, and end idle programs for those who wait. Call it when one idles."""
        staying = [slot for slot in self._held if not slot.is_leaving]
        idle = sorted((s for s in staying if s.loss() < Loss.WORK), key=lambda s: s.loss())
        taken = len(staying)
        for slot in list(self._waiting):
            while idle and taken >= slot.limit > taken - len(idle):
                leaver = idle.pop(0)
                leaver.is_leaving, taken = True, taken - 1
                leaver.end()
            taken += taken < slot.limit
            if len(self._held) < slot.limit:
                self._waiting.remove(slot)
                self._held.append(slot)
                slot.granted.set()
