"""Pause means silence, and a resume starts from what a person left behind."""

import itertools

import pytest
import trio

from tests.rig import Puppet, Rig, direct, echo, settle
from tests.runtime.scripts import (
    SlowPolicy,
    in_order,
    inputs,
    stall_preparation,
    stall_receipt,
)
from trilogue import ModelError
from trilogue.testing import call, send
from trilogue.transports import Retry

REVOKED = ("pre-send-failed", "handling-paused")
TAKEOVER = [direct(pause_on_human_reply="30m")]


async def pause(rig, **options):
    return await rig.call("handling_set", paused=True, **options)


async def resume(rig):
    return await rig.call("handling_set", paused=False)


async def test_a_pause_survives_a_crash_and_touches_no_other_conversation(rig):
    async with rig.run():
        await pause(rig)
        rig.crash()
    async with rig.run():
        await rig.say("Hi")
        await rig.say("Hi", "bob")
        await trio.sleep(86_400)
        assert (rig.received(), rig.received("bob")) == ([], ["re: Hi"])
        assert [message.text for message in await rig.history()] == ["Hi"]
        assert await rig.flags() == ["waiting"]


async def test_each_pause_and_resume_raises_the_epoch(rig):
    async with rig.run():
        epochs = [(await act(rig)).epoch for act in (pause, pause, resume, pause)]
    assert epochs == sorted(set(epochs))


async def test_a_pause_with_an_end_time_ends_by_itself_across_a_restart(rig):
    async with rig.run():
        await pause(rig, duration="10m")
    async with rig.run() as runtime:
        await trio.sleep(590)
        assert runtime.is_blocked("shop", "ann")
        await trio.sleep(20)
        assert not (await rig.customer()).paused
        await rig.say("Hi")
    assert rig.received() == ["re: Hi"]


async def test_a_later_pause_without_an_end_outlasts_an_earlier_end_time(rig):
    async with rig.run():
        await pause(rig, duration=10)
        await pause(rig)
        await trio.sleep(60)
        assert (await rig.customer()).paused


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_pause_revokes_a_batch_that_was_waiting(rig, restarts):
    async with rig.run(routes=[direct(debounce=5)]):
        await rig.say("Hi")
        await pause(rig)
        await resume(rig)
        if restarts:
            rig.crash()
        else:
            await trio.sleep(60)
    async with rig.run(routes=[direct(debounce=5)]):
        await trio.sleep(60)
        assert (rig.requests, await rig.flags()) == ([], ["waiting"])


async def test_a_pause_revokes_a_batch_that_a_policy_is_still_weighing(rig):
    policy = SlowPolicy()
    async with rig.run(routes=[direct(controller="desk")], policies={"desk": policy}):
        await rig.say("one")
        await pause(rig)
        await resume(rig)
        await policy.gate.open()
        assert rig.requests == []
        await rig.say("two")
    assert rig.received() == ["re: two"]


