"""The operator talks to a conversation's agent, and the conversation hears none of it."""

import pytest

from tests.rig import Platform, Puppet, direct, echo, group, settle
from tests.runtime.scripts import assistant_texts, in_order, inputs, results
from trilogue import TrilogueError
from trilogue.testing import call, send
from trilogue.transports import Conversation


async def test_a_private_question_is_unlabelled_and_causes_no_platform_call(rig):
    async with rig.run(in_order(echo, "She asked about wool.")):
        await rig.say("Wool?")
        rig.platform.calls.clear()
        await rig.call("session_prompt", text="What does she want?")
        assert inputs(rig.requests[-1]) == ["[counterpart] Wool?", "What does she want?"]
        assert await assistant_texts(rig) == ["She asked about wool."]
        assert [message.text for message in await rig.history()] == ["Wool?", "re: Wool?"]
        assert (rig.platform.calls, await rig.flags(), len(rig.requests)) == ([], [], 2)


async def test_done_does_not_end_a_turn_that_owes_the_operator_an_answer(rig):
    async with rig.run(in_order(send("It ships today", done=True), "I told her.")):
        await rig.call("session_prompt", text="Tell her it ships today")
        assert rig.received() == ["It ships today"]
        assert await assistant_texts(rig) == ["I told her."]


async def test_a_prompt_to_a_busy_agent_enters_at_its_next_step(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("Price?")
        await rig.call("session_prompt", text="Offer her ten")
        await model.answer(call("im_query_history"))
        assert inputs(rig.requests[-1]) == ["[counterpart] Price?", "Offer her ten"]
        await model.answer(send("Ten euros"))
        await model.answer("Offered.")
        assert (rig.received(), await assistant_texts(rig)) == (["Ten euros"], ["Offered."])


async def test_a_prompt_that_lands_in_a_turns_last_step_gets_a_turn(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("Hi")
        await rig.call("session_prompt", text="Who is she?")
        await model.answer(send("Hello"))
        await model.answer("A customer.")
        assert await assistant_texts(rig) == ["A customer."]


async def test_prompts_survive_a_crash_and_arrive_once_each_in_order(rig):
    async with rig.run(Puppet()):
        for text in ("one", "two", "two", "three"):
            await rig.call("session_prompt", text=text, operation_id=text)
        rig.crash()
    async with rig.run(in_order("Noted.")):
        assert inputs(rig.requests[-1]) == ["one", "two", "three"]


async def test_a_prompt_where_no_agent_answers_is_refused(rig):
    async with rig.run(routes=[]):
        with pytest.raises(TrilogueError, match="route"):
            await rig.call("session_prompt", text="Anyone?")


async def test_private_work_goes_on_through_a_pause_and_reads_no_new_chat(rig):
    async def margin() -> str:
        """Look up the margin."""
        return "40%"

    model = Puppet()
    async with rig.run(model, preset={"tools": [margin]}):
        await rig.call("session_prompt", text="Margin?")
        await rig.say("Before the pause")
        await rig.call("handling_set", paused=True)
        await rig.say("During the pause")
        await model.answer(call("margin"))
        assert inputs(rig.requests[-1]) == ["Margin?"]
        assert results(rig.requests[-1])[0].text == "40%"
        await model.answer("Forty percent.")
        assert await assistant_texts(rig) == ["Forty percent."]


async def test_a_paused_private_turn_is_not_pressed_to_answer_the_chat_it_began_with(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("Price?")
        await rig.call("session_prompt", text="Margin?")
        await model.answer(call("im_query_history"))
        await rig.call("handling_set", paused=True)
        await model.answer("Forty percent.")
        assert len(rig.requests) == 2
        assert await rig.flags() == ["waiting"]


async def test_a_paused_agent_answers_a_prompt_but_cannot_send(rig):
    async with rig.run(in_order(send("It ships today"), "I am paused.")):
        await rig.call("handling_set", paused=True)
        await rig.call("session_prompt", text="Tell her it ships today")
        assert await rig.outbox() == [("It ships today", "pre-send-failed", "handling-paused")]
        assert await assistant_texts(rig) == ["I am paused."]


async def test_a_prompt_does_not_refresh_the_epoch_of_the_turn_it_joins(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.call("session_prompt", text="Draft a reply")
        await rig.call("handling_set", paused=True)
        await rig.call("handling_set", paused=False)
        await rig.call("session_prompt", text="Go on")
        await model.answer(call("im_query_history"))
        assert inputs(rig.requests[-1])[-1] == "Go on"
        await model.answer(send("Hello"))
        await model.answer("It was refused.")
    assert rig.platform.calls == []


async def test_an_earlier_private_turn_does_not_carry_a_later_one_through_a_pause(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.call("session_prompt", text="Be brief")
        await model.answer("I will.")
        await rig.say("Hi")
        await rig.call("handling_set", paused=True)
        await model.answer(call("im_query_history"))
        assert len(rig.requests) == 2


async def test_chat_that_comes_after_a_resume_is_answered_once_private_work_ends(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.call("handling_set", paused=True)
        await rig.call("session_prompt", text="Margin?")
        await rig.call("handling_set", paused=False)
        await rig.say("Hi")
        await model.answer("Forty percent.")
        await model.answer(send("Hello"))
    assert rig.received() == ["Hello"]


async def test_a_prompt_that_overtakes_the_operators_line_sends_nothing_before_reading_it(rig):
    async with rig.run(in_order(send("It is 5."), "You have told her yourself.")) as runtime:
        hold = runtime.holds.place("shop", "ann")
        await rig.call("session_prompt", text="Tell her that it is 5.")
        await rig.operator_types("It is 6.")
        hold.clear()
        await settle()
        assert await rig.outbox() == [("It is 5.", "pre-send-failed", "operator-replied")]
        assert inputs(rig.requests[-1])[-1].endswith("It is 6.")


class Knowing(Platform):
    async def conversation(self, conversation):
        return Conversation(conversation=conversation, kind="group", title="The team")


@pytest.mark.parametrize(("platform", "target"), [(Knowing, "all"), (Platform, "team")])
async def test_a_prompt_to_a_group_that_has_not_written_goes_by_the_groups_route(
    rig, platform, target
):
    rig.platform = platform()
    routes = [direct(), group(target=target, mention=True, approve=True)]
    async with rig.run(in_order(send("Hello, all."), "It awaits you."), routes=routes):
        await rig.call("session_prompt", "team", text="Greet them.")
        assert (rig.received("team"), await rig.flags("team")) == ([], ["approval"])
