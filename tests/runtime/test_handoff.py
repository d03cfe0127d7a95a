"""An agent hands its conversation to a person, and gets it back."""

import itertools

import trio

from tests.rig import Puppet, Rig, echo
from tests.runtime.scripts import AtStep, in_order, inputs, stall_preparation, together
from trilogue.testing import call, send
from trilogue.transports import Retry

NOTICE = "A colleague will answer"
HANDOFF = call("im_handoff", reason="Wants a refund", notice=NOTICE)


async def test_a_handoff_pauses_flags_and_sends_exactly_its_notice(rig):
    async with rig.run(in_order(HANDOFF)):
        await rig.say("Refund me")
        customer = await rig.customer()
        assert (customer.paused, customer.reasons) == (True, {"handoff": "Wants a refund"})
        await rig.say("Hello?")
        await trio.sleep(86_400)
        assert sorted(await rig.flags()) == ["handoff", "waiting"]
    assert (rig.received(), len(rig.requests)) == ([NOTICE], 1)


async def test_a_handoff_without_a_notice_sends_nothing(rig):
    async with rig.run(in_order(call("im_handoff", reason="Abusive"))):
        await rig.say("Hi")
        assert (rig.platform.calls, await rig.flags()) == ([], ["handoff"])


async def test_nothing_else_of_that_step_crosses_the_pause(rig):
    again = call("im_handoff", reason="Again", notice="A second notice")
    async with rig.run(in_order(together(HANDOFF, send("One more thing"), again))):
        await rig.say("Refund me")
    assert rig.received() == [NOTICE]


async def test_the_notice_is_cleaned_like_any_reply(rig):
    notice = f"<think>She is rude.</think>{NOTICE}"
    async with rig.run(in_order(call("im_handoff", reason="Rude", notice=notice))):
        await rig.say("Hi")
    assert rig.received() == [NOTICE]


async def test_a_notice_that_has_to_wait_still_leaves_after_a_restart(rig):
    rig.platform.faults.append(Retry("Too many requests", delay=100))
    async with rig.run(in_order(HANDOFF)):
        await rig.say("Refund me")
        rig.crash()
    async with rig.run(in_order(HANDOFF)):
        await trio.sleep(200)
    assert rig.received() == [NOTICE]


async def test_a_later_pause_revokes_a_queued_notice(rig):
    rig.platform.faults.append(Retry("Too many requests", delay=100))
    async with rig.run(in_order(HANDOFF)):
        await rig.say("Refund me")
        await rig.call("handling_set", paused=True)
        await trio.sleep(200)
        assert await rig.outbox() == [(NOTICE, "pre-send-failed", "handling-paused")]


async def test_a_later_pause_revokes_a_notice_in_preparation(rig):
    gate = stall_preparation(rig.platform)
    async with rig.run(in_order(HANDOFF)):
        await rig.say("Refund me")
        await rig.call("handling_set", paused=True)
        await gate.open()
    assert rig.received() == []


async def test_a_handoff_cannot_get_a_notice_past_a_persons_earlier_pause(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("Refund me")
        await rig.call("handling_set", paused=True)
        await model.answer(HANDOFF)
    assert rig.platform.calls == []


async def test_a_stale_handoff_does_not_undo_a_persons_resume(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("Refund me")
        await rig.call("handling_set", paused=True)
        await rig.call("handling_set", paused=False)
        await model.answer(HANDOFF)
        assert (rig.received(), (await rig.customer()).paused) == ([], False)


async def test_a_crash_at_any_step_leaves_one_handoff_and_no_second_notice(
    tmp_path, autojump_clock, logs
):
    for step in itertools.count(1):
        rig = Rig(tmp_path / str(step))
        async with rig.run(in_order(HANDOFF)):
            with AtStep(step, rig.crash) as crash:
                await rig.say("Refund me")
        if not crash.reached:
            break
        async with rig.run(in_order(HANDOFF)):
            customer = await rig.customer()
        assert customer.paused
        assert "handoff" in customer.flags
        assert rig.received() == [NOTICE] or (
            rig.received() == [] and "send-unknown" in customer.flags
        )
    assert step > 3


async def test_afterwards_the_model_reads_the_persons_lines_and_that_it_is_back(rig):
    async with rig.run(in_order(HANDOFF, echo)):
        await rig.say("Refund me")
        await rig.call("manual_send", text="Which order?")
        await rig.say("Number 7")
        await rig.operator_types("Refunded")
        await rig.call("handling_resolve")
        await rig.say("Thanks")
        assert await rig.flags() == []
    _, *handled, back, new = inputs(rig.requests[-1])[-1].splitlines()
    assert handled == [
        "[operator from console] Which order?",
        "[counterpart] Number 7",
        "[operator from native client] Refunded",
    ]
    assert "answering again" in back
    assert (new, rig.received()[-1]) == ("[counterpart] Thanks", "re: Thanks")


async def test_the_model_is_told_it_is_back_even_if_nobody_wrote_meanwhile(rig):
    async with rig.run(in_order(HANDOFF, echo)):
        await rig.say("Refund me")
        await rig.call("handling_resolve")
        await rig.say("Thanks for the call")
    assert "answering again" in inputs(rig.requests[-1])[-1]
