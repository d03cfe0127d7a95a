"""Many keyed deadlines on one task."""

import heapq
import itertools
import math
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar, final

import trio

K = TypeVar("K", bound=Hashable)

_LONGEST_SLEEP = 60.0  # trio's clock notices neither a stepped wall clock nor a suspended machine
_SHORTEST_SLEEP = 1e-6  # a shorter one could be lost to rounding, and then repeat for ever


@final
class Timers(Generic[K]):
    """Calls `fire(key)` once `now()` reaches the key's deadline, earliest first.

    `fire` may set and cancel timers. If it raises, so does `run`; the other timers stay set.
    """

    def __init__(self, fire: Callable[[K], None], now: Callable[[], float]) -> None:
        self._fire = fire
        self._now = now
        self._serials = itertools.count()  # they break ties, so keys need no order
        self._live: dict[K, tuple[float, int, K]] = {}
        self._heap: list[tuple[float, int, K]] = []  # also holds stale entries, though never on top
        self._dropped = 0  # entries replaced, cancelled or fired since the heap was built
        self._sleep: trio.CancelScope | None = None

    def __len__(self) -> int:
        return len(self._live)

    def set(self, key: K, when: float) -> None:
        """Fire `key` at `when`, in place of any deadline that it had."""
        old = self._live.get(key)
        if old is not None and old[0] == when:
            return
        if math.isnan(when):
            raise ValueError("a deadline cannot be NaN")
        entry = self._live[key] = (when, next(self._serials), key)
        heapq.heappush(self._heap, entry)
        self._dropped += old is not None
        if self._heap[0] is entry or old is not None:
            self._tidy()

    def cancel(self, key: K) -> None:
        """Drop the key's deadline, if it has one."""
        if self._live.pop(key, None) is not None:
            self._dropped += 1
            self._tidy()

    async def run(self) -> None:
        """Fire timers until cancelled. They may be set before this starts, and outlast it."""
        if self._sleep is not None:
            raise RuntimeError("these timers are already running")
        try:
            while True:
                with trio.CancelScope() as self._sleep:
                    self._tidy()
                    await trio.sleep_forever()
                self._fire_due()
        finally:
            self._sleep = None
            self._rebuild_heap()  # a failing `fire` leaves due timers off it

    def _fire_due(self) -> None:
        # Collect first: a timer that keeps setting itself in the past must not hog the loop.
        now, due = self._now(), []
        while self._heap and self._heap[0][0] <= now:
            due.append(heapq.heappop(self._heap))
        for entry in due:
            if self._is_live(entry):
                del self._live[entry[2]]
                self._dropped += 1
                self._fire(entry[2])

    def _tidy(self) -> None:
        """Shed stale entries, and aim the sleep at the earliest deadline."""
        if self._dropped > len(self._live):
            self._rebuild_heap()
        while self._heap and not self._is_live(self._heap[0]):
            heapq.heappop(self._heap)
        if self._sleep is not None:
            self._sleep.deadline = trio.current_time() + self._time_to_sleep()

    def _time_to_sleep(self) -> float:
        if not self._heap:
            return math.inf
        left = self._heap[0][0] - self._now()
        return 0.0 if left <= 0 else min(max(left, _SHORTEST_SLEEP), _LONGEST_SLEEP)

    def _rebuild_heap(self) -> None:
        self._live = dict(self._live)  # a dict gives back no memory as it empties
        self._heap = sorted(self._live.values())
        self._dropped = 0

    def _is_live(self, entry: tuple[float, int, K]) -> bool:
        return self._live.get(entry[2]) is entry
