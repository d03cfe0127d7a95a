"""Asking a person, and becoming the person who is asked."""

import pytest
import trio

from tests.rig import now, settle
from tests.runtime.contacts import OWNED, bind, noted, start, texts
from trilogue import Caller, TrilogueError
from trilogue.domain.contacts import PAIRED
from trilogue.domain.messages import Quote
from trilogue.domain.sends import Refused


async def standing(runtime, *asked):
    found = [await runtime.ask_wait(id=each.id, timeoutMs=0) for each in asked]
    return [each.answer or each.status for each in found]


async def test_an_answer_survives_restarts_and_spawns_no_agent(rig):
    async with rig.run(**OWNED) as runtime:
        asked = await runtime.ask_person(text="Ship it?")
        assert (await runtime.ask_wait(id=asked.id)).status == "pending"
        rig.crash()
    async with rig.run(**OWNED) as runtime:
        await rig.say("From before", occurred_at=now() - 200)
        await rig.say("Yes")
        rig.crash()
    async with rig.run(**OWNED) as runtime:
        assert await standing(runtime, asked, asked) == ["Yes", "Yes"]
    assert rig.received() == ["Ship it?", "re: From before"]


async def test_a_wait_ends_as_the_answer_comes_even_in_another_scope(rig):
    async def answer_soon():
        await trio.sleep(3)
        await rig.say("Yes", "D1", sender_id="ann")

    async with rig.run(routes=[], **OWNED) as runtime, trio.open_nursery() as nursery:
        asked, began = await runtime.ask_person(text="Ship it?"), now()
        nursery.start_soon(answer_soon)
        answered = await runtime.ask_wait(id=asked.id)
        assert (answered.answer, answered.answered_by, now() - began) == ("Yes", "ann", 3)


async def test_with_several_open_a_quote_or_a_number_says_which(rig):
    async with rig.run(**OWNED) as runtime:
        asked = [await runtime.ask_person(text=text) for text in ("Tabs?", "Port?", "Name?")]
        await rig.say("Spaces", quote=Quote(asked[0].message_id))
        await rig.say("8080")
        assert rig.received()[-1].splitlines()[1:] == ["2. Port?", "3. Name?", "0. None of them"]
        assert await standing(runtime, *asked) == ["Spaces", "pending", "pending"]
        rig.crash()
    async with rig.run(**OWNED) as runtime:
        await rig.say("2")
        await rig.say("3")
        assert await standing(runtime, *asked) == ["Spaces", "8080", "3"]
        assert await rig.flags() == []


async def test_what_answers_no_ask_goes_to_the_binding(rig):
    async with rig.run(noted, **OWNED) as runtime:
        await bind(runtime, session := await start(runtime))
        asked = [await runtime.ask_person(text=text) for text in ("Tabs?", "Port?")]
        await rig.say("Something else")
        await rig.say("0")
        await rig.say("Spaces", quote=Quote(asked[0].message_id))
        await rig.say("Four of them", quote=Quote(asked[0].message_id))
        assert await standing(runtime, *asked) == ["Spaces", "pending"]
        assert [text.splitlines()[-1] for text in await texts(runtime, session)] == [
            "Something else",
            "Four of them",
        ]


async def test_a_held_message_that_is_never_assigned_is_flagged(rig):
    async with rig.run(**OWNED) as runtime:
        asked = [await runtime.ask_person(text=text) for text in ("Tabs?", "Port?")]
        await rig.say("Hm")
        await rig.say("Spaces", quote=Quote(asked[0].message_id))
        assert await rig.flags() == ["waiting"]


async def test_an_ask_that_failed_expired_or_was_cancelled_takes_no_answer(rig):
    async with rig.run(**OWNED) as runtime:
        rig.platform.faults.append(Refused("No"))
        failed = await runtime.ask_person(text="One?")
        expired = await runtime.ask_person(text="Two?", expires_in=10)
        cancelled = await runtime.ask_person(text="Three?")
        await runtime.ask_cancel(id=cancelled.id)
        assert (await runtime.ask_wait(id=expired.id)).status == "expired"
        await rig.say("Hello")
        assert not failed.sent
        listed = (await runtime.ask_list()).items
        assert [ask.status for ask in listed] == ["failed", "expired", "cancelled"]
        assert rig.received()[-1] == "re: Hello"


async def test_only_the_one_asked_answers_and_only_the_asker_reads_it(rig):
    async with rig.run(**OWNED) as runtime:
        asked = await runtime.call("ask_person", {"text": "Ok?"}, caller=Caller("a", "messenger"))
        await rig.say("Yes", "bob", quote=Quote(asked.message_id))
        assert await standing(runtime, asked) == ["pending"]
        with pytest.raises(TrilogueError, match="no ask"):
            await runtime.call("ask_wait", {"id": asked.id}, caller=Caller("b", "messenger"))


