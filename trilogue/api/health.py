"""Whether work is progressing, at a cost that no number of probes can raise."""

import math

import trio

from trilogue.domain.errors import TrilogueError

from .served import Served

_FRESH_FOR = 1.0


class Health:
    def __init__(self, runtime: Served) -> None:
        self._runtime = runtime
        self._asking = trio.Lock()
        self._is_healthy, self._stale_at = False, -math.inf

    async def is_healthy(self) -> bool:
        async with self._asking:
            if trio.current_time() >= self._stale_at:
                try:
                    self._is_healthy = not await self._runtime.problems()
                except TrilogueError:
                    self._is_healthy = False
                self._stale_at = trio.current_time() + _FRESH_FOR
            return self._is_healthy
