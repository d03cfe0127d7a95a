"""An operator's verdicts on replies: those that await approval, and those in doubt."""

import pytest
import trio

from tests.rig import Platform, direct
from tests.runtime.probes import edit_route, refused, senders
from trilogue import Caller
from trilogue.transports import Refused, Sent, Unknown

APPROVE = [direct(approve=True)]
LOST = Unknown("The answer was lost")


async def latest(rig):
    return (await rig.call("outbox_list")).items[-1]


async def verdict(rig, operation, **arguments):
    return await rig.call(operation, request_id=(await latest(rig)).request_id, **arguments)


async def test_a_reply_waits_for_approval_however_long_that_takes(rig):
    async with rig.run(routes=APPROVE):
        await rig.say("Hi")
    async with rig.run(routes=APPROVE) as runtime:
        await trio.sleep(86400)
        await rig.call("handling_resolve")
        reply = await latest(rig)
        assert (reply.state, reply.awaits_approval, rig.received()) == ("pending", True, [])
        assert await rig.flags() == ["approval"]
        where = {"account": "shop", "conversation": "ann", "request_id": reply.request_id}
        approved = await runtime.call("reply_approve", where, caller=Caller("sam", "staff"))
        assert (approved.state, approved.approved_by, await rig.flags()) == ("sent", "sam", [])
        with refused("IM_OUTBOUND_STATE_INVALID", "sent"):
            await verdict(rig, "reply_approve")
    assert (rig.received(), len(rig.requests)) == (["re: Hi"], 1)


async def test_an_edit_is_what_leaves_and_the_agent_learns_of_it(rig):
    async with rig.run(routes=APPROVE):
        await rig.say("Hi")
        await verdict(rig, "reply_approve", text="Good morning")
        assert await rig.flags() == []
        await rig.say("Thanks")
    assert rig.received() == ["Good morning"]
    assert "[you] Good morning" in rig.requests[-1].messages[-1].text


@pytest.mark.parametrize(
    ("operation", "arguments", "reason", "flags"),
    [
        ("reply_reject", None, "rejected", []),
        ("handling_set", {"paused": True}, "handling-paused", ["waiting"]),
        ("manual_send", {"text": "Mine", "take_over": True}, "handling-paused", []),
    ],
)
async def test_a_discarded_reply_can_never_be_approved(rig, operation, arguments, reason, flags):
    async with rig.run(routes=APPROVE):
        await rig.say("Hi")
        named = {"request_id": (await latest(rig)).request_id}
        await rig.call(operation, **arguments or named)
        assert (await rig.outbox())[0] == ("re: Hi", "pre-send-failed", reason)
        assert await rig.flags() == flags
        await rig.call("handling_set", paused=False)
        with refused("IM_OUTBOUND_STATE_INVALID"):
            await rig.call("reply_approve", **named)
    assert "re: Hi" not in rig.received()


@pytest.mark.parametrize(("arrived", "state"), [(True, "sent"), (False, "confirmed-failed")])
async def test_the_operator_settles_a_doubt_and_nothing_is_sent(rig, arrived, state):
    rig.platform.faults = [LOST]
    async with rig.run():
        await rig.say("Hi")
        assert (await verdict(rig, "reply_settle", arrived=arrived)).state == state
        assert await rig.flags() == ([] if arrived else ["send-failed"])
        assert (("ai", "re: Hi") in await senders(rig)) == arrived
        with refused("IM_OUTBOUND_STATE_INVALID"):
            await verdict(rig, "reply_settle", arrived=not arrived)
    assert len(rig.platform.calls) == 1


