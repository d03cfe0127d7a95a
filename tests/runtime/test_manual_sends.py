"""The operator's own sends: one for each request id, whatever holds the agent back."""

import math

import pytest
import trio

from tests.rig import direct, settle
from tests.runtime.probes import (
    edit_route,
    inputs,
    refused,
    senders,
    set_account,
    silent,
    slow_receipt,
    together,
)
from trilogue.domain.access import Caller
from trilogue.transports import Refused, Retry, Sent, Unauthorized, Unknown

HELLO = {"account": "shop", "conversation": "ann", "text": "hello", "request_id": "r1"}


async def hello(rig, **changes):
    return await rig.call("manual_send", **HELLO | changes)


async def test_a_manual_send_is_sent_recorded_and_given_to_the_agent_as_the_operators(rig):
    async with rig.run(silent) as runtime:
        await rig.say("hi")
        reply = await runtime.call("manual_send", HELLO, caller=Caller("admin"))
        assert await senders(rig) == [("external", "hi"), ("human-console", "hello")]
        [_, given] = await inputs(rig)
    assert (reply.request_id, reply.state) == ("r1", "sent")
    assert (reply.sender, reply.actor) == ("human-console", "admin")
    assert given["text"] == "[operator from console] hello"
    assert rig.received() == ["hello"]


@pytest.mark.parametrize("ahead", [False, True], ids=["after-receipt", "ahead-of-receipt"])
async def test_its_echo_adds_no_second_row_and_no_second_input(rig, ahead):
    async def echo_first(message, authorize):
        await authorize()
        rig.platform.say("ann", "hello", id="out", sender_id=rig.platform.identity.id)
        await trio.sleep(1)
        return Sent("out")

    rig.platform.faults = [echo_first if ahead else Sent("out")]
    async with rig.run(silent):
        await rig.say("hi")
        await hello(rig)
        await rig.operator_types("hello", id="out")
        assert await senders(rig) == [("external", "hi"), ("human-console", "hello")]
        assert [given["text"] for given in await inputs(rig)][1:] == [
            "[operator from console] hello"
        ]


async def test_writing_first_to_a_chat_of_unknown_kind_wakes_no_agent_until_it_answers(rig):
    async with rig.run(silent):
        await hello(rig)
        assert rig.requests == []
        await rig.say("hi")
        [given] = await inputs(rig)
    assert "[operator from console] hello" in given["text"]
    assert given["text"].endswith("[counterpart] hi")


@pytest.mark.parametrize(
    ("outcome", "state"),
    [
        (Sent("out"), "sent"),
        (Unknown("No answer"), "result-unknown"),
        (Refused("The chat is gone"), "confirmed-failed"),
    ],
)
async def test_repeating_or_querying_a_request_never_calls_the_platform_again(rig, outcome, state):
    rig.platform.faults = [outcome]
    async with rig.run(silent):
        first = await hello(rig)
        assert await hello(rig) == first
    async with rig.run(silent) as runtime:
        assert await hello(rig) == first
        assert (await rig.call("outbox_list")).items == [first]
        assert (await runtime.receipt_get(operation_id="r1")).operation == "manual_send"
        assert len(await rig.history()) == (state == "sent")
    assert (first.state, len(rig.platform.calls)) == (state, 1)


async def test_a_repeat_reports_the_send_even_when_the_account_can_no_longer_send(rig):
    async with rig.run(silent) as runtime:
        first = await hello(rig)
        await set_account(rig, connected=False)
        assert await hello(rig) == first
        await runtime.remove_transport("memory")
        assert await hello(rig) == first


async def test_identical_requests_at_once_make_one_row(rig):
    async with rig.run(silent) as runtime:
        outcomes = await together(*(runtime.manual_send(**HELLO) for _ in range(5)))
        assert outcomes == ["applied"] * 5
        assert await rig.outbox() == [("hello", "sent", None)]
    assert rig.received() == ["hello"]


async def test_a_request_id_cannot_carry_other_text_or_go_elsewhere(rig):
    async with rig.run(silent):
        await hello(rig)
        for change in ({"text": "goodbye"}, {"conversation": "bob"}):
            with refused("IM_OPERATION_REUSED"):
                await hello(rig, **change)
    assert len(rig.platform.calls) == 1


