"""The disk fills or fails under a running conversation, and no promise breaks."""

import itertools
import math

import apsw
import pytest
import trio

from tests.rig import Platform, Puppet, Rig, echo, settle
from tests.runtime.probes import refused
from tests.runtime.scripts import stall_receipt
from tests.storage.disk import Disk, query, write_lock
from trilogue import TrilogueError, Workspace
from trilogue.testing import send

FAULTS = {"full": (["write"], apsw.FullError), "failed-sync": (["sync"], apsw.IOError)}


class WatchingPlatform(Platform):
    """Calls `on_ack` at the instant that it may forget a page."""

    def __init__(self, on_ack):
        super().__init__()
        self._on_ack = on_ack

    async def listen(self, plan, inbox):
        self._inbox = inbox
        await super().listen(plan, self)

    async def store(self, page):
        await self._inbox.store(page)
        if page.messages:
            self._on_ack()


@pytest.fixture
def disk():
    return Disk()


async def test_a_page_is_acknowledged_and_a_reply_sent_only_once_synced(rig, disk):
    seen = []

    def look():
        counts = query(rig, "SELECT (SELECT count(*) FROM messages), (SELECT count(*) FROM outbox)")
        seen.append((*counts, disk.unsynced))

    async def looking(message, authorize):
        look()
        return await rig.platform.accept(message, authorize)

    rig.platform = WatchingPlatform(look)
    rig.platform.faults.append(looking)
    async with rig.run(world=disk.world):
        await rig.say("Hi")
    assert seen == [(1, 0, False), (1, 1, False)]


async def test_a_crash_just_after_the_acknowledgement_is_answered_once(rig):
    rig.platform = WatchingPlatform(rig.crash)
    async with rig.run():
        await rig.say("Hi")
    assert rig.received() == []
    rig.platform = Platform()  # It has nothing to deliver again.
    async with rig.run():
        await trio.sleep(60)
    assert rig.received() == ["re: Hi"]


async def test_on_a_full_disk_nothing_is_acknowledged_until_there_is_room(rig, disk):
    acks = []
    rig.platform = WatchingPlatform(lambda: acks.append("ack"))
    async with rig.run(world=disk.world) as runtime:
        await rig.say("one")
        cursor = query(rig, "SELECT cursor FROM cursors")
        disk.fail(*FAULTS["full"], times=math.inf)
        await rig.say("two")
        await trio.sleep(120)
        assert (len(acks), query(rig, "SELECT cursor FROM cursors")) == (1, cursor)
        assert [message.text for message in await rig.history()] == ["one", "re: one"]
        assert await runtime.problems()
        assert disk.failures < 60
        disk.mend()
        await trio.sleep(60)
        assert not await runtime.problems()
    assert rig.received() == ["re: one", "re: two"]


@pytest.mark.parametrize(("fault", "stride"), [("full", 7), ("failed-sync", 1)])
async def test_a_fault_at_any_point_of_a_turn_loses_nothing_and_repeats_nothing(
    rig, disk, fault, stride
):
    async with rig.run(world=disk.world):
        for point in itertools.count(0, stride):
            chat, disk.failures = f"chat-{point}", 0
            disk.fail(*FAULTS[fault], after=point)
            await rig.say("one", chat)
            if not disk.failures:
                break
            await trio.sleep(30)
            await rig.say("two", chat)
            history, flags = await rig.history(chat), await rig.flags(chat)
            assert [m.text for m in history if m.sender.kind == "external"] == ["one", "two"]
            taken = [item.entry["text"] for item in await rig.log(chat) if item.kind == "user"]
            assert taken == ["[counterpart] one", "[counterpart] two"]
            assert rig.received(chat) == ["re: one", "re: two"]
            assert flags in ([], ["send-unknown"])
        disk.mend()
    assert point >= 3 * stride
    assert query(rig, "PRAGMA integrity_check") == "ok"


async def test_a_turn_whose_end_was_not_stored_is_not_built_upon(rig, disk, tmp_path):
    async def slow(request):
        await trio.sleep(1)
        return echo(request)

    (tmp_path / "workspace").mkdir()  # Leasing it puts a turn's start in a later batch.
    workspaces = {"default": Workspace(tmp_path / "workspace")}
    async with rig.run(slow, world=disk.world, workspaces=workspaces):
        for number in range(40):
            chat = f"chat-{number}"
            await rig.say("one", chat)
            await rig.say("two", chat)
            disk.fail(*FAULTS["failed-sync"], after=number % 4)
            await trio.sleep(100)
            log = await rig.log(chat)
            assert [item.position for item in log] == list(range(len(log)))
            kinds = [item.kind for item in log]
            assert kinds.count("assistant") == kinds.count("tool")


@pytest.mark.parametrize("fault", FAULTS)
async def test_an_operation_that_meets_a_fault_says_so_and_can_be_repeated(rig, disk, fault):
    async with rig.run(world=disk.world):
        disk.fail(*FAULTS[fault])
        with pytest.raises(TrilogueError) as raised:
            await rig.call("manual_send", text="Hello", request_id="r1")
        assert raised.value.code == "IM_STORE_UNAVAILABLE"
        await trio.sleep(30)
        await rig.call("manual_send", text="Hello", request_id="r1")
        assert rig.received().count("Hello") == 1


