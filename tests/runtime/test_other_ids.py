"""Whatever silences a chat under one of its ids silences it under the others."""

import pytest
import trio

from tests.rig import Puppet, direct, settle
from tests.runtime.contacts import bind, noted, start, texts, transmit
from tests.runtime.test_moves import Moving
from trilogue.testing import call, send


@pytest.fixture
def chat(rig):
    rig.platform = Moving()
    return rig.platform


def hands_off(request):
    return call("im_handoff", reason="A refund")


async def pause_by(rig, way, conversation):
    if way == "handling_set":
        await rig.call(way, conversation, paused=True)
    elif way == "handoff":
        await rig.say("Refund me", conversation)
    elif way == "native":
        await rig.operator_types("Mine", conversation)
    else:
        await rig.call("manual_send", conversation, text="Mine", take_over=way == "take_over")


async def is_sent(rig, name):
    return (await transmit(rig.runtime, contact_ref=name, bind=False)).sent


@pytest.mark.parametrize("way", ["handling_set", "handoff", "native", "console", "take_over"])
@pytest.mark.parametrize(("paused", "other"), [("new", "ann"), ("ann", "new")])
@pytest.mark.parametrize("is_known", [True, False])
async def test_every_pause_covers_both_sides_of_a_move(rig, chat, way, paused, other, is_known):
    async with rig.run(hands_off, routes=[direct(pause_on_human_reply=way != "take_over")]):
        assert not is_known or await is_sent(rig, "ann")
        await chat.move("ann", "new")
        for resumed in (paused, other):
            await pause_by(rig, way, paused)
            assert not await is_sent(rig, other)
            await rig.call("handling_resolve", resumed)
            assert [await is_sent(rig, name) for name in (paused, other)] == [True, True]


async def test_a_move_through_an_id_with_its_own_route_breaks_no_link(rig, chat):
    async with rig.run(routes=[direct(), direct(target="second")]):
        await rig.say("One")
        await chat.move("ann", "second")
        await chat.move("second", "third")
        await rig.call("handling_set", "third", paused=True)
        assert not await is_sent(rig, "ann")


@pytest.mark.parametrize(("brief", "lasting"), [("new", "ann"), ("ann", "new")])
async def test_a_move_between_two_pauses_keeps_the_longer(rig, chat, brief, lasting):
    async with rig.run():
        await rig.call("handling_set", brief, paused=True, duration=60)
        await rig.call("handling_set", lasting, paused=True)
        await chat.move("ann", "new")
        await trio.sleep(61)
        assert [await is_sent(rig, name) for name in (brief, lasting)] == [False, False]


async def test_a_resume_ends_a_handoff_from_before_the_move(rig, chat):
    async with rig.run(hands_off):
        await rig.say("Refund me")
        await chat.move("ann", "new")
        await rig.call("handling_set", "new", paused=False)
        assert await is_sent(rig, "ann")


async def test_taking_over_under_a_persons_id_silences_their_chat(rig):
    async with rig.run():
        await rig.say("One", "room", sender_id="ann")
        await rig.call("manual_send", text="Mine", take_over=True)
        await rig.say("Two", "room", sender_id="ann")
        assert (rig.received("room"), await rig.flags("room")) == (["re: One"], ["waiting"])


@pytest.mark.parametrize("held", ["ann", "new"])
async def test_a_hold_covers_both_sides_of_a_move_until_it_is_cleared(rig, chat, held):
    model = Puppet()
    async with rig.run(model) as runtime:
        await rig.say("One")
        hold = runtime.holds.place("shop", held)
        await chat.move("ann", "new")
        await model.answer(send("First"))
        await rig.say("Two", "new")
        await trio.sleep(3600)
        assert (chat.sent, len(rig.requests)) == ([], 1)
        assert runtime.is_blocked("shop", "ann")
        assert runtime.is_blocked("shop", "new")
        hold.clear()
        await model.answer(send("Second"))
        assert (rig.received(), rig.received("new")) == (["First"], ["Second"])


async def test_a_hold_on_a_person_covers_the_chat_that_they_write_in(rig):
    async with rig.run() as runtime:
        hold = runtime.holds.place("shop", "ann")
        await rig.say("Hi", "room", sender_id="ann")
        assert rig.requests == []
        hold.clear()
        await settle()
        assert rig.received("room") == ["re: Hi"]


async def test_a_hold_on_a_person_keeps_their_message_from_a_bound_session(rig):
    async with rig.run(noted) as runtime:
        await bind(runtime, session := await start(runtime))
        runtime.holds.place("shop", "ann")
        await rig.say("Hi", "room", sender_id="ann")
        assert (await texts(runtime, session), await rig.flags("room")) == ([], ["waiting"])


async def test_the_query_knows_a_paused_chat_by_its_persons_id(rig):
    async with rig.run() as runtime:
        await rig.say("Hi", "room", sender_id="ann")
        await rig.call("handling_set", "room", paused=True)
        assert runtime.is_blocked("shop", "ann")


async def test_a_chat_whose_id_is_also_some_persons_shares_no_hold_with_theirs(rig):
    async with rig.run() as runtime:
        await rig.say("Hi", "7", sender_id="bob")
        runtime.holds.place("shop", "7")
        await rig.say("Hi", "room", sender_id="7")
        assert rig.received("room") == ["re: Hi"]


async def test_a_prompt_under_a_persons_id_does_not_get_past_their_chats_pause(rig):
    async with rig.run() as runtime:
        await rig.say("Hi", "room", sender_id="ann")
        await rig.call("handling_set", "room", paused=True)
        await rig.call("session_prompt", text="Greet her")
        assert rig.received() == []
        await rig.call("handling_set", "room", paused=False)
        assert not runtime.is_blocked("shop", "ann")


async def reply_by(rig, way, conversation):
    if way == "native":
        await rig.operator_types("Mine", conversation)
    else:
        await rig.call("manual_send", conversation, text="Mine")


@pytest.mark.parametrize("way", ["native", "console"])
@pytest.mark.parametrize(("asked", "replied"), [("ann", "new"), ("new", "ann")])
async def test_the_operators_reply_stops_an_answer_under_another_id(rig, chat, way, asked, replied):
    async def model(request):
        await trio.sleep(10)
        word = request.messages[-1].text.split()[-1]
        return send(f"re: {word}") if word in ("One", "Two") else noted(request)

    async with rig.run(model):
        await rig.say("One", asked)
        await chat.move("ann", "new")
        await reply_by(rig, way, replied)
        await trio.sleep(60)
        assert (rig.received(asked), await rig.flags(asked)) == ([], ["waiting"])
        await rig.say("Two", asked)
        await trio.sleep(60)
        assert rig.received(asked) == ["re: Two"]


@pytest.mark.parametrize("way", ["native", "console"])
@pytest.mark.parametrize("option", [{"debounce": 5}, {"approve": True}])
async def test_and_one_that_is_yet_to_be_written_or_approved(rig, chat, way, option):
    async with rig.run(routes=[direct(**option)]):
        await rig.say("One")
        await chat.move("ann", "new")
        await reply_by(rig, way, "new")
        await trio.sleep(60)
        assert (rig.received(), await rig.flags()) == ([], ["waiting"])


async def test_it_flags_no_id_that_has_had_its_answer(rig, chat):
    async with rig.run():
        await rig.say("One")
        await chat.move("ann", "new")
        await reply_by(rig, "console", "new")
        assert await rig.flags() == []
