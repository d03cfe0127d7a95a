"""News of a send that comes just too early or too late for whoever expects it."""

import pytest
import trio

from tests.rig import direct, settle
from tests.runtime.contacts import bind, noted, start, transmit
from tests.runtime.probes import senders, slow_receipt
from trilogue import Holds
from trilogue.storage import replies
from trilogue.testing import call, send
from trilogue.transports import Identity, Sent, Traits, Unknown


async def test_a_wait_that_begins_after_the_send_has_ended_returns(rig):
    """A resumed turn finds its reply under way, and the same commit may settle it."""
    rig.platform.faults = [slow_receipt(rig.platform, 1)]
    async with rig.run() as runtime:
        await rig.say("hi")
        services = runtime._services
        [listed] = (await rig.call("outbox_list")).items
        stale = services.store.read(replies.require, ("shop", "ann", ""), listed.request_id)
        assert stale.state == "dispatching"
        await trio.sleep(2)
        with trio.fail_after(60):
            assert (await services.outcomes.wait(stale)).state == "sent"


def lose_the_first_receipt(platform):
    """The platform deduplicates, so the send is repeated. Only then does it name the id "ours"."""
    platform.identity = Identity(platform.identity.id, dedup_domain="login")
    platform.faults = [Unknown("No response"), Sent("ours")]


async def test_an_echo_that_passed_for_the_operator_does_not_hide_who_is_waiting(rig):
    lose_the_first_receipt(rig.platform)
    holds = Holds()
    async with rig.run(noted, holds=holds) as runtime, trio.open_nursery() as nursery:
        session = await start(runtime)
        await bind(runtime, session)
        hold = holds.place("shop", "ann")
        await rig.say("anyone?")
        hold.clear()
        assert await rig.flags() == ["waiting"]

        nursery.start_soon(lambda: transmit(runtime, sessionId=session))
        await settle()
        await rig.operator_types("Done.", id="ours")
        await trio.sleep(5)
        assert await senders(rig) == [("external", "anyone?"), ("ai", "Done.")]
        assert await rig.flags() == ["waiting"]


@pytest.mark.parametrize(("crossing", "flags"), [([], []), (["and this?"], ["waiting"])])
async def test_a_late_echo_answers_only_what_came_before_its_reply(rig, crossing, flags):
    async def look_up(message):
        return Sent("ours")

    rig.platform.faults, rig.platform.look_up = [Unknown("No response")], look_up
    answers = iter([send("hello")])
    silence = call("im_stay_silent", reason="The operator has answered.")
    async with rig.run(lambda request: next(answers, silence), routes=[direct(debounce=2)]):
        await rig.say("hi")
        await trio.sleep(3)
        for text in crossing:
            await rig.say(text)
        await rig.operator_types("hello", id="ours")
        [reply] = (await rig.call("outbox_list")).items
        await rig.call("manual_confirm", request_id=reply.request_id)
        assert (await senders(rig))[-1] == ("ai", "hello")
        assert await rig.flags() == flags


@pytest.mark.parametrize("end", ["crash", "timeout"])
async def test_a_handle_that_a_send_has_kept_outlives_it(rig, end):
    async def hang(message, authorize):
        await authorize()
        message.keep("task")
        await trio.sleep_forever()

    async def look_up(message):
        return Sent(message.handle)

    rig.platform.traits = Traits(early_handles=True)
    rig.platform.faults, rig.platform.look_up = [hang], look_up
    async with rig.run():
        await rig.say("hi")
        if end == "crash":
            rig.crash()
        await trio.sleep(600)
    async with rig.run():
        [reply] = (await rig.call("outbox_list")).items
        confirmed = await rig.call("manual_confirm", request_id=reply.request_id)
        assert (confirmed.state, confirmed.message_ids) == ("sent", ["task"])
