"""The operator, the counterpart and the agent act at once."""

import pytest
import trio

from tests.rig import Puppet, direct, echo, group, settle
from tests.runtime.contacts import OWNED, transmit
from tests.runtime.probes import edit_route, silent
from tests.runtime.scripts import Gate, hang, in_order, inputs
from trilogue.agents.model import RequestRefused
from trilogue.testing import send
from trilogue.transports import Retry, Traits


@pytest.mark.parametrize("pauses", [False, True])
async def test_a_question_that_crosses_the_operators_reply_is_flagged(rig, pauses):
    async with rig.run(silent, routes=[direct(pause_on_human_reply=pauses)]):
        await rig.say("Hi")
        rig.platform.faults = [Retry("Slow down", 10)]
        await rig.call("manual_send", text="Hello")
        await trio.sleep(1)
        await rig.say("Cancel my order")
        await trio.sleep(10)
        assert (rig.received(), await rig.flags()) == (["Hello"], ["waiting"])


async def test_debounce_does_not_keep_the_operators_line_from_the_agent(rig):
    model = Puppet()
    async with rig.run(model, routes=[direct(debounce=3)]):
        await rig.say("Hi")
        await trio.sleep(4)
        await rig.call("manual_send", text="Hello")
        await model.answer(send("Too late"))
        assert inputs(rig.requests[-1])[-1] == "[operator from console] Hello"


async def test_new_input_does_not_wait_for_a_model_call_from_before_the_pause(rig):
    async with rig.run(in_order(hang, echo)):
        await rig.say("one")
        await rig.call("handling_set", paused=True)
        await rig.call("handling_set", paused=False)
        await rig.say("two")
        assert rig.received() == ["re: two"]


async def test_pausing_a_conversation_silences_its_threads_old_and_new(rig):
    async def mention(text, thread):
        await rig.say(text, "forum", kind="group", thread=thread, mentioned=True)

    async with rig.run(routes=[group(mention=True)]):
        await mention("one", "old")
        await rig.call("handling_set", "forum", thread="mine", paused=True)
        await rig.call("handling_set", "forum", paused=True)
        await mention("two", "old")
        await mention("three", "new")
        assert rig.received("forum") == ["re: one"]
        await rig.call("handling_set", "forum", paused=False)
        for thread in ("old", "new", "mine"):
            await mention(thread, thread)
    assert rig.received("forum") == ["re: one", "re: old", "re: new"]


async def test_a_message_that_the_model_refuses_does_not_break_the_session_for_good(rig):
    def filtered(request):
        if any("forbidden" in text for text in inputs(request)):
            raise RequestRefused("It was filtered")
        return echo(request)

    async with rig.run(filtered):
        await rig.say("one")
        await rig.say("forbidden")
        assert await rig.flags() == ["agent-failed"]
        await rig.say("two")
    async with rig.run(filtered):
        await rig.say("three")
    assert rig.received() == ["re: one", "re: two", "re: three"]
    assert inputs(rig.requests[-1])[1:] == [f"[counterpart] {t}" for t in ("one", "two", "three")]


async def test_a_crash_in_a_burst_leaves_in_doubt_only_the_sends_that_had_a_slot(rig):
    gate, chats = Gate(), [f"chat-{number}" for number in range(20)]

    async def prepare(message, authorize):
        await gate.wait()

    rig.platform.traits, rig.platform.faults = Traits(send_slots=3), [prepare] * 3
    async with rig.run():
        for chat in chats:
            rig.platform.say(chat, "Hi")
        await settle()
        rig.crash()
    async with rig.run():
        states = sorted([state for chat in chats for _, state, _ in await rig.outbox(chat)])
    assert states == ["result-unknown"] * 3 + ["sent"] * 17


async def test_sends_that_hang_after_leaving_hold_no_slot(rig):
    async def hung(message, authorize):
        await authorize()
        await trio.sleep_forever()

    rig.platform.traits, rig.platform.faults = Traits(send_slots=1), [hung]
    async with rig.run():
        await rig.say("Hi", "bob")
        await rig.say("Hi")
        assert rig.received() == ["re: Hi"]


