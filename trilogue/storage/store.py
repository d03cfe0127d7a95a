"""The one store, and its batching writer.

A write is a short synchronous function. It runs in the next batch, whole or not at all, and its
caller resumes once that batch is on disk. It may be rolled back and run again, so it changes
nothing but its transaction: not even its arguments.

The SQL runs on the event loop, because in a thread each statement would wait for the GIL. Only
`COMMIT`, which waits for the disk, leaves it.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Container
from pathlib import Path
from typing import NoReturn, TypeVar, TypeVarTuple

import apsw
import trio

from trilogue.domain.changes import Change
from trilogue.domain.errors import StoreUnavailable
from trilogue.domain.scopes import Scope, ScopeName
from trilogue.domain.settings import Limits, World

from . import database, events, traffic
from .batches import STORE_FAULTS, Queue, Write
from .transaction import Reader, Tx

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_LOCK_RETRY = 0.02
_GATHERING_ROUNDS = 3
_SCAN_TIME = 10.0
_READ_FAULTS = (*STORE_FAULTS, apsw.BusyError, apsw.CantOpenError)


class Store:
    def __init__(
        self, path: Path, world: World, limits: Limits, holds: Container[ScopeName] = ()
    ) -> None:
        self.on_commit: Callable[[Change], None] = lambda change: None
        self.on_scope: Callable[[Scope], None] = lambda scope: None
        self.commits = 0
        self.closed = False
        self._failure: str | None = None
        self._is_locked_out = False
        self._path, self._world, self._limits = path, world, limits
        self._holds = holds
        self._queue = Queue()
        self._writer = trio.lowlevel.ParkingLot()
        self._batch_failed = trio.Event()
        self._scan_threads = trio.CapacityLimiter(2)
        self._open()

    @property
    def fault(self) -> str | None:
        """Why writes are not getting through, for as long as they are not."""
        return self._failure or (
            "another process holds its write lock" if self._is_locked_out else None
        )

    def _open(self) -> None:
        connection = database.open_writer(self._path, self._world.vfs)
        self._tx = Tx(connection, self._world, self._limits, self._holds)
        self._reader = Reader(database.open_reader(self._path, self._world.vfs))

    def close(self) -> None:
        """Fail the writes that are queued, and all later calls."""
        self.closed, self._failure = True, self._failure or "the runtime has stopped"
        self._fail(self._queue.take_all())
        self._disconnect()

    def _disconnect(self) -> None:
        self._reader.connection.close(force=True)
        self._tx.connection.close(force=True)

    def read(self, query: Callable[[Reader, *Ts], T], *args: *Ts) -> T:
        """Run a query that an index keeps short. It sees what is committed."""
        self._check_open()
        try:
            return query(self._reader, *args)
        except _READ_FAULTS as error:
            raise StoreUnavailable(str(error)) from None

    async def scan(self, query: Callable[[Reader, *Ts], T], *args: *Ts) -> T:
        """Run a query that may be long: off the loop, on its own connection, under a deadline."""
        if self.closed or not self._world.threads:
            return self.read(query, *args)

        def run() -> T:
            deadline = time.monotonic() + _SCAN_TIME
            with contextlib.closing(database.open_reader(self._path, self._world.vfs)) as db:
                db.set_progress_handler(lambda: time.monotonic() > deadline, 1_000_000)
                return query(Reader(db), *args)

        try:
            return await trio.to_thread.run_sync(run, limiter=self._scan_threads)
        except apsw.InterruptError:
            raise StoreUnavailable(f"the query took more than {_SCAN_TIME:g} s") from None
        except _READ_FAULTS as error:
            raise StoreUnavailable(str(error)) from None

    async def write(self, function: Callable[[Tx, *Ts], T], *args: *Ts, urgent: bool = False) -> T:
        """Run a write, and return its result once it is on disk.

        If this raises `Cancelled`, the write never ran. After `StoreUnavailable` nobody knows.
        After any other exception it was rolled back.
        """
        self._check_open()
        write = Write(function, args, trio.lowlevel.current_task())
        self._queue.add(write, urgent)
        if self._writer:
            self._writer.unpark()
        result: T = await trio.lowlevel.wait_task_rescheduled(write.withdraw)
        return result

    async def stand_by(self, key: int, function: Callable[[Tx], T], triggered: bool) -> T:
        """Like `write`, but the write is queued only once its key is triggered.

        Another write can do that through `Tx.triggered`, and the two then share a commit.
        """
        self._check_open()
        write = self._queue.standing[key] = Write(function, (), trio.lowlevel.current_task())
        if triggered:
            self.trigger(key)
        try:
            result: T = await trio.lowlevel.wait_task_rescheduled(write.withdraw)
            return result
        finally:
            if self._queue.standing.get(key) is write:
                del self._queue.standing[key]

    def trigger(self, key: int) -> None:
        self._queue.trigger(key)
        if self._writer and self._queue:
            self._writer.unpark()

    def is_standing_by(self, key: int) -> bool:
        return key in self._queue.standing

    def post(
        self,
        function: Callable[[Tx, *Ts], object],
        *args: *Ts,
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        """Queue a write and do not wait. It runs before any later one that is not urgent."""
        self._queue.add(Write(function, args, None, on_error))
        if self._writer:
            self._writer.unpark()

    async def flush(self) -> None:
        await self.write(lambda tx: None)

    async def recover(self) -> None:
        """After a failure, prove that the disk takes writes again. An empty commit would not."""
        if self._failure:
            await self.write(lambda tx: database.touch(tx.connection))
            self._failure = None

    async def wait_for_failure(self) -> NoReturn:
        """Raise when a batch next fails. Whatever remembers rows must then read them again."""
        if not self._failure:
            await self._batch_failed.wait()
        raise StoreUnavailable(str(self.fault))

    async def run(self) -> NoReturn:
        """Be the writer. The store closes when this ends."""
        with contextlib.closing(self):
            while True:
                if not self._queue:
                    await self._writer.park()
                await self._gather()
                batch: list[Write] = []
                try:
                    await self._begin()
                    self._queue.fill(self._tx, batch)
                    await self._commit()
                except apsw.Error as error:
                    self._abandon(batch + self._queue.take_all(), error)
                except Exception:
                    self._failure = "its writer failed"
                    self._fail(batch)
                    raise
                else:
                    self._publish(batch)

    def _check_open(self) -> None:
        if self.closed:
            raise StoreUnavailable(str(self.fault))

    async def _gather(self) -> None:
        """While nobody waits for the queued writes, let the tasks that are ready add theirs."""
        for _ in range(_GATHERING_ROUNDS):
            if self._queue.is_awaited:
                return
            await trio.lowlevel.cancel_shielded_checkpoint()

    async def _begin(self) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        while True:
            try:
                self._tx.run("BEGIN IMMEDIATE")
                self._is_locked_out = False
                return
            except apsw.BusyError:
                self._is_locked_out = True
                await trio.sleep(_LOCK_RETRY)

    async def _commit(self) -> None:
        self._tx.write_scopes()
        if self._tx.events:
            events.append(self._tx)
        if self._tx.counts:
            traffic.add(self._tx)
        if self._world.threads:
            await _in_thread(self._tx.run, "COMMIT")
        else:
            await trio.lowlevel.cancel_shielded_checkpoint()
            self._tx.run("COMMIT")
        self.commits += 1

    def _publish(self, batch: list[Write]) -> None:
        # Memory catches up first, in commit order: callers resume in any order.
        tx = self._tx
        changes, tx.changes = tx.changes, []
        # Of a scope's states only the last is news, but no pause may go unheard.
        scopes, tx.saved = {(scope.id, scope.epoch): scope for scope in tx.saved}, []
        try:
            for change in changes:
                self.on_commit(change)
            for scope in scopes.values():
                self.on_scope(scope)
        finally:
            for write in batch:
                write.finish()

    def _abandon(self, batch: list[Write], error: apsw.Error) -> None:
        """Acknowledge nothing and start afresh.

        A commit that failed may still be on disk, and queued writes may depend on it.
        """
        self._failure = str(error) or type(error).__name__
        self._fail(batch)
        self._batch_failed.set()
        self._batch_failed = trio.Event()
        if isinstance(error, apsw.FullError | apsw.BusyError):  # Nothing was committed.
            self._tx.roll_back()
        else:
            self._disconnect()
            self._open()

    def _fail(self, writes: list[Write]) -> None:
        for write in writes:
            write.error = StoreUnavailable(str(self.fault))
            write.finish()


async def _in_thread(function: Callable[..., object], *args: object) -> None:
    """Call a function in a thread, and wait for it even if cancelled.

    `trio.to_thread` takes three more trips round the event loop, and would queue behind a host
    that has filled its pool.
    """
    task, token = trio.lowlevel.current_task(), trio.lowlevel.current_trio_token()
    not_begun = threading.Lock()

    def run() -> None:
        not_begun.release()
        function(*args)

    not_begun.acquire()
    trio.lowlevel.start_thread_soon(
        run, lambda result: token.run_sync_soon(trio.lowlevel.reschedule, task, result)
    )
    not_begun.acquire()  # This hands over the GIL. A busy loop would keep it for another 5 ms.
    await trio.lowlevel.wait_task_rescheduled(lambda _: trio.lowlevel.Abort.FAILED)
