"""`inbox_wait`: what it takes is no turn, and what it fails to hand over is not lost."""

import contextlib

import pytest
import trio

from tests.rig import Puppet, settle
from tests.runtime.families import family, parrot, settings
from trilogue import AssistantMessage
from trilogue.testing import call


def texts(answer):
    return [message["text"] for message in answer["messages"]]


@contextlib.asynccontextmanager
async def waiting(member, **arguments):
    answer = {}

    async def wait():
        answer.update(await member("inbox_wait", **arguments))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(wait)
        await settle()
        yield answer


async def times_given(member, text):
    given = [each for each in await member.transcript() if each["role"] in ("user", "tool")]
    return sum(each["text"].count(text) for each in given)


@pytest.mark.parametrize("urgency", ["fyi", "next-turn", "steer", "interrupt"])
@pytest.mark.parametrize("prompt", [None, "work"])
async def test_a_matching_wait_comes_first(rig, urgency, prompt):
    async with rig.run(model := Puppet(), **settings(agent_interrupt="allow")):
        parent, child = await family(rig, prompt=prompt)
        async with waiting(parent, **{"from": "children"}) as answer:
            sent = await child("message_parent", message="result", urgency=urgency)
        assert (sent["delivery"], texts(answer), answer["timedOut"]) == (
            "waited",
            ["result"],
            False,
        )
        await model.answer(AssistantMessage("done"))
        said = [each["text"] for each in await parent.transcript()]
        assert said == (["work", "done"] if prompt else [])
        assert await parent.inbox() == []


async def test_a_wait_ignores_other_messages_and_times_out(rig):
    async with rig.run(Puppet()):
        parent, child = await family(rig)
        busy, began = await parent.child(prompt="work"), trio.current_time()
        async with waiting(parent, kind=["done"], timeoutMs=3000) as answer:
            await child.report("progress")
        assert answer == {
            "ok": True,
            "messages": [],
            "timedOut": True,
            "pendingChildren": [busy.id],
        }
        assert trio.current_time() - began == 3
        assert await parent.inputs() == ["progress"]
        assert texts(await parent("inbox_wait")) == []


async def test_without_ack_a_message_is_given_until_it_is_acknowledged(rig):
    async with rig.run(model := Puppet()):
        parent, child = await family(rig, prompt="work")
        await child.report("result")
        assert texts(await parent("inbox_wait", ack=False)) == ["result"]
        await model.answer(AssistantMessage("done"))
        assert texts(await parent("inbox_wait", ack=False)) == ["result"]
        await parent("inbox_ack", ids="all")
        assert texts(await parent("inbox_wait")) == []
        assert await parent.inputs() == ["work"]


async def test_a_wait_cancelled_at_any_step_loses_and_repeats_nothing(rig):
    async with rig.run(parrot):
        parent, child = await family(rig)
        outcomes = set()
        for steps in range(12):
            text, got = f"report {steps}.", []

            async def wait(scope, got=got):
                with scope:
                    got += texts(await parent("inbox_wait"))

            async with trio.open_nursery() as nursery:
                nursery.start_soon(wait, scope := trio.CancelScope())
                await settle()
                nursery.start_soon(child.report, text)
                for _ in range(steps):
                    await trio.lowlevel.checkpoint()
                scope.cancel()
            assert [*got, *await parent.inputs()].count(text) == 1
            outcomes.add(bool(got))
        assert outcomes == {False, True}


@pytest.mark.parametrize("steps", range(10))
async def test_a_crash_at_any_step_leaves_a_stored_report_in_the_log_once(rig, steps):
    async with rig.run(model := Puppet()):
        parent, child = await family(rig, prompt="work")
        await model.answer(call("inbox_wait"))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: child.report("the result", operation_id="once"))
            for _ in range(steps):
                await trio.lowlevel.checkpoint()
            rig.crash()
    async with rig.run(lambda request: "noted"):
        await child.report("the result", operation_id="once")
        assert await times_given(parent, "the result") == 1


async def test_more_than_a_result_can_hold_is_left_for_later(rig):
    async with rig.run(model := Puppet()):
        parent, child = await family(rig, prompt="work")
        reports = [f"<{n}>" + "x" * 7000 for n in range(5)]
        for report in reports:
            await child.report(report)
        await model.answer(call("inbox_wait"))
        assert [await times_given(parent, report) for report in reports] == [1, 1, 0, 0, 0]
        for _ in reports:
            await model.answer(AssistantMessage("noted"))
        assert [await times_given(parent, report) for report in reports] == [1] * 5


@pytest.mark.parametrize("ending", ["return", "raise", "crash"])
async def test_a_function_keeps_a_message_only_by_finishing_its_turn(rig, ending):
    finished = []

    async def agent(turn):
        got = turn.prompt
        if got == "work":
            got = (await turn.call("inbox_wait")).messages[0].text
            await trio.sleep(1)
            if ending == "raise":
                raise ValueError
        finished.append(got)

    async with rig.run(preset={"agent": agent}):
        _, child = await family(rig, prompt="work")
        await child.report("the result")
        if ending == "crash":
            rig.crash()
    if ending == "crash":
        finished.clear()
    async with rig.run(preset={"agent": agent}):
        await trio.sleep(60)
    assert ["the result" in each for each in finished] == [True]


async def test_a_kill_ends_a_wait(rig):
    async with rig.run(parrot) as runtime:
        parent, _ = await family(rig)
        began = trio.current_time()
        async with waiting(parent) as answer:
            await runtime.agent_kill(sessionId=parent.id)
        assert (answer["error"], trio.current_time()) == ("no_caller_identity", began)
