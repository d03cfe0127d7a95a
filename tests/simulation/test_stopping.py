"""Stopping, failing, and crashes at every commit of a simulation's life."""

import pytest
import trio

import trilogue
from tests.rig import Puppet, now, settle
from trilogue.domain import events
from trilogue.testing import send

from .support import Rehearsal, create, new_user, offline, refused, set_target, start, verify
from .test_rehearsing import line


def tasks():
    return trio.lowlevel.current_statistics().tasks_living


async def after_commits(runtime, count):
    goal = runtime.statistics().commits + count
    for _ in range(500):
        if runtime.statistics().commits >= goal:
            return
        await trio.lowlevel.checkpoint()


async def test_a_stop_returns_at_once_and_the_wait_ends_when_both_are_quiet(rig):
    async def stubborn(turn):
        try:
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(7 if turn.prompt else 3)
                if not turn.prompt:
                    await turn.send("Late")

    user = trilogue.Preset(agent=stubborn)
    async with offline(rig, preset={"agent": stubborn}, user=user) as runtime:
        rehearsal, began = await start(rig, user_preset="user"), now()
        await rehearsal.say("hello")
        stopping = await rehearsal.do("stop", reason="Enough")
        assert (stopping.state, now()) == ("stopping", began)
        assert await rehearsal.do("stop", reason="Again") == stopping
        with refused("SIMULATION_INSTANCE_NOT_RUNNING", "Enough"):
            await rehearsal.say("Too late")
        assert (await rehearsal.do("wait_stopped", timeout=5)).state == "stopping"
        stopped = await rehearsal.do("wait_stopped")
        assert (stopped.state, stopped.reason, now()) == ("stopped", "Enough", began + 7)
        assert await rehearsal.do("stop") == stopped
        assert await rehearsal.outbox() == [("Late", "pre-send-failed")]
        assert (await rehearsal.texts(), await rehearsal.heard()) == (["hello"], [])
        assert (await rehearsal.log())[-1].entry["result"] == "interrupted"
        assert [each.status for each in (await runtime.session_list()).items] == ["idle"]


async def test_a_user_that_stops_and_then_hangs_is_cut_off(rig):
    async def play(turn):
        assert (await turn.call("im_sim_stop")).state == "stopping"
        await trio.sleep_forever()

    async with offline(rig, user=trilogue.Preset(agent=play)):
        rehearsal = await start(rig, user_preset="user")
        record = await rehearsal.do("wait_stopped", timeout=60)
        assert (record.state, record.ended_at - record.created_at) == ("stopped", 30)


async def test_a_stop_cancels_nothing_else_and_leaves_no_task(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("real")
        other = await start(rig)
        await other.say("other")
        before = tasks()
        rehearsal = await start(rig)
        await rehearsal.say("hello")
        await rehearsal.stop()
        await settle()
        assert tasks() == before
        await model.answer(send("Yes"))
        await model.answer(send("Yes"))
        assert (rig.received(), await other.outbox()) == (["Yes"], [("Yes", "sent")])
        await other.stop()
    async with rig.run() as runtime:
        [accounts] = [node for node in runtime.tree().children if node.name == "accounts"]
        assert [node.name for node in accounts.children] == ["shop"]


async def test_a_stop_during_creation_never_passes_through_running(rig):
    history, states = "".join(map(line, range(3000))), []

    async def stop_it(runtime):
        await after_commits(runtime, 1)
        [record] = (await runtime.simulation_list()).items
        states.append(record.state)
        states.append((await runtime.simulation_stop(id=record.id)).state)
        states.append((await runtime.simulation_wait_stopped(id=record.id)).state)

    async with offline(rig) as runtime, trio.open_nursery() as nursery:
        nursery.start_soon(stop_it, runtime)
        rehearsal = await start(rig, history=history, user_preset="user")
        assert rehearsal.record.state in ("stopping", "stopped")
        await settle()
        assert states == ["creating", "stopping", "stopped"]
        assert await rehearsal.log(rehearsal.record.user.session) == []


async def test_a_failed_creation_leaves_its_record_and_can_be_tried_afresh(rig):
    await verify(rig)
    async with offline(rig, routes=[]) as runtime:
        route = await runtime.route_create(account="shop", kind="direct")
        await set_target(runtime)
        user = await new_user(runtime)
        await settle()
        before = tasks()
        with refused("SIMULATION_CREATE_FAILED", "no default_preset"):
            await create(rig, user)
        await runtime.route_save(id=route.id, revision=1, preset="support")
        with refused("SIMULATION_CREATE_FAILED", "Line 2"):
            await start(rig, history=line(1) + "nonsense")
        await settle()
        assert tasks() == before
        await create(rig, user)
        records = (await runtime.simulation_list()).items
        assert [record.state for record in records] == ["failed", "failed", "running"]
        assert await Rehearsal(rig, records[0]).log() == []


async def test_a_creation_whose_caller_leaves_fails(rig):
    async with offline(rig) as runtime:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: start(rig, history=line(1)))
            await after_commits(runtime, 1)
            nursery.cancel_scope.cancel()
        await settle()
        assert [each.state for each in (await runtime.simulation_list()).items] == ["failed"]


@pytest.mark.parametrize(("history", "outcome"), [(None, "running"), (line(1), "failed")])
async def test_start_up_finishes_a_creation(rig, history, outcome):
    async with offline(rig) as runtime, trio.open_nursery() as nursery:
        nursery.start_soon(lambda: start(rig, history=history))
        await after_commits(runtime, 1)
        rig.crash()
    async with offline(rig) as runtime:
        assert [each.state for each in (await runtime.simulation_list()).items] == [outcome]
        assert rig.requests == []


async def test_start_up_finishes_a_stop_and_resumes_neither_session(rig):
    turns = []

    async def hang(turn):
        turns.append(turn.session)
        await trio.sleep_forever()

    settings = {"preset": {"agent": hang}, "user": trilogue.Preset(agent=hang)}
    async with offline(rig, **settings):
        rehearsal = await start(rig, user_preset="user")
        await rehearsal.say("hello")
        await rehearsal.do("stop")
        rig.crash()
    async with offline(rig, **settings):
        assert (await rehearsal.state(), len(turns)) == ("stopped", 2)


@pytest.mark.parametrize("commits", range(1, 8))
async def test_the_user_hears_a_reply_once_whichever_commit_is_the_last(rig, commits):
    async with offline(rig) as runtime:
        rehearsal = await start(rig, user_preset="user")
        await settle()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: rehearsal.do("send", text="hello"))
            await after_commits(runtime, commits)
            rig.crash()
    async with offline(rig):
        assert (await rehearsal.do("wait")).quiet
        assert await rehearsal.outbox() == [("re: hello", "sent")]
        assert await rehearsal.heard() == ["re: hello"]


async def test_a_subscriber_follows_it_to_its_end(rig):
    async with offline(rig) as runtime:
        rehearsal = await start(rig)
        wanted = trilogue.Subscription(account=rehearsal.record.account)
        async with runtime.subscribe(wanted) as frames:
            await anext(frames)
            await rehearsal.say("hello")
            await rehearsal.stop()
            seen = []
            with trio.move_on_after(1):
                async for frame in frames:
                    seen.append(frame)
        said = [frame.message.text for frame in seen if isinstance(frame, events.MessageEvent)]
        assert said == ["hello", "re: hello"]
        assert isinstance(seen[-1], events.CustomerEvent)
