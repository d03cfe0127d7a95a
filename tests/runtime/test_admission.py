"""When stored messages go to an agent, in which batches, and that each goes once."""

import pytest
import trio

from tests.rig import Puppet, direct, group, settle
from tests.runtime.probes import batches, edit_route, inputs, silent
from trilogue import Limits
from trilogue.testing import call, send


async def chat(rig, text, **fields):
    await rig.say(text, "team", **{"kind": "group", "sender_id": "ann"} | fields)


async def reasons(rig):
    return [sorted(entry["batch"]["triggers"]) for entry in await inputs(rig, "team")]


async def test_a_direct_message_is_answered_at_once(rig):
    async with rig.run():
        await rig.say("hi")
        assert rig.received() == ["re: hi"]


async def test_a_batch_is_one_user_message_traceable_to_what_admitted_it(rig):
    async with rig.run(silent) as runtime:
        await edit_route(rig, enabled=False)
        route = await edit_route(rig, enabled=True)
        rig.platform.say("ann", "one", sender_name="Ann")
        await rig.say("two", sender_name="Ann")
        [shop] = (await runtime.account_list()).items
    [request] = rig.requests
    [message] = request.messages
    batch = message.batch
    assert message.id
    assert message.text == "[counterpart Ann] one\n[counterpart Ann] two"
    assert (batch.rows, batch.triggers) == ((1, 2), ("direct",))
    assert [sender.id for sender in batch.senders] == ["ann"]
    assert (batch.route_revision, batch.account_revision) == (route.revision, shop.revision)


async def test_a_mention_brings_the_chatter_before_it(rig):
    async with rig.run(routes=[group(mention=True)]):
        await chat(rig, "lunch?")
        await trio.sleep(3600)
        assert rig.requests == []
        await chat(rig, "what is open?", mentioned=True)
        await chat(rig, "thanks")
        assert await batches(rig, "team") == [["lunch?", "what is open?"]]
        assert await reasons(rig) == [["mention"]]


async def test_a_mention_does_not_wake_a_route_that_only_counts(rig):
    async with rig.run(silent, routes=[group(every_n=3)]):
        for text in "abcde":
            await chat(rig, text, mentioned=True)
        assert await batches(rig, "team") == [["a", "b", "c"]]
        assert await reasons(rig) == [["every-n"]]


async def test_triggers_that_hold_together_make_one_batch_with_every_reason(rig):
    routes = [group(mention=True, every_n=2, interval="1m")]
    async with rig.run(silent, routes=routes):
        await chat(rig, "a")
        await chat(rig, "b", mentioned=True)
        await trio.sleep(600)
        assert await batches(rig, "team") == [["a", "b"]]
        assert await reasons(rig) == [["every-n", "mention"]]


async def test_the_count_survives_a_crash_and_a_redelivery(rig):
    async with rig.run(silent, routes=[group(every_n=3)]):
        await chat(rig, "a", id="a")
        await chat(rig, "b", id="b")
        rig.crash()
    async with rig.run(silent, routes=[group(every_n=3)]):
        await chat(rig, "b", id="b")
        assert rig.requests == []
        await chat(rig, "c")
        assert await batches(rig, "team") == [["a", "b", "c"]]


async def test_the_interval_runs_from_the_oldest_row_and_needs_no_further_message(rig):
    async with rig.run(silent, routes=[group(interval="5m")]):
        await trio.sleep(1000)
        await chat(rig, "a")
        await trio.sleep(200)
        await chat(rig, "b")
        await trio.sleep(99)
        assert rig.requests == []
        await trio.sleep(2)
        assert await batches(rig, "team") == [["a", "b"]]
        await trio.sleep(3600)
        assert await reasons(rig) == [["fixed-interval"]]


async def test_the_interval_survives_a_restart(rig):
    async with rig.run(silent, routes=[group(interval="5m")]):
        await chat(rig, "a")
    await trio.sleep(200)
    async with rig.run(silent, routes=[group(interval="5m")]):
        await trio.sleep(99)
        assert rig.requests == []
        await trio.sleep(2)
        assert await batches(rig, "team") == [["a"]]


