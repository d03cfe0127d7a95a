"""Nobody is left waiting for a session whose actor keeps crashing."""

import contextlib

import pytest
import trio

from tests.runtime.contacts import bind
from tests.runtime.families import family, parrot
from tests.runtime.probes import refused
from tests.runtime.scripts import hang


def edit_log(rig, session, change):
    sql = f"UPDATE entries SET entry = {change} WHERE kind = 'user' AND session = ?"
    with contextlib.closing(rig.connect()) as database:
        database.execute(sql, [session.id])


@pytest.fixture
def broken(rig, logs):
    """Runs a parent, and a child that crashes on any input because its log cannot be read."""

    @contextlib.asynccontextmanager
    async def run():
        async with rig.run(parrot):
            parent, child = await family(rig)
            await parent("agent_prompt", sessionId=child.id, prompt="one")
            assert await child.inputs() == ["one"]
        edit_log(rig, child, "'!' || entry")
        async with rig.run(parrot):
            yield parent, child
        logs.clear()

    return run


async def test_its_parent_is_told_once(rig, broken, logs):
    async with broken() as (parent, child):
        await parent("agent_prompt", sessionId=child.id, prompt="two")
        heard = await parent("inbox_wait", timeoutMs=49_000, **{"from": "children"})
        assert ["kept crashing" in each["text"] for each in heard["messages"]] == [True]
        assert heard["pendingChildren"] == []
    async with rig.run(parrot):
        await trio.sleep(60)
        assert len(await parent.inbox(acked=True)) == 1
    logs.clear()


async def test_its_parent_can_give_it_no_more_work_until_it_is_revived(rig, broken):
    async with broken() as (parent, child):
        await parent("agent_prompt", sessionId=child.id, prompt="two")
        await trio.sleep(60)
        with refused("IM_CONFLICT", "kept crashing"):
            await parent("agent_prompt", sessionId=child.id, prompt="lost")
        assert (await parent("message_send", to=child.id, text="lost"))["error"] == "not_delivered"
        edit_log(rig, child, "substr(entry, 2)")
        await rig.runtime.agent_revive(sessionId=child.id)
        await parent("agent_prompt", sessionId=child.id, prompt="three")
        assert await child.inputs() == ["one", "two", "three"]


async def test_a_bound_contact_is_flagged_as_waiting(rig, broken):
    async with broken() as (_, child):
        await bind(rig.runtime, child.id)
        await bind(rig.runtime, child.id, "bob")
        await rig.say("before")
        await trio.sleep(60)
        await rig.say("after", "bob")
        assert (await rig.flags(), await rig.flags("bob")) == (["waiting"], ["waiting"])


async def test_it_is_flagged_even_if_its_own_record_cannot_be_read(rig, logs):
    async with rig.run(hang):
        session = (await rig.runtime.agent_start(presetId="support")).sessionId
        await bind(rig.runtime, session)
        await rig.say("Hello")
        rig.crash()
    with contextlib.closing(rig.connect()) as database:
        database.execute("UPDATE free_sessions SET spawn = '!'")
    async with rig.run(parrot):
        await trio.sleep(60)
        assert await rig.flags() == ["waiting"]
    logs.clear()


async def test_a_hand_over_does_not_queue_a_message_for_it_twice(rig, broken):
    async with broken() as (_, child):
        await bind(rig.runtime, child.id)
        await rig.say("two")
        await trio.sleep(60)
        for _ in range(2):
            await rig.call("handling_resolve", hand_over=True)
            assert await rig.flags() == ["waiting"]
        edit_log(rig, child, "substr(entry, 2)")
        await rig.runtime.agent_revive(sessionId=child.id)
        assert await child.inputs() == ["one", "two"]
