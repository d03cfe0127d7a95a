"""A reply leaves once, in order, or its row says why it did not."""

import itertools
import math

import apsw
import pytest
import trio

from tests.rig import Platform, Puppet, direct, settle
from tests.runtime.probes import edit_route, refused, senders, set_account, silent, slow_receipt
from tests.runtime.scripts import in_order, results
from trilogue import Limits
from trilogue.storage import customers
from trilogue.testing import call, send
from trilogue.transports import Identity, Refused, Retry, Traits, Unknown

LONG = "First part. Second part. Third part."


def attempts(rig):
    return [text for _, text in rig.platform.calls]


async def states(rig):
    return [state for _, state, _ in await rig.outbox()]


async def tool_results(rig):
    return [entry.entry["text"] for entry in await rig.log() if entry.kind == "tool"]


def noting_keys(keys, outcome):
    async def attempt(message, authorize):
        await authorize()
        keys.append(message.key)
        return outcome

    return attempt


async def test_a_sent_reply_keeps_the_platforms_id_and_quotes_what_the_agent_chose(rig):
    async with rig.run(lambda _: call("im_send_message", text="yes", reply_to=1, done=True)):
        await rig.say("open today?", id="question")
        [reply] = (await rig.call("outbox_list")).items
        stored = (await rig.history())[-1]
    assert (reply.state, reply.sender, reply.attempts) == ("sent", "ai", 1)
    assert reply.message_ids == [stored.id]
    assert [each.reply_to for each in rig.platform.sent] == ["question"]


async def test_a_crash_before_the_receipt_leaves_one_copy_and_a_row_in_doubt(rig):
    rig.platform.faults = [slow_receipt(rig.platform, math.inf)]
    async with rig.run():
        await rig.say("hi")
        assert await states(rig) == ["dispatching"]
        rig.crash()
    for _ in range(2):
        async with rig.run():
            await trio.sleep(600)
            assert (await states(rig), await rig.flags()) == (["result-unknown"], ["send-unknown"])
    assert attempts(rig) == rig.received() == ["re: hi"]


async def raise_once_authorized(message, authorize):
    await authorize()
    raise ConnectionResetError


async def hang_once_authorized(message, authorize):
    await authorize()
    await trio.sleep_forever()


@pytest.mark.parametrize(
    "fault", [Unknown("HTTP 502"), raise_once_authorized, hang_once_authorized]
)
async def test_a_send_in_doubt_is_never_repeated_and_holds_back_no_later_one(rig, fault):
    rig.platform.faults = [fault]
    async with rig.run():
        await rig.say("one")
        await rig.say("two")
        await trio.sleep(600)
        assert await states(rig) == ["result-unknown", "sent"]
        assert await rig.flags() == ["send-unknown"]
        assert "Do not send it again" in (await tool_results(rig))[0]
    assert attempts(rig) == ["re: one", "re: two"]


async def test_only_an_echo_with_our_own_key_settles_a_send_in_doubt(rig):
    keys = []
    rig.platform.faults = [noting_keys(keys, Unknown("No answer"))]
    async with rig.run():
        await rig.say("hi")
    async with rig.run(silent):
        await rig.operator_types("re: hi", "bob", echo_key=keys[0])
        await rig.say("re: hi")
        assert await states(rig) == ["result-unknown"]
        await rig.operator_types("re: hi", id="out", echo_key=keys[0])
        [reply] = (await rig.call("outbox_list")).items
        assert (reply.state, reply.message_ids, reply.attempts) == ("sent", ["out"], 1)
        assert ((await senders(rig))[-1], await rig.flags()) == (("ai", "re: hi"), [])


async def test_a_platform_that_deduplicates_gets_the_repeat_under_the_same_key(rig):
    keys = []
    rig.platform.identity = Identity("memory-account", dedup_domain="login")
    rig.platform.faults = [noting_keys(keys, Unknown("No answer"))]
    async with rig.run():
        await rig.say("hi")
        await trio.sleep(60)
        assert (await states(rig), await rig.flags()) == (["sent"], [])
    assert [each.key for each in rig.platform.sent] == keys


async def test_a_new_login_that_would_not_deduplicate_gets_no_repeat(rig):
    rig.platform.identity = Identity("memory-account", dedup_domain="old login")
    rig.platform.faults = [slow_receipt(rig.platform, math.inf)]
    async with rig.run():
        await rig.say("hi")
        rig.crash()
    rig.platform.identity = Identity("memory-account", dedup_domain="new login")
    async with rig.run():
        await trio.sleep(60)
        assert await states(rig) == ["result-unknown"]
    assert attempts(rig) == ["re: hi"]