async def test_a_commit_whose_sync_failed_may_come_back_after_a_crash_and_is_answered_once(
    rig, disk, tmp_path
):
    survivor = Rig(tmp_path / "after")
    survivor.platform = rig.platform
    survivor.folder.mkdir(parents=True)

    def die_in_the_sync(operation):
        if operation == "sync" and not disk.failures:
            for name in ("trilogue.sqlite", "trilogue.sqlite-wal"):
                (survivor.folder / name).write_bytes((rig.folder / name).read_bytes())
            disk.fail(["write"], apsw.FullError, times=math.inf)
            raise apsw.FullError

    async with rig.run(world=disk.world):
        await rig.say("Hi", "bob")
        disk.before = die_in_the_sync
        await rig.say("Hi")
    assert query(survivor, "SELECT count(*) FROM messages WHERE text = 'Hi'") == 2
    async with survivor.run():
        assert [message.text for message in await survivor.history()] == ["Hi", "re: Hi"]
    assert rig.received() == ["re: Hi"]


async def test_a_turn_that_a_failed_commit_interrupts_is_rebuilt_from_its_rows(rig, disk):
    model = Puppet()
    async with rig.run(model, world=disk.world):
        await rig.say("Hi")
        disk.fail(*FAULTS["failed-sync"])
        await rig.say("Hi", "bob")
        await trio.sleep(30)
        await model.answer(send("Hello"))
        await model.answer(send("Hello"))
    assert (rig.received(), rig.received("bob")) == (["Hello"], ["Hello"])


async def test_a_receipt_that_cannot_be_stored_leaves_one_copy(rig, disk):
    gate = stall_receipt(rig.platform)
    async with rig.run(world=disk.world):
        await rig.say("Hi")
        disk.fail(*FAULTS["full"], times=math.inf)
        await gate.open()
        await trio.sleep(30)
        disk.mend()
        await trio.sleep(60)
        [(_, state, _)] = await rig.outbox()
        assert (state, await rig.flags()) in [("sent", []), ("result-unknown", ["send-unknown"])]
    assert rig.received() == ["re: Hi"]


async def test_a_read_that_fails_is_a_clear_error(rig, disk):
    async with rig.run(world=disk.world):
        await rig.say("Hi")
        await rig.call("handling_set", paused=True)
        disk.fail(["read"], apsw.IOError, times=math.inf)
        try:
            with pytest.raises(TrilogueError, match="store"):
                await rig.history()
        finally:
            disk.mend()


async def test_an_outside_lock_delays_two_hundred_chats_and_costs_them_nothing(rig, logs):
    chats = [f"chat-{number}" for number in range(200)]

    async def slow(request):
        await trio.sleep(1)
        return send(request.messages[-1].text[-3:])

    async with rig.run(slow) as runtime:
        for chat in chats:
            rig.platform.say(chat, "one")
        await settle()
        with write_lock(rig):
            for chat in chats:
                rig.platform.say(chat, "two")
            await trio.sleep(3)
            assert (rig.platform.sent, not await runtime.problems()) == ([], False)
            assert len((await runtime.customer_list(account="shop")).items) == 200
        await trio.sleep(3)
        assert not await runtime.problems()
        assert not any(c.flags for c in (await runtime.customer_list(account="shop")).items)
    assert {tuple(rig.received(chat)) for chat in chats} == {("one", "two")}
    assert [entry for entry in logs if entry["log_level"] == "error"] == []


async def test_a_hold_is_placed_and_cleared_while_the_store_cannot_be_read(rig, disk):
    async with rig.run(world=disk.world) as runtime:
        await runtime.handling_set(account="shop", conversation="ann", paused=False)
        disk.fail(["read"], apsw.IOError)
        hold = runtime.holds.place("shop", "ann")
        assert disk.failures == 1
        await rig.say("Hi")
        assert rig.received() == []

        await runtime.handling_set(account="shop", conversation="bob", paused=False)
        disk.fail(["read"], apsw.IOError)
        hold.clear()
        assert disk.failures == 2
        await settle()
        assert rig.received() == ["re: Hi"]


async def test_a_start_under_an_outside_lock_says_so_and_gives_up(rig, logs):
    async with rig.run():
        pass
    with write_lock(rig), trio.fail_after(600), refused("IM_DATA_DIR_UNUSABLE", "write lock"):
        async with rig.run():
            pass
    [warning] = [entry for entry in logs if entry["log_level"] == "warning"]
    assert "write lock" in warning["reason"]


async def test_a_start_outwaits_a_short_outside_lock(rig):
    async def lock(task_status):
        with write_lock(rig):
            task_status.started()
            await trio.sleep(10)

    async with rig.run():
        pass
    async with trio.open_nursery() as nursery:
        await nursery.start(lock)
        async with rig.run():
            await rig.say("hi")
    assert rig.received() == ["re: hi"]
