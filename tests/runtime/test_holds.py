"""A host's hold blocks automatic handling at once, and leaves no trace when cleared."""

import pytest
import trio

from tests.rig import Puppet, direct, settle
from tests.runtime.scripts import Gate, SlowPolicy, in_order, stall_preparation, stall_receipt
from trilogue import Holds
from trilogue.testing import call, send
from trilogue.transports import Retry


async def clear(hold):
    hold.clear()
    await settle()


async def test_a_hold_blocks_admission_in_its_conversation_until_it_is_cleared(rig):
    async with rig.run() as runtime:
        hold = runtime.holds.place("shop", "ann")
        await rig.say("Hi")
        await rig.say("Hi", "bob")
        await trio.sleep(3600)
        assert (len(rig.requests), rig.received("bob")) == (1, ["re: Hi"])
        await clear(hold)
        assert rig.received() == ["re: Hi"]


async def test_a_hold_invents_no_pause_and_no_epoch(rig):
    async with rig.run() as runtime:
        before = await rig.call("handling_set", paused=False)
        hold = runtime.holds.place("shop", "ann")
        await rig.say("Hi")
        customer = await rig.customer()
        assert (customer.paused, customer.flags) == (False, [])
        await clear(hold)
        assert (await rig.call("handling_set", paused=False)).epoch == before.epoch


async def test_a_hold_blocks_an_admission_that_a_policy_was_weighing(rig):
    policy = SlowPolicy()
    async with rig.run(routes=[direct(controller="desk")], policies={"desk": policy}) as runtime:
        await rig.say("Hi")
        hold = runtime.holds.place("shop", "ann")
        await policy.gate.open()
        assert (await rig.call("generation_list")).items == []
        await clear(hold)
    assert rig.received() == ["re: Hi"]


async def test_a_hold_blocks_the_next_tool_and_the_next_model_call(rig):
    gate = Gate()

    async def refund() -> None:
        """Refund the order."""
        await gate.wait()

    model = Puppet()
    async with rig.run(model, preset={"tools": [refund]}) as runtime:
        await rig.say("Refund me")
        hold = runtime.holds.place("shop", "ann")
        await model.answer(call("refund"))
        assert not gate.waiting
        await clear(hold)
        assert gate.waiting
        hold = runtime.holds.place("shop", "ann")
        await gate.open()
        assert len(rig.requests) == 1
        await clear(hold)
        await model.answer(send("Refunded"))
    assert rig.received() == ["Refunded"]


async def test_a_hold_placed_while_a_steer_is_weighed_blocks_the_next_model_call(rig):
    policy, model = SlowPolicy(), Puppet()
    await policy.gate.open()
    routes = [direct(controller="desk")]
    async with rig.run(model, routes=routes, policies={"desk": policy}) as runtime:
        await rig.say("one")
        policy.gate = Gate()
        await rig.say("two")
        await model.answer(call("im_query_history"))
        runtime.holds.place("shop", "ann")
        await policy.gate.open()
        assert len(rig.requests) == 1


async def test_a_hold_blocks_registration_for_however_long_it_lasts(rig):
    model = Puppet()
    async with rig.run(model) as runtime:
        await rig.say("Hi")
        hold = runtime.holds.place("shop", "ann")
        await model.answer(send("Hello"))
        await trio.sleep(86_400)
        assert await rig.outbox() == []
        await clear(hold)
        assert (rig.received(), await rig.flags()) == (["Hello"], [])


@pytest.mark.parametrize("seconds", [1, 1000])
async def test_a_hold_blocks_a_send_in_preparation_which_then_leaves_once(rig, seconds):
    gate = stall_preparation(rig.platform)
    async with rig.run() as runtime:
        await rig.say("Hi")
        hold = runtime.holds.place("shop", "ann")
        await gate.open()
        await trio.sleep(seconds)
        assert rig.received() == []
        await clear(hold)
        assert (rig.received(), await rig.flags()) == (["re: Hi"], [])


async def test_a_hold_blocks_the_retry_of_a_queued_reply(rig):
    rig.platform.faults.append(Retry("Too many requests", delay=10))
    async with rig.run() as runtime:
        await rig.say("Hi")
        hold = runtime.holds.place("shop", "ann")
        await trio.sleep(300)
        assert len(rig.platform.calls) == 1
        await clear(hold)
        assert rig.received() == ["re: Hi"]


async def test_a_send_already_on_its_way_keeps_its_outcome(rig):
    gate = stall_receipt(rig.platform)
    async with rig.run() as runtime:
        await rig.say("Hi")
        runtime.holds.place("shop", "ann")
        await gate.open()
        assert await rig.outbox() == [("re: Hi", "sent", None)]


async def test_a_hold_that_becomes_a_pause_lets_nothing_through_between_them(rig):
    model = Puppet()
    async with rig.run(model) as runtime:
        await rig.say("Hi")
        hold = runtime.holds.place("shop", "ann")
        await model.answer(send("Hello"))
        await rig.call("handling_set", paused=True)
        await clear(hold)
        await rig.call("handling_set", paused=False)
    assert rig.platform.calls == []


async def test_a_manual_send_passes_a_hold(rig):
    async with rig.run() as runtime:
        runtime.holds.place("shop", "ann")
        await rig.call("manual_send", text="By hand")
    assert (rig.received(), rig.requests) == (["By hand"], [])


async def test_only_its_owner_ends_a_hold(rig):
    async with rig.run() as runtime:
        mine, theirs = runtime.holds.place("shop", "ann"), runtime.holds.place("shop", "ann")
        await rig.say("Hi")
        await clear(theirs)
        await clear(theirs)
        await rig.call("handling_set", paused=False)
        await rig.call("handling_resolve", hand_over=True)
        assert rig.requests == []
        await clear(mine)
        assert rig.received() == ["re: Hi"]


async def test_a_hold_outlives_its_transports_removal(rig):
    async with rig.run() as runtime:
        hold = runtime.holds.place("shop", "ann")
        await runtime.remove_transport("memory")
        await runtime.add_transport(rig.platform)
        await rig.say("Hi")
        assert (len(await rig.history()), rig.requests) == (1, [])
        await clear(hold)
        assert rig.received() == ["re: Hi"]


async def test_holds_given_at_the_start_come_ahead_of_a_recovered_turn(rig):
    async with rig.run(Puppet()):
        await rig.say("Hi")
        rig.crash()
    rig.requests.clear()
    holds = Holds()
    hold = holds.place("shop", "ann")
    async with rig.run(in_order(send("Hello")), holds=holds):
        assert rig.requests == []
        await clear(hold)
    assert rig.received() == ["Hello"]


async def test_one_query_tells_of_a_hold_and_of_a_pause(rig):
    async with rig.run() as runtime:
        assert not runtime.is_blocked("shop", "ann")
        hold = runtime.holds.place("shop", "ann")
        assert runtime.is_blocked("shop", "ann")
        assert not runtime.is_blocked("shop", "bob")
        await rig.call("handling_set", paused=True)
        hold.clear()
        assert runtime.is_blocked("shop", "ann")
        await rig.call("handling_set", paused=False)
        assert not runtime.is_blocked("shop", "ann")