async def test_an_agent_function_is_given_what_a_person_handled(rig):
    missed = []

    async def agent(turn):
        missed.append([message.text for message in turn.missed])

    async with rig.run(preset={"agent": agent}):
        await rig.call("handling_set", paused=True)
        await rig.say("one")
        await rig.operator_types("Mine")
        await rig.call("handling_set", paused=False)
        await rig.say("two")
    assert missed == [["one", "Mine"]]


async def test_a_hold_on_a_conversation_covers_its_threads(rig):
    model = Puppet()
    async with rig.run(model) as runtime:
        await rig.say("one", thread="busy")
        hold = runtime.holds.place("shop", "ann")
        await model.answer(send("First"))
        await rig.say("two", thread="new")
        assert (rig.received(), len(rig.requests)) == ([], 1)
        assert runtime.is_blocked("shop", "ann", "unseen")
        hold.clear()
        await model.answer(send("Second"))
        assert sorted(rig.received()) == ["First", "Second"]
        assert not runtime.is_blocked("shop", "ann", "unseen")
        await rig.call("handling_set", paused=True)
        assert runtime.is_blocked("shop", "ann", "unseen")


async def test_a_threads_short_pause_does_not_end_that_of_its_conversation(rig):
    async with rig.run():
        await rig.call("handling_set", paused=True, duration=600)
        await rig.call("handling_set", thread="t1", paused=True, duration=60)
        await trio.sleep(61)
        await rig.say("one", thread="t1")
        await trio.sleep(540)
        await rig.say("two", thread="t1")
    assert rig.received() == ["re: two"]


async def test_the_operators_reply_counts_while_the_route_is_disabled(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("Hi")
        await edit_route(rig, enabled=False)
        await rig.call("manual_send", text="Hello")
        await edit_route(rig, enabled=True)
        await model.answer(send("Too late"))
    assert rig.received() == ["Hello"]


async def test_a_transmission_is_not_retried_after_its_accounts_pause_and_resume(rig):
    gate = Gate()

    async def limited(message, authorize):
        await authorize()
        await gate.wait()
        return Retry("Slow down", 1)

    rig.platform.faults = [limited]
    async with rig.run() as runtime, trio.open_nursery() as nursery:
        nursery.start_soon(lambda: transmit(runtime, bind=False))
        await settle()
        await runtime.account_set(account="shop", paused=True)
        await runtime.account_set(account="shop", paused=False)
        await gate.open()
    assert (len(rig.platform.calls), rig.received()) == (1, [])


async def test_a_question_stays_due_when_its_chat_becomes_a_group(rig):
    async with rig.run(routes=[direct(debounce=5), group(mention=True)]):
        await rig.say("Help", "room", sender_id="ann")
        await rig.say("Hi all", "room", sender_id="bob", kind="group")
        await trio.sleep(30)
        await rig.say("Chatter", "room", sender_id="bob", kind="group")
        await trio.sleep(30)
    [request] = rig.requests
    assert "Help" in inputs(request)[-1]


async def test_a_mention_stays_due_when_the_routes_triggers_change(rig):
    async with rig.run(routes=[group(mention=True, debounce=5)]):
        await rig.say("Help", "room", kind="group", mentioned=True)
    async with rig.run(routes=[group(every_n=10)]):
        assert rig.received("room") == ["re: Help"]


async def test_a_mention_whose_sender_is_barred_while_it_waits_leaves_nothing_due(rig):
    async with rig.run(routes=[group(mention=True, debounce=5)]):
        await rig.say("Chatter", "room", sender_id="bob", kind="group")
        await rig.say("Help", "room", sender_id="ann", kind="group", mentioned=True)
    async with rig.run(routes=[group(mention=True, allow_from=["bob"])]):
        assert rig.requests == []


@pytest.mark.parametrize("settings", [{}, OWNED])
async def test_what_is_handed_over_in_a_group_needs_no_mention(rig, settings):
    async with rig.run(routes=[group(mention=True)], **settings):
        await rig.call("handling_set", "room", paused=True)
        await rig.say("Help", "room", kind="group")
        await rig.call("handling_resolve", "room", hand_over=True)
        await rig.say("Chatter", "room", kind="group")
    assert rig.received("room") == ["re: Help"]
