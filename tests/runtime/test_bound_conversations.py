"""A contact is bound to another conversation's agent, and that is stopped before it answers."""

import pytest

from tests.rig import Puppet, settle
from tests.runtime.contacts import bind, noted, texts
from trilogue.storage.writes.transmitter.relaying import MOST_QUEUED
from trilogue.testing import call

SILENCE = call("im_stay_silent", reason="noted")


async def bind_to_bob(rig):
    await rig.say("Hi", "bob")
    await bind(rig.runtime, (await rig.call("generation_list", "bob")).items[-1].id)


async def switch(rig, what, on):
    runtime = rig.runtime
    if what == "route":
        route = (await runtime.route_list()).items[0]
        await runtime.route_save(id=route.id, revision=route.revision, enabled=on)
    elif what == "conversation":
        await rig.call("handling_set", "bob", paused=not on)
    elif what == "account":
        await runtime.account_set(account="shop", paused=not on)
    else:
        await runtime.account_set(account="shop", connected=on)
    await settle()


@pytest.mark.parametrize("count", [1, MOST_QUEUED + 2])
@pytest.mark.parametrize("what", ["route", "conversation", "account", "connection"])
async def test_what_is_queued_for_it_is_flagged_and_can_be_handed_over(rig, what, count):
    model = Puppet()
    async with rig.run(model) as runtime:
        await bind_to_bob(rig)
        for number in range(count):
            await rig.say(f"Parcel {number}")
        await switch(rig, what, False)
        await model.answer(SILENCE)
        assert (len(rig.requests), await rig.flags()) == (1, ["waiting"])
        await switch(rig, what, True)
        assert len(rig.requests) == 1
        await rig.call("handling_resolve", hand_over=True)
        for _ in range(count):
            await model.answer(SILENCE)
        session = (await rig.call("generation_list", "bob")).items[-1].id
        heard = [text.split()[-1] for text in await texts(runtime, session) if "Parcel" in text]
        assert (heard, await rig.flags()) == ([str(number) for number in range(count)], [])


async def test_so_it_is_when_a_restart_finds_the_route_gone(rig):
    async with rig.run(Puppet()):
        await bind_to_bob(rig)
        await rig.say("It has shipped")
        rig.crash()
    async with rig.run(noted, routes=[]):
        assert await rig.flags() == ["waiting"]


async def test_the_operators_own_prompt_stays_queued_through_a_pause(rig):
    model = Puppet()
    async with rig.run(model) as runtime:
        await bind_to_bob(rig)
        hold = runtime.holds.place("shop", "bob")
        await rig.call("session_prompt", "bob", text="Sum it up")
        await switch(rig, "conversation", False)
        hold.clear()
        await model.answer(SILENCE)
        assert "Sum it up" in [message.text for message in rig.requests[-1].messages]


async def test_a_turn_that_a_pause_cuts_short_flags_the_contact(rig):
    model = Puppet()
    async with rig.run(model):
        await bind_to_bob(rig)
        await model.answer(SILENCE)
        await rig.say("Where is it?")
        await switch(rig, "conversation", False)
        await model.answer(call("im_query_history"))
        assert await rig.flags() == ["waiting"]