async def test_a_permanent_refusal_is_one_attempt_and_a_visible_failure(rig):
    rig.platform.faults = [Refused("The chat is gone")]
    async with rig.run():
        await rig.say("hi")
        await trio.sleep(600)
    async with rig.run():
        await trio.sleep(600)
        assert await rig.outbox() == [("re: hi", "confirmed-failed", "The chat is gone")]
        assert "The chat is gone" in (await rig.customer()).reasons["send-failed"]
        assert await senders(rig) == [("external", "hi")]
    assert attempts(rig) == ["re: hi"]


async def test_a_failure_that_proves_nothing_left_is_retried_with_growing_waits(rig):
    async def hang(message, authorize):
        await trio.sleep_forever()

    rig.platform.faults = [ConnectionRefusedError(), Retry("No route"), Retry("No route"), hang]
    async with rig.run():
        await rig.say("hi")
        await trio.sleep(600)
        assert (await states(rig), await rig.flags()) == (["sent"], [])
    waits = [b - a for (a, _), (b, _) in itertools.pairwise(rig.platform.calls)]
    assert 0 < waits[0] < waits[1] < waits[2] < waits[3]
    assert rig.received() == ["re: hi"]


async def test_a_platform_that_keeps_saying_retry_now_is_not_hammered(rig):
    rig.platform.faults = [Retry("Too many requests", delay=0)] * 50
    async with rig.run():
        await rig.say("hi")
        await trio.sleep(1)
        assert len(attempts(rig)) <= 10


async def test_a_rate_limit_quiets_that_chat_across_a_restart_and_no_other(rig):
    rig.platform.faults = [Retry("Too many requests", delay=1000)]
    async with rig.run():
        await rig.say("one")
        await trio.sleep(500)
        rig.crash()
    async with rig.run():
        await rig.say("two")
        await rig.say("hi", "bob")
        await trio.sleep(490)
        assert attempts(rig) == ["re: one", "re: hi"]
        assert await senders(rig) == [("external", "one"), ("external", "two")]
        await trio.sleep(20)
        assert rig.received() == ["re: one", "re: two"]


async def test_a_reply_too_old_to_be_useful_expires_and_is_flagged(rig):
    rig.platform.faults = [Retry("Too many requests", delay=100)]
    async with rig.run(limits=Limits(reply_ttl="10m")):
        await rig.say("hi")
    await trio.sleep(601)
    async with rig.run(limits=Limits(reply_ttl="10m")):
        assert await rig.outbox() == [("re: hi", "pre-send-failed", "expired")]
        assert await rig.flags() == ["send-failed"]
    assert rig.received() == []


async def test_a_send_starts_only_once_the_one_before_has_settled(rig):
    rig.platform.faults = [slow_receipt(rig.platform, 2)]
    async with rig.run(silent) as runtime, trio.open_nursery() as nursery:
        for conversation, text in [("ann", "A"), ("ann", "B"), ("bob", "elsewhere")]:
            arguments = {"account": "shop", "conversation": conversation, "text": text}
            nursery.start_soon(runtime.call, "manual_send", arguments)
            await settle()
    start = rig.platform.calls[0][0]
    timeline = [(at - start, text) for at, text in rig.platform.calls]
    assert timeline == [(0, "A"), (0, "elsewhere"), (2, "B")]


async def disable_and_enable(rig):
    await edit_route(rig, enabled=False)
    await edit_route(rig, enabled=True)


async def pause_and_resume(rig):
    await set_account(rig, paused=True)
    await set_account(rig, paused=False)