async def test_a_retry_needs_a_new_id_and_a_doubt_in_the_same_conversation(rig):
    rig.platform.faults = [LOST]
    async with rig.run(routes=[]):
        await rig.call("manual_send", text="Hello", request_id="first")
        with refused("IM_OPERATION_REUSED"):
            await rig.call("manual_retry", request_id="first", retry_of="first")
        with refused("IM_OUTBOUND_NOT_FOUND"):
            await rig.call("manual_retry", "bob", request_id="stray", retry_of="first")
        for _ in range(2):
            retry = await rig.call("manual_retry", request_id="second", retry_of="first")
            assert (retry.state, retry.retry_of) == ("sent", "first")
        with refused("IM_OUTBOUND_STATE_INVALID"):
            await rig.call("manual_retry", request_id="third", retry_of="second")
        with refused("IM_OUTBOUND_STATE_INVALID", "already"):
            await rig.call("manual_retry", request_id="fourth", retry_of="first")
        assert (await rig.call("manual_query", request_id="first")).state == "result-unknown"
        assert await rig.flags() == []
    assert rig.received() == ["Hello"]


async def test_a_retry_leaves_out_the_parts_that_are_known_to_have_arrived(rig):
    rig.platform = Platform(max_length=4)
    rig.platform.faults = [rig.platform.accept, LOST]
    async with rig.run(routes=[]):
        await rig.call("manual_send", text="one two six", request_id="first")
        await rig.call("manual_retry", request_id="second", retry_of="first")
    assert rig.received() == ["one", "two", "six"]


@pytest.mark.parametrize(
    ("receipt", "state"),
    [
        (Sent("7"), "sent"),
        (Refused("It was blocked"), "confirmed-failed"),
        (None, "result-unknown"),
    ],
)
async def test_confirm_asks_for_a_receipt_and_query_asks_nobody(rig, receipt, state):
    asked = []

    async def look_up(message):
        asked.append(message.text)
        return receipt

    rig.platform.look_up, rig.platform.faults = look_up, [LOST]
    async with rig.run(routes=[]):
        await rig.call("manual_send", text="Hello", request_id="first")
        assert (await verdict(rig, "manual_query")).state == "result-unknown"
        assert asked == []
        assert (await verdict(rig, "manual_confirm")).state == state
    assert (asked, len(rig.platform.calls)) == (["Hello"], 1)


async def test_a_send_can_name_a_session_in_place_of_its_conversation(rig):
    async with rig.run() as runtime:
        await rig.say("Hi")
        [session] = (await rig.call("generation_list")).items
        await runtime.manual_send(session=session.id, text="Mine", take_over=True)
        assert (await rig.customer()).paused
        with refused("IM_INVALID", "either"):
            await runtime.manual_send(session=session.id, account="shop", text="Mine")
        with refused("IM_FORBIDDEN"):
            arguments = {"session": session.id, "text": "Theirs"}
            await runtime.call("manual_send", arguments, caller=Caller("eve", "staff", "other"))
    assert rig.received() == ["re: Hi", "Mine"]


async def test_a_reply_that_did_not_arrive_can_be_handed_back_to_the_agent(rig):
    rig.platform.faults = [LOST]
    async with rig.run():
        await rig.say("Hi")
        await verdict(rig, "reply_settle", arrived=False)
        await rig.call("handling_resolve", hand_over=True)
    assert rig.received() == ["re: Hi"]


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("reply_settle", {"request_id": "first", "arrived": True}),
        ("manual_retry", {"request_id": "second", "retry_of": "first"}),
    ],
)
async def test_ending_an_old_doubt_does_not_bury_a_newer_question(rig, operation, arguments):
    async with rig.run():
        await rig.say("Hi")
        rig.platform.faults = [LOST]
        await rig.call("manual_send", text="Mine", request_id="first", take_over=True)
        await trio.sleep(1)
        await rig.say("Cancel it")
        await trio.sleep(1)
        await rig.call(operation, **arguments)
        assert await rig.flags() == ["waiting"]
        await rig.call("handling_resolve", hand_over=True)
    assert rig.received()[-1] == "re: Cancel it"


async def test_nothing_is_resolved_if_there_is_no_agent_to_hand_over_to(rig):
    async with rig.run():
        await rig.call("handling_set", paused=True)
        await rig.say("Hi")
        await edit_route(rig, enabled=False)
        with refused("IM_ROUTE_NOT_FOUND"):
            await rig.call("handling_resolve", hand_over=True)
        assert await rig.flags() == ["waiting"]
