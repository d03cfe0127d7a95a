"""Where a platform drops duplicates, an echo may come between a send and its repeat."""

import pytest
import trio

from tests.rig import direct
from tests.runtime.probes import batches, senders
from tests.runtime.scripts import ends_later
from trilogue.transports import Identity, Refused, Retry, Sent, Unknown

TAKEOVER = [direct(pause_on_human_reply=True)]
LOST = Unknown("No response")


def answer(rig, *outcomes):
    rig.platform.identity = Identity(rig.platform.identity.id, dedup_domain="login")
    rig.platform.faults = list(outcomes)


@pytest.mark.parametrize("evidence", [{}, {"origin": "echo"}], ids=str)
@pytest.mark.parametrize(
    "failures",
    [[LOST], [ends_later(LOST, after=1)], [LOST, Retry("Slow down", 5), OSError(), LOST]],
    ids=["between", "during", "many"],
)
async def test_an_echo_waits_until_the_repeat_names_it(rig, failures, evidence):
    answer(rig, *failures, Sent("ours"))
    async with rig.run(routes=TAKEOVER):
        await rig.say("hi")
        await rig.operator_types("re: hi", id="ours", **evidence)
        assert (await rig.history())[-1].stage == "unattributed"
        await trio.sleep(60)
        assert await senders(rig) == [("external", "hi"), ("ai", "re: hi")]
        assert await batches(rig) == [["hi"]]
        customer = await rig.customer()
    assert (customer.paused, customer.flags) == (False, [])


async def test_it_waits_across_a_crash(rig):
    answer(rig, ends_later(LOST, after=1))
    async with rig.run(routes=TAKEOVER):
        await rig.say("hi")
        await rig.operator_types("re: hi", id="ours")
        rig.crash()
    answer(rig, Sent("ours"))
    async with rig.run(routes=TAKEOVER):
        await trio.sleep(60)
        assert await senders(rig) == [("external", "hi"), ("ai", "re: hi")]
        assert await rig.flags() == []


async def test_a_line_that_the_repeat_does_not_name_is_the_operators(rig):
    answer(rig, LOST, Sent("ours"))
    async with rig.run(routes=TAKEOVER):
        await rig.say("hi")
        await rig.operator_types("let me", id="typed")
        await trio.sleep(60)
        assert ("human-native", "let me") in await senders(rig)
        assert (await rig.customer()).paused


async def test_a_line_marked_native_stops_the_repeat(rig):
    answer(rig, LOST)
    async with rig.run(routes=TAKEOVER):
        await rig.say("hi")
        await rig.operator_types("let me", origin="native")
        await trio.sleep(60)
        assert (rig.received(), (await rig.customer()).paused) == ([], True)


@pytest.mark.parametrize("end", ["refusal", "expiry", "pause", "account pause"])
async def test_its_sender_is_unknown_if_the_send_ends_in_doubt(rig, end):
    answer(rig, LOST, Refused("Gone") if end == "refusal" else Retry("Slow down", 7200))
    async with rig.run(routes=TAKEOVER) as runtime:
        await rig.say("hi")
        await rig.operator_types("echo or not")
        if end == "pause":
            await runtime.handling_set(account="shop", conversation="ann", paused=True)
        elif end == "account pause":
            await runtime.account_set(account="shop", paused=True)
        await trio.sleep(60)
        last = (await rig.history())[-1]
        assert (last.sender.kind, last.stage) == ("unknown", "barred")
        assert {"send-unknown", "unknown-sender"} <= set(await rig.flags())


async def test_a_repeat_goes_ahead_of_an_older_reply_that_is_approved_later(rig):
    async def agent(turn):
        await turn.send("older")
        await turn.send("newer")

    answer(rig, LOST, Sent("ours"))
    async with rig.run(preset={"agent": agent}, routes=[direct(approve=True)]):
        await rig.say("hi")
        older, newer = (await rig.call("outbox_list")).items
        await rig.call("reply_approve", request_id=newer.request_id)
        await rig.operator_types("newer", id="ours")
        await rig.call("reply_approve", request_id=older.request_id)
        await trio.sleep(60)
        assert (await senders(rig))[1:] == [("ai", "newer"), ("ai", "older")]


async def test_a_lookup_has_the_handle_of_an_earlier_attempt(rig):
    async def look_up(message):
        return Sent(message.handle)

    rig.platform.look_up = look_up
    answer(rig, Unknown("Not confirmed", "task"), Refused("Gone"))
    async with rig.run():
        await rig.say("hi")
        await trio.sleep(60)
        [reply] = (await rig.call("outbox_list")).items
        confirmed = await rig.call("manual_confirm", request_id=reply.request_id)
        assert confirmed.message_ids == ["task"]
