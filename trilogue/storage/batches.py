"""The queue of writes, and running the next batch of them in an open transaction."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import apsw
import msgspec
import outcome
import trio

from .transaction import Tx

_BATCH_TIME = 0.01  # The longest that one batch's SQL keeps the event loop.
STORE_FAULTS = (apsw.FullError, apsw.IOError, apsw.CorruptError, apsw.ReadOnlyError)


class Write(msgspec.Struct, eq=False):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    caller: trio.lowlevel.Task | None
    on_error: Callable[[Exception], None] | None = None
    taken: bool = False
    result: Any = None
    error: Exception | None = None

    def finish(self) -> None:
        if self.caller:
            ending = outcome.Error(self.error) if self.error else outcome.Value(self.result)
            trio.lowlevel.reschedule(self.caller, ending)
        elif self.error and self.on_error:
            self.on_error(self.error)

    def withdraw(self, _: object) -> trio.lowlevel.Abort:
        if self.taken:
            return trio.lowlevel.Abort.FAILED
        self.taken = True
        return trio.lowlevel.Abort.SUCCEEDED


class Queue:
    def __init__(self) -> None:
        self._urgent: deque[Write] = deque()
        self._queue: deque[Write] = deque()
        self.standing: dict[int, Write] = {}

    def __bool__(self) -> bool:
        return bool(self._urgent or self._queue)

    @property
    def is_awaited(self) -> bool:
        return bool(self._urgent) or any(write.caller for write in reversed(self._queue))

    def add(self, write: Write, urgent: bool = False) -> None:
        (self._urgent if urgent else self._queue).append(write)

    def trigger(self, key: int) -> None:
        if write := self.standing.pop(key, None):
            self._queue.append(write)

    def take_all(self) -> list[Write]:
        writes = [write for write in (*self._urgent, *self._queue) if not write.taken]
        self._urgent.clear()
        self._queue.clear()
        for write in writes:
            write.taken = True
        return writes

    def fill(self, tx: Tx, batch: list[Write]) -> None:
        """Run queued writes until the batch's time is up.

        A savepoint around each would cost a fifth of the work, and writes seldom fail. So the
        batch runs without any, and if one does fail, it is rolled back and run again with them.
        """
        tx.now, tx.is_first_pass = tx.world.now(), True
        try:
            for write in self._take(tx, batch):
                write.result = write.function(tx, *write.args)
        except STORE_FAULTS:
            raise
        except Exception:
            tx.is_first_pass = False
            tx.roll_back()
            tx.run("BEGIN IMMEDIATE")
            for write in itertools.chain(batch.copy(), self._take(tx, batch)):
                self._run_alone(tx, write)

    def _take(self, tx: Tx, batch: list[Write]) -> Iterator[Write]:
        clock = trio.lowlevel.current_clock().current_time
        deadline = clock() + _BATCH_TIME
        while (queue := self._urgent or self._queue) and clock() < deadline:
            write = queue.popleft()
            if not write.taken:
                write.taken = True
                batch.append(write)
                yield write
                if tx.triggered:
                    for key in tx.triggered:
                        self.trigger(key)
                    tx.triggered.clear()

    def _run_alone(self, tx: Tx, write: Write) -> None:
        try:
            write.result = tx.atomically(write.function, *write.args)
        except Exception as error:
            # If SQLite ended the transaction, the earlier writes of this batch are gone too.
            if isinstance(error, STORE_FAULTS) or not tx.connection.in_transaction:
                raise
            write.error = error
