"""The store as it is shipped: commits and long reads in threads, on a real clock."""

import functools
import sys
import threading
import time

import apsw
import pytest
import trio

from tests.rig import Rig
from tests.storage.disk import Disk, query, write_lock
from trilogue import TrilogueError

THREADS = {"threads": True}


@pytest.fixture
def rig(tmp_path, logs):
    return Rig(tmp_path)


async def exchange(rig, text, conversation="ann"):
    rig.platform.say(conversation, text)
    with trio.fail_after(10):
        return await rig.platform.reply(conversation)


async def test_the_loop_runs_and_reads_while_a_commit_waits_for_the_disk(rig):
    disk, syncing, released = Disk(), threading.Event(), threading.Event()

    def slow_sync(operation):
        if operation == "sync":
            syncing.set()
            released.wait(10)

    async with rig.run(world=disk.world | THREADS) as runtime, trio.open_nursery() as nursery:
        disk.before = slow_sync
        pause = functools.partial(runtime.handling_set, account="shop", conversation="ann")
        nursery.start_soon(functools.partial(pause, paused=True))
        assert await trio.to_thread.run_sync(syncing.wait, 10)
        assert (await runtime.customer_list(account="shop")).items == []
        assert not runtime.is_blocked("shop", "ann")
        assert nursery.child_tasks
        released.set()
    assert query(rig, "SELECT paused FROM scopes") == 1


async def test_an_outside_lock_does_not_block_the_loop(rig):
    async with rig.run(world=THREADS) as runtime:
        with write_lock(rig):
            started = time.monotonic()
            rig.platform.say("ann", "Hi")
            while not await runtime.problems():  # noqa: ASYNC110
                await trio.sleep(0.001)
            assert time.monotonic() - started < 2
        with trio.fail_after(10):
            assert await rig.platform.reply("ann") == "re: Hi"


async def test_a_batch_closes_before_it_keeps_the_loop_for_long(rig):
    def slow_write():
        time.sleep(0.002)

    def add_function(connection):
        connection.create_scalar_function("slow_write", slow_write)

    apsw.connection_hooks.append(add_function)
    try:
        async with rig.run(world=THREADS) as runtime:
            query(rig, "CREATE TRIGGER slow AFTER INSERT ON scopes BEGIN SELECT slow_write(); END")
            commits = runtime.statistics().commits
            pause = functools.partial(runtime.handling_set, account="shop", paused=True)
            async with trio.open_nursery() as nursery:
                for number in range(60):
                    nursery.start_soon(functools.partial(pause, conversation=str(number)))
            assert runtime.statistics().commits - commits >= 6
    finally:
        apsw.connection_hooks.remove(add_function)


async def test_a_host_that_fills_trios_thread_pool_holds_up_no_commit(rig):
    pool = trio.to_thread.current_default_thread_limiter()
    pool.total_tokens = 1
    async with pool, rig.run(world=THREADS):
        assert await exchange(rig, "Hi") == "re: Hi"


async def test_a_failed_sync_in_the_commit_thread_is_recovered_from(rig):
    disk = Disk()
    async with rig.run(world=disk.world | THREADS):
        disk.fail(["sync"], apsw.IOError)
        assert await exchange(rig, "Hi") == "re: Hi"
    assert (disk.failures, rig.received()) == (1, ["re: Hi"])


async def test_a_search_has_its_own_connection_off_the_loop(rig):
    disk = Disk()
    async with rig.run(world=disk.world | THREADS):
        await exchange(rig, "Hi")
        disk.threads["open"].clear()
        assert (await rig.call("history_list", search="Hi")).items
        assert disk.threads["open"] - {threading.current_thread()}


async def test_a_search_that_outlasts_its_deadline_is_stopped(rig, monkeypatch):
    async with rig.run(world=THREADS):
        await exchange(rig, "Hi")
    query(
        rig,
        """ALTER TABLE messages RENAME TO stored;
           CREATE VIEW messages AS
           WITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM endless)
           SELECT stored.* FROM endless CROSS JOIN stored""",
    )
    monkeypatch.setattr("trilogue.storage.store._SCAN_TIME", 0.01)
    async with rig.run(world=THREADS):
        with pytest.raises(TrilogueError, match="took more than"):
            await rig.call("history_list", search="never said")


TAKE_THE_FILE = """
import sys, apsw
try:
    apsw.Connection(sys.argv[1]).pragma("journal_mode", "delete")
except apsw.BusyError:
    print("locked")
"""


async def test_neither_reading_nor_a_second_opening_drops_the_files_locks(rig, tmp_path):
    async with rig.run(world=THREADS) as runtime:
        await exchange(rig, "one")
        await runtime.account_list()
        await rig.history()
        await rig.customer()
        with pytest.raises(TrilogueError, match="in use"):
            async with Rig(tmp_path).run():
                pass
        command = [sys.executable, "-c", TAKE_THE_FILE, str(rig.folder / "trilogue.sqlite")]
        assert (await trio.run_process(command, capture_stdout=True)).stdout == b"locked\n"
        await exchange(rig, "two")
        rig.crash()
    assert query(rig, "PRAGMA integrity_check") == "ok"
    assert query(rig, "SELECT text FROM messages WHERE sender_kind = 'external'") == ["one", "two"]
