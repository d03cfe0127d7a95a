"""With `reply = "final-text"` a model's last text is its reply."""

import pytest
import trio
from msgspec.structs import replace

from tests.rig import Puppet, group
from tests.runtime.scripts import assistant_texts, in_order, inputs, stall_receipt
from trilogue import ModelError
from trilogue.testing import call, send

FINAL_TEXT = {"reply": "final-text"}


async def test_the_text_goes_through_the_outbox_after_one_model_call(rig):
    async with rig.run(in_order("Hello"), preset=FINAL_TEXT):
        await rig.say("Hi")
        assert await rig.outbox() == [("Hello", "sent", None)]
        assert (len(rig.requests), await rig.flags()) == (1, [])


async def test_only_the_last_text_of_a_turn_is_sent(rig):
    looking = replace(call("im_query_history"), text="Let me look.")
    async with rig.run(in_order(looking, "Found it"), preset=FINAL_TEXT):
        await rig.say("Hi")
    assert rig.received() == ["Found it"]


async def test_reasoning_and_an_echoed_label_are_left_out(rig):
    async with rig.run(in_order("<think>Hm.</think>\n[counterpart Ann] Hello"), preset=FINAL_TEXT):
        await rig.say("Hi")
    assert rig.received() == ["Hello"]


@pytest.mark.parametrize("text", ["", " \n", "<think>I was cut o"])
async def test_a_turn_with_nothing_to_send_is_reminded_and_then_flagged(rig, text):
    async with rig.run(in_order(text), preset=FINAL_TEXT):
        await rig.say("Hi")
        assert len(rig.requests) == 2
        assert (rig.received(), await rig.flags()) == ([], ["unanswered"])


async def test_a_model_that_also_calls_the_send_tool_says_it_once(rig):
    async with rig.run(in_order(send("Hello", done=False), "Hello"), preset=FINAL_TEXT):
        await rig.say("Hi")
    assert rig.received() == ["Hello"]


async def test_text_beside_a_chosen_silence_is_not_sent(rig):
    silent = replace(call("im_stay_silent", reason="Spam"), text="I will ignore this.")
    async with rig.run(in_order(silent), preset=FINAL_TEXT):
        await rig.say("Buy gold")
        assert (rig.received(), await rig.flags()) == ([], [])


async def test_a_group_gets_the_text_of_a_turn_that_its_chatter_started(rig):
    async with rig.run(in_order("Noon"), preset=FINAL_TEXT, routes=[group(every_n=1)]):
        await rig.say("Lunch?", kind="group")
    assert rig.received() == ["Noon"]


async def test_a_remark_on_the_operators_line_is_not_sent(rig):
    async with rig.run(in_order("Noted."), preset=FINAL_TEXT):
        await rig.operator_types("It ships today")
        assert (len(rig.requests), rig.received()) == (1, [])


async def test_a_private_answer_is_never_sent_and_chat_that_came_meanwhile_is_answered(rig):
    model = Puppet()
    async with rig.run(model, preset=FINAL_TEXT):
        await rig.call("session_prompt", text="What is our margin?")
        await rig.say("Hi")
        await model.answer(call("im_query_history"))
        await model.answer("Forty percent")
        assert rig.received() == []
        await model.answer("Hello")
        assert (rig.received(), await rig.flags()) == (["Hello"], [])


async def test_a_private_question_in_mid_turn_costs_neither_side_its_answer(rig):
    model = Puppet()
    async with rig.run(model, preset=FINAL_TEXT):
        await rig.say("Hi")
        await rig.call("session_prompt", text="What is our margin?")
        await model.answer(call("im_query_history"))
        assert inputs(rig.requests[-1]) == ["[counterpart] Hi"]
        await model.answer("Hello")
        await model.answer("Forty percent")
        assert await assistant_texts(rig) == ["Hello", "Forty percent"]
    assert rig.received() == ["Hello"]


async def test_a_private_turn_stays_private_across_a_crash(rig):
    async with rig.run(Puppet(), preset=FINAL_TEXT):
        await rig.call("session_prompt", text="What is our margin?")
        rig.crash()
    async with rig.run(in_order("Forty percent"), preset=FINAL_TEXT):
        assert await assistant_texts(rig) == ["Forty percent"]
    assert rig.platform.calls == []


async def test_text_written_before_a_pause_is_not_sent(rig):
    model = Puppet()
    async with rig.run(model, preset=FINAL_TEXT):
        await rig.say("Hi")
        await rig.call("handling_set", paused=True)
        await rig.call("handling_set", paused=False)
        await model.answer("Hello")
        assert await rig.outbox() == [("Hello", "pre-send-failed", "handling-paused")]


async def test_a_crash_during_the_send_does_not_repeat_it(rig):
    stall_receipt(rig.platform)
    async with rig.run(in_order("Hello"), preset=FINAL_TEXT):
        await rig.say("Hi")
        rig.crash()
    async with rig.run(in_order("Hello again"), preset=FINAL_TEXT):
        await trio.sleep(60)
        assert (rig.received(), await rig.flags()) == (["Hello"], ["send-unknown"])


async def test_a_models_error_is_not_its_text(rig):
    async with rig.run(in_order(ModelError("No credit")), preset=FINAL_TEXT):
        await rig.say("Hi")
        assert (rig.received(), await rig.flags()) == ([], ["agent-failed"])