@pytest.mark.parametrize(
    ("change", "reason"),
    [(disable_and_enable, "route-changed"), (pause_and_resume, "account-paused")],
)
@pytest.mark.parametrize("stage", ["queued", "preparing"])
async def test_undoing_a_change_does_not_revive_the_reply_that_it_voided(
    rig, change, reason, stage
):
    async def prepare_slowly(message, authorize):
        await trio.sleep(10)
        return await rig.platform.accept(message, authorize)

    rig.platform.faults = [Retry("Busy", delay=10) if stage == "queued" else prepare_slowly]
    async with rig.run(lambda request: send("stale") if len(rig.requests) == 1 else "Noted."):
        await rig.say("hi")
        await change(rig)
        await trio.sleep(60)
        assert await rig.outbox() == [("stale", "pre-send-failed", reason)]
    assert rig.received() == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda rig: edit_route(rig, enabled=False), "route-changed"),
        (pause_and_resume, "route-changed"),
        (lambda rig: set_account(rig, paused=True), "account-paused"),
        (lambda rig: set_account(rig, connected=False), "account-unavailable"),
        (lambda rig: rig.call("handling_set", paused=True), "handling-paused"),
        (lambda rig: rig.operator_types("I will take this"), "operator-replied"),
    ],
)
async def test_a_stale_reply_never_reaches_the_platform_and_the_agent_is_told_why(
    rig, change, reason
):
    model = Puppet()
    async with rig.run(model):
        await rig.say("hi")
        await change(rig)
        await model.answer(send("stale"))
        await model.answer("Noted.")
        assert await rig.outbox() == [("stale", "pre-send-failed", reason)]
        assert reason in (await tool_results(rig))[0]
    assert rig.platform.calls == []


async def test_an_agent_that_has_read_the_operators_line_may_reply(rig):
    model = Puppet()
    async with rig.run(model):
        await rig.say("hi")
        await rig.operator_types("Offer the discount")
        await model.answer(send("stale"))
        await model.answer(send("informed"))
    assert "Offer the discount" in rig.requests[-1].messages[-1].text
    assert rig.received() == ["informed"]


async def test_each_part_of_a_long_reply_is_sent_once_across_a_retry_and_a_crash(rig):
    rig.platform = Platform(max_length=14)
    rig.platform.faults = [rig.platform.accept, Retry("Too many requests", delay=100)]
    async with rig.run(lambda _: call("im_send_message", text=LONG, reply_to=1, done=True)):
        await rig.say("hi", id="question")
        rig.crash()
    async with rig.run():
        await trio.sleep(101)
        [reply] = (await rig.call("outbox_list")).items
    assert rig.received() == ["First part.", "Second part.", "Third part."]
    assert (reply.text, reply.state, reply.parts, len(reply.message_ids)) == (LONG, "sent", 3, 3)
    assert len({each.key for each in rig.platform.sent}) == 3
    assert [each.reply_to for each in rig.platform.sent] == ["question", None, None]


async def test_a_part_in_doubt_ends_its_message_even_once_its_echo_comes(rig):
    keys = []
    rig.platform = Platform(max_length=14)
    rig.platform.faults = [rig.platform.accept, noting_keys(keys, Unknown("No answer"))]
    async with rig.run(lambda _: send(LONG)):
        await rig.say("hi")
        assert await states(rig) == ["result-unknown"]
        await rig.operator_types("Second part.", echo_key=keys[0])
        await trio.sleep(600)
        assert await rig.flags() != []
    assert attempts(rig) == ["First part.", "Second part."]


class Swallowing(Platform):
    """It shows comments as nothing."""

    def split(self, text, markdown):
        return [] if text.startswith("<!--") else [text]


async def test_a_text_that_shows_as_nothing_is_refused_and_holds_up_no_other(rig):
    rig.platform, comment = Swallowing(), "<!-- Hello -->"
    async with rig.run(in_order(send(comment), send("Hello")), routes=[direct(approve=True)]):
        await rig.say("Hi")
        assert "shows as nothing" in results(rig.requests[-1])[-1].text
        [reply] = (await rig.call("outbox_list")).items
        with refused("IM_INVALID", "shows as nothing"):
            await rig.call("reply_approve", request_id=reply.request_id, text=comment)
        with refused("IM_INVALID", "shows as nothing"):
            await rig.call("manual_send", text=comment)
        with refused("IM_INVALID", "shows as nothing"):
            await rig.runtime.ask_person(to="shop:ann", text=comment)
        await rig.call("reply_approve", request_id=reply.request_id)
        assert rig.received() == ["Hello"]


async def test_a_read_that_fails_before_a_send_leaves_it_in_no_doubt(rig, monkeypatch):
    def fail_once(db, scope_id):
        monkeypatch.undo()
        raise apsw.IOError

    rig.platform.traits = Traits(reply_window=3600)
    async with rig.run():
        monkeypatch.setattr(customers, "heard_at", fail_once)
        await rig.say("Hi")
        await trio.sleep(10)
        assert (rig.received(), await rig.flags()) == (["re: Hi"], [])