async def test_a_mention_starts_the_interval_afresh(rig):
    async with rig.run(silent, routes=[group(mention=True, interval=100)]):
        await chat(rig, "a", mentioned=True)
        await trio.sleep(60)
        await chat(rig, "b")
        await trio.sleep(99)
        assert await batches(rig, "team") == [["a"]]
        await trio.sleep(2)
        assert await batches(rig, "team") == [["a"], ["b"]]


async def test_a_flood_goes_in_batches_of_the_set_size_with_none_left_out(rig):
    async with rig.run(silent, limits=Limits(admission_batch_size=3)):
        for text in "abcdefg":
            rig.platform.say("ann", text)
        await settle()
        assert await batches(rig) == [list("abc"), list("def"), ["g"]]


@pytest.mark.parametrize("interval", [None, "1h"])
async def test_a_mention_after_more_chatter_than_a_batch_holds_is_answered(rig, interval):
    routes = [group(mention=True, interval=interval)]
    async with rig.run(routes=routes, limits=Limits(admission_batch_size=3)):
        for text in "abcdefg":
            await chat(rig, text)
        await chat(rig, "help", mentioned=True)
        assert max(map(len, await batches(rig, "team"))) <= 3
    assert rig.received("team")[-1] == "re: help"


async def test_every_row_that_an_interval_found_due_is_admitted_then(rig):
    routes = [group(interval=60)]
    async with rig.run(silent, routes=routes, limits=Limits(admission_batch_size=2)):
        for text in "abcde":
            await chat(rig, text)
        await trio.sleep(61)
        assert await batches(rig, "team") == [["a", "b"], ["c", "d"], ["e"]]


async def test_debounce_answers_a_burst_once(rig):
    async with rig.run(routes=[direct(debounce="1s")]):
        for text in ("hi", "about my order", "number 7"):
            await rig.say(text)
            await trio.sleep(0.3)
        assert rig.requests == []
        await trio.sleep(0.8)
        assert await batches(rig) == [["hi", "about my order", "number 7"]]
    assert rig.received() == ["re: number 7"]


async def test_debounce_flushes_a_stream_that_never_ends(rig):
    lines = [str(number) for number in range(70)]
    async with rig.run(routes=[direct(debounce="1s")]):
        for text in lines:
            await rig.say(text)
            await trio.sleep(0.3)
        assert 2 <= len(rig.received()) <= 10
        await trio.sleep(1)
        assert [text for batch in await batches(rig) for text in batch] == lines


async def test_a_burst_cut_by_a_restart_is_still_answered(rig):
    async with rig.run(routes=[direct(debounce="1m")]):
        await rig.say("hi")
    async with rig.run(routes=[direct(debounce="1m")]):
        assert rig.received() == []
        await trio.sleep(61)
        assert rig.received() == ["re: hi"]


