"""How writes share commits, and in what order they take effect."""

import contextlib
import functools
import itertools

import apsw
import pytest
import trio

from tests.rig import Platform, Puppet, settle
from tests.runtime.scripts import AtStep, stall_preparation
from tests.storage.disk import Disk, query, write_lock
from trilogue import TrilogueError
from trilogue.testing import send
from trilogue.transports import Incoming, Page


async def all_at_once(rig, calls):
    """Make the calls meet in one batch, in order. Returns each one's result or exception."""
    outcomes = [None] * len(calls)

    async def make(index):
        try:
            outcomes[index] = await calls[index]()
        except Exception as error:
            outcomes[index] = error

    async with trio.open_nursery() as nursery:
        with write_lock(rig):
            for index in range(len(calls)):
                nursery.start_soon(make, index)
                await settle()
    return outcomes


def pausing(rig, conversation, paused=True, **more):
    arguments = {"account": "shop", "conversation": conversation, "paused": paused}
    return functools.partial(rig.runtime.handling_set, **arguments, **more)


def paused(rig):
    return query(rig, "SELECT group_concat(conversation) FROM scopes WHERE paused")


async def test_writes_that_arrive_together_share_a_commit_and_wait_for_no_timer(rig):
    async with rig.run() as runtime:
        commits, started = runtime.statistics().commits, trio.current_time()
        async with trio.open_nursery() as nursery:
            for number in range(100):
                nursery.start_soon(pausing(rig, f"chat-{number}"))
        assert runtime.statistics().commits - commits <= 2
        assert trio.current_time() == started


async def test_a_refused_write_is_undone_alone(rig):
    async with rig.run(routes=[]) as runtime:
        prompt = functools.partial(
            runtime.session_prompt, account="shop", conversation="nobody", text="Hi"
        )
        _, refusal, _ = await all_at_once(rig, [pausing(rig, "a"), prompt, pausing(rig, "c")])
        assert refusal.code == "IM_ROUTE_NOT_FOUND"
        customers = (await runtime.customer_list(account="shop")).items
        assert {(c.conversation, c.paused) for c in customers} == {("a", True), ("c", True)}


async def test_an_error_that_ends_the_transaction_abandons_the_whole_batch(rig):
    async with rig.run():
        query(
            rig,
            """CREATE TRIGGER trap BEFORE INSERT ON scopes WHEN new.conversation = 'b'
               BEGIN SELECT raise(ROLLBACK, 'as a full disk does'); END""",
        )
        a, b, c = await all_at_once(rig, [pausing(rig, name) for name in "abc"])
        assert a.code == b.code == "IM_STORE_UNAVAILABLE"
        assert paused(rig) == (None if isinstance(c, TrilogueError) else "c")


async def test_a_failed_commit_acknowledges_none_of_its_writes(rig):
    disk = Disk()
    async with rig.run(world=disk.world):
        disk.fail(["sync"], apsw.IOError)
        errors = await all_at_once(rig, [pausing(rig, name) for name in "abc"])
        assert [error.code for error in errors] == ["IM_STORE_UNAVAILABLE"] * 3
        await pausing(rig, "d")()
        assert "d" in paused(rig)


async def test_revisions_are_checked_inside_the_write(rig):
    async with rig.run() as runtime:
        edit = functools.partial(runtime.account_set, account="shop", revision=1)
        first, second = await all_at_once(
            rig, [functools.partial(edit, paused=True), functools.partial(edit, connected=False)]
        )
    assert (first.revision, second.code) == (2, "IM_CONFLICT")


@pytest.mark.parametrize("last", [True, False])
async def test_of_pauses_and_resumes_in_one_batch_the_last_holds(rig, last):
    async with rig.run():
        await rig.say("one")
        states = [last, not last] * 5 + [last]
        await all_at_once(rig, [pausing(rig, "ann", state) for state in states])
        await rig.say("two")
    assert rig.received() == (["re: one"] if last else ["re: one", "re: two"])


async def test_a_pause_goes_ahead_of_writes_that_were_queued_before_it(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("Hi")

        async def answer():
            await model.answer(send("Hello"))

        _, handling = await all_at_once(rig, [answer, pausing(rig, "ann")])
        await settle()
        assert (handling.in_flight, rig.platform.calls) == ([], [])


async def test_a_pause_whose_caller_is_cancelled_either_never_happens_or_bites(rig):
    async with rig.run():
        stored = []
        for step in itertools.count(1):
            chat, gate = f"chat-{step}", stall_preparation(rig.platform)
            await rig.say("Hi", chat)
            with trio.CancelScope() as caller, AtStep(step, caller.cancel) as cancel:
                await pausing(rig, chat)()
            await settle()
            await gate.open()
            stored.append((await rig.customer(chat)).paused)
            assert rig.received(chat) == ([] if stored[-1] else ["re: Hi"])
            if not cancel.reached:
                break
    assert set(stored) == {False, True}


async def test_a_write_given_up_while_the_store_is_locked_never_lands(rig):
    async with rig.run():
        with write_lock(rig), trio.move_on_after(5):
            await pausing(rig, "ann")()
        await trio.sleep(5)
        assert paused(rig) is None


async def test_a_huge_page_goes_in_chunks_and_its_cursor_with_the_last(rig):
    progress = set()

    class Backlog(Platform):
        async def listen(self, plan, inbox):
            fields = {"conversation": "ann", "sender_id": "ann", "occurred_at": 0}
            page = Page([Incoming(id=str(n), **fields) for n in range(1000)], cursor="end")
            async with trio.open_nursery() as nursery:
                nursery.start_soon(inbox.store, page)
                while nursery.child_tasks:
                    await trio.lowlevel.checkpoint()
                    progress.add(
                        query(rig, "SELECT count(*), (SELECT cursor FROM cursors) FROM messages")
                    )
            await trio.sleep_forever()

    rig.platform = Backlog()
    async with rig.run():
        pass
    assert len(progress) > 2
    assert {count for count, cursor in progress if cursor} == {1000}


async def test_another_programs_unfinished_read_hides_no_pause(rig):
    async with rig.run() as runtime:
        await rig.say("one")
        with contextlib.closing(rig.connect()) as database:
            rows = database.execute("SELECT text FROM messages")
            assert next(rows) == ("one",)
            await rig.call("history_list", limit=1)
            await pausing(rig, "ann")()
            assert runtime.is_blocked("shop", "ann")


async def test_the_runtimes_own_reads_never_pin_the_log(rig):
    async with rig.run() as runtime:
        for text in ("one", "two"):
            await rig.say(text)
        await rig.call("history_list", limit=1)
        await runtime.customer_list(account="shop", limit=1)
        await pausing(rig, "ann")()
        assert query(rig, "PRAGMA wal_checkpoint(TRUNCATE)") == (0, 0, 0)
