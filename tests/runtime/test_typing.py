"""Typing shows while an answer is on its way, and at no other time."""

import pytest
import trio

from tests.rig import Platform, Puppet, direct, group, settle
from trilogue.testing import send


class Typing(Platform):
    def __init__(self):
        super().__init__()
        self.shown, self.fault = [], None

    async def show_typing(self, conversation, thread, answering):
        self.shown.append((conversation, thread, answering))
        if self.fault:
            await self.fault()


@pytest.fixture
def chat(rig):
    rig.platform = Typing()
    return rig.platform


async def test_a_quick_turn_shows_none(rig, chat):
    async with rig.run():
        await rig.say("Hi")
        await trio.sleep(60)
    assert (rig.received(), chat.shown) == (["re: Hi"], [])


async def test_a_slow_turn_shows_it_until_the_reply(rig, chat):
    async with rig.run(model := Puppet()):
        message = await rig.say("Hi", thread="7")
        await trio.sleep(9)
        await model.answer(send("Hello"))
        await trio.sleep(60)
    assert chat.shown == [("ann", "7", message.id)] * 3


@pytest.mark.parametrize("cause", ["pause", "hold", "account-pause", "operator"])
async def test_it_stops_once_the_reply_could_not_leave(rig, chat, cause):
    async with rig.run(Puppet()) as runtime:
        await rig.say("Hi")
        await trio.sleep(1)
        match cause:
            case "pause":
                await rig.call("handling_set", paused=True)
            case "hold":
                runtime.holds.place("shop", "ann")
            case "account-pause":
                await runtime.account_set(account="shop", paused=True)
            case "operator":
                await rig.operator_types("I have this")
        await trio.sleep(60)
        assert len(chat.shown) == 1


async def test_the_reply_ends_a_call_that_is_still_connecting(rig, chat):
    arrived = []

    async def connect_slowly():
        await trio.sleep(2)
        arrived.append("typing")

    chat.fault = connect_slowly
    async with rig.run(model := Puppet()):
        await rig.say("Hi")
        await trio.sleep(1)
        await model.answer(send("Hello"))
        await trio.sleep(60)
    assert (len(chat.shown), arrived) == (1, [])


@pytest.mark.parametrize(
    ("route", "kind"), [(direct(approve=True), "direct"), (group(every_n=1), "group")]
)
async def test_none_where_a_reply_needs_approval_or_is_not_owed(rig, chat, route, kind):
    async with rig.run(Puppet(), routes=[route]):
        await rig.say("Hi", kind=kind)
        await trio.sleep(60)
    assert (len(rig.requests), chat.shown) == (1, [])


async def test_none_while_the_operator_talks_to_the_agent_in_private(rig, chat):
    async with rig.run(model := Puppet()):
        await rig.say("Hi")
        await model.answer(send("Hello"))
        await rig.call("session_prompt", text="Who is this?")
        await trio.sleep(60)
    assert (len(rig.requests), chat.shown) == (2, [])


async def fail():
    raise ConnectionError


@pytest.mark.parametrize("fault", [fail, trio.sleep_forever])
async def test_a_failure_to_show_it_costs_the_reply_nothing(rig, chat, fault):
    chat.fault = fault
    async with rig.run(model := Puppet()):
        await rig.say("Hi")
        await trio.sleep(5)
        await model.answer(send("Hello"))
        assert (len(chat.shown), rig.received()) == (2, ["Hello"])


async def test_a_crowd_takes_turns_at_ten_calls_a_second(rig, chat):
    async with rig.run(Puppet()):
        for number in range(60):
            chat.say(f"c{number}", "Hi")
        await settle()
        await trio.sleep(1.25)
        assert len(chat.shown) == 10
        await trio.sleep(5)
        assert len({conversation for conversation, *_ in chat.shown}) == len(chat.shown) == 60


@pytest.mark.parametrize("cause", ["pause", "account-pause"])
async def test_a_pause_ends_a_call_that_is_still_connecting(rig, chat, cause):
    arrived = []

    async def connect_slowly():
        await trio.sleep(2)
        arrived.append("typing")

    chat.fault = connect_slowly
    async with rig.run(Puppet()) as runtime:
        await rig.say("Hi")
        await trio.sleep(1)
        if cause == "pause":
            await rig.call("handling_set", paused=True)
        else:
            await runtime.account_set(account="shop", paused=True)
        await trio.sleep(60)
    assert (len(chat.shown), arrived) == (1, [])
