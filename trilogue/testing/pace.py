"""A mock clock that skips ahead only when nothing but time is being waited for."""

import math
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from trilogue.domain.errors import first_cause

T = TypeVar("T")

_THREAD_PATIENCE = 10.0  # In real seconds. After that the thread counts as hung.


class Pace(trio.abc.Instrument):
    """To trio a task that waits for a thread is idle, and a plain function tool would time out."""

    def __init__(self, *, mock: bool) -> None:
        from trio.testing import MockClock  # This loads pytest, wherever that is installed.

        self.is_held = False
        """While this is set, time stands still."""
        self._clock = MockClock(autojump_threshold=0) if mock else None
        self._in_threads: set[trio.lowlevel.Task] = set()

    def run(self, main: Callable[[], Awaitable[T]]) -> T:
        try:
            return trio.run(main, clock=self._clock, instruments=[self] if self._clock else [])
        except ExceptionGroup as group:
            raise first_cause(group) from None

    def after_task_step(self, task: trio.lowlevel.Task) -> None:
        assert self._clock
        frames = task.iter_await_frames() if task.coro.cr_frame else ()  # None, once it has ended.
        waiting = trio.to_thread.run_sync.__code__
        if any(frame.f_code is waiting for frame, _ in frames):
            self._in_threads.add(task)
        else:
            self._in_threads.discard(task)
        patience = _THREAD_PATIENCE if self._in_threads else 0
        self._clock.autojump_threshold = math.inf if self.is_held else patience