async def test_input_during_a_model_call_enters_the_same_turn_at_its_next_step(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("a blue one")
        await rig.say("no, red")
        assert [message.stage for message in await rig.history()] == ["submitted", "waiting"]
        await model.answer(call("im_query_history"))
        assert [message.stage for message in await rig.history()] == ["submitted", "submitted"]
        await model.answer(send("Red it is."))
        kinds = [entry.kind for entry in await rig.log()]
    assert kinds == ["user", "assistant", "tool", "user", "assistant", "tool", "end"]
    assert [request.messages[-1].text for request in rig.requests] == [
        "[counterpart] a blue one",
        "[counterpart] no, red",
    ]


async def test_input_during_a_tool_call_does_not_cancel_it(rig):
    async def stock() -> str:
        """Count the stock."""
        await trio.sleep(5)
        return "3 left"

    model = Puppet()
    async with rig.run(model, preset={"tools": [stock]}):
        await rig.say("any left?")
        await model.answer(call("stock"))
        await rig.say("in red")
        await trio.sleep(6)
        await model.answer(send("Three."))
    assert [m.text for m in rig.requests[-1].messages[-2:]] == ["3 left", "[counterpart] in red"]


async def test_input_that_lands_during_the_last_step_gets_a_turn_of_its_own(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("one")
        await rig.say("two")
        await model.answer(send("first"))
        await model.answer(send("second"))
        assert await batches(rig) == [["one"], ["two"]]
    assert rig.received() == ["first", "second"]


async def test_a_batch_claimed_before_a_crash_is_finished_ahead_of_new_input(rig):
    async with rig.run(Puppet()):
        await rig.say("one")
        rig.crash()
    async with rig.run():
        await rig.say("two")
        assert await batches(rig) == [["one"], ["two"]]
        log = await rig.log()
    async with rig.run():
        assert await rig.log() == log
    assert rig.received() == ["re: one", "re: two"]


async def test_a_steer_stored_before_a_crash_is_not_given_again(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("one")
        await rig.say("two")
        await model.answer(call("im_query_history"))
        rig.crash()
    async with rig.run():
        assert await batches(rig) == [["one"], ["two"]]
    assert rig.received() == ["re: two"]


class Gate:
    """A policy that refuses whatever holds the word "forbidden"."""

    def __init__(self):
        self.asked = []

    async def may_admit(self, chat, messages):
        self.asked.append((chat.conversation, [message.text for message in messages]))
        return not any("forbidden" in message.text for message in messages)

    async def may_send(self, chat, text):
        self.asked.append((chat.conversation, text))
        return "forbidden" not in text


GATED = [direct(controller="gate")]


async def test_a_policy_is_asked_about_each_admission_and_send_of_its_routes_only(rig):
    gate = Gate()
    async with rig.run(routes=[*GATED, direct(target="bob")], policies={"gate": gate}):
        await rig.say("hi")
        await rig.say("forbidden", "bob")
    assert gate.asked == [("ann", ["hi"]), ("ann", "re: hi")]
    assert (rig.received("ann"), rig.received("bob")) == (["re: hi"], ["re: forbidden"])


async def test_messages_that_a_policy_refuses_are_flagged_and_never_reach_the_agent(rig):
    async with rig.run(routes=GATED, policies={"gate": Gate()}):
        await rig.say("forbidden")
        assert await rig.flags() == ["policy-refused"]
        await rig.say("hi")
    assert rig.received() == ["re: hi"]
    assert "forbidden" not in repr(rig.requests)


async def test_a_policy_is_asked_about_steers_too(rig):
    model = Puppet()
    async with rig.run(model, routes=GATED, policies={"gate": Gate()}):
        await rig.say("hi")
        await rig.say("forbidden")
        await model.answer(send("One moment.", done=False))
        await model.answer(send("Hello."))
    assert "forbidden" not in repr(rig.requests)


async def test_a_message_that_arrives_while_a_policy_decides_needs_its_own_verdict(rig):
    class Slow(Gate):
        async def may_admit(self, chat, messages):
            await trio.sleep(2)
            return await super().may_admit(chat, messages)

    async with rig.run(routes=GATED, policies={"gate": Slow()}):
        await rig.say("hi")
        await rig.say("forbidden")
        await trio.sleep(10)
        assert await batches(rig) == [["hi"]]


@pytest.mark.parametrize("fault", ["missing", "raises", "hangs", "not-true"])
async def test_a_policy_that_gives_no_yes_admits_nothing(rig, fault):
    class Broken(Gate):
        async def may_admit(self, chat, messages):
            if fault == "raises":
                raise RuntimeError("Its database is down")
            if fault == "hangs":
                await trio.sleep_forever()
            return "no"

    async with rig.run(routes=GATED, policies={} if fault == "missing" else {"gate": Broken()}):
        await rig.say("hi")
        await trio.sleep(60)
        assert await rig.flags() == ["policy-refused"]
    assert (rig.requests, rig.platform.calls) == ([], [])


async def test_a_policy_can_refuse_the_agents_send_but_not_the_operators(rig):
    async with rig.run(lambda _: send("forbidden"), routes=GATED, policies={"gate": Gate()}):
        await rig.say("hi")
        assert await rig.outbox() == [("forbidden", "pre-send-failed", "policy-refused")]
        assert await rig.flags() == ["send-failed"]
        await rig.call("manual_send", text="forbidden, by hand")
    assert rig.received() == ["forbidden, by hand"]


async def test_a_policy_gone_after_a_restart_refuses_the_send_of_an_admitted_turn(rig):
    async with rig.run(Puppet(), routes=GATED, policies={"gate": Gate()}):
        await rig.say("hi")
    async with rig.run(routes=GATED):
        assert await rig.outbox() == [("re: hi", "pre-send-failed", "policy-refused")]
    assert rig.received() == []