async def test_without_a_request_id_each_call_is_a_new_send(rig):
    async with rig.run(silent):
        first, second = await hello(rig, request_id=None), await hello(rig, request_id=None)
    assert first.request_id != second.request_id
    assert rig.received() == ["hello", "hello"]


async def test_a_request_stored_but_never_begun_is_sent_once_after_a_crash(rig):
    async with rig.run(silent):
        pass
    rig.platform.identify = trio.sleep_forever
    async with rig.run(silent):
        reply = await hello(rig)
        assert (reply.state, reply.attempts) == ("pending", 0)
        rig.crash()
    del rig.platform.identify
    async with rig.run(silent):
        assert (await hello(rig)).state == "sent"
    assert rig.received() == ["hello"]


async def test_a_request_cut_off_in_flight_is_reported_as_unknown_and_not_sent_again(rig):
    rig.platform.faults = [slow_receipt(rig.platform, math.inf)]
    async with rig.run(silent):
        assert (await hello(rig)).state == "dispatching"
        rig.crash()
    async with rig.run(silent):
        assert (await hello(rig)).state == "result-unknown"
    assert rig.received() == ["hello"]


async def test_a_caller_that_gives_up_does_not_stop_its_send(rig):
    rig.platform.faults = [slow_receipt(rig.platform, 5)]
    async with rig.run(silent):
        with trio.move_on_after(1):
            await hello(rig)
        await trio.sleep(5)
        assert await rig.outbox() == [("hello", "sent", None)]


@pytest.mark.parametrize(
    "block",
    [
        lambda rig: rig.call("handling_set", paused=True),
        lambda rig: set_account(rig, paused=True),
        lambda rig: edit_route(rig, enabled=False),
    ],
    ids=["scope-paused", "account-paused", "route-disabled"],
)
async def test_what_blocks_the_agent_neither_revokes_nor_refuses_a_manual_send(rig, block):
    rig.platform.faults = [Retry("Too many requests", delay=100)]
    async with rig.run():
        await hello(rig, text="queued before")
        await rig.say("hi")
        await block(rig)
        await trio.sleep(101)
        assert (await hello(rig, request_id="r2")).state == "sent"
        states = [state for _, state, _ in await rig.outbox()]
    assert states == ["sent", "pre-send-failed", "sent"]
    assert rig.received() == ["queued before", "hello"]


async def test_a_manual_send_overrules_the_agents_queued_reply(rig):
    rig.platform.faults = [Retry("Too many requests", delay=5)]
    async with rig.run(routes=[direct(pause_on_human_reply="30m")]):
        await rig.say("hi")
        await hello(rig)
        await trio.sleep(10)
        assert (await rig.customer()).paused
    assert rig.received() == ["hello"]


async def test_a_disconnected_account_refuses_and_the_same_request_works_later(rig):
    async with rig.run(silent):
        await set_account(rig, connected=False)
        with refused("IM_ACCOUNT_UNAVAILABLE", "disconnected"):
            await hello(rig)
        assert (await rig.outbox(), rig.platform.calls) == ([], [])
        await set_account(rig, connected=True)
        assert (await hello(rig)).state == "sent"


async def test_an_account_whose_listener_has_failed_refuses(rig):
    async def revoked(plan, inbox):
        raise Unauthorized("The token was revoked")

    rig.platform.listen = revoked
    async with rig.run(silent):
        with refused("IM_ACCOUNT_UNAVAILABLE", "authorization"):
            await hello(rig)
    assert rig.platform.calls == []


async def test_bad_requests_are_refused_before_anything_is_stored(rig):
    async with rig.run(silent) as runtime:
        for change in ({"text": ""}, {"text": " \n"}, {"text": "x" * 100_001}, {"conversation": 7}):
            with refused("IM_INVALID"):
                await hello(rig, **change)
        with refused("IM_ACCOUNT_NOT_FOUND"):
            await hello(rig, account="cafe")
        await settle()
        assert (await runtime.customer_list(account="shop")).items == []


async def test_text_that_utf8_cannot_hold_is_refused_as_invalid(rig):
    async with rig.run(silent):
        with refused("IM_INVALID", "'text'"):
            await hello(rig, text="half an emoji \ud83d")
