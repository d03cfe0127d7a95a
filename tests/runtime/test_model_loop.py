"""What the built-in agent's model reads, and the bounds on its loop."""

import itertools

import pytest
import trio
from msgspec.structs import replace

from tests.rig import Puppet, direct, echo, group, now
from tests.runtime.scripts import assistant_texts, endings, hang, in_order, inputs
from trilogue import ModelError
from trilogue.domain.entries import Usage
from trilogue.testing import call, send


async def test_the_takeover_section_follows_the_instructions_and_names_the_conversation(rig):
    async with rig.run(preset={"instructions": "You answer for a shop."}):
        await rig.say("Hi", "chat-77", thread="topic-5")
    [request] = rig.requests
    assert request.system.startswith("You answer for a shop.\n")
    for fact in ("memory", "shop", "direct", "chat-77", "topic-5", "do not repeat"):
        assert fact in request.system.removeprefix("You answer for a shop.")
    for label in ("[counterpart", "[operator from native client]", "[operator from console]"):
        assert label in request.system


async def test_each_request_extends_the_last_across_idleness_and_a_restart(rig):
    async with rig.run():
        await rig.say("one", sender_name="Ann")
        await rig.say("two", sender_name="Ann, renamed", title="A new title")
        await trio.sleep(3600)
        await rig.say("three")
    async with rig.run():
        await rig.say("four")
    assert len(rig.requests) == 4
    for earlier, later in itertools.pairwise(rig.requests):
        assert (later.system, later.tools) == (earlier.system, earlier.tools)
        assert list(later.messages[: len(earlier.messages)]) == list(earlier.messages)


async def test_each_kind_of_sender_has_its_label(rig):
    async with rig.run(in_order(call("im_stay_silent", reason="Listening"))):
        await rig.say("Hi", sender_name="Ann")
        await rig.say("Anyone?")
        await rig.operator_types("I am here")
        await rig.call("manual_send", text="So am I")
    assert inputs(rig.requests[-1]) == [
        "[counterpart Ann] Hi",
        "[counterpart] Anyone?",
        "[operator from native client] I am here",
        "[operator from console] So am I",
    ]


async def test_an_operators_line_wakes_the_agent_and_needs_no_reply(rig):
    async with rig.run(in_order("Noted.")):
        await rig.operator_types("Your parcel left today")
        assert len(rig.requests) == 1
        assert (rig.received(), await rig.flags()) == ([], [])


async def test_only_the_operator_sees_assistant_text(rig):
    reply = replace(send("Hello", done=False), text="She seems annoyed.")
    async with rig.run(in_order(reply, "I greeted her.")):
        await rig.say("Hi")
        assert rig.received() == ["Hello"]
        assert await assistant_texts(rig) == ["She seems annoyed.", "I greeted her."]


@pytest.mark.parametrize("fields", [{}, {"kind": "group", "mentioned": True}], ids=str)
async def test_an_owed_reply_gets_one_reminder_and_then_a_flag(rig, fields):
    async with rig.run(in_order("Hello!"), routes=[direct(), group(mention=True)]):
        await rig.say("Hi", **fields)
        await trio.sleep(3600)
        assert len(rig.requests) == 2
        assert "im_send_message" in inputs(rig.requests[1])[-1]
        assert (rig.received(), await rig.flags()) == ([], ["unanswered"])


async def test_a_reminder_that_is_heeded_leaves_no_flag(rig):
    async with rig.run(in_order("Hello!", send("Hello!"))):
        await rig.say("Hi")
        assert (rig.received(), await rig.flags()) == (["Hello!"], [])


async def test_group_chatter_is_owed_no_reply(rig):
    async with rig.run(in_order("Nothing for me."), routes=[group(every_n=1)]):
        await rig.say("Lunch?", kind="group")
        assert (len(rig.requests), await rig.flags()) == (1, [])