async def test_a_code_makes_one_owner_and_is_neither_stored_nor_shown(rig):
    async with rig.run() as runtime:
        pairing = await runtime.pairing_start()
    async with rig.run() as runtime:
        await rig.say(f"/start {pairing.code}", sender_name="Ann")
        await rig.say(pairing.code, "bob")
        assert (await runtime.pairing_wait(id=pairing.id)).owner.name == "Ann"
        assert [owner.id for owner in (await runtime.owner_list()).items] == ["ann"]
        await runtime.ask_person(text="Ready?")
        assert (rig.received(), rig.received("bob"), rig.requests) == ([PAIRED, "Ready?"], [], [])
        await runtime.owner_delete(alias="shop", id="ann")
        assert (await runtime.owner_list()).items == []
    stored = b"".join(path.read_bytes() for path in rig.folder.glob("trilogue.sqlite*"))
    assert pairing.code.encode() not in stored


@pytest.mark.parametrize("spoiled_by", ["time", "a group"])
async def test_a_code_that_is_old_or_was_shown_to_a_group_makes_no_owner(rig, spoiled_by):
    async with rig.run(routes=[]) as runtime:
        pairing = await runtime.pairing_start()
        await settle()
        if spoiled_by == "time":
            await trio.sleep(601)
        else:
            await rig.say(pairing.code, "team", kind="group", sender_id="ann")
        await rig.say(pairing.code)
        assert (await runtime.pairing_wait(id=pairing.id)).status == "expired"
        await settle()
        assert (await runtime.owner_list()).items == []
        assert (await runtime.account_list()).items[0].listener.state == "stopped"


async def test_the_number_of_a_question_that_has_closed_answers_no_other(rig):
    async with rig.run(**OWNED) as runtime:
        tabs, port = [await runtime.ask_person(text=text) for text in ("Tabs?", "Port?")]
        await rig.say("8080")
        await runtime.ask_cancel(id=port.id)
        await trio.sleep(1)
        name = await runtime.ask_person(text="Name?")
        await rig.say("2")
        assert await standing(runtime, tabs, name) == ["pending", "pending"]
        assert rig.received()[-1] == "re: 8080"


async def test_nothing_for_an_owner_goes_to_a_room_that_has_become_a_group(rig):
    async with rig.run(routes=[], **OWNED) as runtime:
        await rig.say("Hi", "room", sender_id="ann")
        await runtime.ask_person(text="One?")
        await rig.say("Hi", "room", sender_id="bob", kind="group")
        await runtime.ask_person(text="Two?")
    assert rig.received("room") == ["One?"]


async def test_a_held_message_is_flagged_in_time_and_can_still_be_assigned(rig):
    async with rig.run(**OWNED) as runtime:
        asked = [await runtime.ask_person(text=text) for text in ("Tabs?", "Port?")]
        await rig.say("8080")
        await trio.sleep(590)
        assert await rig.flags() == []
    async with rig.run(**OWNED) as runtime:
        await trio.sleep(20)
        assert await rig.flags() == ["waiting"]
        await rig.say("2")
        assert (await standing(runtime, *asked), await rig.flags()) == (["pending", "8080"], [])


async def test_a_held_message_whose_questions_have_closed_can_be_handed_over(rig):
    async with rig.run(**OWNED) as runtime:
        for text in ("Tabs?", "Port?"):
            await runtime.ask_person(text=text, expires_in=60)
        await rig.say("Hello")
        await trio.sleep(601)
        await rig.call("handling_resolve", hand_over=True)
        assert (rig.received()[-1], await rig.flags()) == ("re: Hello", [])


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("last", ["ask", "binding", "pairing"])
async def test_the_listener_stops_as_its_last_reason_expires(rig, last, restarts):
    async def check(runtime):
        for wait, state in ((590, "running"), (20, "stopped")):
            await trio.sleep(wait)
            assert (await runtime.account_list()).items[0].listener.state == state

    async with rig.run(routes=[]) as runtime:
        await bind(runtime, await start(runtime), "bob", expires_in=100)
        if last == "ask":
            await runtime.ask_person(text="Ship it?", to="shop:ann", expires_in=600)
        elif last == "binding":
            await bind(runtime, await start(runtime), expires_in=600)
        else:
            await runtime.pairing_start()
        if not restarts:
            await check(runtime)
    if restarts:
        async with rig.run(routes=[]) as runtime:
            await check(runtime)


async def test_a_removed_owner_neither_answers_nor_prompts(rig):
    async with rig.run(noted) as runtime:
        await rig.say((await runtime.pairing_start()).code)
        await bind(runtime, session := await start(runtime))
        asked = await runtime.ask_person(text="Deploy?")
        await runtime.owner_delete(alias="shop", id="ann")
        await rig.say("Yes")
        assert (await standing(runtime, asked), await texts(runtime, session)) == (
            ["cancelled"],
            [],
        )
