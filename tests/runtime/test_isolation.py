"""No crash, hang or flood in one conversation hurts another, and none is left asleep or awake."""

import contextlib
import gc
import itertools
import os

import pytest
import trio

from tests.rig import echo, settle
from tests.runtime.scripts import AtStep, hang, inputs, stall_preparation


def walk(node):
    yield node
    for child in node.children:
        yield from walk(child)


def footprint():
    """Tasks, file handles, and the objects of the runtime's own classes."""
    gc.collect()
    kinds = [type(each) for each in gc.get_objects()]
    ours = {kind for kind in set(kinds) if str(kind.__module__).startswith("trilogue.")}
    tasks = trio.lowlevel.current_statistics().tasks_living
    return tasks, len(os.listdir("/dev/fd")), sum(kind in ours for kind in kinds)


async def function_agent(turn):
    return "re: " + turn.messages[-1].text


@pytest.mark.parametrize("preset", [{}, {"agent": function_agent}], ids=["model", "function"])
async def test_a_message_that_lands_at_any_step_of_a_turn_is_taken_exactly_once(rig, preset):
    async with rig.run(preset=preset):
        for step in itertools.count(1):
            chat = f"chat-{step}"
            with AtStep(step, lambda chat=chat: rig.platform.say(chat, "two")) as second:
                await rig.say("one", chat)
                await settle()
            if not second.reached:
                break
            await settle()
            taken = [item.entry["text"] for item in await rig.log(chat) if item.kind == "user"]
            assert "\n".join(taken).splitlines() == ["[counterpart] one", "[counterpart] two"]
            assert rig.received(chat) in (["re: two"], ["re: one", "re: two"])
    assert step > 3


async def test_a_message_that_lands_as_its_actor_retires_is_answered(rig):
    async with rig.run():
        for step in itertools.count(1):
            chat = f"chat-{step}"
            await rig.say("one", chat)
            with AtStep(step, lambda chat=chat: rig.platform.say(chat, "two")) as second:
                await trio.sleep(100)
            if not second.reached:
                break
            await settle()
            assert rig.received(chat) == ["re: one", "re: two"]
            await trio.sleep(100)
    assert step > 3


async def test_a_hold_cleared_at_any_step_strands_nothing(rig):
    async with rig.run() as runtime:
        for step in itertools.count(1):
            chat, holds = f"chat-{step}", []

            def place(chat=chat, holds=holds):
                holds.append(runtime.holds.place("shop", chat))

            with AtStep(step, place), AtStep(step + 2, lambda holds=holds: holds[0].clear()) as end:
                await rig.say("Hi", chat)
            if not end.reached:
                break
            await settle()
            assert rig.received(chat) == ["re: Hi"]
    assert step > 3


async def test_a_model_reads_nothing_of_another_conversation_or_thread(rig):
    async with rig.run():
        await rig.say("My address is 1 Elm Street")
        await rig.say("Hi", thread="other")
        await rig.say("Hi", "bob")
    assert [inputs(request) for request in rig.requests[1:]] == [["[counterpart] Hi"]] * 2


async def test_hung_models_and_a_hung_send_delay_nobody_else(rig):
    def script(request):
        return hang() if "Hang" in inputs(request)[-1] else echo(request)

    stall_preparation(rig.platform)
    async with rig.run(script):
        for number in range(100):
            rig.platform.say(f"chat-{number}", "Hang")
        await rig.say("Hi")
        await rig.say("Hi", "bob")
        assert (rig.received(), rig.received("bob")) == ([], ["re: Hi"])


async def test_a_flood_in_one_conversation_does_not_keep_another_waiting_for_its_end(rig):
    async def slow(request):
        await trio.sleep(1)
        return echo(request)

    async with rig.run(slow):
        for number in range(1500):
            rig.platform.say("ann", f"Spam {number} " * 20)
        rig.platform.say("bob", "Hi")
        with trio.fail_after(1.5):
            assert await rig.platform.reply("bob") == "re: Hi"


async def test_a_scope_that_keeps_crashing_is_quarantined_while_its_siblings_go_on(rig, logs):
    def edit_log(change):
        with contextlib.closing(rig.connect()) as database:
            database.execute(f"UPDATE entries SET entry = {change} WHERE entry LIKE '%poison%'")

    async with rig.run():
        await rig.say("poison")
    edit_log("'!' || entry")
    async with rig.run() as runtime:
        await rig.say("one")
        await rig.say("one", "bob")
        await trio.sleep(60)
        assert await rig.flags() == ["quarantined"]
        assert [node.state for node in walk(runtime.tree()) if node.restarts] == ["quarantined"]
        crashes = len(logs)
        await rig.say("two")
        await rig.say("two", "bob")
        await trio.sleep(3600)
        assert len(logs) == crashes
        assert (rig.received(), rig.received("bob")) == (["re: poison"], ["re: one", "re: two"])

        edit_log("substr(entry, 2)")
        await rig.call("handling_resolve")
        assert inputs(rig.requests[-1])[-1] == "[counterpart] one\n[counterpart] two"
        assert (rig.received()[1:], await rig.flags()) == (["re: two"], [])
    logs.clear()


async def test_idle_conversations_hold_no_task_no_handle_and_no_memory(rig):
    async def wave(name, count):
        for number in range(count):
            rig.platform.say(f"{name}-{number}", "Hi")
        await trio.sleep(120)
        assert len(rig.platform.sent) == count
        rig.platform.sent.clear()
        rig.requests.clear()
        return footprint()

    async with rig.run():
        tasks, handles, objects = await wave("first", 100)
        await wave("second", 1000)
        # A few of the actors that retired last can stay reachable until others have run.
        tasks_after, handles_after, objects_after = await wave("third", 5)
        assert (tasks_after, handles_after) == (tasks, handles)
        assert tasks < 30
        assert objects_after < objects + 500  # One left by each conversation would be 1,000.
        await rig.say("Again", "second-0")
    assert inputs(rig.requests[0]) == ["[counterpart] Hi", "[counterpart] Again"]