async def test_a_question_steered_in_after_a_reply_is_owed_its_own(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("one")
        await rig.say("two")
        await model.answer(send("re: one", done=False))
        await model.answer("Done.")
        await model.answer("Still done.")
        assert await rig.flags() == ["unanswered"]


async def test_a_turn_stops_at_its_step_limit_and_is_flagged(rig):
    async with rig.run(in_order(call("im_query_history")), preset={"max_steps": 3}):
        await rig.say("Hi")
        assert len(rig.requests) == 3
        assert (rig.received(), await rig.flags()) == ([], ["unanswered"])


async def test_a_turn_stops_at_its_deadline_and_the_next_still_has_its_input(rig):
    async with rig.run(in_order(hang, echo), preset={"turn_timeout": 20}):
        await rig.say("one")
        await trio.sleep(19)
        assert await rig.flags() == []
        await trio.sleep(2)
        assert await rig.flags() == ["agent-failed"]
        await rig.say("two")
    assert inputs(rig.requests[-1]) == ["[counterpart] one", "[counterpart] two"]
    assert rig.received() == ["re: two"]


async def test_passing_model_failures_are_retried_with_growing_delays(rig):
    times = []

    def overloaded_at_first(request):
        times.append(now())
        if len(times) <= 6:
            raise ModelError("Overloaded", passing=True)
        return echo(request)

    async with rig.run(overloaded_at_first):
        await rig.say("Hi")
        await trio.sleep(100)
        assert (rig.received(), await rig.flags()) == (["re: Hi"], [])
    delays = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert delays == sorted(delays)
    assert delays[-1] > 8 * delays[0] > 0


async def test_a_retry_waits_as_long_as_the_models_server_asks(rig):
    async with rig.run(in_order(ModelError("Limited", passing=True, retry_after=45), echo)):
        await rig.say("Hi")
        await trio.sleep(44)
        assert len(rig.requests) == 1
        await trio.sleep(2)
        assert rig.received() == ["re: Hi"]


async def test_a_model_call_that_hangs_is_tried_again(rig):
    async with rig.run(in_order(hang, echo), preset={"model_timeout": 5}):
        await rig.say("Hi")
        await trio.sleep(7)
        assert rig.received() == ["re: Hi"]


async def test_an_outage_that_outlasts_the_turn_is_flagged_with_its_cause(rig):
    async with rig.run(in_order(ModelError("Overloaded", passing=True))):
        await rig.say("Hi")
        await trio.sleep(7200)
        assert "Overloaded" in (await rig.customer()).reasons["agent-failed"]
    assert len(rig.requests) < 60
    assert rig.received() == []


@pytest.mark.parametrize("error", [ModelError("No such model"), KeyError("No such model")])
async def test_a_lasting_failure_reaches_the_operator_and_never_the_chat(rig, error):
    async with rig.run(in_order(error, echo)):
        await rig.say("one")
        await trio.sleep(3600)
        assert (len(rig.requests), rig.platform.calls) == (1, [])
        assert "No such model" in (await rig.customer()).reasons["agent-failed"]
        await rig.say("two")
    assert inputs(rig.requests[-1]) == ["[counterpart] one", "[counterpart] two"]


async def test_token_use_is_recorded_for_each_turn(rig):
    script = in_order(
        replace(call("im_query_history"), usage=Usage(100, 10, 0)),
        replace(send("Hello"), usage=Usage(150, 20, 90)),
    )
    async with rig.run(script):
        await rig.say("one")
        await rig.say("two")
        ends = [item.entry["usage"] for item in await rig.log() if item.kind == "end"]
    assert ends == [
        {"input_tokens": 250, "output_tokens": 30, "cached_tokens": 90},
        {"input_tokens": 150, "output_tokens": 20, "cached_tokens": 90},
    ]


async def test_by_default_a_peer_that_answers_every_ten_seconds_is_paused_and_flagged(rig, logs):
    async with rig.run():
        rig.platform.say("ann", "Hello!")
        with trio.move_on_after(3600):
            while True:
                await rig.platform.reply("ann")
                await trio.sleep(10)
                rig.platform.say("ann", "And hello to you!")
        customer = await rig.customer()
        assert (customer.paused, customer.flags) == (True, ["turn-cap"])
        await rig.say("Hi", "bob")
    assert rig.received("bob") == ["re: Hi"]
    assert "turn-cap" in [entry.get("flag") for entry in logs]


async def test_the_turn_cap_counts_across_a_restart_and_a_resolve_lifts_it(rig):
    for text in ("one", "two", "three"):
        async with rig.run(preset={"max_turns_per_hour": 2}):
            await rig.say(text)
    assert rig.received() == ["re: one", "re: two"]
    async with rig.run(preset={"max_turns_per_hour": 2}):
        await rig.call("handling_resolve", hand_over=True)
    assert rig.received()[2:] == ["re: three"]


async def test_turns_of_an_earlier_hour_do_not_count(rig):
    async with rig.run(preset={"max_turns_per_hour": 2}):
        for _ in range(6):
            await rig.say("Hi")
            await trio.sleep(1900)
        assert await endings(rig) == ["answered"] * 6
