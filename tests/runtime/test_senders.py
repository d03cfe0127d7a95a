"""Who wrote a message is decided from evidence, and decides whether an agent hears it."""

import math

import pytest
import trio

from tests.rig import direct, group
from tests.runtime.probes import batches, senders, silent, slow_receipt
from tests.runtime.scripts import ends_later
from trilogue import Limits
from trilogue.transports import Refused, Sent, Unknown

TAKEOVER = [direct(pause_on_human_reply=True)]
ANSWERED = [("external", "hi"), ("ai", "re: hi")]


@pytest.mark.parametrize(
    ("evidence", "kind", "heard", "flags"),
    [
        ({}, "external", True, []),
        ({"sender_name": "Our account"}, "external", True, []),
        ({"sender_id": "memory-account"}, "human-native", True, []),
        ({"origin": "native"}, "human-native", True, []),
        ({"origin": "bot"}, "external", False, []),
        ({"origin": "echo"}, "unknown", False, ["unknown-sender"]),
        ({"origin": "unknown"}, "unknown", False, ["unknown-sender"]),
    ],
    ids=str,
)
async def test_a_message_that_matches_no_send_is_judged_by_its_evidence(
    rig, evidence, kind, heard, flags
):
    async with rig.run(silent):
        await rig.say("hi", **evidence)
        assert await senders(rig) == [(kind, "hi")]
        assert await batches(rig) == ([["hi"]] if heard else [])
        assert await rig.flags() == flags


@pytest.mark.parametrize(
    "evidence",
    [{"sender_id": "memory-account"}, {"sender_id": "relay"}, {"origin": "echo"}],
    ids=str,
)
async def test_the_echo_of_a_reply_is_that_reply_whatever_the_platform_calls_it(rig, evidence):
    rig.platform.faults = [Sent("out")]
    async with rig.run(routes=TAKEOVER):
        await rig.say("hi")
    async with rig.run(routes=TAKEOVER):
        await rig.say("re: hi", id="out", **evidence)
        assert await senders(rig) == ANSWERED
        assert not (await rig.customer()).paused
    assert len(rig.requests) == 1


async def test_text_equal_to_a_reply_does_not_make_an_echo(rig):
    async with rig.run():
        await rig.say("hi")
        await rig.say("re: hi")
        await rig.operator_types("re: hi")
        kinds = [kind for kind, text in await senders(rig) if text == "re: hi"]
    assert kinds == ["ai", "external", "human-native"]


async def test_other_messages_from_an_echos_actor_are_the_operators_for_good(rig):
    rig.platform.faults = [Sent("out")]
    async with rig.run():
        await rig.say("hi")
        await rig.say("re: hi", id="out", sender_id="relay")
    async with rig.run(silent):
        await rig.say("typed by hand", "bob", sender_id="relay")
        assert await senders(rig, "bob") == [("human-native", "typed by hand")]


async def test_an_echo_under_the_counterparts_id_does_not_make_them_the_operator(rig):
    rig.platform.faults = [Sent("out")]
    async with rig.run():
        await rig.say("hi")
        await rig.say("re: hi", id="out")
        await rig.say("thanks")
        assert ("external", "thanks") in await senders(rig)


@pytest.mark.parametrize("evidence", [{}, {"origin": "echo"}], ids=str)
async def test_an_echo_ahead_of_its_receipt_waits_and_then_is_the_reply(rig, evidence):
    rig.platform.faults = [ends_later(Sent("out"))]
    async with rig.run(routes=TAKEOVER):
        await rig.say("hi")
        await rig.operator_types("re: hi", id="out", **evidence)
        assert (await rig.history())[-1].stage == "unattributed"
        await trio.sleep(10)
        assert await senders(rig) == ANSWERED
        assert await batches(rig) == [["hi"]]
        customer = await rig.customer()
    assert (customer.paused, customer.flags) == (False, [])


async def test_an_early_echo_that_looks_external_is_not_answered(rig):
    rig.platform.faults = [ends_later(Sent("out"))]
    async with rig.run():
        await rig.say("hi")
        await rig.say("re: hi", id="out", sender_id="relay")
        await trio.sleep(10)
        assert await senders(rig) == ANSWERED
        assert await batches(rig) == [["hi"]]


@pytest.mark.parametrize("outcome", [Sent("out"), Refused("The chat is gone")], ids=str)
async def test_the_operators_line_during_a_send_is_theirs_once_the_send_ends(rig, outcome):
    rig.platform.faults = [ends_later(outcome)]
    async with rig.run(routes=TAKEOVER):
        await rig.say("hi")
        await rig.operator_types("let me", id="typed")
        assert not (await rig.customer()).paused
        await trio.sleep(10)
        assert ("human-native", "let me") in await senders(rig)
        assert (await rig.customer()).paused


async def test_a_line_marked_native_does_not_wait_for_a_send(rig):
    rig.platform.faults = [ends_later(Sent("out"))]
    async with rig.run(routes=TAKEOVER):
        await rig.say("hi")
        await rig.operator_types("let me", origin="native")
        assert (await senders(rig))[-1] == ("human-native", "let me")
        assert (await rig.customer()).paused


async def test_our_actors_line_during_a_send_that_ends_unknown_is_flagged_and_never_heard(rig):
    rig.platform.faults = [ends_later(Unknown("No answer"))]
    async with rig.run():
        await rig.say("hi")
        await rig.operator_types("echo or not")
        await trio.sleep(10)
        await rig.say("hello?")
        assert ("unknown", "echo or not") in await senders(rig)
        assert sorted(await rig.flags()) == ["send-unknown", "unknown-sender"]
    assert "echo or not" not in repr(rig.requests)


async def test_a_line_left_unattributed_by_a_crash_is_unknown_after_the_restart(rig):
    rig.platform.faults = [slow_receipt(rig.platform, math.inf)]
    async with rig.run(routes=TAKEOVER):
        await rig.say("hi")
        await rig.operator_types("re: hi")
        rig.crash()
    async with rig.run(routes=TAKEOVER):
        assert await senders(rig) == [("external", "hi"), ("unknown", "re: hi")]
        assert "unknown-sender" in await rig.flags()
        assert not (await rig.customer()).paused


async def test_a_send_in_one_conversation_holds_back_no_line_in_another(rig):
    rig.platform.faults = [ends_later(Sent("out"))]
    async with rig.run():
        await rig.say("hi")
        await rig.operator_types("hello Bob", "bob")
        assert (await senders(rig, "bob"))[0] == ("human-native", "hello Bob")


async def test_our_replies_and_other_bots_neither_count_nor_take_room_in_a_batch(rig):
    async def chatty(turn):
        for number in range(5):
            await turn.send(f"part {number}")

    settings = {"routes": [group(every_n=2)], "limits": Limits(admission_batch_size=2)}
    async with rig.run(preset={"agent": chatty}, **settings):
        for text in "abcd":
            await rig.say(text, "team", kind="group")
            await rig.say("beep", "team", kind="group", origin="bot", mentioned=True)
        assert await batches(rig, "team") == [["a", "b"], ["c", "d"]]