async def test_a_reply_that_the_model_was_writing_is_not_sent_after_a_resume(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("Hi")
        await pause(rig)
        await resume(rig)
        await model.answer(send("Hello"))
        assert (rig.platform.calls, len(rig.requests)) == ([], 1)
        assert await rig.flags() == ["waiting"]


async def test_a_turn_keeps_its_first_epoch_across_a_crash(rig):
    async with rig.run(Puppet()):
        await rig.say("Hi")
        await pause(rig)
        await resume(rig)
        rig.crash()
    async with rig.run():
        await trio.sleep(60)
    assert rig.platform.calls == []


async def test_a_paused_agent_runs_no_tool_and_retries_no_model_call(rig):
    refunds = []

    async def refund() -> None:
        """Refund the order."""
        refunds.append("made")

    model = Puppet()
    async with rig.run(model, preset={"tools": [refund]}):
        for conversation, answer in [
            ("ann", call("refund")),
            ("bob", ModelError("", passing=True)),
        ]:
            await rig.say("Refund me", conversation)
            await pause(rig, conversation=conversation)
            await model.answer(answer)
        await trio.sleep(60)
    assert (refunds, len(rig.requests)) == ([], 2)


async def test_a_pause_revokes_queued_replies_and_leaves_the_operators_own(rig):
    rig.platform.faults.append(Retry("Too many requests", delay=100))
    script = in_order(send("A", done=False), send("B"), "Noted.")
    async with rig.run(script):
        await rig.call("manual_send", text="By hand")
        await rig.say("Hi")
        await pause(rig)
        assert (await rig.outbox())[1:] == [("A", *REVOKED), ("B", *REVOKED)]
        await resume(rig)
        await trio.sleep(200)
    assert rig.received() == ["By hand"]


async def test_a_reply_held_in_preparation_is_cancelled_and_never_sent(rig):
    gate = stall_preparation(rig.platform)
    async with rig.run():
        await rig.say("Hi")
        assert gate.waiting
        await pause(rig)
        assert not gate.waiting
        await resume(rig)
        await gate.open()
        await trio.sleep(60)
        assert (rig.received(), await rig.outbox()) == ([], [("re: Hi", *REVOKED)])


async def test_preparation_that_ignores_cancellation_is_refused_its_authorization(rig):
    async def stubborn(message, authorize):
        with trio.CancelScope(shield=True):
            await trio.sleep(5)
            return await rig.platform.accept(message, authorize)

    rig.platform.faults.append(stubborn)
    async with rig.run():
        await rig.say("Hi")
        await pause(rig)
        await resume(rig)
        await trio.sleep(60)
        assert (rig.received(), await rig.outbox()) == ([], [("re: Hi", *REVOKED)])


async def test_a_reply_already_on_its_way_is_listed_and_keeps_its_real_outcome(rig):
    gate = stall_receipt(rig.platform)
    async with rig.run() as runtime:
        await rig.say("Hi")
        handling = await pause(rig, operation_id="pause-1")
        await gate.open()
        [reply] = (await rig.call("outbox_list")).items
        assert (handling.in_flight, reply.state) == ([reply.request_id], "sent")
        receipt = await runtime.receipt_get(operation_id="pause-1")
        assert receipt.result["in_flight"] == [reply.request_id]
        assert (await pause(rig)).in_flight == []


async def test_a_pause_stops_a_long_reply_between_its_parts(rig):
    gate = stall_receipt(rig.platform)
    async with rig.run(in_order(send("word " * 2000))):
        await rig.say("Hi")
        await pause(rig)
        await resume(rig)
        await gate.open()
        await trio.sleep(60)
    assert len(rig.received()) == 1


async def test_whenever_a_pause_returns_nothing_more_is_sent_and_no_message_is_forgotten(
    tmp_path, autojump_clock, logs
):
    for steps in itertools.count():
        rig = Rig(tmp_path / str(steps))
        async with rig.run() as runtime:
            rig.platform.say("ann", "Hi")
            for _ in range(steps):
                await trio.lowlevel.checkpoint()
            was_over = bool(rig.received())
            await runtime.handling_set(account="shop", conversation="ann", paused=True)
            sent_by_then = rig.received()
            await settle()
            await resume(rig)
            await trio.sleep(60)
            assert rig.received() == sent_by_then
            assert sent_by_then or await rig.flags() == ["waiting"], steps
        if was_over:
            break
    assert steps > 3


async def test_manual_sends_ignore_a_pause_and_clear_the_waiting_flag(rig):
    async with rig.run():
        await pause(rig)
        await rig.say("Hi")
        await rig.call("manual_send", text="Hello")
        assert (rig.received(), rig.requests, await rig.flags()) == (["Hello"], [], [])


async def test_what_was_said_during_a_pause_is_context_for_the_next_batch_only(rig):
    async with rig.run():
        await pause(rig)
        await rig.say("Refund me")
        await rig.operator_types("Refunded")
        await resume(rig)
        await trio.sleep(3600)
        assert rig.requests == []
        await rig.say("Thanks")
        await rig.say("Bye")
    first, second = inputs(rig.requests[-1])
    heading, *handled, _, new = first.splitlines()
    assert "A person handled" in heading
    assert handled == ["[counterpart] Refund me", "[operator from native client] Refunded"]
    assert (new, second) == ("[counterpart] Thanks", "[counterpart] Bye")


@pytest.mark.parametrize(("hand_over", "replies"), [(False, []), (True, ["re: two"])])
async def test_resolve_clears_the_flags_resumes_and_can_hand_over(rig, hand_over, replies):
    async with rig.run():
        await pause(rig)
        await rig.say("one")
        await rig.say("two")
        await rig.call("handling_resolve", hand_over=hand_over)
        customer = await rig.customer()
        assert (customer.paused, customer.flags, rig.received()) == (False, [], replies)


async def test_resolve_does_not_hand_over_what_the_operator_answered(rig):
    async with rig.run():
        await pause(rig)
        await rig.say("Refund me")
        await rig.operator_types("Refunded")
        await rig.call("handling_resolve", hand_over=True)
    assert rig.received() == []


async def test_resolve_hands_over_a_message_whose_answer_the_pause_revoked(rig):
    stall_preparation(rig.platform)
    async with rig.run(in_order(send("Hello"))):
        await rig.say("Hi")
        await pause(rig)
        assert await rig.flags() == ["waiting"]
        await rig.call("handling_resolve", hand_over=True)
    assert rig.received() == ["Hello"]


async def test_a_native_reply_in_mid_turn_pauses_and_revokes_what_was_queued(rig):
    model = Puppet()
    rig.platform.faults.append(Retry("Too many requests", delay=100))
    async with rig.run(model, routes=TAKEOVER):
        await rig.say("Hi")
        await model.answer(send("A", done=False))
        await rig.operator_types("I will take this")
        await model.answer(send("B"))
        await trio.sleep(29 * 60)
        assert (await rig.customer()).paused
        await trio.sleep(2 * 60)
        assert not (await rig.customer()).paused
        assert {state for _, state, _ in await rig.outbox()} == {"pre-send-failed"}
    assert rig.received() == []


async def test_each_human_reply_extends_the_pause(rig):
    async with rig.run(routes=TAKEOVER):
        await rig.operator_types("I will take this")
        await trio.sleep(20 * 60)
        await rig.call("manual_send", text="Still me")
        await trio.sleep(20 * 60)
        assert (await rig.customer()).paused


@pytest.mark.parametrize("ahead_of_receipt", [True, False])
async def test_the_agents_own_echo_never_pauses(rig, ahead_of_receipt):
    async def echoing(message, authorize):
        sent = await rig.platform.accept(message, authorize)
        rig.platform.say(
            "ann", message.text, id=sent.message_id, sender_id=rig.platform.identity.id
        )
        if ahead_of_receipt:
            await trio.sleep(1)
        return sent

    rig.platform.faults.append(echoing)
    async with rig.run(echo, routes=TAKEOVER):
        await rig.say("Hi")
        await trio.sleep(2)
        assert not (await rig.customer()).paused
        assert [message.sender.kind for message in await rig.history()] == ["external", "ai"]


async def test_a_native_reply_during_preparation_stops_the_send(rig):
    gate = stall_preparation(rig.platform)
    async with rig.run(routes=TAKEOVER):
        await rig.say("Hi")
        await rig.operator_types("I will take this")
        await gate.open()
        await trio.sleep(60)
        assert (await rig.customer()).paused
    assert rig.received() == []


async def test_a_pause_that_stops_a_reply_in_preparation_flags_it_though_its_turn_is_over(rig):
    async def hang(message, authorize):
        await trio.sleep_forever()

    rig.platform.faults = [Retry("Later", 5), hang]
    async with rig.run():
        await rig.say("Hi")
        await trio.sleep(6)
        await pause(rig)
        await resume(rig)
        assert await rig.outbox() == [("re: Hi", *REVOKED)]
        assert await rig.flags() == ["waiting"]


async def test_a_pause_flags_a_question_that_an_earlier_reply_landed_after(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("One")
        await rig.say("Two")
        await model.answer(send("re: One"))
        await pause(rig)
        await model.answer(send("re: Two"))
        await resume(rig)
        assert rig.received() == ["re: One"]
        assert await rig.flags() == ["waiting"]


@pytest.mark.parametrize("line", ["the echo of a manual send", "typed during a send"])
async def test_an_operators_line_that_is_attributed_late_leaves_a_later_question_flagged(rig, line):
    async with rig.run(routes=TAKEOVER) as runtime, trio.open_nursery() as nursery:
        gate = stall_receipt(rig.platform)
        if line == "typed during a send":
            await rig.say("Hi")
            await rig.operator_types("Hello")
        else:
            manual = {"account": "shop", "conversation": "ann", "text": "Hello"}
            nursery.start_soon(runtime.call, "manual_send", manual)
            await settle()
            await rig.operator_types("Hello", id="1")  # The id that the platform gave the send.
        await rig.say("Are you there?")
        await gate.open()
        assert await rig.flags() == ["waiting"]
